"""Multipart bodies (RFC 7578)."""

import re
from base64 import encodebytes
from collections.abc import Iterator
from hashlib import sha256
from mimetypes import MimeTypes
from urllib.parse import unquote

from app.core.errors import invalid
from app.upstream.request.media import DATA_URL, file_content, write_bytes
from app.upstream.request.shapes import Shaped
from app.upstream.request.styles import is_blank, named, style_of
from ingest.model import Body, Encoding, Nesting

BOUNDARY_PARAMETER = re.compile(r";\s*boundary=[^;]*", re.IGNORECASE)
CONCRETE_TYPE = re.compile(r"[\w.+-]+/[\w.+-]+(?:\s*;[ -~]*)?", re.ASCII)
OCTETS = "application/octet-stream"
NAME_ESCAPES = {code: f"%{code:02X}" for code in (*range(32), ord('"'), 127)} | {ord("\\"): "\\\\"}
# Python's own table rather than the machine's, so that every replica sends the same file name.
MIME_TYPES = MimeTypes()


def write_multipart(root: Shaped, body: Body, nesting: Nesting) -> tuple[str, bytes]:
    if isinstance(root.value, dict):
        parts = [
            part
            for name, member in root.members()
            for part in _member_parts(name, member, body.encoding.get(name) or Encoding(), nesting)
        ]
    elif isinstance(root.value, list):
        parts = [_part("part", item, body.encoding_at(index) or Encoding()) for index, item in enumerate(root.items())]
    else:
        raise invalid(
            f"This endpoint takes {body.media_type}: give the body as an object, with a member for each part."
        )
    # Content cannot contain its own digest, and the same arguments give the same request.
    boundary = sha256(b"".join(parts)).hexdigest()[:40]
    dashes = f"--{boundary}".encode()
    content = b"".join(b"%b\r\n%b\r\n" % (dashes, part) for part in parts) + dashes + b"--\r\n"
    return f"{BOUNDARY_PARAMETER.sub('', body.media_type)}; boundary={boundary}", content


def _member_parts(name: str, member: Shaped, encoding: Encoding, nesting: Nesting) -> Iterator[bytes]:
    if member.value is None:
        return
    items = list(member.items()) if isinstance(member.value, list) else [member]
    style = style_of(encoding)
    if style is None or any(item.is_binary for item in items):
        yield from (_part(name, item, encoding) for item in items if item.value is not None)
    elif not is_blank(member.value):
        for key, text in named(name, member.value, *style, str, nesting):
            yield _head(key, encoding) + text.encode()


def _part(name: str, node: Shaped, encoding: Encoding) -> bytes:
    own_type, where = node.keyword("contentMediaType"), f"body.{name}"
    media_type = _first_concrete(encoding.content_type) or _first_concrete(own_type)
    content = file_content(node, where)
    if content is None and own_type == OCTETS and node.is_binary:
        # A part with no type is a file, also when it is given as text.
        content = node.value.encode()
    if content is not None:
        given = found.groupdict() if (found := DATA_URL.match(node.value)) else {}
        media_type = given.get("type") or media_type or OCTETS
        extension = MIME_TYPES.guess_extension(media_type) if media_type != OCTETS else None
        filename = unquote(given.get("name") or "") or name.removesuffix("[]") + (extension or "")
        if ("content-transfer-encoding", "base64") in ((k.lower(), v.lower()) for k, v in encoding.headers.items()):
            content = encodebytes(content).rstrip().replace(b"\n", b"\r\n")
        return _head(name, encoding, media_type, filename) + content
    if media_type is None and not isinstance(node.value, list | dict):
        return _head(name, encoding) + write_bytes(node, "text/plain", where)[1]
    media_type, content = write_bytes(node, media_type or "application/json", where)
    return _head(name, encoding, media_type) + content


def _first_concrete(declared: str | None) -> str | None:
    """An encoding may list several types, wildcards among them."""
    return next(filter(CONCRETE_TYPE.fullmatch, map(str.strip, (declared or "").split(","))), None)


def _head(name: str, encoding: Encoding, media_type: str | None = None, filename: str | None = None) -> bytes:
    disposition = f'form-data; name="{name.translate(NAME_ESCAPES)}"'
    if filename is not None:
        disposition += f'; filename="{filename.translate(NAME_ESCAPES)}"'
    is_given = "content-disposition" in map(str.lower, encoding.headers)
    headers = {"Content-Disposition": None if is_given else disposition, "Content-Type": media_type} | encoding.headers
    return "".join(f"{header}: {value}\r\n" for header, value in headers.items() if value).encode() + b"\r\n"
