"""A skill as one entry of a store, so that publishing replaces it whole or not at all.

The entry is a line of JSON that lists the files, and then their bytes in that order.
"""

from collections.abc import AsyncGenerator
from contextlib import aclosing

import msgspec
from msgspec import Struct

from app.core.errors import BridgeError
from app.core.skills import MAIN_FILE
from app.runtime.files.opened import Opened
from app.upstream.spliced import FileFacts

BUNDLE = "application/vnd.specbridge.skill"
LONGEST_LIST = 4 * 1024 * 1024


class Member(Struct, rename="camel"):
    path: str
    content_type: str
    size: int


class Contents(Struct):
    name: str
    description: str
    version: str | None
    files: list[Member]


def packed(contents: Contents, files: list[Opened]) -> Opened:
    parts = [Opened.of(msgspec.json.encode(contents) + b"\n", ""), *files]

    async def read(start: int, end: int) -> AsyncGenerator[bytes, None]:
        for part in parts:
            if max(start, 0) < min(end, part.facts.size):
                async with aclosing(part.read(max(start, 0), min(end, part.facts.size))) as pieces:
                    async for piece in pieces:
                        yield piece
            start, end = start - part.facts.size, end - part.facts.size

    return Opened(FileFacts("", BUNDLE, sum(part.facts.size for part in parts)), read)


async def unpacked(bundle: Opened) -> tuple[Contents, dict[str, Opened]]:
    """Reads just the list. It gives the files by path."""
    line = b""
    async with aclosing(bundle.read(0, min(bundle.facts.size, LONGEST_LIST))) as pieces:
        while b"\n" not in line and (piece := await anext(pieces, b"")):
            line += piece
    line = line.partition(b"\n")[0]
    try:
        contents = msgspec.json.decode(line, type=Contents)
    except (msgspec.MsgspecError, ValueError, RecursionError):
        raise _damaged() from None
    files, at = {}, len(line) + 1
    for member in contents.files:
        files[member.path] = _part(bundle, member, at)
        at += member.size
    if at != bundle.facts.size or MAIN_FILE not in files:
        raise _damaged()
    return contents, files


def _part(bundle: Opened, member: Member, at: int) -> Opened:
    facts = FileFacts(member.path.rpartition("/")[2], member.content_type, member.size)
    return Opened(facts, lambda start, end: bundle.read(at + start, at + end), bundle.version)


def _damaged() -> BridgeError:
    return BridgeError("unavailable", "Another program has changed this skill. Publish it again.", reason="bad_skill")
