"""The catalog's tools that read a reply which was too large to return."""

from typing import Annotated, Any

import msgspec
from msgspec import UNSET, Meta, UnsetType
from msgspec.structs import asdict

from app.core.wire import Input
from app.replies.compress import CompressResult, Mode, compress
from app.replies.file_ref import FileRef
from app.replies.filters import FilterResult, filter_reply
from app.replies.outline import OutlineResult, outline
from app.replies.slices import SliceResult, slice_reply
from app.runtime.context import RequestContext
from app.runtime.stored_replies import StoredReplies
from app.tools.builtin import catalog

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
async def response_outline(
    arguments: OutlineArguments, context: RequestContext, stored: StoredReplies
) -> OutlineResult:
    """Show a stored reply's structure. Next: response_slice or response_filter."""
    return await stored.read(context, arguments.path, outline, arguments.max_depth, arguments.max_array_items)


@catalog.tool()
async def response_compress(
    arguments: CompressArguments, context: RequestContext, stored: StoredReplies
) -> CompressResult:
    """Shrink a stored reply to samples, keys or chosen fields. Use it to skim. Next: response_slice, for detail."""
    result = await stored.read(
        context,
        arguments.path,
        compress,
        arguments.mode,
        arguments.json_path,
        arguments.array_head,
        arguments.array_tail,
        arguments.string_len,
        arguments.select_keys,
    )
    if file_ref := await _keep_if_large(context, stored, result.body):
        result.body, result.file_ref = UNSET, file_ref
    return result


@catalog.tool()
async def response_slice(arguments: SliceArguments, context: RequestContext, stored: StoredReplies) -> SliceResult:
    """Read one part of a stored reply, by jsonPath or by lines. Next: its nextPath or nextLine."""
    where = arguments.json_path, arguments.line, arguments.range, arguments.around
    result = await stored.read(context, arguments.path, slice_reply, *where)
    part = result.slice
    if file_ref := await _keep_if_large(context, stored, part.fragment or part.value):
        part.fragment, part.value, part.is_complete, result.file_ref = None, None, False, file_ref
    return result


@catalog.tool()
async def response_filter(arguments: FilterArguments, context: RequestContext, stored: StoredReplies) -> FilteredPage:
    """Search, filter and page an array in a stored reply. Next: the following page, or response_slice."""
    wanted = arguments.json_path, arguments.search, arguments.filter, arguments.page, arguments.page_size
    result = FilteredPage(**asdict(await stored.read(context, arguments.path, filter_reply, *wanted)))
    if file_ref := await _keep_if_large(context, stored, result.items):
        result.items, result.file_ref = [], file_ref
    return result


async def _keep_if_large(context: RequestContext, stored: StoredReplies, value: Any) -> FileRef | None:
    content = msgspec.json.encode(value)
    return await stored.keep(context, content) if stored.is_large(content) else None
