"""A skillhub, whose skills are in the service's own store or in an S3 bucket."""

from typing import Any

import msgspec
from msgspec import Struct

from app.core.errors import BadArguments, BridgeError, invalid, suggestion
from app.core.file_names import file_type
from app.core.skills import MAIN_FILE, front_matter, slug
from app.providers.context.commands import Search
from app.providers.context.cursors import cursor_after
from app.providers.context.mounted import INLINE_BYTES, Checked, StoreProvider
from app.providers.context.store import Found, Label, Page
from app.providers.skillhub.bundle import BUNDLE, Contents, Member, packed, unpacked
from app.providers.skillhub.commands import (
    HUB_COMMANDS,
    File,
    FileWithContent,
    Getting,
    Listing,
    Published,
    Publishing,
    Skill,
    Summary,
    SummaryPage,
)
from app.runtime.call import Call
from app.runtime.context import RequestContext
from app.runtime.files.opened import Opened
from app.runtime.places import Target
from app.storage.entries import Entry, folded
from app.upstream.request.refs import MOST_REFS
from ingest.common import media
from ingest.common.excerpts import clip


class Ready(Checked):
    """A skill that can be published."""

    id: str
    contents: Contents
    bundle: Opened


class SkillhubProvider(StoreProvider):
    commands = HUB_COMMANDS

    @property
    def capabilities(self) -> list[str]:
        return ["search"]

    async def validate(self, call: Call, tool: Target, arguments: dict[str, Any]) -> Checked:
        given = await self._arguments(call, tool, arguments)
        checked = await self._ready(call, given) if isinstance(given, Publishing) else Checked(given, {})
        call.record.subject = checked.id if isinstance(checked, Ready) else getattr(given, "id", None)
        return checked

    async def call(self, call: Call, tool: Target, validated: Checked) -> Struct | None:
        context, given = call.context, validated.arguments
        if isinstance(validated, Ready):
            return await self._publish(context, validated)
        match given:
            case Listing():
                return _summaries(await self._level(call, "", given.opts), "")
            case Search():
                return _summaries(await self._search(call, given), given.query)
            case Getting():
                return await self._get(context, given)
        await self._skill(context, given.id)
        await self.store.delete(context, given.id)
        return None

    async def _open(self, context: RequestContext, path: str) -> Opened | None:
        skill_id, _, file = path.partition("/")
        found = await self.store.open(context, skill_id)
        return (await unpacked(found.content))[1].get(file) if found and _is_skill(found.entry) else None

    async def _skill(self, context: RequestContext, skill_id: str) -> Found:
        found = await self.store.open(context, skill_id)
        if found is None or not _is_skill(found.entry):
            message = f"/{self.path} has no skill `{skill_id}`. `list` and `search` show what there is."
            raise BridgeError("not_found", message, reason="no_such_skill")
        return found

    async def _get(self, context: RequestContext, given: Getting) -> Skill | FileWithContent:
        found = await self._skill(context, given.id)
        contents, files = await unpacked(found.content)
        listed: dict[str, dict[str, Any]] = {
            each.path: msgspec.structs.asdict(each) | {"version": found.entry.version} for each in contents.files
        }
        if given.file is None:
            return Skill(
                id=given.id,
                name=contents.name,
                description=contents.description,
                version=contents.version,
                updated_at=found.entry.updated_at,
                content=await self._text(context, files[MAIN_FILE]) or "",
                files=[File(**each) for each in listed.values()],
            )
        if (file := files.get(given.file)) is None:
            message = f"The skill `{given.id}` has no file `{clip(given.file, 200)}`.{suggestion(given.file, files)}"
            raise BridgeError("not_found", message, reason="no_such_file")
        text = await self._text(context, file)
        content = self._link_to(context, f"{given.id}/{given.file}", file) if text is None else text
        return FileWithContent(**listed[given.file], content=content)

    async def _ready(self, call: Call, given: Publishing) -> Ready:
        if sum(each.content.startswith("ref:") for each in given.files) > MOST_REFS:
            raise invalid(f"A call takes {MOST_REFS} refs.", "too_many_files")
        refs = await self._files(call, [each.content for each in given.files])
        files = {each.path: refs.get(each.content) or Opened.of(each.content.encode(), "") for each in given.files}
        if (text := await self._text(call.context, files[MAIN_FILE])) is None:
            raise invalid(f"{MAIN_FILE} must be UTF-8 text of up to {INLINE_BYTES} bytes.", "bad_skill")
        front = await call.work.in_thread(call.context, front_matter, text)
        if not (skill_id := given.id or slug(front.name)):
            raise BadArguments(("id", "is needed, since the skill's name has no letter or digit."))
        members = [
            Member(each.path, each.content_type or _type_of(each.path, files[each.path]), files[each.path].facts.size)
            for each in sorted(given.files, key=lambda each: (each.path != MAIN_FILE, each.path))
        ]
        contents = Contents(front.name, front.description, front.version, members)
        bundle = packed(contents, [files[each.path] for each in members])
        self._check_size(bundle.facts.size)
        return Ready(given, refs, skill_id, contents, bundle)

    async def _publish(self, context: RequestContext, ready: Ready) -> Published:
        contents = ready.contents
        label = Label(BUNDLE, _summary_within(contents, self.store.metadata_bytes))

        def labeller(before: Entry | None) -> Label:
            if before and not _is_skill(before):
                message = f"The bucket has an object `{ready.id}` that is not a skill. Publish under another `id`."
                raise BridgeError("conflict", message, reason="not_a_skill")
            return label

        await self.store.put(context, ready.id, ready.bundle, labeller)
        return Published(ready.id, contents.name, contents.description, len(contents.files))


def _is_skill(entry: Entry) -> bool:
    """Tells a skill from the other things that a bucket may hold."""
    return entry.content_type == BUNDLE and "/" not in entry.path and entry.metadata.keys() >= {"name", "description"}


def _type_of(path: str, file: Opened) -> str:
    by_name = file_type("", path)
    return file.facts.content_type or ("text/plain" if by_name == media.BYTES else by_name)


def _summary_within(contents: Contents, most: int) -> dict[str, str]:
    """Makes the metadata from which a list is answered. `get` gives whole what has to be cut here."""
    summary = {"name": clip(contents.name, 128), "description": contents.description}
    if contents.version:
        summary["version"] = clip(contents.version, 64)
    while len(msgspec.json.encode(summary)) > most:
        summary["description"] = clip(contents.description, len(summary["description"]) * 9 // 10 - 1)
    return summary


def _summaries(page: Page, query: str) -> SummaryPage:
    summaries = [
        Summary(
            id=each.path,
            name=each.metadata["name"],
            description=each.metadata["description"],
            version=each.metadata.get("version"),
            updated_at=each.updated_at,
        )
        for each in page.items
        if isinstance(each, Entry) and _is_skill(each)
    ]
    # The store also finds text in a version.
    found = [each for each in summaries if folded(query) in folded(f"{each.id}\0{each.name}\0{each.description}")]
    return SummaryPage(found, cursor_after(page.last))
