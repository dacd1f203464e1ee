"""The address, body and saved replies of one Postman request."""

import re
from typing import Any
from urllib.parse import parse_qsl, unquote_plus

from msgspec import Struct

from ingest.common import media
from ingest.common.values import mapping, sequence, text
from ingest.model import Body, Location, Parameter, Response, Schema
from ingest.openapi.servers import server_url
from ingest.postman.values import (
    VARIABLE,
    Variables,
    field_schema,
    infer,
    is_usable,
    json_examples,
    pairs,
    prose,
    substitute,
)
from ingest.schemas.repairs import BINARY

_URL = re.compile(r"(?P<origin>([^/?#]*://)?[^/?#]*)(?P<path>[^?#]*)\??(?P<query>[^#]*)")
_SEGMENT_VARIABLE = re.compile(r"(?<=/):([^/.:{}]+)")
_BASE_PATH = re.compile(r"v\d[\w.]*|[^:?#/]*/[^:?#]*")
_RAW_TYPES = {"json": media.JSON, "xml": "application/xml", "html": "text/html", "javascript": "application/javascript"}


class Address(Struct):
    server: str | None
    """None if it depends on a variable that only an environment sets."""
    path: str
    parameters: list[Parameter]


def read_address(value: Any, variables: Variables) -> Address:
    url = mapping(value)
    found = _URL.match((text(value) or text(url.get("raw"))).strip())
    assert found, "the pattern matches any text"
    origin, path = found["origin"], found["path"]
    if host := _joined(url.get("host"), "."):
        protocol = text(url.get("protocol")) or origin.rpartition("://")[0]
        origin = f"{protocol}://{host}" if protocol and "://" not in substitute(host, variables) else host
        origin += f":{text(url['port'])}" if text(url.get("port")) else ""
    if "path" in url:
        path = "/" + _joined(url["path"], "/").removeprefix("/")
    # A variable that holds a version or a base path is part of the address. Any other stands for the caller's value.
    constants = {
        name: variables[name] for name in VARIABLE.findall(path) if _BASE_PATH.fullmatch(variables.get(name, ""))
    }
    path = VARIABLE.sub(r"{\1}", _SEGMENT_VARIABLE.sub(r"{\1}", substitute(path, constants)))
    written = (field.partition("=") for field in found["query"].split("&"))
    query = pairs(url.get("query", [{"key": key, "value": item if has else None} for key, has, item in written]))
    origin = re.sub(r"(?<=//)[^/]*@", "", substitute(origin, variables))
    server = None if "{" in origin or not origin else server_url(origin if "://" in origin else f"//{origin}", None)
    parameters = _path_parameters(path, pairs(url.get("variable")), variables)
    for entry in query:
        entry["key"] = unquote_plus(entry["key"])
        if type(entry.get("value")) is str:
            entry["value"] = unquote_plus(entry["value"])
    return Address(server, path or "/", parameters + read_parameters(query, "query", variables))


def read_parameters(entries: list[dict[str, Any]], location: Location, variables: Variables) -> list[Parameter]:
    """All optional, the disabled ones too: a collection does not say what the API needs."""
    presets = {} if location == "path" else _presets(entries, location, variables)
    parameters = []
    for name, schema in _fields(entries, variables).items():
        description, preset = schema.pop("description", ""), presets.get(name)
        parameters.append(
            Parameter(
                name,
                location,
                name,
                style="form" if location == "query" else "simple",
                explode=location == "query",
                schema=schema if preset is None else schema | {"default": preset},
                description=description,
                preset=preset,
            )
        )
    return parameters


def read_body(value: Any, content_type: str, variables: Variables) -> Body | None:
    body = mapping(value)
    mode = text(body.get("mode"))
    if body.get("disabled"):
        return None
    if mode in ("urlencoded", "formdata") and (fields := _fields(pairs(body.get(mode)), variables)):
        return Body(media.FORM if mode == "urlencoded" else media.MULTIPART, {"type": "object", "properties": fields})
    if mode == "file":
        return Body(content_type or media.BYTES, dict(BINARY))
    if mode == "graphql":
        graphql = mapping(body.get(mode))
        example = {"query": text(graphql.get("query"))}
        values = json_examples(text(graphql.get("variables")), variables)
        properties = {"query": {"type": "string"}, "variables": {"type": "object"}, "operationName": {"type": "string"}}
        schema = {"type": "object", "properties": properties, "required": ["query"]}
        return Body(media.JSON, schema, True, examples=[example | {"variables": values[0]} if values else example])
    raw = text(body.get("raw")) if mode in ("raw", "") else ""
    language = text(mapping(mapping(body.get("options")).get("raw")).get("language"))
    return _raw_body(raw, content_type or _RAW_TYPES.get(language), variables) if raw.strip() else None


