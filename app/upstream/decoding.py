"""From the bytes of any reply to JSON that a caller can be given."""

import re
from array import array
from email.message import Message
from functools import lru_cache
from itertools import accumulate
from typing import Literal

import msgspec
from msgspec import Struct
from multidict import MultiMapping

from app.core.errors import BridgeError, limit_error
from app.upstream.auth.masking import Mask
from app.upstream.charsets import as_utf8, codec_for, is_utf8, marked_charset
from app.upstream.pieces import PIECE, decoded, pieces_of, quoted, substitute
from ingest.common import media

Kind = Literal["json", "stream", "text", "binary", "unknown"]

_STREAM = re.compile(r"event-stream|ndjson|jsonl|json-seq|stream\+json")
_TEXT = re.compile(r"^(text|message)/|[/+-](xml|yaml|toml|csv|javascript|ecmascript|graphql|sql|jwt|urlencoded)$")
# What a server says when its author set no type.
_DEFAULT_LABELS = frozenset({"text/plain", "text/html", "text/javascript", "application/javascript", media.BYTES})
_OPENING = re.compile(rb"(?:\xef\xbb\xbf)?\s*[{\[]")
_SURROGATE = re.compile(rb"\\u[dD]")
_ESCAPE = re.compile(rb"\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f][0-9a-f]{2})|\\.", re.I)
_BRACKETS_AS_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))
_NOT_CONTROLS = bytes(range(32, 256)) + b"\t\n\r"
_LONGEST_ODD_TEXT = 1024 * 1024

_skim = msgspec.json.Decoder(msgspec.Raw).decode
_encode = msgspec.json.Encoder().encode


def decode_headers(received: MultiMapping[str], mask: Mask) -> dict[str, str]:
    # Only the service may say that a reply is a mock, or what its `next` is.
    headers = {
        name: value for given, value in received.items() if not (name := given.lower()).startswith("x-specbridge-")
    }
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


class Decoded(Struct):
    json: bytes | None
    """None if the content is fit as it is, so that a child process need not send it back."""
    is_binary: bool = False
    too_deep: bool = False


def decode(content: bytes, content_type: str, mask: Mask, max_nesting: int, expects_json: bool = False) -> Decoded:
    """Takes and gives only what can be pickled. `expects_json` says that the document promises JSON."""
    if not content:
        return Decoded(b'""')
    kind, charset = classify(content_type)
    mislabelled = bool(expects_json and media.essence(content_type) in _DEFAULT_LABELS and _OPENING.match(content))
    text = None
    if mislabelled or kind == "json" or (kind == "unknown" and is_text(content)):
        text = as_utf8(content, charset, is_json=True)
        try:
            if valid := _valid_json(text, max_nesting):
                del text
                masked = mask.in_json(valid)
                return Decoded(None if masked is content else masked)
        except RecursionError:
            return Decoded(None, too_deep=True)
    if kind == "binary" or (kind == "unknown" and text is None) or _is_mostly_controls(content, charset):
        del text
        label = _encode(mask.in_text(content_type) or media.BYTES)
        opening = b'{"contentType":%b,"base64":' % label
        return Decoded(quoted(pieces_of(mask.in_bytes(content)), opening, b"}"), is_binary=True)
    if text is None or mislabelled:
        text = as_utf8(content, charset, is_json=kind == "stream")
    text = mask.in_bytes(text)
    return Decoded(quoted(decoded(text)))


def json_of(result: Decoded, content: bytes, max_nesting: int) -> bytes:
    if result.too_deep:
        over = limit_error("The nesting of the upstream's reply", "max_nesting", max_nesting).body
        raise BridgeError("unavailable", over.message, reason="reply_too_deep", details=over.details)
    return result.json or content


def whole_part(content: bytes, content_type: str) -> bytes:
    """An unfinished body up to its last whole line or JSON value. The rest may be half a credential."""
    kind, _ = classify(content_type)
    if kind == "binary":
        return b""
    ends = (b"\n", b"}", b"]") if kind in ("json", "unknown") else (b"\n",)
    return content[: max(map(content.rfind, ends)) + 1]


def as_binary(content: bytes, content_type: str) -> dict[str, str]:
    return {"contentType": content_type or media.BYTES, "base64": msgspec.to_builtins(content)}


def is_text(content: bytes) -> bool:
    return b"\0" not in content and is_utf8(content)


@lru_cache(maxsize=256)
def classify(content_type: str) -> tuple[Kind, str | None]:
    """What a Content-Type header announces, and the codec of its text if it names one."""
    header = Message()
    header["Content-Type"] = content_type
    media_type = media.essence(content_type)
    charset = codec_for(header.get_content_charset(""))
    if "/" not in media_type or "*" in media_type or media_type.startswith("multipart/"):
        return "unknown", charset
    if _STREAM.search(media_type):
        return "stream", charset
    if "json" in media_type:
        return "json", charset
    return "text" if _TEXT.search(media_type) else "binary", charset


def _is_mostly_controls(content: bytes, charset: str | None) -> bool:
    """Such a body is no text, whatever its label, and JSON would take six bytes for each of those characters."""
    if len(content) <= _LONGEST_ODD_TEXT:
        return False
    # In UTF-16, half the bytes of plain English are zero.
    pieces = decoded(content, marked_charset(content) or charset or "utf-8")
    return sum(len(piece.encode().translate(None, _NOT_CONTROLS)) for piece in pieces) > len(content) / 4


def _valid_json(content: bytes, max_nesting: int) -> bytes | None:
    """Raises `RecursionError` for JSON that nests beyond the limit, as the parser does beyond its own."""
    valid = content if _parses(content) else _without_half_characters(content)
    if valid and len(valid) > 2 * max_nesting and _nests_beyond(valid, max_nesting):
        raise RecursionError
    return valid


def _parses(content: bytes) -> bool:
    try:
        _skim(content)
    except msgspec.DecodeError:
        return False
    return True


def _without_half_characters(content: bytes) -> bytes | None:
    """A server that cuts a string inside an emoji leaves half a surrogate pair, which strict parsers refuse."""
    if not _SURROGATE.search(content):
        return None
    mended = substitute(_ESCAPE, content, lambda escape: rb"\ufffd" if escape[1] else None)
    return mended if _parses(mended) else None


def _nests_beyond(valid_json: bytes, limit: int) -> bool:
    """Measured on the bytes, at a fraction of the cost of building the values."""
    depth = in_string = 0
    unfinished_escape = b""
    for piece in pieces_of(valid_json):
        if unfinished_escape or b"\\" in piece:
            piece = (unfinished_escape + piece).replace(b"\\\\", b"")
            unfinished_escape = b"\\" if piece.endswith(b"\\") else b""
            piece = piece.replace(b'\\"', b"")
        structure = piece.translate(_BRACKETS_AS_STEPS, _NOT_STRUCTURE).replace(b'""', b"")
        if len(valid_json) <= PIECE and len(structure) <= 2 * limit:
            return False
        stretches = structure.split(b'"')
        depths = list(accumulate(array("b", b"".join(stretches[in_string::2])), initial=depth))
        if max(depths) > limit:
            return True
        depth, in_string = depths[-1], (in_string + len(stretches) - 1) % 2
    return False
