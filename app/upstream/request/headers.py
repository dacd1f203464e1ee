"""Header and cookie parameters. A header has no escaping, so what it cannot hold is refused."""

import re
from typing import Any

from app.core.errors import BadArguments
from app.upstream.request.styles import keeping, named, percent_encode, reserved_in_cookie, unnamed
from ingest.common.arguments import TRANSPORT_HEADERS
from ingest.model import Parameter

CONTROL = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f]")

cookie_name = keeping("!#$&'*+^`|:@/[]")


def add_header(headers: dict[str, str], parameter: Parameter, value: Any) -> None:
    # Documents cannot declare these, but a spec's overrides could.
    if parameter.name.lower() in TRANSPORT_HEADERS:
        return
    text = unnamed(value, parameter.style, parameter.explode, str)
    headers[_spelling(headers, parameter.name)] = _single_line(text, parameter)


def add_cookie(headers: dict[str, str], parameter: Parameter, value: Any) -> None:
    def escape(text: str) -> str:
        _single_line(text, parameter)
        if parameter.style != "cookie":
            return reserved_in_cookie(text) if parameter.allow_reserved else percent_encode(text)
        if ";" in text:
            raise BadArguments((parameter.argument, "is a cookie that is sent unescaped, so it cannot hold `;`."))
        return text

    fields = named(parameter.name, value, parameter.style, parameter.explode, escape)
    cookies = [f"{cookie_name(name)}={text}" for name, text in fields]
    header = _spelling(headers, "Cookie")
    headers[header] = "; ".join(filter(None, [headers.get(header), *cookies]))


def describe_body(headers: dict[str, str], media_type: str, disposition: str | None) -> None:
    headers[_spelling(headers, "Content-Type")] = media_type
    if disposition:
        headers.setdefault(_spelling(headers, "Content-Disposition"), disposition)


def _spelling(headers: dict[str, str], name: str) -> str:
    """The name as it is already there, so that no header goes out twice."""
    folded = name.lower()
    return next((present for present in headers if present.lower() == folded), name)


def _single_line(text: str, parameter: Parameter) -> str:
    if CONTROL.search(text):
        fault = f"is sent as a {parameter.location}, which cannot hold line breaks or control characters. Remove them."
        raise BadArguments((parameter.argument, fault))
    return text
