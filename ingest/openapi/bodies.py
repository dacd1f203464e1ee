"""Request bodies of OpenAPI 3 and Swagger 2."""

from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Any

from msgspec.structs import replace

from ingest.common import media
from ingest.common.values import Path, flag, mapping, sequence, text, texts
from ingest.model import Body, Encoding, Schema
from ingest.openapi.parameters import Declared, collection_format, parameter_schema
from ingest.openapi.parts import holds_files, read_encoding, with_files
from ingest.openapi.reader import Node, Reader, T
from ingest.schemas.repairs import ANNOTATIONS, as_binary

_MAX_CHOICES = 16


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
    consumes = texts(operation.get("consumes", reader.root.get("consumes")))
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


def _declared_body(reader: Reader, node: Node, at: Path, preferred: str) -> Body:
    """The body in the preferred media type. Others are kept if they say something else, or can carry a file."""
    holders = {name: reader.follow(item, (*at, "content", name)) for name, item in node["content"].items()}
    first = holders[preferred][0]
    body = _body_in(reader, node, preferred, *holders.pop(preferred))
    others = [
        _body_in(reader, node, name, holder, holder_at)
        for name, (holder, holder_at) in islice(holders.items(), _MAX_CHOICES)
        if media.kind(name) == "multipart" or any(holder.get(key) != first.get(key) for key in ("schema", "encoding"))
    ]
    if not others:
        return body
    choices = [replace(choice, description="") for choice in (body, *others)]
    declared = media.preferred(name for name in holders if media.kind(name) == "multipart")
    if media.kind(body.media_type) != "multipart" and declared:
        holder, holder_at = holders[declared]
        multipart = _body_in(reader, node, declared, holder, holder_at).schema
        has_files = _once_for(reader, "holds files", multipart, partial(holds_files, reader, multipart))
        if holder.get("schema") != first.get("schema") and body.schema and has_files:
            body.schema = {"anyOf": [body.schema, multipart]}
    return replace(body, choices=choices)


def _body_in(reader: Reader, node: Node, declared: str, holder: Node, at: Path) -> Body:
    body = _body(reader, node, declared, content_schema(reader, holder, at))
    body.encoding = {
        name: read_encoding(reader, item, (*at, "encoding", name))
        for name, item in mapping(holder.get("encoding")).items()
    }
    if body.schema.get("format") != "binary":
        body.examples = reader.examples(holder, at)
    if media.kind(body.media_type) == "multipart":
        body.prefix_encoding = [
            read_encoding(reader, item, (*at, "prefixEncoding", str(index)))
            for index, item in enumerate(sequence(holder.get("prefixEncoding")))
        ]
        if "itemEncoding" in holder:
            body.item_encoding = read_encoding(reader, holder["itemEncoding"], (*at, "itemEncoding"))
        purpose = "files", repr((body.encoding, body.prefix_encoding, body.item_encoding))
        body.schema = _once_for(reader, purpose, body.schema, partial(with_files, reader, body.schema, body))
    return body


def _once_for(reader: Reader, purpose: object, schema: Schema, read: Callable[[], T]) -> T:
    """Reads a schema once, however many bodies refer to it."""
    reference = schema.keys() == {"$ref"} and schema["$ref"]
    return reader.once((purpose, reference), reader.root if reference else schema, read)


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


def _form(reader: Reader, fields: dict[str, tuple[Node, Path]], consumes: list[str]) -> Body:
    properties, encoding = {}, {}
    for name, (node, at) in fields.items():
        properties[name] = parameter_schema(reader, node, at)
        if description := text(node.get("description")):
            properties[name] = properties[name] | {"description": description}
        if node.get("type") == "array" and not holds_files(reader, properties[name]):
            style, explode = collection_format(node, "formData")
            encoding[name] = Encoding(style=style, explode=explode)
    required = [name for name, (node, _) in fields.items() if flag(node.get("required"))]
    schema = {"type": "object", "properties": properties} | ({"required": required} if required else {})
    kinds = {media.kind(media_type) for media_type in consumes}
    is_multipart = holds_files(reader, schema) or ("multipart" in kinds and "form" not in kinds)
    return Body(media.MULTIPART if is_multipart else media.FORM, schema, bool(required), encoding=encoding)
