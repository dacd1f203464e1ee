"""The catalog's tools that read and call one endpoint."""

from typing import Annotated, Any, cast

from msgspec import UNSET, Meta, UnsetType

from app.core.errors import not_found
from app.core.wire import Input, Output
from app.runtime.call import Call
from app.runtime.descriptions import Prerequisite, ToolInspection
from app.runtime.mounts import Mounts
from app.runtime.pipeline import Pipeline
from app.runtime.places import Target
from app.runtime.shaping import Invocation
from app.state.feedback import Tip
from app.tools.builtin import catalog
from app.tools.shapes import checked_endpoint_id
from app.upstream.messages import Preview
from ingest.model import Effect


class Inspect(Input):
    endpoint_id: str
    part: Annotated[str, Meta(description="A part that an earlier inspect said it cut")] | None = None


class Feedback(Output):
    caution: str
    entries: list[Tip]


class Inspection(Output, kw_only=True):
    id: str
    method: str
    path: str
    effect: Effect
    instructions: str | None = None
    operation: dict[str, Any]
    prerequisites: list[Prerequisite] = []
    feedback: Feedback | None = None
    mock: bool = False
    tool_path: str
    base_url: str
    full_url: str
    tag_id: str
    collection_id: str
    spec_id: str
    spec_domain: str


class Part(Output):
    id: str
    part: str
    value: Any


class Invoke(Input):
    endpoint_id: str
    parameters: Annotated[dict[str, Any], Meta(description="Path, query, header and cookie values by name")] = {}
    request_body: Annotated[
        Any | UnsetType, Meta(description="Files as base64, or data:<type>;name=<name>;base64,...")
    ] = UNSET
    dry_run: Annotated[bool, Meta(description="Show the request without sending it")] = False
    select: Annotated[str, Meta(description="JMESPath to keep only part of the body: items[].id")] | None = None


@catalog.tool()
async def inspect(arguments: Inspect, call: Call, mounts: Mounts) -> Inspection | Part | ToolInspection:
    """Show what an endpoint takes and returns, and which endpoints supply its ids. Use it before calling one.
    Next: invoke."""
    target = await mounts.by_id(checked_endpoint_id(arguments.endpoint_id))
    if not target.is_visible_to(call.principal):
        raise not_found()
    inspection = await (await mounts.describe(target)).inspect(call, target, arguments.part)
    return cast("Inspection | Part | ToolInspection", inspection)


@catalog.tool(action="call", effect="destructive")
async def invoke(arguments: Invoke, call: Call, mounts: Mounts, pipeline: Pipeline) -> Invocation | Preview:
    """Call an endpoint for real; credentials are added for you. Use it after inspect, and ask the user first if
    the effect is destructive. A large body comes as an outline and a fileRef. Next, for that: response_filter or
    response_slice."""

    async def read(target: Target) -> dict[str, Any]:
        given = (await mounts.describe(target)).from_invoke(arguments.parameters, arguments.request_body)
        return given | {"~dry_run": arguments.dry_run, "~select": arguments.select}

    target = await mounts.by_id(checked_endpoint_id(arguments.endpoint_id))
    return cast("Invocation | Preview", (await pipeline.run(call, target, read, "any_status")).value)
