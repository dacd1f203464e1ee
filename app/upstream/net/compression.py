"""Undoing a reply's compression as it arrives.

aiohttp's own decoder knows one coding at a time, and takes a stream that was cut short for a whole one.
"""

import sys
import zlib
from collections.abc import Iterator

import brotli  # type: ignore[import-untyped]
from multidict import MultiMapping

_PIECE = 256 * 1024
# A decompressor copies its unused input at every step, so it is fed little at a time.
_FEED = 16 * 1024
_MOST_CODINGS = 4
_CODINGS = {"gzip": "gzip", "x-gzip": "gzip", "deflate": "deflate", "br": "br", "zstd": "zstd"}
# Any other label is ignored, as browsers do: servers put charsets and `none` there.
_UNREADABLE = frozenset({"compress", "x-compress", "dcb", "dcz", "bzip2", "lz4", "snappy", "xz"})


class BadCompression(Exception):
    """Its text completes the sentence "The reply ..."."""


class Overflow(Exception):
    """A layer of compression holds more than the limit."""


def is_plain(headers: MultiMapping[str]) -> bool:
    """Whether a body surely needs no `Decompressor`."""
    return "Content-Encoding" not in headers and "Transfer-Encoding" not in headers


class Decompressor:
    def __init__(self, codings: list[str], limit: int) -> None:
        self._layers = [_LAYERS[coding](limit) for coding in reversed(codings)]

    @classmethod
    def of(cls, headers: MultiMapping[str], limit: int) -> "Decompressor":
        labels = ",".join([*headers.getall("Content-Encoding", ()), *headers.getall("Transfer-Encoding", ())])
        names = labels.lower().replace(",", " ").split()
        if unreadable := _UNREADABLE.intersection(names):
            raise BadCompression(f"is compressed with {min(unreadable)}, which was not asked for and cannot be read")
        codings = [_CODINGS[name] for name in names if name in _CODINGS]
        if len(codings) > _MOST_CODINGS:
            raise BadCompression(f"is compressed more than {_MOST_CODINGS} times over")
        return cls(codings, limit)

    def feed(self, data: bytes, depth: int = 0) -> Iterator[bytes]:
        """What the data holds, in pieces that each take little time. A piece may be empty."""
        if depth == len(self._layers) or not data:
            yield data
            return
        for piece in self._layers[depth].feed(data):
            yield from self.feed(piece, depth + 1)

    def finish(self) -> None:
        if not all(layer.ended for layer in self._layers):
            raise BadCompression("was cut short in the middle of its compressed data")


class _Layer:
    def __init__(self, limit: int) -> None:
        self.ended = True
        self._room = limit

    def feed(self, data: bytes) -> Iterator[bytes]:
        for start in range(0, len(data), _FEED):
            for piece in self._inflate(data[start : start + _FEED]):
                self._room -= len(piece)
                if self._room < 0:
                    raise Overflow
                yield piece

    def _inflate(self, data: bytes) -> Iterator[bytes]:
        raise NotImplementedError


class _Zlib(_Layer):
    """Reads gzip, with its several members, and deflate with or without its header."""

    _stream: "zlib._Decompress | None" = None

    def _inflate(self, data: bytes) -> Iterator[bytes]:
        while data or not self.ended:
            if self.ended or self._stream is None:
                if self._stream and data[0] != 0x1F:
                    return  # Padding or a line break after the end.
                has_header = data[0] == 0x1F or data[0] & 0xF == 8
                self._stream = zlib.decompressobj(zlib.MAX_WBITS | 32 if has_header else -zlib.MAX_WBITS)
            try:
                piece = self._stream.decompress(data, _PIECE)
            except zlib.error:
                raise _garbled() from None
            self.ended = self._stream.eof
            data = self._stream.unused_data if self.ended else self._stream.unconsumed_tail
            yield piece
            if not data and len(piece) < _PIECE:
                return


class _Brotli(_Layer):
    def __init__(self, limit: int) -> None:
        super().__init__(limit)
        self._stream = brotli.Decompressor()

    def _inflate(self, data: bytes) -> Iterator[bytes]:
        while not self._stream.is_finished():
            try:
                piece = self._stream.process(data, output_buffer_limit=_PIECE)
            except brotli.error:
                raise _garbled() from None
            self.ended, data = self._stream.is_finished(), b""
            yield piece
            if not piece:
                return


class _Zstd(_Layer):
    def _inflate(self, data: bytes) -> Iterator[bytes]:
        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd

        while True:
            if self.ended:
                self._stream = zstd.ZstdDecompressor()
            try:
                piece = self._stream.decompress(data, _PIECE)
            except zstd.ZstdError:
                raise _garbled() from None
            self.ended, data = self._stream.eof, self._stream.unused_data
            yield piece
            if not data and (self.ended or self._stream.needs_input):
                return


def _garbled() -> BadCompression:
    return BadCompression("is not encoded as it says")


_LAYERS: dict[str, type[_Layer]] = {"gzip": _Zlib, "deflate": _Zlib, "br": _Brotli, "zstd": _Zstd}
