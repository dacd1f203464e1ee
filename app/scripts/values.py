"""Writes a script's values as JSON, within limits."""

import math
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any

import msgspec
from pydantic_monty import MontyClassProxy

from app.core.errors import BridgeError, invalid, limit_error
from app.scripts.steps import Limits

_encoder = msgspec.json.Encoder(decimal_format="number")


def arguments_json(arguments: dict[Any, Any], limits: Limits) -> bytes:
    """Refuses whatever would reach an API as something else than the script meant."""
    return _Writer("the arguments", "max_argument_bytes", limits, is_strict=True).json(arguments)


def result_json(result: Any, limits: Limits) -> bytes:
    """Writes what JSON lacks as null or as text, since the script's work is done and only its report is at stake."""
    return _Writer("the result", "max_reply_bytes", limits, is_strict=False).json(result)


class _Writer:
    """Measures before it writes: forty lists that each hold the next one twice are a trillion values."""

    def __init__(self, what: str, setting: str, limits: Limits, *, is_strict: bool) -> None:
        self._what, self._setting, self._is_strict = what, setting, is_strict
        self._most_bytes: int = getattr(limits, setting)
        self._most_levels = limits.max_nesting
        self._seen: dict[int, tuple[Any, tuple[Any, int, int]]] = {}

    def json(self, value: Any) -> bytes:
        try:
            content = _encoder.encode(self._plain(value)[0])
        except RecursionError:
            raise self._too_deep() from None
        except ValueError:
            raise invalid(f"A number in {self._what} has too many digits.") from None
        if len(content) > self._most_bytes:
            raise self._too_large()
        return content

    def _plain(self, value: Any) -> tuple[Any, int, int]:
        """Returns a value that JSON can hold, the least bytes that it takes, and its depth."""
        if not isinstance(value, dict | list | tuple | set | frozenset | MontyClassProxy):
            scalar = self._scalar(value)
            if isinstance(scalar, int):
                return scalar, 1 + scalar.bit_length() // 4, 0
            return scalar, 2 + len(scalar) if isinstance(scalar, str | bytes) else 1, 0
        if id(value) not in self._seen:
            # The value is kept too, so that its id is not used again.
            self._seen[id(value)] = value, self._container(value)
        return self._seen[id(value)][1]

    def _container(self, value: Any) -> tuple[Any, int, int]:
        value = value.attributes if isinstance(value, MontyClassProxy) else value
        names = [self._name(key) for key in value] if isinstance(value, dict) else None
        members, size, levels = [], 1 + sum(map(len, names or ())), 0
        for each in value if names is None else value.values():
            member, its_size, its_levels = self._plain(each)
            members.append(member)
            size, levels = size + its_size + 1, max(levels, its_levels)
        if size > self._most_bytes:
            raise self._too_large()
        if levels >= self._most_levels:
            raise self._too_deep()
        return members if names is None else dict(zip(names, members, strict=True)), size, levels + 1

    def _scalar(self, value: Any) -> Any:
        if value is None or isinstance(value, str | int | bytes | date | time | timedelta):
            return value
        if isinstance(value, float | Decimal):
            if value.is_finite() if isinstance(value, Decimal) else math.isfinite(value):
                return value
            if self._is_strict:
                raise invalid("A number in the arguments is out of range, or is not a number.")
            return None
        if self._is_strict:
            raise invalid(f"The arguments hold {repr(value)[:100]}, which JSON cannot.")
        return str(value)

    def _name(self, key: Any) -> str:
        plain = self._plain(key)[0]
        if isinstance(plain, list | dict) and self._is_strict:
            raise invalid("A key in the arguments is not text or a number.")
        return plain if isinstance(plain, str) else _encoder.encode(plain).decode().strip('"')

    def _too_large(self) -> BridgeError:
        return limit_error(f"The size of {self._what}", self._setting, self._most_bytes)

    def _too_deep(self) -> BridgeError:
        return limit_error(f"The nesting of {self._what}", "max_nesting", self._most_levels)
