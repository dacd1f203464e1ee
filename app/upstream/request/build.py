"""From an operation and its validated arguments to the request that goes out."""

import json
from collections.abc import Mapping
from typing import Any

from app.core.errors import BadArguments, invalid
from app.upstream.messages import Request
from app.upstream.request.bodies import write_body, write_form
from app.upstream.request.headers import add_cookie, add_header, describe_body
from app.upstream.request.media import kind_of, write_text
from app.upstream.request.shapes import Shaped
from app.upstream.request.styles import (
    Escape,
    Field,
    in_path,
    is_blank,
    joined,
    named,
    percent_encode,
    query_string,
    reserved_across_segments,
    reserved_in_path,
    reserved_in_query,
    unnamed,
)
from app.upstream.request.urls import PathKey, fill_path, fill_query, literal, read_base_url, read_path_key
from app.upstream.spliced import FileFacts
from ingest.model import Nesting, Operation, Parameter, Schemas

Given = list[tuple[Parameter, Any]]


def build_request(
    operation: Operation,
    schemas: Schemas,
    base_url: str,
    arguments: dict[str, Any],
    files: Mapping[str, FileFacts] | None = None,
) -> Request:
    """Pure. `arguments` are keyed by `Parameter.argument`, with the body under `body`. Credentials are added later.

    It raises `FilesNeeded` if the body refers to stored files that `files` lacks.
    """
    try:
        given = _given(operation, schemas, arguments)
        request = Request(operation.method, _url(operation, base_url, given), _headers(operation, given))
        if operation.body and _has_body(operation, arguments):
            written = write_body(operation.body, schemas, arguments["body"], operation.nesting, files or {})
            if written:
                request.body = written.content
                describe_body(request.headers, written.content_type, written.disposition)
    except UnicodeEncodeError:
        raise invalid("The arguments hold half of a surrogate pair, which is not text. Remove it.") from None
    except RecursionError:
        raise invalid("The arguments are nested too deeply to be written. Flatten them.") from None
    return request


def _has_body(operation: Operation, arguments: dict[str, Any]) -> bool:
    if "body" not in arguments:
        return False
    return operation.method not in ("GET", "HEAD") or not (is_blank(arguments["body"]) or arguments["body"] == "")


def _given(operation: Operation, schemas: Schemas, arguments: dict[str, Any]) -> Given:
    """The parameters to send, each with its value. A `content` parameter's is already text."""
    given = []
    for parameter in operation.parameters:
        if parameter.argument not in arguments:
            if parameter.preset is not None:
                given.append((parameter, parameter.preset))
            continue
        value = arguments[parameter.argument]
        # The way to leave a preset out, since null means that no value is given.
        if parameter.preset and value == "":
            continue
        # `{}` has no spelling in any style, but has one in a media type.
        if not parameter.required and is_blank(value) and not (parameter.media_type and value == {}):
            continue
        if parameter.item_styles and isinstance(value, list):
            value = [joined(item, parameter.item_styles) for item in value]
        if parameter.media_type:
            value = _content(
                parameter, parameter.media_type, Shaped(value, [parameter.schema], schemas), operation.nesting
            )
        given.append((parameter, value))
    return given


def _content(parameter: Parameter, media_type: str, node: Shaped, nesting: Nesting) -> str:
    kind = kind_of(media_type)
    if kind == "form" and isinstance(node.value, dict):
        return write_form(node, {}, nesting)
    if kind == "json" and parameter.location in ("header", "cookie"):
        # Escaped to ASCII, JSON reads the same whichever charset the server assumes for headers.
        return json.dumps(node.value, separators=(",", ":"))
    return write_text(node, media_type)


def _headers(operation: Operation, given: Given) -> dict[str, str]:
    headers = {"Accept": operation.accept} if operation.accept else {}
    for parameter, value in given:
        if parameter.location == "header":
            add_header(headers, parameter, value)
    for parameter, value in given:
        if parameter.location == "cookie":
            add_cookie(headers, parameter, value)
    return headers


def _url(operation: Operation, base_url: str, given: Given) -> str:
    base, base_query = read_base_url(base_url)
    key = read_path_key(operation.template)
    in_segments = {
        parameter.name: _path_text(parameter, value)
        for parameter, value in given
        if parameter.location == "path" and parameter.name in key.path[1::2]
    }
    url = base + fill_path(key, in_segments)
    query = "&".join(filter(None, [base_query, *_query(key, given, operation.nesting)]))
    return f"{url}?{query}" if query else url


def _path_text(parameter: Parameter, value: Any) -> str:
    escape = _path_escape(parameter)
    text = unnamed(value, "simple", False, escape)
    if text.strip("/") in ("", ".", ".."):
        raise BadArguments((parameter.argument, "is part of the path, so it cannot be empty, `.` or `..`."))
    if isinstance(value, str) and parameter.style == "simple":
        return text
    return in_path(parameter.name, value, parameter.style, parameter.explode, escape)


def _path_escape(parameter: Parameter) -> Escape:
    if parameter.spans_segments:
        return reserved_across_segments
    return reserved_in_path if parameter.allow_reserved else percent_encode


def _query(key: PathKey, given: Given, nesting: Nesting) -> list[str]:
    placed: dict[str, str] = {}
    fields: list[Field] = []
    whole: list[str] = []
    for parameter, value in given:
        escape = reserved_in_query if parameter.allow_reserved else percent_encode
        if _fills_placeholder(parameter, key) and parameter.name not in placed:
            placed[parameter.name] = unnamed(value, parameter.style, False, escape)
        elif parameter.location == "query":
            fields += named(parameter.name, value, parameter.style, parameter.explode, escape, nesting)
        elif parameter.location == "querystring":
            is_form = kind_of(parameter.media_type or "") == "form"
            whole.append(literal(value) if is_form else unnamed(value, "simple", False, escape))
    if not key.query:
        return [query_string(fields), *whole]
    declared = {parameter.name for parameter, _ in given if parameter.location == "query"}
    _refuse_overrides(key, fields, declared)
    return [*fill_query(key, placed, declared), query_string(fields), *whole]


def _fills_placeholder(parameter: Parameter, key: PathKey) -> bool:
    """A query parameter that `?tag={tag}` names anyway is written in its own style instead."""
    if parameter.name not in key.query_placeholders:
        return False
    has_own_field = parameter.name in key.path[1::2] or parameter.name in dict(key.query)
    return parameter.location == "path" or (parameter.location == "query" and not has_own_field)


def _refuse_overrides(key: PathKey, fields: list[Field], declared: set[str]) -> None:
    """An exploded object must not turn `?action=list` into another endpoint's `action=delete`."""
    fixed = {name for name, _ in key.query} - declared
    for name, _ in fields:
        if name in fixed:
            raise invalid(f"The endpoint's path already sets `{name}` in the query. Leave it out.")
