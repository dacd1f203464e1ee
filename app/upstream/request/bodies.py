"""The request body, in the media type that its operation takes."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from msgspec import Struct

from app.core.file_names import as_attachment
from app.upstream.request.media import DATA_URL, file_content, kind_of, write_bytes, write_text
from app.upstream.request.multipart import write_multipart
from app.upstream.request.refs import REF, Marks, type_to_send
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
from app.upstream.spliced import FileFacts, Spliced
from ingest.model import Body, Encoding, Nesting, Schemas

NO_ENCODING = Encoding()


class Written(Struct):
    content_type: str
    content: bytes | Spliced
    disposition: str | None = None


def write_body(
    body: Body, schemas: Schemas, value: Any, nesting: Nesting, files: Mapping[str, FileFacts]
) -> Written | None:
    """None if there is nothing to send."""
    body = _chosen(body, schemas, value)
    kind = kind_of(body.media_type)
    if value is None and kind != "json":
        return None
    root, marks = Shaped(value, [body.schema], schemas), Marks(value, kind, files)
    if marks.may_have_any:
        root = Shaped(marks.put_into(root), [body.schema], schemas)
    content_type, content = _write(root, body, nesting)
    if file := marks.whole:
        return Written(type_to_send(content_type, file), marks.cut(content), as_attachment(file.name))
    return Written(content_type, marks.cut(content))


def _write(root: Shaped, body: Body, nesting: Nesting) -> tuple[str, bytes]:
    kind = kind_of(body.media_type)
    if kind == "multipart":
        return write_multipart(root, body, nesting)
    if kind == "form" and isinstance(root.value, dict):
        return body.media_type, write_form(root, body.encoding, nesting).encode()
    return write_bytes(root, body.media_type, "body")


def write_form(root: Shaped, encodings: dict[str, Encoding], nesting: Nesting) -> str:
    return query_string(
        [
            field
            for name, member in root.members()
            for field in _fields(name, member, encodings.get(name, NO_ENCODING), nesting)
        ]
    )


def _chosen(body: Body, schemas: Schemas, value: Any) -> Body:
    """The body in its preferred media type, or as multipart if the operation takes that too and a file is given."""
    if not body.choices:
        return body
    preferred = body.choices[0]
    multipart = next((choice for choice in body.choices if kind_of(choice.media_type) == "multipart"), preferred)
    if multipart is preferred or not isinstance(value, dict):
        return preferred
    as_parts, as_preferred = (Shaped(value, [choice.schema], schemas).members() for choice in (multipart, preferred))
    pairs = zip(as_parts, as_preferred, strict=True)
    return multipart if any(_is_file(name, part, other) for (name, part), (_, other) in pairs) else preferred


def _is_file(name: str, part: Shaped, otherwise: Shaped) -> bool:
    """`otherwise` is the same value in the preferred media type. Where that takes it as text, it may be an id."""
    if isinstance(part.value, list):
        return any(_is_file(name, *pair) for pair in zip(part.items(), otherwise.items(), strict=True))
    if not part.is_binary:
        return False
    if REF.fullmatch(part.value):
        return True
    is_text = otherwise.parts and not otherwise.is_binary and not otherwise.keyword("contentMediaType")
    return bool(DATA_URL.match(part.value)) if is_text else file_content(part, f"body.{name}") is not None


def _fields(name: str, member: Shaped, encoding: Encoding, nesting: Nesting) -> list[Field]:
    escape = reserved_in_query if encoding.allow_reserved else percent_encode
    if (content := file_content(member, f"body.{name}")) is not None:
        return [(name, quote(content, safe=""))]
    if style := style_of(encoding):
        return [] if is_blank(member.value) else named(name, member.value, *style, escape, nesting)
    if encoding.content_type and kind_of(encoding.content_type) in ("json", "xml") and member.value is not None:
        return [(name, escape(write_text(member, encoding.content_type)))]
    return unstyled(name, member.value, escape, nesting)
