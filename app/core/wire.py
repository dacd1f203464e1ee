"""Conventions of the JSON that callers send and receive."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from math import inf
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Raw, Struct

from app.core.errors import BridgeError, invalid, limit_error, suggestion

# The very end of a text, both to Python, whose `$` lets a final line break by, and to JSON Schema, which has no `\Z`.
END = r"$(?!\n)"
# PostgreSQL cannot store a NUL, so neither database is given one.
NO_NUL = r"^[^\x00]*$"
NOT_BLANK = r"^\s*[^\s\x00][^\x00]*" + END
ONE_LINE = r"^[^\x00-\x1f]*" + END
NO_COLON = r"^[^:\x00-\x1f]*" + END
TOOL_NAME = r"^\w[\w.-]*" + END
DOMAIN_NAME = r"^[a-z0-9_-]{1,60}" + END
HEADER_NAME = r"^[A-Za-z0-9!#$%&'*+.^_`|-]+" + END
PATTERNS_IN_WORDS = {
    NO_NUL: "text without a NUL character",
    NOT_BLANK: "text that is not blank and has no NUL character",
    ONE_LINE: "one line of text, without control characters",
    NO_COLON: "one line of text, without `:` or control characters",
    TOOL_NAME: "a name of letters, digits and `_`, with `.` or `-` only after the first",
    DOMAIN_NAME: "up to 60 of a-z, 0-9, `_` and `-`",
    HEADER_NAME: "a header's name, such as `Idempotency-Key`",
}

Text = Annotated[str, Meta(pattern=NO_NUL)]

Shape = TypeVar("Shape", bound=Struct)
Decoded = TypeVar("Decoded")


class Input(Struct, rename="camel", omit_defaults=True, forbid_unknown_fields=True, kw_only=True):
    pass


class Output(Struct, rename="camel", omit_defaults=True):
    """Absent fields are left out, because tool-bridge clients refuse nulls."""


class Done(Output):
    ok: bool


def now() -> datetime:
    return datetime.now(UTC)


def decode_object(content: bytes | str, max_nesting: int) -> dict[str, Any]:
    """Decodes a request's body. No body is an empty object."""
    try:
        value = msgspec.json.decode(content or b"{}")
    except RecursionError:
        raise too_deep(max_nesting) from None
    except (msgspec.DecodeError, UnicodeError) as error:
        raise invalid(f"The body must be a JSON object: {error}.", "not_json") from None
    if not isinstance(value, dict):
        raise invalid('The body must be a JSON object, such as {"name": "value"}.')
    # Each level takes two characters, so short input needs no walk.
    if len(content) > 2 * max_nesting and nests_deeper(value, max_nesting):
        raise too_deep(max_nesting)
    return value


def decoded(content: bytes | Raw, shape: type[Decoded], most_bytes: float = inf) -> Decoded | None:
    """Decodes what another server said. None if that is too long, or is not JSON of the shape."""
    try:
        return msgspec.json.decode(content, type=shape) if len(content) <= most_bytes else None
    except (msgspec.MsgspecError, UnicodeError, RecursionError):
        return None


def too_deep(max_nesting: int) -> BridgeError:
    return limit_error("The nesting of the arguments", "max_nesting", max_nesting)


def nests_deeper(value: dict[str, Any] | list[Any], limit: int) -> bool:
    level: list[Any] = [value]
    for _ in range(limit):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
        if not level:
            return False
    return True


def convert(value: dict[str, Any], shape: type[Shape], *, strict: bool = True) -> Shape:
    """Check a caller's object against a struct, and say how to correct it."""
    check_names(value, shape)
    try:
        return msgspec.convert(value, shape, strict=strict)
    except msgspec.ValidationError as error:
        raise invalid(in_words(error)) from None


def in_words(error: Exception) -> str:
    """Gives msgspec's refusal as a sentence."""
    message = str(error).replace("`$.", "`").replace("`msgspec.Raw`", "a very large value")
    for pattern, words in PATTERNS_IN_WORDS.items():
        message = message.replace(f"`str` matching regex {pattern!r}", words)
    return f"{message[:500]}."


def check_names(value: dict[str, Any], shape: type[Struct]) -> None:
    check_known(value, shape.__struct_encode_fields__)


def check_known(names: Iterable[str], known: Sequence[str]) -> None:
    for name in names:
        if name not in known:
            listed = f" Known fields: {', '.join(known)}." if known else " It takes none."
            raise invalid(f"Unknown field `{name[:100]}`.{suggestion(name, known) or listed}")
