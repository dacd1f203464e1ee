"""The provider `s3`: each entry is an object of a bucket, so that other programs can read and add them too."""

import asyncio
import secrets
from base64 import b64decode, b64encode
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import aclosing, asynccontextmanager, suppress
from functools import partial
from hashlib import blake2b
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

import msgspec
from msgspec import Struct

from app.core.errors import BridgeError
from app.core.file_names import file_type
from app.core.wire import now
from app.providers.context.bucket import Bucket
from app.providers.context.store import Found, Labeller, Page, Store, facts_of
from app.runtime.context import RequestContext
from app.runtime.files.opened import Opened
from app.state.leases import Leases
from app.storage.entries import Entry, folded

if TYPE_CHECKING:
    from obstore import PutMode
    from obstore.store import S3Store

# S3 lower-cases the names of metadata and takes only ASCII, so ours travels as one value under this name.
OWN = "specbridge"
HEADERS = (
    "Content-Type",
    "Content-Disposition",
    "Content-Encoding",
    "Content-Language",
    "Cache-Control",
    "Storage-Class",
)
PART_BYTES = 5 * 1024 * 1024
RANGE_BYTES = 2 * 1024 * 1024
AT_ONCE = 16
SEARCHED_AT_ONCE = 1000
ATTEMPTS = 3


class _Own(Struct, array_like=True):
    mark: str
    """New at each write. An ETag stays the same when only metadata changes, or when old bytes come back."""
    metadata: dict[str, str]


class _Object(Struct):
    entry: Entry
    e_tag: str
    mark: str
    headers: dict[str, str]


class BucketStore(Store):
    # In base64 and beside its mark, that is within S3's 2 KB.
    metadata_bytes = 1400

    def __init__(self, bucket: Bucket, leases: Leases) -> None:
        self._bucket = bucket
        self._leases = leases
        self._heads = asyncio.Semaphore(AT_ONCE)
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def probe(self) -> None:
        async with self._bucket.using() as client:
            await _keys(client, "", "", 1)

    async def level(self, folder: str, after: str, limit: int) -> Page:
        async with self._bucket.using() as client:
            async with asyncio.timeout(self._bucket.seconds):
                level = await client.list_with_delimiter_async(folder.rstrip("/") or None)
            names = [each["path"] for each in level["objects"]] + [f"{each}/" for each in level["common_prefixes"]]
            # A console marks a folder with an empty object of its name.
            names = sorted({name for name in names if name > after and name.startswith(folder) and name != folder})
            shown = await self._looked_up(client, names[:limit])
        return Page(shown, names[limit - 1] if len(names) > limit else None)

    async def search(self, query: str, after: str, limit: int) -> Page:
        """Asks each object for its metadata, which S3 does not list. A page looks at only so many."""
        hits: list[Entry | str] = []
        async with self._bucket.using() as client:
            keys = await _keys(client, "", after, SEARCHED_AT_ONCE)
            for start in range(0, len(keys), 4 * AT_ONCE):
                seen = await self._looked_up(client, keys[start : start + 4 * AT_ONCE])
                hits += [each for each in seen if isinstance(each, Entry) and folded(query) in each.words]
                if len(hits) > limit:
                    return Page.of(hits, limit)
        return Page(hits, keys[-1] if len(keys) == SEARCHED_AT_ONCE else None)

    async def open(self, context: RequestContext, path: str) -> Found | None:
        async with self._bucket.using() as client:
            found = await _head(client, path)
        return Found(found.entry, self._content(found)) if found else None

    async def put(self, context: RequestContext, path: str, content: Opened | None, labeller: Labeller) -> Entry:
        """Writes under a lease, which orders our own writers, and on a condition, which catches other programs."""
        from obstore.exceptions import AlreadyExistsError, PreconditionError

        mark = secrets.token_hex(8)
        await context.hold(min(content.facts.size, 3 * PART_BYTES) if content else PART_BYTES)
        async with self._turn(path), self._bucket.using(writes=True) as client:
            for _ in range(ATTEMPTS):
                before = await _head(client, path)
                # A request that was sent again may have been refused for the sake of its own first try.
                if before and before.mark == mark:
                    return before.entry
                label = labeller(before.entry if before else None)
                source = content or (before and self._content(before))
                assert source
                attributes = (before.headers if before and not content else {}) | {"Content-Type": label.content_type}
                attributes[OWN] = b64encode(msgspec.json.encode(_Own(mark, label.metadata))).decode()
                with suppress(AlreadyExistsError, PreconditionError):
                    e_tag = await _send(client, path, source, attributes, before)
                    return Entry(
                        path=path,
                        content_type=label.content_type,
                        size=source.facts.size,
                        version=_version(e_tag, mark),
                        updated_at=now().replace(microsecond=0),
                        metadata=label.metadata,
                    )
        raise _changed(path)

    async def delete(self, context: RequestContext, path: str) -> None:
        async with self._turn(path), self._bucket.using(writes=True) as client:
            with suppress(FileNotFoundError):
                await client.delete_async(path)

    async def tidy(self) -> None:
        await self._bucket.tidy()

    async def close(self) -> None:
        await self._bucket.close()

    @asynccontextmanager
    async def _turn(self, path: str) -> AsyncIterator[None]:
        config = self._bucket.config
        place = "/".join(filter(None, [str(self._bucket.url), config.bucket, config.prefix.strip("/"), path]))
        async with self._turns.setdefault(path, asyncio.Lock()), self._leases.hold(f"s3:{_digest(place)}"):
            yield

    async def _looked_up(self, client: "S3Store", names: Sequence[str]) -> list[Entry | str]:
        async def look_up(name: str) -> Entry | str | None:
            async with self._heads:
                if name.endswith("/"):
                    # Some servers go on listing a folder that was emptied.
                    return name if await _keys(client, name, "", 1) else None
                found = await _head(client, name)
                return found.entry if found else None

        tasks = [asyncio.create_task(look_up(name)) for name in names]
        try:
            return [each for each in await asyncio.gather(*tasks) if each]
        finally:
            for task in tasks:
                task.cancel()

    def _content(self, found: _Object) -> Opened:
        return Opened(facts_of(found.entry), partial(self._read, found), found.entry.version)

    async def _read(self, found: _Object, start: int, end: int) -> AsyncGenerator[bytes, None]:
        """Asks for a range at a time, so that a slow reader holds no request open."""
        from obstore.exceptions import PreconditionError

        for at in range(start, end, RANGE_BYTES):
            async with self._bucket.using() as client:
                try:
                    reply = await client.get_async(
                        found.entry.path, options={"if_match": found.e_tag, "range": (at, min(at + RANGE_BYTES, end))}
                    )
                except (PreconditionError, FileNotFoundError):
                    raise _changed(found.entry.path) from None
                if reply.meta["e_tag"] != found.e_tag:
                    raise _changed(found.entry.path)
                piece = bytes(await reply.bytes_async())
            yield piece


