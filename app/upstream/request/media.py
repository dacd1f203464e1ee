"""One value written in one media type: a whole body, a part of one, or a `content` parameter."""

import re
from base64 import b64decode
from functools import lru_cache
from typing import Literal

import msgspec

from app.core.errors import BadArguments
from app.upstream.request.shapes import Shaped
from app.upstream.request.styles import as_text
from ingest.common import media

Kind = media.Kind | Literal["lines", "sequence"]

LINES = re.compile(r"ndjson|jsonl|json-lines")
# How a caller gives a file's type and name along with its bytes: `data:audio/mpeg;name=talk.mp3;base64,...`.
DATA_URL = re.compile(
    r"\Adata:(?P<type>[\w.+-]+/[\w.+-]+(?:;charset=[\w-]+)?)?(?:;name=(?P<name>[^;,]+))?;base64,", re.ASCII
)
CHARSET = re.compile(r';\s*charset="?([^";\s]+)', re.IGNORECASE)


@lru_cache(maxsize=256)
def kind_of(media_type: str) -> Kind:
    name = media.essence(media_type)
    if name.endswith("json-seq"):
        return "sequence"
    return "lines" if LINES.search(name) else media.kind(media_type)


def write_text(node: Shaped, media_type: str) -> str:
    """Outside JSON, a string is taken to be written in the media type already."""
    kind = kind_of(media_type)
    if kind == "json":
        return msgspec.json.encode(node.value).decode()
    if isinstance(node.value, str):
        return node.value
    if kind == "xml":
        # Few APIs take XML, and its patterns are slow to compile.
        from app.upstream.request.xml import write_xml

        return write_xml(node)
    if kind in ("lines", "sequence"):
        records = node.value if isinstance(node.value, list) else [node.value]
        start = "\x1e" if kind == "sequence" else ""
        return "".join(f"{start}{msgspec.json.encode(record).decode()}\n" for record in records)
    return as_text(node.value)


def write_bytes(node: Shaped, media_type: str, where: str) -> tuple[str, bytes]:
    """The Content-Type and the content."""
    if (content := file_content(node, where)) is not None:
        return media_type, content
    text = write_text(node, media_type)
    if declared := CHARSET.search(media_type):
        try:
            return media_type, text.encode(declared[1])
        except (LookupError, UnicodeError):
            raise BadArguments(
                (where, f"cannot be written in {declared[1]}, the charset this endpoint takes.")
            ) from None
    if media_type.startswith("text/") and not text.isascii():
        # Many servers read text with no charset as Latin-1.
        media_type += "; charset=utf-8"
    return media_type, text.encode()


def file_content(node: Shaped, where: str) -> bytes | None:
    """The bytes that a binary value stands for, or None if the value is not one."""
    if not node.is_binary:
        return None
    encoded = DATA_URL.sub("", node.value, count=1)
    try:
        return b64decode(encoded.replace("\n", "").replace("\r", ""), validate=True)
    except ValueError:
        if _may_be_text(node):
            return None
        fault = "is binary: give its bytes in standard base64, with padding, or `ref:` and a fileRef's `path`."
        raise BadArguments((where, fault)) from None


def _may_be_text(node: Shaped) -> bool:
    """As in "a file, or the URL of one"."""
    branches = [branch for part in node.parts for branch in (*part.get("oneOf", ()), *part.get("anyOf", ()))]
    return any(
        isinstance(branch, dict) and branch.get("type") == "string" and branch.get("format") != "binary"
        for branch in branches
    )
