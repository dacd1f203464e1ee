"""A context whose entries are in the service's own store or in an S3 bucket."""

from contextlib import suppress
from datetime import datetime
from typing import Any

import msgspec
from msgspec import UNSET, Raw

from app.core.errors import BadArguments, BridgeError
from app.providers.context.arguments import CONTEXT_COMMANDS, Getting, Meta, MetaPage, WithContent, check_metadata
from app.providers.context.commands import Listing, Search, Updating, Writing
from app.providers.context.cursors import cursor_after
from app.providers.context.mounted import Checked, StoreProvider
from app.providers.context.store import Label, Page
from app.runtime.call import Call
from app.runtime.context import RequestContext
from app.runtime.files.entries import no_such_entry
from app.runtime.files.opened import Opened
from app.runtime.places import Target
from app.storage.entries import Entry
from ingest.common import media

FOLDER = "application/x-directory"


class ContextProvider(StoreProvider):
    commands = CONTEXT_COMMANDS

    @property
    def capabilities(self) -> list[str]:
        return ["search"] if self.config.read_only else ["search", "delete"]

    async def validate(self, call: Call, tool: Target, arguments: dict[str, Any]) -> Checked:
        given = await self._arguments(call, tool, arguments)
        call.record.subject = getattr(given, "path", None)
        change = given.entry if isinstance(given, Writing) else given.patch if isinstance(given, Updating) else None
        files = await self._files(call, [change.content]) if change and isinstance(change.content, str) else {}
        if (
            isinstance(given, Writing)
            and isinstance(given.entry.content, str)
            and not (files or given.entry.content_type)
        ):
            raise BadArguments(("entry.contentType", "is needed with a string, as in `text/plain` or `text/markdown`."))
        return Checked(given, files)

    async def call(self, call: Call, tool: Target, validated: Checked) -> Meta | MetaPage | None:
        context, given = call.context, validated.arguments
        match given:
            case Listing():
                folder = f"{given.path.removesuffix('/')}/" if given.path else ""
                return self._page(await self._level(call, folder, given.opts))
            case Search():
                return self._page(await self._search(call, given))
            case Writing():
                return await self._write(context, given, validated)
            case Updating():
                return await self._update(context, given, validated)
            case Getting():
                return await self._get(context, given.path, as_link=given.link)
        await self.store.delete(context, given.path)
        return None

    async def _open(self, context: RequestContext, path: str) -> Opened | None:
        found = await self.store.open(context, path)
        return found.content if found else None

    async def _get(self, context: RequestContext, path: str, *, as_link: bool) -> WithContent:
        found = await self.store.open(context, path)
        if found is None:
            raise no_such_entry(self._uri(path))
        essence = media.essence(found.entry.content_type)
        is_text = essence == media.JSON or essence.startswith("text/")
        text = await self._text(context, found.content) if is_text and not as_link else None
        content = _parsed(text) if text and essence == media.JSON else text
        meta = msgspec.structs.asdict(self._meta(found.entry))
        return WithContent(**meta, content=self._link_to(context, path, found.content) if text is None else content)

    async def _write(self, context: RequestContext, given: Writing, checked: Checked) -> Meta:
        content = self._content(given.entry.content, checked)
        label = Label(given.entry.content_type or content.facts.content_type, given.entry.metadata or {})
        check_metadata(label.metadata, self.store.metadata_bytes)

        def labeller(before: Entry | None) -> Label:
            _check_version(given.path, given.entry.if_version, before)
            return label

        return self._meta(await self.store.put(context, given.path, content, labeller))

    async def _update(self, context: RequestContext, given: Updating, checked: Checked) -> Meta:
        patch = given.patch
        content = None if patch.content is UNSET else self._content(patch.content, checked)

        def labeller(before: Entry | None) -> Label:
            if before is None:
                raise no_such_entry(self._uri(given.path))
            _check_version(given.path, patch.if_version, before)
            label = Label(before.content_type, before.metadata | (patch.metadata or {}))
            check_metadata(label.metadata, self.store.metadata_bytes)
            stays_json = isinstance(patch.content, Raw) and media.kind(before.content_type) == "json"
            if content and content.facts.content_type and not stays_json:
                label.content_type = content.facts.content_type
            return label

        return self._meta(await self.store.put(context, given.path, content, labeller))

    def _content(self, given: str | Raw, checked: Checked) -> Opened:
        """Gives what is to be stored. A string has no type of its own."""
        if isinstance(given, Raw):
            content = Opened.of(bytes(given), media.JSON)
        else:
            content = checked.files[given] if checked.files else Opened.of(given.encode(), "")
        self._check_size(content.facts.size)
        return content

    def _page(self, page: Page) -> MetaPage:
        return MetaPage([self._meta(each) for each in page.items], cursor_after(page.last))

    def _meta(self, entry: Entry | str) -> Meta:
        if isinstance(entry, str):
            return Meta(uri=self._uri(entry), content_type=FOLDER, version="", updated_at="", metadata={})
        return Meta(
            uri=self._uri(entry.path),
            content_type=entry.content_type,
            size=entry.size,
            version=entry.version,
            updated_at=_written(entry.updated_at),
            metadata=entry.metadata,
        )


def _check_version(path: str, wanted: str | None, present: Entry | None) -> None:
    if wanted is not None and (present is None or present.version != wanted):
        state = "has another version now" if present else "does not exist"
        message = f"`{path}` {state}, so nothing was written. Read it again, and base the change on that."
        details = {"version": present.version} if present else {}
        raise BridgeError("conflict", message, reason="version_mismatch", details=details)


def _parsed(text: str) -> Raw | str:
    """Gives JSON as it was written, and what only claims to be JSON as text."""
    with suppress(msgspec.MsgspecError, RecursionError):
        return msgspec.json.decode(text, type=Raw)
    return text


def _written(moment: datetime) -> str:
    return str(msgspec.to_builtins(moment))
