"""The URL of a call, from its base URL, its path key and its parameters' text."""

import re
from functools import lru_cache
from urllib.parse import unquote

from msgspec import Struct
from yarl import URL

from app.core.errors import invalid
from app.upstream.request.styles import keeping
from ingest.common.arguments import PLACEHOLDER, QUERY_EXPRESSION

DOT_SEGMENT = re.compile(r"/(?:\.|%2[eE]){1,2}(?=/|$)")

literal = keeping("!$&'()*+,;=:@/?")

Template = list[str]
"""Escaped literals, with the name of a placeholder between each two."""


class PathKey(Struct):
    path: Template
    query: list[tuple[str, Template]]
    """Each `name=value` that the key spells out, with its name."""
    query_placeholders: set[str]


@lru_cache(maxsize=4096)
def read_path_key(key: str) -> PathKey:
    path, _, query = QUERY_EXPRESSION.sub("", key).partition("#")[0].partition("?")
    if path and not path.startswith("/"):
        path = "/" + path
    fields = [(unquote(field.partition("=")[0]), _template(field)) for field in query.split("&") if field]
    return PathKey(_template(path), fields, set(PLACEHOLDER.findall(query)))


@lru_cache(maxsize=1024)
def read_base_url(base_url: str) -> tuple[str, str]:
    """What goes before the path, and the base URL's own query."""
    try:
        url = URL(base_url)
    except ValueError as error:
        raise invalid(f"The base URL is not valid ({error}). Set the spec's `baseUrl`.") from None
    return str(url.with_query(None).with_fragment(None)).rstrip("/"), url.raw_query_string


def fill_path(key: PathKey, values: dict[str, str]) -> str:
    if len(key.path) == 1:
        return key.path[0]
    path = _fill(key.path, values)
    # A value that starts the path may be a whole one, with its own first slash.
    path = "/" + path.lstrip("/") if key.path[0] == "/" else path
    if DOT_SEGMENT.search(path) and not DOT_SEGMENT.search("x".join(key.path[::2])):
        raise invalid("The path values make a segment `.` or `..`, which would lead to another endpoint. Change them.")
    return path


def fill_query(key: PathKey, values: dict[str, str], replaced: set[str]) -> list[str]:
    """A field is left out if its placeholder has no value, which only an optional parameter's can lack."""
    return [
        _fill(field, values) for name, field in key.query if name not in replaced and values.keys() >= {*field[1::2]}
    ]


def _template(text: str) -> Template:
    pieces = PLACEHOLDER.split(text)
    pieces[::2] = map(literal, pieces[::2])
    return pieces


def _fill(template: Template, values: dict[str, str]) -> str:
    pieces = template.copy()
    try:
        pieces[1::2] = [values[name] for name in template[1::2]]
    except KeyError as missing:
        raise invalid(f"The path needs a value for `{missing.args[0]}`.") from None
    return "".join(pieces)
