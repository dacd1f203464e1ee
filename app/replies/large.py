"""JSON that is too large to decode at once, read in pieces.

Decoded, JSON takes up to thirty times its size. So a large array, object or string stays as bytes, with a note of where
its pieces end, and is decoded one piece at a time. All that is smaller than a piece is an ordinary Python value.
"""

import math
import re
from collections.abc import Iterator
from functools import cache, cached_property
from itertools import chain
from typing import Any, Final

import msgspec
from msgspec import UNSET, Struct

PIECE_BYTES = 64 * 1024

_MAX_LARGE_VALUES = 20_000
_MATCHED_DEPTH = 16
_STRING = rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"'
_SPACE = re.compile(rb"\s*+")
_KEY = re.compile(rb"(" + _STRING + rb")\s*+:\s*+")
_SCALAR = re.compile(_STRING + rb"|[^,\]}\s]++")
_CHARACTERS = re.compile(rb"(?:[^\\]++|\\[^u]|\\u[dD][89abAB]..\\u....|\\u(?![dD][89abAB])....)*+")


def _fraction(digits: str) -> float | str:
    """A number beyond any float becomes its text, rather than making the whole reply unreadable."""
    number = float(digits)
    return number if math.isfinite(number) else digits


decode = msgspec.json.Decoder(float_hook=_fraction).decode


class Source:
    """Valid JSON, which its large values share."""

    def __init__(self, content: bytes | bytearray) -> None:
        self.content = content
        self.large_values = 0


class Large:
    def __init__(self, source: Source, start: int, end: int) -> None:
        self.source = source
        self.start = start
        self.end = end

    @property
    def view(self) -> memoryview:
        return memoryview(self.source.content)[self.start : self.end]


class LargeText(Large):
    def pieces(self) -> Iterator[str]:
        content, start, last = self.source.content, self.start + 1, self.end - 1
        while start < last:
            end = _end(_CHARACTERS, content, start, min(start + PIECE_BYTES, last))
            while content[end] & 0xC0 == 0x80:  # The middle of a character.
                end -= 1
            if end == start:
                raise msgspec.DecodeError("a string holds half of a surrogate pair")
            yield decode(b'"' + content[start:end] + b'"')
            start = end

    def __len__(self) -> int:
        return sum(map(len, self.pieces()))

    def __eq__(self, other: object) -> bool:
        if isinstance(other, LargeText):
            return all(map(str.__eq__, chain(self._characters(), ["end"]), chain(other._characters(), ["end"])))
        return isinstance(other, str) and 12 * len(other) + 2 >= len(self.view) and decode(self.view) == other

    def _characters(self) -> Iterator[str]:
        return chain.from_iterable(self.pieces())


class Run(Struct):
    """Neighbouring members of a container, which are small enough to decode together."""

    start: int
    end: int


class Member(Struct):
    """A member that is large itself."""

    key: str | None
    value: Large


class LargeContainer(Large):
    def __init__(self, source: Source, start: int, end: int, parts: list[Run | Member]) -> None:
        super().__init__(source, start, end)
        self.parts = parts
        self.measures: list[tuple[int, int]] | None = None
        """The lines and depth of each part, once they have been counted."""

    def written(self, run: Run) -> bytes:
        """The run as a container of its own."""
        view = self.view
        return b"".join((view[:1], self.source.content[run.start : run.end], view[-1:]))

    def piece(self, part: Run | Member) -> Any:
        """Some of the members, as a list or a dict."""
        if isinstance(part, Run):
            return decode(self.written(part))
        return [part.value] if part.key is None else {part.key: part.value}

    def pieces(self) -> Iterator[Any]:
        return map(self.piece, self.parts)

    @cached_property
    def survey(self) -> tuple[list[int], set[type]]:
        """How many members each piece has, and the types of an array's items."""
        counts, kinds = [], set[type]()
        for piece in self.pieces():
            counts.append(len(piece))
            kinds.update(map(type, piece))
        return counts, kinds

    def __len__(self) -> int:
        return sum(self.survey[0])

    def __bool__(self) -> bool:
        return True

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(self.pieces())


class LargeList(LargeContainer):
    def __getitem__(self, index: int) -> Any:
        index += len(self) if index < 0 else 0
        for piece in between(self, index, index + 1) if index >= 0 else ():
            return piece[0]
        raise IndexError(index)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, list | LargeList) or not other or len(self) != len(other):
            return False
        return all(mine == theirs for mine, theirs in zip(self, other, strict=True))