def read_responses(value: Any) -> list[Response]:
    """The first saved reply of each status."""
    responses: dict[str, Response] = {}
    for saved in map(mapping, sequence(value)):
        status = text(saved.get("code")) or "200"
        if status not in responses:
            examples = json_examples(text(saved.get("body")), {})
            media_type = header_type(pairs(saved.get("header")), "content-type") or (media.JSON if examples else None)
            schema = infer(examples[0]) if examples else None
            responses[status] = Response(status, text(saved.get("name")), media_type, schema or None, examples)
    return list(responses.values())


def header_type(headers: list[dict[str, Any]], name: str) -> str:
    """The best media type in an enabled Content-Type or Accept header."""
    values = [text(each.get("value")) for each in headers if each["key"].lower() == name and not each.get("disabled")]
    offered = (part.strip() for value in values for part in value.split(","))
    return media.preferred(part for part in offered if media.is_well_formed(part) and "{" not in part) or ""


def _raw_body(raw: str, media_type: str | None, variables: Variables) -> Body:
    looks_like_json = raw.lstrip().startswith(("{", "["))
    media_type = media.concrete(media_type or (media.JSON if looks_like_json else "text/plain"))
    if media.kind(media_type) == "json":
        examples = json_examples(raw, variables)
        return Body(media_type, infer(examples[0]) if examples else {}, examples=examples)
    if media.kind(media_type) == "form":
        entries = [{"key": key, "value": item} for key, item in parse_qsl(raw, keep_blank_values=True)]
        return Body(media_type, {"type": "object", "properties": _fields(entries, variables)})
    return Body(media_type, {"type": "string"}, examples=[substitute(raw, variables)])


def _path_parameters(path: str, declared: list[dict[str, Any]], variables: Variables) -> list[Parameter]:
    known = {entry["key"]: entry for entry in declared}
    names = dict.fromkeys(re.findall(r"\{([^{}]+)\}", path))
    entries = [known.get(name, {"key": name, "value": variables.get(name)}) for name in names]
    return read_parameters(entries, "path", variables)


def _presets(entries: list[dict[str, Any]], location: Location, variables: Variables) -> dict[str, str | list[str]]:
    """The enabled values by name. `?acl` has no value and counts, while `?q=` is a blank to fill in."""
    found: dict[str, list[str]] = {}
    for entry in entries:
        name, written = entry["key"], entry.get("value")
        value = substitute(str(written).lower() if type(written) is bool else text(written), variables)
        is_flag = written is None and location == "query"
        is_sendable = (value or is_flag) and (location == "query" or value.isprintable()) and "{{" not in name
        if is_sendable and is_usable(name, value) and not entry.get("disabled"):
            found.setdefault(name, []).append(value)
    return {name: values if len(values) > 1 else values[0] for name, values in found.items()}


def _fields(entries: list[dict[str, Any]], variables: Variables) -> dict[str, Schema]:
    """A name that is repeated takes one value or a list."""
    fields: dict[str, Schema] = {}
    repeated = set()
    for entry in entries:
        name = entry["key"]
        if name in fields:
            repeated.add(name)
            continue
        fields[name] = (
            dict(BINARY) if entry.get("type") == "file" else field_schema(name, entry.get("value"), variables)
        )
        if description := prose(entry.get("description")):
            fields[name]["description"] = description
    for name in repeated:
        notes = {key: fields[name].pop(key) for key in ("description",) if key in fields[name]}
        fields[name] = notes | {"anyOf": [fields[name], {"type": "array", "items": fields[name]}]}
    return fields


def _joined(value: Any, separator: str) -> str:
    return text(value) or separator.join(text(part) or text(mapping(part).get("value")) for part in sequence(value))
