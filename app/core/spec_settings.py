"""The settings of a spec or a collection, and how they combine."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from app.core.paging import Pagination
from app.core.upstream_settings import UpstreamSettings
from app.core.wire import HEADER_NAME, TOOL_NAME, Input, Text
from ingest.model import Effect, Nesting
from ingest.rows import Overlay

Overlays = Annotated[list[Overlay], Meta(max_length=100, description="OpenAPI Overlay documents, or their text.")]
ToolName = Annotated[str, Meta(pattern=TOOL_NAME, max_length=128)]
HeaderName = Annotated[str, Meta(pattern=HEADER_NAME)]
MediaType = Annotated[str, Meta(pattern=r"^[A-Za-z0-9.+-]+/[A-Za-z0-9_.+-]+( *;[ -~]*)?$(?!\n)", max_length=200)]


class Virtualize(Input):
    """Keyed by the tools' original names. Hide applies first, then rename, then the prefix."""

    hide: list[Text] = []
    rename: dict[Text, ToolName] = {}
    prefix: ToolName | None = None
    describe: dict[Text, Text] = {}


class Override(Input):
    headers: dict[HeaderName, Text] = {}
    """Optional header parameters to add, each with its description."""
    effect: Effect | None = None
    body: Literal["strict", "relaxed"] | None = None
    media_type: MediaType | None = None
    """What the body is sent as, whether or not the document lists it."""
    pagination: Pagination | None = None


class SpecSettings(UpstreamSettings, kw_only=True):
    llm_title: Annotated[Text, Meta(max_length=200)] | None = None
    instructions: Annotated[Text, Meta(max_length=4000)] | None = None
    virtualize: Virtualize | None = None
    overrides: dict[Text, Override] = {}
    """Keyed by a tool's original name, by `METHOD /path`, or by a pattern of either, in which `*` is any text."""
    nested_values: Nesting | None = None
    """How forms and queries write nested values. By default `indexed`."""
    mock: bool | None = None
    rate_limit: str | None = None
    disabled: bool | None = None
    refresh: Annotated[float, Meta(ge=1)] | None = None
    """Seconds between downloads of a collection that came from a URL."""
    overlays: Overlays = []
    """Only a collection has them."""


def merge_patch(target: Any, patch: Any) -> Any:
    """RFC 7386: objects merge, null removes, anything else replaces."""
    if not isinstance(patch, dict):
        return patch
    merged = dict(target) if isinstance(target, dict) else {}
    for name, value in patch.items():
        if value is None:
            merged.pop(name, None)
        else:
            merged[name] = merge_patch(merged.get(name), value)
    return merged


def combine(spec: SpecSettings, collection: SpecSettings) -> SpecSettings:
    """The collection wins: entry by entry in a map, so that it can add a header without repeating the spec's."""
    combined = msgspec.to_builtins(spec)
    if not combined:
        return collection
    for name, value in msgspec.to_builtins(collection).items():
        combined[name] = combined.get(name, {}) | value if isinstance(value, dict) else value
    return msgspec.convert(combined, SpecSettings)
