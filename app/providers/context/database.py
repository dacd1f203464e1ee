"""The provider `storage`: entries in the service's own database, within quotas."""

import asyncio
import secrets
from collections.abc import Callable
from contextlib import aclosing, nullcontext
from functools import partial
from weakref import WeakValueDictionary

from sqlalchemy import Connection

from app.core.errors import BridgeError, limit_error
from app.core.wire import now
from app.providers.context.arguments import METADATA_BYTES
from app.providers.context.store import Found, Labeller, Page, Store, facts_of
from app.runtime.context import RequestContext
from app.runtime.files.opened import Opened
from app.runtime.files.store import TRANSFER_BYTES
from app.runtime.service import Service
from app.state.blobs import in_chunks
from app.storage import blobs, entries
from app.storage.entries import Entry, Usage


class DatabaseStore(Store):
    metadata_bytes = METADATA_BYTES

    def __init__(self, service: Service, name: str) -> None:
        self._settings, self._database, self._blobs = service.settings, service.database, service.blobs
        self._name = name
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def level(self, folder: str, after: str, limit: int) -> Page:
        return Page.of(await self._database.read(entries.level, self._name, folder, after, limit + 1), limit)

    async def search(self, query: str, after: str, limit: int) -> Page:
        return Page.of([*await self._database.read(entries.matching, self._name, query, after, limit + 1)], limit)

    async def open(self, context: RequestContext, path: str) -> Found | None:
        found = await self._database.read(entries.with_content, self._name, path)
        if found is None:
            return None
        entry, content = found
        if isinstance(content, str):
            read = partial(self._blobs.read, context.principal.share, content)
            return Found(entry, Opened(facts_of(entry), read, entry.version))
        return Found(entry, Opened(facts_of(entry), Opened.of(content or b"", "").read, entry.version))

    async def put(self, context: RequestContext, path: str, content: Opened | None, labeller: Labeller) -> Entry:
        def make(before: Entry | None, used: Usage) -> Entry:
            label = labeller(before)
            entry = Entry(
                path=path,
                content_type=label.content_type,
                size=content.facts.size if content else before.size if before else 0,
                version=secrets.token_hex(8),
                updated_at=now(),
                metadata=label.metadata,
            )
            self._check_room(before, entry, used)
            return entry

        if content and content.facts.size > entries.ROW_BYTES:
            # Room is taken only at the end, so a caller cannot have many large entries on their way.
            is_large = content.facts.size > TRANSFER_BYTES
            async with self._turns.setdefault(context.principal.share, asyncio.Lock()) if is_large else nullcontext():
                return await self._put_blob(context, path, content, make)
        whole = await content.whole() if content else None
        return await self._blobs.write(context.principal.share, entries.put, self._name, path, make, whole)

    async def delete(self, context: RequestContext, path: str) -> None:
        await self._blobs.write(context.principal.share, entries.remove, self._name, path)

    async def _put_blob(
        self, context: RequestContext, path: str, content: Opened, make: Callable[[Entry | None, Usage], Entry]
    ) -> Entry:
        def refuse_early(connection: Connection) -> None:
            make(entries.find(connection, self._name, path), entries.usage(connection, self._name))
            blobs.check_disk(connection, content.facts.size)

        blob_id = entries.new_blob_id()
        async with self._blobs.writing(context.principal.share, blob_id, refuse_early) as blob:
            async with aclosing(content.read(0, content.facts.size)) as pieces, aclosing(in_chunks(pieces)) as chunks:
                async for chunk in chunks:
                    await blob.append(chunk)
            return await blob.finish(
                None, partial(entries.put, store=self._name, path=path, make=make, content=blob_id)
            )

    def _check_room(self, before: Entry | None, entry: Entry, used: Usage) -> None:
        """Refuses a change that passes a quota. One that needs no more room passes, even where a limit was lowered."""
        settings, growth = self._settings, entries.weight(entry) - entries.weight(before)
        if before is None and used.entries >= settings.store_entries:
            raise _no_room("The number of this store's entries", "store_entries", settings.store_entries, used.entries)
        if growth > 0 and used.bytes + growth > settings.store_bytes:
            raise _no_room("The size of this store", "store_bytes", settings.store_bytes, used.bytes)
        if growth > 0 and used.all_bytes + growth > settings.all_store_bytes:
            raise _no_room("The size of all stores", "all_store_bytes", settings.all_store_bytes, used.all_bytes)


def _no_room(what: str, setting: str, limit: int, used: int) -> BridgeError:
    advice = "Nothing was written. Delete what is no longer needed, or have the limit raised."
    return limit_error(f"{what}, with this change,", setting, limit, advice, used=used)
