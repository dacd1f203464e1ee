"""From the bytes of any reply to JSON that a caller can be given."""

import codecs
import re
from array import array
from email.message import Message
from functools import lru_cache
from itertools import accumulate
from typing import Literal

import msgspec
from multidict import MultiMapping

from app.core.errors import BridgeError, limit_error
from app.upstream.auth.masking import Mask, substitute
from ingest.common import media

Kind = Literal["json", "stream", "text", "binary", "unknown"]

_STREAM = re.compile(r"event-stream|ndjson|jsonl|json-seq|stream\+json")
_TEXT = re.compile(r"^(text|message)/|[/+-](xml|yaml|toml|csv|javascript|ecmascript|graphql|sql|jwt|urlencoded)$")
# Codecs that Python knows and no server means. Some are very slow, or yield text that cannot be encoded again.
_NOT_CHARSETS = frozenset({"idna", "punycode", "unicode-escape", "raw-unicode-escape", "utf-7", "undefined"})
_ESCAPE = re.compile(rb"\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f][0-9a-f]{2})|\\.", re.I)
_BRACKETS_AS_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_SLICE = 64 * 1024

_skim = msgspec.json.Decoder(msgspec.Raw).decode
_encode = msgspec.json.Encoder().encode


def decode_headers(received: MultiMapping[str], mask: Mask) -> dict[str, str]:
    headers = {name.lower(): value for name, value in received.items()}
    if len(headers) < len(received):
        headers = {name: ", ".join(received.getall(name)) for name in headers}
    headers.pop("set-cookie", None)
    headers.pop("set-cookie2", None)
    if headers.pop("content-encoding", None):
        headers.pop("content-length", None)
    together = "\n".join([*headers, *headers.values()])
    if together.isascii() and not mask.suspects(together.encode()):
        return headers
    return {mask.in_text(name): mask.in_text(value) for name, value in headers.items()}


def decode_body(content: bytes, content_type: str, mask: Mask, max_nesting: int) -> bytes:
    if not content:
        return b'""'
    kind, charset = classify(content_type)
    if kind == "binary" or (kind == "unknown" and not is_text(content)):
        return _encode(as_binary(mask.in_bytes(content), mask.in_text(content_type)))
    content = _as_utf8(content, charset)
    if kind in ("json", "unknown") and (valid := _valid_json(content, max_nesting)):
        return mask.in_json(valid)
    return _encode(mask.in_bytes(content).decode())


def as_binary(content: bytes, content_type: str) -> dict[str, str]:
    return {"contentType": content_type or media.BYTES, "base64": msgspec.to_builtins(content)}


def is_text(content: bytes) -> bool:
    return b"\0" not in content and content.decode(errors="replace").encode() == content


@lru_cache(maxsize=256)
def classify(content_type: str) -> tuple[Kind, str]:
    """What a Content-Type header announces, and the codec of its text."""
    header = Message()
    header["Content-Type"] = content_type
    media_type = media.essence(content_type)
    charset = _codec(header.get_content_charset("utf-8"))
    if "/" not in media_type or "*" in media_type or media_type.startswith("multipart/"):
        return "unknown", charset
    if _STREAM.search(media_type):
        return "stream", charset
    if "json" in media_type:
        return "json", charset
    return "text" if _TEXT.search(media_type) else "binary", charset


def _codec(charset: str) -> str:
    try:
        name = codecs.lookup(charset).name
        "".encode(name)  # Refuses codecs that are not for text, such as zlib.
    except (LookupError, ValueError):
        return "utf-8"
    return "utf-8" if name in _NOT_CHARSETS else name


def _as_utf8(content: bytes, charset: str) -> bytes:
    if charset == "utf-8" and content.isascii():
        return content
    if charset == "utf-8" and content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        charset = "utf-16"
    return content.decode(charset, "replace").removeprefix("\ufeff").encode()


def _valid_json(content: bytes, max_nesting: int) -> bytes | None:
    try:
        valid = content if _parses(content) else _without_half_characters(content)
    except RecursionError:
        raise _too_deep(max_nesting) from None
    if valid and len(valid) > 2 * max_nesting and _nests_beyond(valid, max_nesting):
        raise _too_deep(max_nesting)
    return valid


def _parses(content: bytes) -> bool:
    try:
        _skim(content)
    except msgspec.DecodeError:
        return False
    return True


def _without_half_characters(content: bytes) -> bytes | None:
    """A server that cuts a string inside an emoji leaves half a surrogate pair, which strict parsers refuse."""
    if b"\\ud" not in content.lower():
        return None
    mended = substitute(_ESCAPE, content, lambda escape: rb"\ufffd" if escape[1] else escape[0])
    return mended if _parses(mended) else None


def _nests_beyond(valid_json: bytes, limit: int) -> bool:
    """Measured on the bytes, at a fraction of the cost of building the values."""
    if b"\\" in valid_json:
        valid_json = valid_json.replace(b"\\\\", b"").replace(b'\\"', b"")
    structure = valid_json.translate(_BRACKETS_AS_STEPS, _NOT_STRUCTURE).replace(b'""', b"")
    if len(structure) <= 2 * limit:
        return False
    depth = in_string = 0
    for start in range(0, len(structure), _SLICE):
        pieces = structure[start : start + _SLICE].split(b'"')
        depths = list(accumulate(array("b", b"".join(pieces[in_string::2])), initial=depth))
        if max(depths) > limit:
            return True
        depth, in_string = depths[-1], (in_string + len(pieces) - 1) % 2
    return False


def _too_deep(limit: int) -> BridgeError:
    over = limit_error("The nesting of the upstream's reply", "max_nesting", limit).body
    return BridgeError("unavailable", over.message, reason="reply_too_deep", details=over.details)
