"""Splits a stream's bytes into events, wherever its chunks happen to end."""

import re
from collections.abc import Iterator

from msgspec import Struct

from app.upstream.decoding import classify
from ingest.common import media

SSE = "text/event-stream"
_BOM = b"\xef\xbb\xbf"
_LINE_END = re.compile(rb"\r\n|\r|\n")
_START = re.compile(rb"[^\s,\x1e]")
_STRUCTURE = re.compile(rb'["{}\[\]]')
_IN_STRING = re.compile(rb'(?:[^"\\]++|\\.)*+', re.S)
_SCALAR_END = re.compile(rb"[,\]\n\x1e]")


class Frame(Struct):
    data: bytes
    event: bytes | None = None
    id: bytes | None = None


class Splitter:
    """Each line is an event, as in NDJSON or a log."""

    def __init__(self) -> None:
        self._rest = bytearray()
        self._is_after_return = False

    @property
    def pending(self) -> int:
        """The bytes of the event that has not ended yet."""
        return len(self._rest)

    def feed(self, piece: bytes) -> Iterator[Frame]:
        return (Frame(text) for line in self._lines(piece) if (text := line.lstrip(b"\x1e")).strip())

    def finish(self) -> Iterator[Frame]:
        """Gives what a stream that ended well left without a line break."""
        return self.feed(b"\n")

    def _lines(self, piece: bytes) -> Iterator[bytes]:
        if not piece:
            return
        is_second_half, self._is_after_return = self._is_after_return, piece.endswith(b"\r")
        *whole, last = _LINE_END.split(piece.removeprefix(b"\n") if is_second_half else piece)
        for line in whole:
            yield bytes(self._rest + line).removeprefix(_BOM)
            self._rest.clear()
        self._rest += last


class SseSplitter(Splitter):
    """Reads server-sent events as the HTML standard does. One that the stream ends in the middle of is dropped."""

    def __init__(self) -> None:
        super().__init__()
        self._data = bytearray()
        self._fields: dict[bytes, bytes] = {}

    @property
    def pending(self) -> int:
        return len(self._rest) + len(self._data)

    def feed(self, piece: bytes) -> Iterator[Frame]:
        for line in self._lines(piece):
            name, _, value = line.partition(b":")
            value = value.removeprefix(b" ")
            if name == b"data":
                self._data += value + b"\n"
            elif name in (b"event", b"id"):
                self._fields[name] = value
            elif not line:
                if self._data:
                    yield Frame(bytes(self._data[:-1]), self._fields.get(b"event"), self._fields.get(b"id"))
                self._data, self._fields = bytearray(), {}


class JsonSplitter(Splitter):
    """Each JSON value is an event, however it is spaced. In a stream that is one array, each element is."""

    def __init__(self, *, opens_arrays: bool) -> None:
        super().__init__()
        self._may_open, self._is_open = opens_arrays, False
        self._at = self._depth = 0
        self._is_in_string = False

    def feed(self, piece: bytes) -> Iterator[Frame]:
        self._rest += piece
        while (self._at or self._begin()) and (end := self._end()):
            yield Frame(bytes(self._rest[:end]).rstrip())
            del self._rest[:end]
            self._at = 0

    def finish(self) -> Iterator[Frame]:
        yield from self.feed(b"\n")
        if self._rest.strip():
            yield Frame(bytes(self._rest).strip())

    def _begin(self) -> bool:
        """Drops what stands between values, and tells whether one has begun."""
        while start := _START.search(self._rest):
            del self._rest[: start.start()]
            first = bytes(self._rest[:1])
            if _BOM.startswith(self._rest[:3]):
                if len(self._rest) < len(_BOM):
                    return False
                del self._rest[: len(_BOM)]
            elif first == (b"]" if self._is_open else b"[" if self._may_open else None):
                self._is_open, self._may_open = not self._is_open, False
                del self._rest[:1]
            else:
                self._at, self._may_open = 1, False
                self._depth, self._is_in_string = int(first in b"{["), first == b'"'
                return True
        self._rest.clear()
        return False

    def _end(self) -> int | None:
        """Looks on from where the last look stopped, so a long value is read once."""
        rest = self._rest
        while self._depth or self._is_in_string:
            if self._is_in_string:
                self._at = found.end() if (found := _IN_STRING.match(rest, self._at)) else self._at
                if rest[self._at : self._at + 1] != b'"':
                    return None
                self._at, self._is_in_string = self._at + 1, False
            elif found := _STRUCTURE.search(rest, self._at):
                self._at, self._is_in_string = found.end(), found[0] == b'"'
                self._depth += (found[0] in b"{[") - (found[0] in b"}]")
            else:
                self._at = len(rest)
                return None
        if rest[:1] in b'{["':
            return self._at
        found = (_SCALAR_END if self._is_open else _LINE_END).search(rest, self._at)
        self._at = len(rest)
        return found.start() if found else None


def splitter_for(content_type: str) -> Splitter:
    essence, (kind, _) = media.essence(content_type), classify(content_type)
    if essence == SSE:
        return SseSplitter()
    if kind in ("json", "unknown") or "seq" in essence or "stream+json" in essence:
        return JsonSplitter(opens_arrays=kind == "json")
    return Splitter()
