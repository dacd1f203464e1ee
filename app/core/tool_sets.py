"""A named choice of tools, which an MCP client can ask for in place of the usual list."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import takewhile
from typing import Annotated

from msgspec import Meta

from app.core.rules import ANY, ANY_NUMBER, MAX_DEPTH, Segments, expansions
from app.core.wire import ONE_LINE, TOOL_NAME, Input, Text

CATALOG = "catalog"
SetName = Annotated[str, Meta(pattern=TOOL_NAME, max_length=100)]
Pattern = Annotated[str, Meta(pattern=ONE_LINE, min_length=1, max_length=1000)]
PATTERNS = "Paths of tools, or of nodes above them. `*` is any text within a segment, and `**` any number of segments."


class Choice(Input):
    tools: Annotated[list[Pattern], Meta(min_length=1, max_length=1000, description=PATTERNS)]
    instructions: Annotated[Text, Meta(max_length=4000, description="What an MCP client tells its model.")] | None = (
        None
    )

    def __post_init__(self) -> None:
        for pattern in map(segments_of, self.tools):
            if not all(pattern) or len(pattern) > MAX_DEPTH or pattern.count(ANY_NUMBER) > 2:
                raise ValueError(
                    "A pattern is names between slashes, such as `apis/shop/**/list_*`, with up to two `**`"
                )


class ToolSet(Choice, kw_only=True):
    name: SetName

    def has_builtin(self, path: str) -> bool:
        """A builtin counts only for a pattern that names its top node, since `invoke` reaches past any set."""
        segments = segments_of(path)
        return any(each[0] == segments[0] and covers(each, segments) for each in map(segments_of, self.tools))


def segments_of(pattern: str) -> Segments:
    return tuple(pattern.strip().strip("/").lower().split("/"))


def fixed_start(pattern: Segments) -> Segments:
    return tuple(takewhile(lambda segment: ANY not in segment, pattern))


def covers(pattern: Segments, path: Segments) -> bool:
    """Whether it matches a path, or a node above it."""
    return any(all(map(fnmatchcase, path, spelt)) for spelt in _spellings(pattern, len(path)))


def _spellings(pattern: Segments, most: int) -> Iterator[Segments]:
    # To `fnmatch`, `[` and `?` are wildcards too.
    plain = tuple(segment.replace("[", "[[]").replace("?", "[?]") for segment in pattern)
    for length in range(1, most + 1):
        yield from expansions(plain, length)
