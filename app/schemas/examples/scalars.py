"""Plausible strings and numbers for a flat schema, likeliest first. The caller checks which of them fit."""

import math
import re
from collections.abc import Iterator
from decimal import Decimal
from random import Random
from typing import Any

from rstr.xeger import Xeger

from ingest.model import Schema

SAMPLE_BASE64 = "ZXhhbXBsZQ=="

_FORMATS = {
    "date-time": "2025-01-15T09:30:00Z",
    "date": "2025-01-15",
    "time": "09:30:00Z",
    "duration": "PT1H",
    "uuid": "3f2b8c1e-7a4d-4e9b-8c5f-1d2e3a4b5c6d",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
    "json-pointer": "/name",
    "byte": SAMPLE_BASE64,
    "phone-number": "+12025550123",
    **dict.fromkeys(("email", "idn-email"), "user@example.com"),
    **dict.fromkeys(("hostname", "idn-hostname"), "example.com"),
    **dict.fromkeys(("uri", "url", "iri", "uri-reference", "iri-reference", "uri-template"), "https://example.com"),
    **dict.fromkeys(("int32", "int64", "uint32", "uint64", "decimal", "snowflake"), "1"),
}
_MAX_LENGTH = 4096
_ATTEMPTS = 24
_PROPERTY_ESCAPE = re.compile(r"\\p\{(\w+)[^}]*\}")
_PROPERTY_SAMPLES = {"Lu": "A", "N": "1", "Nd": "1", "Z": " ", "Zs": " ", "P": "_"}


def strings(flat: Schema, variety: int) -> Iterator[str]:
    """Each `variety` gives other values, for arrays of unique items."""
    shortest, longest = flat.get("minLength", 0), flat.get("maxLength", _MAX_LENGTH)
    if shortest > _MAX_LENGTH:
        return
    if flat.get("contentEncoding") == "base64":
        yield from (SAMPLE_BASE64, "AAAA" * max(math.ceil(shortest / 4), 1))
        return
    if known := _FORMATS.get(flat.get("format", "")):
        yield known.replace("1", str(1 + variety), 1)
    yield f"{variety or ''}string".ljust(shortest, "x")[:longest]
    if "pattern" in flat:
        yield from _matches(flat["pattern"], shortest, variety)


class _Readable(Random):
    """Prefers letters and digits, keeps repeats near `length`, and gives up on a pattern that is too much work."""

    def __init__(self, seed: int, length: int) -> None:
        super().__init__(seed)
        self._length = length
        self._effort = 0

    def choice(self, seq: Any) -> Any:
        self._spend(len(seq))
        if not isinstance(seq[0], str):
            return super().choice(seq)
        # Sorted, because some of these lists come from sets, whose order differs between processes.
        return super().choice(sorted(char for char in seq if char.isascii() and char.isalnum()) or sorted(seq))

    def randint(self, a: int, b: int) -> int:
        repeats = max(a, min(b, self._length))
        self._spend(repeats * 50)
        return repeats

    def _spend(self, effort: int) -> None:
        self._effort += effort
        if self._effort > 150 * _MAX_LENGTH:
            raise OverflowError


def _matches(pattern: str, shortest: int, variety: int) -> Iterator[str]:
    # Python's parser knows neither Unicode properties nor ECMAScript's named groups.
    pattern = _PROPERTY_ESCAPE.sub(lambda match: _PROPERTY_SAMPLES.get(match[1], "a"), pattern)
    pattern = re.sub(r"\(\?<(?=\w)", "(?P<", pattern)
    lengths = (max(shortest, 3), 1, 0, shortest // 2, shortest // 3, 8)
    for attempt in range(_ATTEMPTS):
        random = _Readable(variety * _ATTEMPTS + attempt, lengths[attempt % len(lengths)])
        try:
            text = Xeger(random, star_plus_limit=_MAX_LENGTH).xeger(pattern)
        except (re.error, LookupError, OverflowError, RecursionError):
            return
        yield text
        yield text.ljust(shortest, "x")


def numbers(flat: Schema, variety: int, *, whole: bool) -> Iterator[int | float]:
    low = flat.get("exclusiveMinimum", flat.get("minimum"))
    high = flat.get("exclusiveMaximum", flat.get("maximum"))
    unit = Decimal(str(flat.get("multipleOf", 1)))
    anchors = [Decimal(str(bound)) for bound in (1, low, high) if bound is not None]
    options = [(math.ceil(anchor / unit) + variety + step) * unit for anchor in anchors for step in (0, 1, -1)]
    options += [unit * unit.as_integer_ratio()[1], sum(anchors[1:], Decimal()) / 2, *anchors[1:]]
    for option in options:
        if option == int(option):
            yield int(option)
        elif not whole:
            yield float(option)
