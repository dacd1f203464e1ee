"""Reworking a large reply a piece at a time. Done whole, its text would take four bytes for each character."""

import codecs
import re
from collections.abc import Callable, Iterable, Iterator
from io import BytesIO
from itertools import chain

import msgspec

PIECE = 3 * 2**16
"""A multiple of three, so that pieces in base64 join up."""

# Ends neither inside an escape, nor inside a character or a surrogate pair.
_STRING_PIECE = re.compile(
    rb"(?:[^\\]{1,256}[\x80-\xbf]*|\\u[dD][89abAB]..\\u....|\\u....|\\.){1,512}",
)


def joined(pieces: Iterable[bytes | memoryview]) -> bytes:
    """Like `b"".join`, which holds all the pieces beside the result."""
    result = BytesIO()
    result.writelines(pieces)
    return result.getvalue()


def pieces_of(content: bytes, start: int = 0) -> Iterator[bytes]:
    return (content[at : at + PIECE] for at in range(start, len(content), PIECE))


def decoded(content: bytes, charset: str = "utf-8", errors: str = "replace", start: int = 0) -> Iterator[str]:
    return codecs.iterdecode(pieces_of(content, start), charset, errors)


def quoted(pieces: Iterable[str] | Iterable[bytes], before: bytes = b"", after: bytes = b"") -> bytes:
    """One JSON string that holds all the pieces: text as it is, and bytes in base64."""
    inside = (msgspec.json.encode(piece)[1:-1] for piece in pieces)
    return joined(chain([before, b'"'], inside, [b'"', after]))


def unquoted(content: bytes, start: int, end: int) -> Iterator[str]:
    """The text of the JSON string that lies between these offsets, its quotes included."""
    for piece in _STRING_PIECE.finditer(content, start + 1, end - 1):
        yield msgspec.json.decode(b'"%b"' % piece[0])


def substitute(pattern: re.Pattern[bytes], content: bytes, replace: Callable[[re.Match[bytes]], bytes | None]) -> bytes:
    """Like `pattern.sub`, which holds over 100 bytes a match. `replace` gives None to leave a match as it is."""
    result, source, copied = BytesIO(), memoryview(content), 0
    for match in pattern.finditer(content):
        if (replacement := replace(match)) is not None:
            result.write(source[copied : match.start()])
            result.write(replacement)
            copied = match.end()
    if not copied:
        return content
    result.write(source[copied:])
    return result.getvalue()


def json_in_text(content: bytes) -> bytes:
    """Gives the JSON that a JSON string spells, or else the string as it is."""
    try:
        return bytes(msgspec.json.decode(msgspec.json.decode(content, type=str), type=msgspec.Raw))
    except (msgspec.DecodeError, RecursionError):
        return content
