"""The catalog's tools that read a reply which was too large to return."""

import asyncio
import re
import secrets
from datetime import timedelta
from typing import Annotated, Any

import msgspec
from msgspec import UNSET, Meta, UnsetType
from msgspec.structs import asdict

from app.core.errors import BridgeError, invalid, over_limit
from app.core.wire import Input, now
from app.replies.compress import CompressResult, Mode, compress
from app.replies.file_ref import FileRef
from app.replies.filters import FilterResult, filter_reply
from app.replies.outline import OutlineResult, outline
from app.replies.slices import SliceResult, slice_reply
from app.runtime.context import RequestContext
from app.storage import replies
from app.tools.builtin import catalog

HANDLE = re.compile("reply_[0-9a-f]{24}")

Count = Annotated[int, Meta(ge=0)]


class Stored(Input):
    path: Annotated[str, Meta(description="fileRef.path")]


class Within(Stored):
    json_path: Annotated[str, Meta(description="Dotted: data.0.name")] | None = None


class OutlineArguments(Stored):
    max_depth: Count = 3
    max_array_items: Count = 5


class CompressArguments(Within, kw_only=True):
    mode: Mode
    array_head: Count = 3
    array_tail: Count = 2
    string_len: Count = 80
    select_keys: list[str] | None = None


class SliceArguments(Within):
    line: int | None = None
    range: Annotated[str, Meta(description="Lines: 10-40")] | None = None
    around: Count = 20


class FilterArguments(Within):
    search: str | None = None
    filter: Annotated[str, Meta(description="field op value, with = != > < >= <= contains")] | None = None
    page: int = 1
    page_size: int = 10


class FilteredPage(FilterResult):
    file_ref: FileRef | UnsetType = UNSET


@catalog.tool()
async def response_outline(context: RequestContext, arguments: OutlineArguments) -> OutlineResult:
    """Show a stored reply's structure. Next: response_slice or response_filter."""
    content = await _read(context, arguments.path)
    return await asyncio.to_thread(outline, content, arguments.max_depth, arguments.max_array_items)


@catalog.tool()
async def response_compress(context: RequestContext, arguments: CompressArguments) -> CompressResult:
    """Shrink a stored reply to samples, keys or chosen fields. Use it to skim. Next: response_slice, for detail."""
    result = await asyncio.to_thread(
        compress,
        await _read(context, arguments.path),
        arguments.mode,
        arguments.json_path,
        arguments.array_head,
        arguments.array_tail,
        arguments.string_len,
        arguments.select_keys,
    )
    if file_ref := await _keep_if_large(context, result.body):
        result.body, result.file_ref = UNSET, file_ref
    return result


@catalog.tool()
async def response_slice(context: RequestContext, arguments: SliceArguments) -> SliceResult:
    """Read one part of a stored reply, by jsonPath or by lines. Next: its nextPath or nextLine."""
    content = await _read(context, arguments.path)
    where = arguments.json_path, arguments.line, arguments.range, arguments.around
    result = await asyncio.to_thread(slice_reply, content, *where)
    part = result.slice
    if file_ref := await _keep_if_large(context, part.fragment or part.value):
        part.fragment, part.value, part.is_complete, result.file_ref = None, None, False, file_ref
    return result


@catalog.tool()
async def response_filter(context: RequestContext, arguments: FilterArguments) -> FilteredPage:
    """Search, filter and page an array in a stored reply. Next: the following page, or response_slice."""
    content = await _read(context, arguments.path)
    wanted = arguments.json_path, arguments.search, arguments.filter, arguments.page, arguments.page_size
    result = FilteredPage(**asdict(await asyncio.to_thread(filter_reply, content, *wanted)))
    if file_ref := await _keep_if_large(context, result.items):
        result.items, result.file_ref = [], file_ref
    return result


async def keep(context: RequestContext, content: bytes) -> FileRef:
    settings = context.service.settings
    if len(content) > settings.stored_reply_bytes:
        too_large = over_limit("The reply", "stored_reply_bytes", settings.stored_reply_bytes)
        raise invalid(f"The call was made. {too_large} Use `select` to keep only what you need.")
    handle, expiry = f"reply_{secrets.token_hex(12)}", now() + timedelta(seconds=settings.stored_reply_seconds)
    await context.service.database.write(
        replies.add, handle, context.key.id, content, expiry, settings.stored_reply_bytes
    )
    message = "Stored for a while. Pass `path` to response_filter, response_slice or response_outline."
    return FileRef(handle, len(content), _size(len(content)), _size(settings.inline_reply_bytes), message)


async def _keep_if_large(context: RequestContext, value: Any) -> FileRef | None:
    content = msgspec.json.encode(value)
    return await keep(context, content) if len(content) > context.service.settings.inline_reply_bytes else None


async def _read(context: RequestContext, handle: str) -> bytes:
    database = context.service.database
    content = await database.read(replies.read, handle, context.key.id) if HANDLE.fullmatch(handle) else None
    if content is None:
        message = "This key has no stored reply there. `path` is a fileRef's; if it has expired, call again."
        raise BridgeError("not_found", message)
    return content


def _size(count: int) -> str:
    return f"{count / 1024**2:.1f} MB" if count >= 1024**2 else f"{count / 1024:.0f} KB"
