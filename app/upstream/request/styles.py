"""OpenAPI's `style` and `explode`: how one value becomes text, or a list of named fields."""

import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any
from urllib.parse import quote

import msgspec

from ingest.model import Encoding, Nesting, Style

Escape = Callable[[str], str]
Field = tuple[str, str]
"""A name as it is, and a value that is already escaped."""

DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|", "tabDelimited": "\t"}
STRAY_PERCENT = re.compile("%(?![0-9A-Fa-f]{2})")


def percent_encode(text: str) -> str:
    return text if text.isascii() and text.isalnum() else quote(text, safe="")


def keeping(reserved: str) -> Escape:
    """Percent-encoding that lets `reserved` characters and existing `%XX` triples through."""
    safe = reserved + "%"
    return lambda text: quote(STRAY_PERCENT.sub("%25", text), safe=safe)


# Under `allowReserved`, a character that would end or change the value where it stands is still encoded.
reserved_in_path = keeping("!$&'()*+,;=:@")
reserved_across_segments = keeping("!$&'()*+,;=:@/")
reserved_in_query = keeping("!$'()*,;=:@/?")
reserved_in_cookie = keeping("!$&'()*+=:@/?#[]")


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, float):
        # Servers that expect an integer or a decimal refuse `1.0` and `1e+21`.
        return format(Decimal(repr(value)), "f").removesuffix(".0") if value else "0"
    return msgspec.json.encode(value).decode()


def unnamed(value: Any, style: Style, explode: bool, escape: Escape) -> str:
    """The value alone, as the `simple`, `label` and delimited styles write it."""
    if not isinstance(value, list | dict):
        return escape(as_text(value))
    if isinstance(value, list):
        items = [escape(as_text(item)) for item in value]
    else:
        members = [(escape(key), escape(as_text(member))) for key, member in value.items() if member is not None]
        items = [f"{key}={text}" for key, text in members] if explode else [text for pair in members for text in pair]
    if style in DELIMITERS:
        return escape(DELIMITERS[style]).join(items)
    return ("." if style == "label" and explode else ",").join(items)


def joined(value: Any, styles: list[Style]) -> Any:
    """An array of arrays as one text, with a style for each level."""
    if not styles or not isinstance(value, list):
        return value
    return unnamed([joined(item, styles[1:]) for item in value], styles[0], False, str)


def in_path(name: str, value: Any, style: Style, explode: bool, escape: Escape) -> str:
    if style == "matrix":
        fields = named(name, value, style, explode, escape)
        return "".join(f";{percent_encode(key)}={text}" if text else f";{percent_encode(key)}" for key, text in fields)
    text = unnamed(value, style, explode, escape)
    return "." + text if style == "label" else text


def named(
    name: str, value: Any, style: Style, explode: bool, escape: Escape, nesting: Nesting = "indexed"
) -> list[Field]:
    """The fields of a query, a form, a cookie header or a matrix segment."""
    if not isinstance(value, list | dict) or not value:
        return [(name, unnamed(value, style, explode, escape))]
    if style != "deepObject" and explode and isinstance(value, dict):
        return [field for key, member in value.items() for field in unstyled(key, member, escape, nesting)]
    if style == "deepObject" or _is_nested(value):
        if nesting == "json":
            return [(name, escape(as_text(value)))]
        return list(_bracketed(name.removesuffix("[]"), value, escape, nesting))
    if explode:
        return [(name, escape(as_text(item))) for item in value]
    return [(name, unnamed(value, style, explode, escape))]


def unstyled(name: str, value: Any, escape: Escape, nesting: Nesting) -> list[Field]:
    """A member with no style of its own: a flat array repeats the name, and anything deeper is nested."""
    if is_blank(value):
        return []
    return named(name, value, "deepObject" if isinstance(value, dict) else "form", True, escape, nesting)


def style_of(encoding: Encoding) -> tuple[Style, bool] | None:
    """The style and explode of a form's or multipart's member, if the document gives either."""
    if encoding.style is None and encoding.explode is None:
        return None
    style = encoding.style or "form"
    return style, style == "form" if encoding.explode is None else encoding.explode


def is_blank(value: Any) -> bool:
    """Whether RFC 6570 calls the value undefined. `0`, `false` and `""` are values."""
    return value is None or (not value and isinstance(value, list | dict))


def query_string(fields: list[Field]) -> str:
    return "&".join([f"{_query_name(name)}={text}" for name, text in fields])


def _query_name(name: str) -> str:
    # OData servers look for `$filter` before they decode.
    return name if name.isascii() and name.isidentifier() else quote(name, safe="$")


def _is_nested(value: list[Any] | dict[str, Any]) -> bool:
    return any(isinstance(member, list | dict) for member in (value.values() if isinstance(value, dict) else value))


def _bracketed(name: str, value: Any, escape: Escape, nesting: Nesting) -> Iterator[Field]:
    if isinstance(value, list | dict):
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            step = "" if nesting == "brackets" and isinstance(value, list) else key
            yield from _bracketed(f"{name}[{step}]", member, escape, nesting)
    elif value is not None:
        yield name, escape(as_text(value))
