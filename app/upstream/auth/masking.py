"""Hiding credentials that an upstream echoes."""

import json
import re
from collections.abc import Callable, Iterable
from functools import cached_property, lru_cache

from app.upstream.pieces import decoded, joined, quoted, substitute, unquoted

MASK = "***"

# A shorter value turns up in honest data all the time, and hiding it there would hide nothing.
SHORTEST_MASKED = 4
_SHORTEST_MASKED_INSIDE_WORDS = 8
# The bytes of one character's longest spelling, with room to spare, and those that a pattern looks at before a value.
_LONGEST_SPELLING = 24
_LOOKED_BEHIND = 3

_CREDENTIAL_NAME = re.compile(r"auth(?!or\b)|token|secret|passw|key|cookie|session|signature|credential|jwt", re.I)
_LETTERS_AND_DIGITS = re.compile(rb"[A-Za-z0-9]+")
_ESCAPED_LETTER_OR_DIGIT = re.compile(rb"\\u00(?:3[0-9]|[46][1-9a-fA-F]|[57][0-9aA])")
_JSON_SCALAR = re.compile(rb'"(?:[^"\\]++|\\.)*+"|[-0-9][-+.0-9eE]*')
_ENTITIES = {"&": "amp", "<": "lt", ">": "gt", '"': "quot", "'": "apos"}


def is_credential_name(header: str) -> bool:
    return _CREDENTIAL_NAME.search(header) is not None


class Mask:
    """Finds values as they are, percent-encoded, JSON-escaped or HTML-escaped, in any mixture."""

    def __init__(self, values: Iterable[str]) -> None:
        self._values = {value for value in values if len(value) >= SHORTEST_MASKED}
        # Most servers read a header's UTF-8 as Latin-1, and echo that.
        self._values |= {value.encode().decode("latin-1") for value in self._values}
        # Encodings leave letters and digits alone, so one substring search clears nearly every reply.
        self._clues = [max(_LETTERS_AND_DIGITS.findall(value.encode()), key=len, default=b"") for value in self._values]

    def suspects(self, content: bytes) -> bool:
        return any(map(content.__contains__, self._clues))

    def in_bytes(self, content: bytes) -> bytes:
        return substitute(self._pattern, content, lambda _: MASK.encode()) if self.suspects(content) else content

    def in_text(self, text: str) -> str:
        return self.in_bytes(text.encode(errors="replace")).decode()

    def in_json(self, content: bytes) -> bytes:
        """Changes only the strings and numbers that hold a value, so the rest keeps its bytes and all stays valid."""
        if self.suspects(content) or (self._clues and _ESCAPED_LETTER_OR_DIGIT.search(content)):
            return substitute(_JSON_SCALAR, content, self._in_scalar)
        return content

    def in_window(self, content: bytes, start: int, end: int) -> tuple[bytes, int, int]:
        """Masks the values that begin between two offsets. Gives the result, where it ends, and how many it hid."""
        parts: list[bytes] = []
        if any(map(content.__contains__, self._file_clues)) or (
            self._clues and _ESCAPED_LETTER_OR_DIGIT.search(content)
        ):
            for match in self._file_pattern.finditer(content, start):
                if match.start() >= end:
                    break
                parts += content[start : match.start()], _wide(MASK) if b"\0" in match[0] else MASK.encode()
                start = match.end()
        return b"".join([*parts, content[start:end]]), max(start, end), len(parts) // 2

    @cached_property
    def reach(self) -> int:
        """How many bytes after its beginning show whether something is one of the values."""
        return _LONGEST_SPELLING * max(map(len, self._values), default=0)

    @cached_property
    def _file_clues(self) -> list[bytes]:
        return [*self._clues, *map(_wide, self._long_values)]

    @cached_property
    def _file_pattern(self) -> re.Pattern[bytes]:
        """A file is not decoded first, so this also knows UTF-16, and letters that JSON has escaped."""
        longest_first = sorted(self._values, key=len, reverse=True)
        spelled = [_value_pattern(value, _or_escaped).encode() for value in longest_first]
        return re.compile(b"|".join([*spelled, *(re.escape(_wide(value)) for value in self._long_values)]))

    @property
    def _long_values(self) -> list[str]:
        return [value for value in self._values if len(value) >= _SHORTEST_MASKED_INSIDE_WORDS]

    def _in_scalar(self, match: re.Match[bytes]) -> bytes | None:
        content, (start, end) = match.string, match.span()
        if not self._clue_pattern.search(content, start, end):
            return None
        text = joined(map(str.encode, unquoted(content, start, end))) if content[start] == ord('"') else match[0]
        masked = self.in_bytes(text)
        if masked is text:
            return None
        del text
        return quoted(decoded(masked))

    @cached_property
    def _clue_pattern(self) -> re.Pattern[bytes]:
        return re.compile(b"|".join([*self._clues, _ESCAPED_LETTER_OR_DIGIT.pattern]))

    @cached_property
    def _pattern(self) -> re.Pattern[bytes]:
        longest_first = sorted(self._values, key=len, reverse=True)
        return re.compile("|".join(_value_pattern(value, _character_pattern) for value in longest_first).encode())


class PieceMasker:
    """Masks a body that comes in pieces. It holds back the end of each, where a value may have begun."""

    def __init__(self, mask: Mask) -> None:
        self.count = 0
        """How many values it has hidden."""
        self._mask = mask
        self._before, self._held = b"", b""

    def feed(self, piece: bytes, *, is_last: bool = False) -> bytes:
        content, start = self._before + self._held + piece, len(self._before)
        masked, end, count = self._mask.in_window(
            content, start, max(len(content) - (0 if is_last else self._mask.reach), start)
        )
        self._before, self._held = content[max(end - _LOOKED_BEHIND, 0) : end], content[end:]
        self.count += count
        return masked


@lru_cache(maxsize=1024)
def mask_of(*values: str) -> Mask:
    """Most calls carry the same credentials as an earlier one."""
    return Mask(values)


def _wide(value: str) -> bytes:
    """Spells it in UTF-16. Without the last zero, ASCII is the same in both byte orders."""
    return value.encode("utf-16-le").removesuffix(b"\0")


def _or_escaped(character: str) -> str:
    pattern = _character_pattern(character)
    return rf"(?:{character}|\\u00(?i:{ord(character):x}))" if pattern == character else pattern


def _value_pattern(value: str, spell: Callable[[str], str]) -> str:
    pattern = "".join(map(spell, value))
    if len(value) >= _SHORTEST_MASKED_INSIDE_WORDS:
        return pattern
    return f"(?:(?<![A-Za-z0-9])|(?<=%[0-9A-Fa-f]{{2}})){pattern}(?![A-Za-z0-9])"


def _character_pattern(character: str) -> str:
    if character.isascii() and character.isalnum():
        return character
    units = character.encode("utf-16-be").hex(" ", 2).split()
    spellings = [
        "".join(f"%(?:25)?{byte:02x}" for byte in character.encode()),
        "".join(rf"\\u{unit}" for unit in units),
        f"&#0*{ord(character)};|&#x0*{ord(character):x};",
        re.escape(json.dumps(character)[1:-1]),
        re.escape(character),
    ]
    if character in _ENTITIES:
        spellings.insert(0, f"&{_ENTITIES[character]};")
    if character in " /":
        spellings.append(r"\+" if character == " " else r"\\/")
    return f"(?i:{'|'.join(dict.fromkeys(spellings))})"
