"""Request bodies of OpenAPI 3 and Swagger 2."""

from typing import Any

from ingest.common import media
from ingest.common.values import Path, flag, mapping, text, texts
from ingest.model import Body, Encoding, Schema
from ingest.openapi.parameters import STYLES, Declared, collection_format, parameter_schema
from ingest.openapi.reader import Node, Reader
from ingest.schemas.repairs import ANNOTATIONS, as_binary
from ingest.schemas.walk import types_of

_MAX_FIELD_DEPTH = 4


def request_body(reader: Reader, value: Any, written_at: Path) -> Body | None:
    node, at = reader.follow(value, written_at)
    declared = media.preferred(mapping(node.get("content")))
    if declared is None:
        # A body whose description is lost must still be possible to send.
        is_lost = "$ref" in mapping(value) and not node
        return Body(media.JSON, required=flag(node.get("required"))) if is_lost or flag(node.get("required")) else None
    return reader.once("body", node, lambda: _declared_body(reader, node, at, declared))


def swagger_body(reader: Reader, operation: Node, declared: Declared) -> Body | None:
    """The body that `in: body` or `in: formData` parameters describe."""
    consumes = texts(operation.get("consumes")) or texts(reader.root.get("consumes"))
    for (_, location), (node, at) in reversed(declared.items()):
        if location == "body":
            return _body(reader, node, media.preferred(consumes) or media.JSON, content_schema(reader, node, at))
    fields = {name: place for (name, location), place in declared.items() if location == "formData"}
    return _form(reader, fields, consumes) if fields else None


def content_schema(reader: Reader, holder: Node, at: Path) -> Schema:
    if "schema" in holder:
        return reader.schemas.convert(holder["schema"], (*at, "schema"))
    if "itemSchema" in holder:
        return {"type": "array", "items": reader.schemas.convert(holder["itemSchema"], (*at, "itemSchema"))}
    return {}


def is_empty(reader: Reader, body: Body) -> bool:
    """Whether the body is an object that is declared to hold nothing, as some generators give every GET."""
    schema = reader.schemas.target(body.schema)
    rules = {
        key: value for key, value in schema.items() if key not in ANNOTATIONS and (key, value) != ("type", "object")
    }
    return bool(rules) and all(
        (key, value) in (("properties", {}), ("additionalProperties", False)) for key, value in rules.items()
    )


def _declared_body(reader: Reader, node: Node, at: Path, declared: str) -> Body:
    holder, holder_at = reader.follow(node["content"][declared], (*at, "content", declared))
    body = _body(reader, node, declared, content_schema(reader, holder, holder_at))
    body.encoding = {name: _encoding(mapping(item)) for name, item in mapping(holder.get("encoding")).items()}
    if body.schema.get("format") != "binary":
        body.examples = reader.examples(holder, holder_at)
    if media.kind(body.media_type) == "multipart":
        body.schema = _with_files(reader, body.schema, body.encoding, 0)
    return body


def _body(reader: Reader, node: Node, declared: str, schema: Schema) -> Body:
    media_type, target = media.concrete(declared), reader.schemas.target(schema)
    if target.get("format") == "binary" and "*" in declared:
        media_type = media.BYTES
    kind = media.kind(media_type)
    is_encoded = target.get("format") in ("byte", "base64") or "contentEncoding" in target
    if target.get("format") == "binary":
        schema = target
    elif (kind == "binary" and not is_encoded) or (kind == "other" and not target.keys() - ANNOTATIONS):
        schema = as_binary(target)
    elif kind == "text" and not schema:
        schema = {"type": "string"}
    return Body(media_type, schema, flag(node.get("required")), text(node.get("description")))


def _encoding(node: Node) -> Encoding:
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
    )


def _with_files(reader: Reader, schema: Schema, encoding: dict[str, Encoding], depth: int) -> Schema:
    """Mark the files of a multipart body. OpenAPI 3.1 gives them only a media type, which elsewhere is not bytes."""
    if depth > _MAX_FIELD_DEPTH:
        return schema
    target = reader.schemas.target(schema)
    marked = dict(target)
    for keyword in ("allOf", "anyOf", "oneOf"):
        if keyword in target:
            marked[keyword] = [_with_files(reader, member, encoding, depth + 2) for member in target[keyword]]
    if "properties" in target:
        marked["properties"] = {
            name: _as_file(reader, field, encoding.get(name, Encoding()).content_type, depth=0)
            for name, field in target["properties"].items()
        }
    return schema if marked == target else marked


def _as_file(reader: Reader, schema: Schema, content_type: str | None, depth: int) -> Schema:
    target = reader.schemas.target(schema)
    if depth > 2 or "contentEncoding" in target or target.get("format") in ("byte", "base64"):
        return schema
    marked = dict(target)
    if type(target.get("items")) is dict:
        marked["items"] = _as_file(reader, target["items"], content_type, depth + 1)
    elif keyword := next((keyword for keyword in ("anyOf", "oneOf") if keyword in target), None):
        marked[keyword] = [_as_file(reader, member, content_type, depth + 1) for member in target[keyword]]
    elif "string" in (types_of(target) or ["string"]) and target.keys().isdisjoint(("properties", "allOf")):
        has_own_type = "contentMediaType" in target and media.kind(target["contentMediaType"]) != "json"
        if has_own_type or ("type" not in target and media.kind(content_type or media.JSON) == "binary"):
            return as_binary(target)
    return schema if marked == target else marked


def _form(reader: Reader, fields: dict[str, tuple[Node, Path]], consumes: list[str]) -> Body:
    properties, encoding = {}, {}
    for name, (node, at) in fields.items():
        properties[name] = parameter_schema(reader, node, at)
        if description := text(node.get("description")):
            properties[name] = properties[name] | {"description": description}
        if node.get("type") == "array" and not _holds_files(properties[name]):
            style, explode = collection_format(node, "formData")
            encoding[name] = Encoding(style=style, explode=explode)
    required = [name for name, (node, _) in fields.items() if flag(node.get("required"))]
    schema = {"type": "object", "properties": properties} | ({"required": required} if required else {})
    kinds = {media.kind(media_type) for media_type in consumes}
    is_multipart = any(map(_holds_files, properties.values())) or ("multipart" in kinds and "form" not in kinds)
    return Body(media.MULTIPART if is_multipart else media.FORM, schema, bool(required), encoding=encoding)


def _holds_files(schema: Schema) -> bool:
    return "binary" in (schema.get("format"), mapping(schema.get("items")).get("format"))