class LargeDict(LargeContainer):
    def get(self, key: str, default: Any = None) -> Any:
        """The last of that name, as a decoder would keep."""
        return next((piece[key] for piece in map(self.piece, reversed(self.parts)) if key in piece), default)

    def __getitem__(self, key: str) -> Any:
        if (value := self.get(key, UNSET)) is UNSET:
            raise KeyError(key)
        return value

    def __contains__(self, key: str) -> bool:
        return self.get(key, UNSET) is not UNSET

    def items(self) -> Iterator[tuple[str, Any]]:
        return (item for piece in self.pieces() for item in piece.items())

    def values(self) -> Iterator[Any]:
        return (value for _, value in self.items())

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, dict | LargeDict) or not other or len(self) != len(other):
            return False
        pairs = zip(self.items(), other.items(), strict=True)
        return all(mine == theirs or other.get(mine[0], UNSET) == mine[1] for mine, theirs in pairs)


# For `isinstance`.
Array: Final = (list, LargeList)
Object: Final = (dict, LargeDict)
Container: Final = (list, LargeList, dict, LargeDict)
Text: Final = (str, LargeText)


def load(source: Source) -> Any:
    content = source.content
    if len(content) <= PIECE_BYTES:
        return decode(content)
    start = _end(_SPACE, content, 0)
    end, large = _scan(source, start)
    return decode(content[start:end]) if large is None else large


def pieces(value: Any) -> Iterator[Any]:
    """An array, object or string of any size, as ordinary ones that together have its members or characters."""
    return value.pieces() if isinstance(value, LargeContainer | LargeText) else iter([value])


def between(items: list[Any] | LargeList, start: int, stop: int) -> Iterator[list[Any]]:
    """`items[start:stop]` in pieces, for bounds that are not negative."""
    if isinstance(items, list):
        yield items[start:stop]
        return
    for position, part in enumerate(items.parts):
        if stop <= max(start, 0):
            return
        # The first items are reached without counting the rest.
        piece = items.piece(part) if start <= 0 else None
        count = items.survey[0][position] if piece is None else len(piece)
        if start < count:
            yield (piece or items.piece(part))[max(start, 0) : stop]
        start, stop = start - count, stop - count


@cache
def _members() -> re.Pattern[bytes]:
    """Matches as many whole members of a container as it is shown."""
    inside = rb'(?:[^"\[\]{}]++|' + _STRING
    nested = rb"[\[{]" + inside + rb")*+[\]}]"
    for _ in range(_MATCHED_DEPTH):
        nested = rb"[\[{]" + inside + rb"|" + nested + rb")*+[\]}]"
    return re.compile(rb'(?:(?:[^"\[\]{},]++|' + _STRING + rb"|" + nested + rb")++(?:,|(?=[\]}])))*+")


def _end(pattern: re.Pattern[bytes], content: bytes | bytearray, start: int, limit: int | None = None) -> int:
    found = pattern.match(content, start, len(content) if limit is None else limit)
    return found.end() if found else start


def _scan(source: Source, start: int) -> tuple[int, Large | None]:
    """Where the value at `start` ends, and the value if it is a large one."""
    content = source.content
    if content[start] not in b"[{":
        end = _end(_SCALAR, content, start)
        is_large = end - start > PIECE_BYTES and content[start] == ord('"')
        return end, LargeText(source, start, end) if is_large else None
    is_object = content[start] == ord("{")
    parts: list[Run | Member] = []
    end = start + 1
    while content[first := _end(_SPACE, content, end)] not in b"]}":
        end = _end(_members(), content, first, first + PIECE_BYTES)
        if end == first:
            # The next member is longer than a piece, or deeper than the expression goes.
            key = _KEY.match(content, first) if is_object else None
            end, large = _scan(source, key.end() if key else first)
            end = _end(_SPACE, content, end)
            end += content[end] == ord(",")
            if large is not None:
                parts.append(Member(decode(key[1]) if key else None, large))
                continue
        last = end - (content[end - 1] == ord(","))
        if parts and isinstance(parts[-1], Run) and last - parts[-1].start <= PIECE_BYTES:
            parts[-1].end = last
        else:
            parts.append(Run(first, last))
    end = first + 1
    if end - start <= PIECE_BYTES or not parts:
        return end, None
    source.large_values += 1
    if source.large_values > _MAX_LARGE_VALUES:
        raise RecursionError
    return end, (LargeDict if is_object else LargeList)(source, start, end, parts)
