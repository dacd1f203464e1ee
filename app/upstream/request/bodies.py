"""The request body, in the media type that its operation takes."""

from typing import Any
from urllib.parse import quote

from app.upstream.request.media import file_content, kind_of, write_bytes, write_text
from app.upstream.request.multipart import write_multipart
from app.upstream.request.shapes import Shaped
from app.upstream.request.styles import (
    Field,
    is_blank,
    named,
    percent_encode,
    query_string,
    reserved_in_query,
    style_of,
    unstyled,
)
from ingest.model import Body, Encoding, Schemas

NO_ENCODING = Encoding()


def write_body(body: Body, schemas: Schemas, value: Any) -> tuple[str, bytes] | None:
    """The Content-Type and the content, or None if there is nothing to send."""
    kind = kind_of(body.media_type)
    if value is None and kind != "json":
        return None
    root = Shaped(value, [body.schema], schemas)
    if kind == "multipart":
        return write_multipart(root, body)
    if kind == "form" and isinstance(value, dict):
        return body.media_type, write_form(root, body.encoding).encode()
    return write_bytes(root, body.media_type, "body")


def write_form(root: Shaped, encodings: dict[str, Encoding]) -> str:
    return query_string(
        [field for name, member in root.members() for field in _fields(name, member, encodings.get(name, NO_ENCODING))]
    )


def _fields(name: str, member: Shaped, encoding: Encoding) -> list[Field]:
    escape = reserved_in_query if encoding.allow_reserved else percent_encode
    if (content := file_content(member, f"body.{name}")) is not None:
        return [(name, quote(content, safe=""))]
    if style := style_of(encoding):
        return [] if is_blank(member.value) else named(name, member.value, *style, escape)
    if encoding.content_type and kind_of(encoding.content_type) in ("json", "xml") and member.value is not None:
        return [(name, escape(write_text(member, encoding.content_type)))]
    return unstyled(name, member.value, escape)
