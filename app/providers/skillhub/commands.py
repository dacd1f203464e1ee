"""The commands of a skillhub, and how their arguments are read. A child process may do that."""

import re
from datetime import datetime
from functools import partial
from typing import Annotated, Any

from msgspec import Meta

from app.core.errors import BadArguments, invalid
from app.core.mount_records import parents
from app.core.skills import MAIN_FILE
from app.core.wire import TOOL_NAME, Input, Output, convert
from app.providers.context.arguments import StoreCommand, check_path, check_type, read_search
from app.providers.context.commands import Search
from app.tools.paging import Paged

MOST_FILES = 1000

# It has no `pattern`, since `\w` in a JSON Schema is only ASCII, and a name in any script makes an id.
SkillId = Annotated[str, Meta(max_length=128, description="Such as `pdf-forms`.")]


class Listing(Input):
    opts: Paged | None = None


class OneSkill(Input):
    id: SkillId


class Getting(OneSkill):
    file: Annotated[str, Meta(description="One of its `files`, in place of the skill.")] | None = None


class NewFile(Input):
    path: Annotated[str, Meta(description="Such as `SKILL.md` or `scripts/fill.py`.")]
    content: Annotated[str, Meta(description="Text, or `ref:` and a stored file's path.")]
    content_type: str | None = None


class Publishing(Input, kw_only=True):
    id: SkillId | None = None
    files: Annotated[list[NewFile], Meta(max_length=MOST_FILES)]


class Summary(Output, kw_only=True):
    id: str
    name: str
    description: str
    version: str | None = None
    updated_at: datetime


class SummaryPage(Output):
    items: list[Summary]
    cursor: str | None = None


class File(Output, kw_only=True):
    path: str
    content_type: str
    size: int
    version: str


class Skill(Summary, kw_only=True):
    content: str
    files: list[File]


class FileWithContent(File, kw_only=True):
    content: str | dict[str, str]


class Published(Output):
    id: str
    name: str
    description: str
    file_count: int


def _check_id(given: str | None) -> None:
    if given is not None and not re.match(TOOL_NAME, given):
        raise BadArguments(("id", "must be letters, digits, `_`, `.` and `-`, and cannot begin with the last two."))


def _read_one(shape: type[OneSkill], arguments: dict[str, Any]) -> OneSkill:
    given = convert(arguments, shape)
    _check_id(given.id)
    if isinstance(given, Getting) and given.file is not None:
        check_path("file", given.file)
    return given


def _read_publishing(arguments: dict[str, Any]) -> Publishing:
    given, taken, folders = convert(arguments, Publishing), set[str](), set[str]()
    _check_id(given.id)
    for at, file in enumerate(given.files):
        check_path(f"files[{at}].path", file.path)
        check_type(f"files[{at}].contentType", file.content_type)
        # A skill is written to disks that do not tell case apart.
        path = file.path.casefold()
        if path in taken or path in folders or not taken.isdisjoint(parents(path)):
            raise BadArguments((f"files[{at}].path", "is taken by another file, or by a folder."))
        taken.add(path)
        folders.update(parents(path))
    if all(file.path != MAIN_FILE for file in given.files):
        raise invalid(f"A skill needs a file whose path is exactly `{MAIN_FILE}`.", "bad_skill")
    return given


HUB_COMMANDS = {
    "list": StoreCommand(
        Listing,
        "read",
        "read",
        "List the skills of {}.\nA skill is instructions for a kind of task. Each says when to use it.",
        SummaryPage,
        partial(convert, shape=Listing),
    ),
    "search": StoreCommand(
        Search,
        "read",
        "read",
        "Search the skills of {}.\nIt finds text in their ids, names and descriptions.",
        SummaryPage,
        read_search,
    ),
    "get": StoreCommand(
        Getting,
        "read",
        "read",
        "Read a skill of {}, or one of its files.\nIt gives SKILL.md as `content`, and lists the `files`.",
        None,
        partial(_read_one, Getting),
    ),
    "publish": StoreCommand(
        Publishing,
        "write",
        "write",
        "Publish a skill to {}, or replace one whole.\nSKILL.md opens with YAML that has `name` and `description`.",
        Published,
        _read_publishing,
        {
            "files": [
                {"path": MAIN_FILE, "content": "---\nname: greeting\ndescription: Use it to greet.\n---\nSay hello."}
            ]
        },
    ),
    "remove": StoreCommand(
        OneSkill, "write", "destructive", "Remove a skill from {}.", None, partial(_read_one, OneSkill)
    ),
}
