"""The members of a form or multipart body: how each is encoded, and which are files."""

import re
from typing import Any

from ingest.common import media
from ingest.common.arguments import HEADER_NAME
from ingest.common.values import Path, flag, mapping, sequence, text
from ingest.model import Body, Encoding, Schema
from ingest.openapi.parameters import STYLES
from ingest.openapi.reader import Node, Reader
from ingest.schemas.repairs import ANNOTATIONS, BINARY, as_binary
from ingest.schemas.walk import types_of

_MAX_DEPTH = 4
_COMBINERS = ("allOf", "anyOf", "oneOf")
_FILE_NAME = re.compile(r"(file|attachment|upload|image|photo)s?(\[\])?$", re.IGNORECASE)
# A part with no type is a file, whose content is base64 or else the text itself. Other values keep their own form.
_UNTYPED = [
    BINARY,
    {"type": "string", "contentMediaType": media.BYTES},
    {"type": ["object", "array", "number", "boolean", "null"]},
]


def read_encoding(reader: Reader, value: Any, at: Path) -> Encoding:
    node = mapping(value)
    offered = [part.strip() for part in text(node.get("contentType")).split(",") if media.is_well_formed(part.strip())]
    # A range such as `image/*` cannot be sent, but it does say that the part is bytes.
    usable = [part for part in offered if "*" not in part] + [
        media.BYTES for part in offered if media.kind(part) == "binary"
    ]
    return Encoding(
        content_type=next(iter(usable), None),
        style=next((style for style in STYLES["query"] if style == node.get("style")), None),
        explode=None if node.get("explode") is None else flag(node["explode"]),
        allow_reserved=flag(node.get("allowReserved")),
        headers=_part_headers(reader, mapping(node.get("headers")), (*at, "headers")),
    )


def with_files(reader: Reader, schema: Schema, body: Body, depth: int = 0) -> Schema:
    """Marks the files of a multipart body. OpenAPI 3.1 gives them only a media type, or nothing at all."""
    if depth > _MAX_DEPTH:
        return schema
    target = reader.schemas.target(schema)
    marked = dict(target)
    for keyword in _COMBINERS:
        if keyword in target:
            marked[keyword] = [with_files(reader, member, body, depth + 2) for member in target[keyword]]
    if "properties" in target:
        marked["properties"] = {
            name: _as_file(reader, field, name, body.encoding.get(name)) for name, field in target["properties"].items()
        }
    if "prefixItems" in target or body.prefix_encoding:
        leading, rest = target.get("prefixItems", []), target.get("items", {})
        marked["prefixItems"] = [
            _as_file(reader, leading[index] if index < len(leading) else rest, "", body.encoding_at(index))
            for index in range(max(len(leading), len(body.prefix_encoding)))
        ]
    if "items" in target or body.item_encoding:
        marked["items"] = _as_file(reader, target.get("items", {}), "", body.item_encoding)
    return schema if marked == target else marked


def holds_files(reader: Reader, schema: Schema, depth: int = 0) -> bool:
    """Whether a body, or a member of one, has a value that is bytes."""
    target = mapping(reader.schemas.target(schema))
    if target.get("format") == "binary" or depth == _MAX_DEPTH:
        return target.get("format") == "binary"
    inner = [*(member for keyword in _COMBINERS for member in target.get(keyword, ())), target.get("items")]
    inner += target.get("properties", {}).values() if depth < 2 else ()
    return any(holds_files(reader, each, depth + 1) for each in inner if type(each) is dict)


def _as_file(reader: Reader, schema: Schema, name: str, encoding: Encoding | None, depth: int = 0) -> Schema:
    if type(schema) is not dict:
        return schema
    target, encoding = reader.schemas.target(schema), encoding or Encoding()
    if depth > 2 or "contentEncoding" in target or target.get("format") in ("byte", "base64"):
        return schema
    marked = dict(target)
    if type(target.get("items")) is dict:
        marked["items"] = _as_file(reader, target["items"], name, encoding, depth + 1)
    elif keyword := next((keyword for keyword in ("anyOf", "oneOf") if keyword in target), None):
        marked[keyword] = [_as_file(reader, member, name, encoding, depth + 1) for member in target[keyword]]
    elif "string" in (types_of(target) or ["string"]) and target.keys().isdisjoint(("properties", "allOf")):
        has_own_type = "contentMediaType" in target and media.kind(target["contentMediaType"]) != "json"
        if has_own_type or ("type" not in target and media.kind(encoding.content_type or media.JSON) == "binary"):
            return as_binary(target)
        if not target.keys() - ANNOTATIONS and _is_file_if_untyped(reader, name, encoding):
            return target | {"anyOf": _UNTYPED}
    return schema if marked == target else marked


def _is_file_if_untyped(reader: Reader, name: str, encoding: Encoding) -> bool:
    """Before 3.1 the specification does not say so, and only the name can."""
    declared = encoding.content_type or media.BYTES
    is_field = media.kind(declared) == "json" or media.essence(declared) == "text/plain"
    is_styled = encoding.style is not None or encoding.explode is not None
    return not is_field and not is_styled and (reader.release >= "3.1" or bool(_FILE_NAME.search(name)))


def _part_headers(reader: Reader, declared: Node, at: Path) -> dict[str, str]:
    headers = {}
    for name, item in declared.items():
        if not HEADER_NAME.fullmatch(name) or name.lower() in ("content-type", "content-length"):
            continue
        header, header_at = reader.follow(item, (*at, name))
        schema, _ = reader.follow(header.get("schema"), (*header_at, "schema"))
        listed = sequence(schema.get("enum"))
        value = schema.get("const", listed[0] if len(listed) == 1 else schema.get("default"))
        written = str(value).lower() if type(value) is bool else text(value)
        if written and written.isprintable():
            headers[name] = written
        elif flag(header.get("required")):
            message = f"The part's header {name!r} is required, but has no `const` or `default`, so it is not sent."
            reader.findings.add("warning", (*at, name), message, "part_header")
    return headers