async def _send(
    client: "S3Store", path: str, source: Opened, attributes: dict[str, str], before: _Object | None
) -> str:
    """Gives the new ETag. Only an object that is sent in one piece can carry a condition."""
    size = source.facts.size
    if size <= PART_BYTES:
        mode: PutMode = {"e_tag": before.e_tag} if before else "create"
        result = await client.put_async(path, await source.whole(), attributes=attributes, mode=mode)
    else:
        async with aclosing(source.read(0, size)) as pieces:
            result = await client.put_async(
                path, pieces, attributes=attributes, chunk_size=PART_BYTES, max_concurrency=2
            )
    return result["e_tag"] or ""


async def _head(client: "S3Store", path: str) -> _Object | None:
    try:
        reply = await client.get_async(path, options={"head": True})
    except FileNotFoundError:
        return None
    attributes, e_tag = dict(reply.attributes), reply.meta["e_tag"] or ""
    headers = {name: attributes.pop(name) for name in HEADERS if name in attributes}
    own = _Own("", attributes)
    with suppress(KeyError, ValueError, msgspec.MsgspecError):
        own = msgspec.json.decode(b64decode(attributes[OWN]), type=_Own)
    entry = Entry(
        path=path,
        content_type=file_type(headers.get("Content-Type", ""), path),
        size=reply.meta["size"],
        version=_version(e_tag, own.mark),
        updated_at=reply.meta["last_modified"],
        metadata=own.metadata,
    )
    return _Object(entry, e_tag, own.mark, headers)


async def _keys(client: "S3Store", folder: str, after: str, most: int) -> list[str]:
    listed = client.list(folder.rstrip("/") or None, offset=after or None, chunk_size=most)
    return [each["path"] for each in await anext(aiter(listed), [])]


def _version(e_tag: str, mark: str) -> str:
    return _digest(e_tag.strip('"') + mark)[:16]


def _digest(text: str) -> str:
    return blake2b(text.encode(), digest_size=16).hexdigest()


def _changed(path: str) -> BridgeError:
    message = f"`{path}` was changed while it was in use. Try again."
    return BridgeError("conflict", message, reason="entry_changed", retryable=True)
