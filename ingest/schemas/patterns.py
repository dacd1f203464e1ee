"""Matches a schema's patterns, in linear time wherever a pattern allows, and says what a match may cost."""

import re
from functools import lru_cache
from math import inf
from weakref import WeakValueDictionary

from jsonschema_rs import Draft202012Validator, FancyRegexOptions, RegexOptions, Validator

from ingest.schemas.ecma import Token, members, respell, tokens

BACKTRACKING = FancyRegexOptions(backtrack_limit=1_000_000)
"""For look-around and back-references. A value that takes more steps than this does not match."""

_MAX_LENGTH = 20_000
_MAX_STATES = 10_000
"""The linear engine writes a repeat out in full, and takes about ten milliseconds to compile this many states."""
_MICROSECONDS_A_STEP = 0.02
_LOOK_AROUND = ("(?=", "(?!", "(?<=", "(?<!", "(?>")
_WORD_ENDS = {r"\b": r"(?-u:\b)", r"\B": r"(?-u:\B)"}
# The engine's own shorthands take in every script's digits and letters, and ECMA-262's do not.
_ASCII = {r"\d": "0-9", r"\w": "0-9A-Za-z_", r"\D": "\\x00-/:-\U0010ffff", r"\W": "\\x00-/:-@\\x5b-\\x5e`{-\U0010ffff"}


class Pattern:
    """Raises ValueError if the pattern does not compile."""

    def __init__(self, source: str) -> None:
        if len(source) > _MAX_LENGTH:
            raise ValueError("The pattern is too long.")
        parts = tokens(respell(source))
        self.portable = _for_engine(parts, counted=_states(parts) > _MAX_STATES)
        """The whole pattern as one expression for the backtracking engine."""
        self._lengths: tuple[float, float] = (0, inf)
        if len(parts) == 4 and (parts[0].text, parts[2].kind, parts[3].text) == ("^", "repeat", "$"):
            # `^.{0,65535}$` is a kind of character and a length.
            self._lengths, parts[2] = _bounds(parts[2].text), Token("repeat", "*")
        self._parts = parts
        self._states = _states(parts)
        may_be_linear = self._states <= _MAX_STATES and not any(map(_needs_backtracking, parts))
        linear = _linear(parts) if may_be_linear else None
        self._is_linear = linear is not None
        self._search = (
            linear or Draft202012Validator({"pattern": self.portable}, pattern_options=BACKTRACKING)
        ).is_valid

    def matches(self, text: str) -> bool:
        return self._lengths[0] <= len(text) <= self._lengths[1] and self._search(text)

    def cost(self, length: int, *, backtracking: bool = False) -> float:
        """About the most microseconds that a text of this length can take."""
        if self._is_linear and not backtracking:
            return 1 + self._states * length * _MICROSECONDS_A_STEP
        return 1 + _ways(self._parts, length) * (length + len(self._parts)) * _MICROSECONDS_A_STEP


_in_use: WeakValueDictionary[str, Pattern] = WeakValueDictionary()


@lru_cache(maxsize=256)
def compile_pattern(source: str) -> Pattern | None:
    """None if it does not compile. A pattern that a validator still holds is never compiled again."""
    try:
        return _in_use.get(source) or _in_use.setdefault(source, Pattern(source))
    except ValueError:
        return None


def _linear(parts: list[Token]) -> Validator | None:
    """None if only the other engine can read it, which also knows Java's names such as `\\p{Print}`."""
    written = _for_engine([Token(kind, _WORD_ENDS.get(text, text)) for kind, text in parts], counted=False)
    try:
        return Draft202012Validator({"pattern": written}, pattern_options=RegexOptions())
    except ValueError:
        return None


def _needs_backtracking(token: Token) -> bool:
    is_possessive = token.kind == "repeat" and len(token.text) > 1 and token.text.endswith("+")
    return is_possessive or token.kind == "backreference" or token.text in _LOOK_AROUND


def _bounds(repeat: str) -> tuple[float, float]:
    if not repeat.startswith("{"):
        return {"*": (0, inf), "+": (1, inf), "?": (0, 1)}[repeat[0]]
    if repeat.startswith("{,"):
        raise ValueError("`{,n}` is a count in some dialects and plain text in others.")
    least, *others = map(int, re.findall(r"[0-9]+", repeat))
    most = others[0] if others else inf if "," in repeat else least
    if most < least:
        raise ValueError("The counts are out of order.")
    return least, most


def _states(parts: list[Token]) -> float:
    """About how many states the linear engine needs. A set that goes beyond ASCII needs several for its bytes."""
    groups, last = [0.0], 0.0
    for kind, text in parts:
        if kind == "open":
            groups.append(0)
            continue
        if kind == "close" and len(groups) > 1:
            last = groups.pop()
        elif kind == "repeat":
            least, most = _bounds(text)
            last *= max((least if most == inf else most) - 1, 0)
        else:
            last = 300 if re.search(r"\\[pP]", text) else 8 if re.match(r"\.|\[\^|.*\\[DWSs]", text) else 1
        groups[-1] += last
    return sum(groups)


def _ways(parts: list[Token], length: int) -> float:
    """The most ways that backtracking can try. A choice inside a repeat makes them exponential."""
    is_anchored = parts[:1] == [Token("assertion", "^")] and Token("bar", "|") not in parts
    ways = 1.0 if is_anchored else length + 1.0
    has_choice, closed_choice = [False], False
    for kind, text in parts:
        if kind == "open":
            has_choice.append(False)
        elif kind == "bar":
            ways, has_choice[-1] = ways * 2, True
        elif kind == "repeat":
            least, most = _bounds(text)
            if closed_choice and most > 1:
                return inf
            ways *= max(min(most - least, length), 0) + 1
            has_choice[-1] |= most > least
        closed_choice = kind == "close" and len(has_choice) > 1 and has_choice.pop()
        has_choice[-1] |= closed_choice
    return ways


def _for_engine(parts: list[Token], *, counted: bool) -> str:
    """With `counted`, each repeat holds an empty look-ahead, which makes the engine count it and not write it out."""
    written: list[str] = []
    opened: list[int] = []
    start = 0
    for kind, text in parts:
        if kind == "repeat" and counted and text.startswith("{") and written:
            written[start] = f"(?:{written[start]}"
            text = f"(?=)){text}"
        start = opened.pop() if kind == "close" and opened else len(written)
        if kind == "open":
            opened.append(start)
        elif kind == "set":
            opening, ranges = members(text)
            text = opening + "".join("-".join(_member(end) for end in ends if end) for ends in ranges) + "]"
        elif text in _ASCII:
            text = f"[{_ASCII[text]}]"
        written.append(text)
    return "".join(written)


def _member(text: str) -> str:
    """The engine has operators inside a set, where ECMA-262 has plain characters."""
    return f"\\x{ord(text):02x}" if text in ("[", "&", "~", "-") else _ASCII.get(text, text)
