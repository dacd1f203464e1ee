"""The catalog's tools that read and call one endpoint."""

from typing import Annotated, Any, cast

from msgspec import UNSET, Meta, UnsetType

from app.core.errors import BadArguments, invalid, not_found
from app.core.paging import Pagination
from app.core.wire import Input, Output
from app.runtime.call import Call
from app.runtime.descriptions import Prerequisite, ToolInspection
from app.runtime.mounts import Mounts
from app.runtime.pipeline import Pipeline
from app.runtime.places import Target
from app.runtime.shaping import Invocation
from app.schemas.views.controls import CONTROL_FIELDS
from app.schemas.views.inputs import BODY
from app.state.feedback import Tip
from app.tools.builtin import catalog
from app.tools.shapes import checked_endpoint_id
from app.upstream.messages import Preview
from ingest.model import Effect


class Named(Input):
    endpoint_id: str | None = None
    tool_path: Annotated[str, Meta(description="In place of endpointId")] | None = None


class Inspect(Named):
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
    pagination: Pagination | None = None
    controls: dict[str, str] = {}
    """The fields of `invoke` that this endpoint has a use for."""
    files: str | None = None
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


class Invoke(Named):
    parameters: Annotated[dict[str, Any], Meta(description="Path, query, header and cookie values by name")] = {}
    request_body: Annotated[
        Any | UnsetType, Meta(description="Files as ref:<fileRef.path>, base64, or data:<type>;name=<name>;base64,...")
    ] = UNSET
    dry_run: Annotated[bool, Meta(description="Show the request without sending it")] = False
    select: Annotated[str, Meta(description="JMESPath to keep only part of the body: items[].id")] | None = None
    # `inspect` explains these where they fit, so that the tool list stays short.
    pages: int | None = None
    next: str | None = None
    stream: dict[str, Any] | None = None
    wait: float | None = None
    timeout: float | None = None
    save: bool | None = None
    approval: str | None = None
    delivery: Any = None


@catalog.tool()
async def inspect(arguments: Inspect, call: Call, mounts: Mounts) -> Inspection | Part | ToolInspection:
    """Show what an endpoint takes and returns, and which endpoints supply its ids. Use it before calling one."""
    target = await _find(arguments, call, mounts)
    if not target.is_visible_to(call.principal):
        raise not_found()
    inspection = await (await mounts.describe(target)).inspect(call, target, arguments.part)
    if isinstance(inspection, Inspection) and target.is_held_for(call.principal):
        inspection.controls["approval"] = CONTROL_FIELDS["~approval"]["description"]
    return cast("Inspection | Part | ToolInspection", inspection)


@catalog.tool(action="call", effect="destructive")
async def invoke(arguments: Invoke, call: Call, mounts: Mounts, pipeline: Pipeline) -> Invocation | Preview:
    """Call an endpoint for real; credentials are added for you. Use it after inspect, and ask the user first if
    the effect is destructive. A large body comes as an outline and a fileRef. Next, for that: response_filter or
    response_slice."""
    return await _invoke(arguments, call, mounts, pipeline, reads_only=False)


@catalog.tool(action="call")
async def invoke_read(arguments: Invoke, call: Call, mounts: Mounts, pipeline: Pipeline) -> Invocation | Preview:
    """Like invoke, but only for an endpoint whose effect is read, so it changes nothing. Prefer it for those."""
    return await _invoke(arguments, call, mounts, pipeline, reads_only=True)


async def _invoke(
    arguments: Invoke, call: Call, mounts: Mounts, pipeline: Pipeline, *, reads_only: bool
) -> Invocation | Preview:
    async def read(target: Target) -> dict[str, Any]:
        if not mounts.provider_of(target).is_external:
            raise invalid(f"/{target.path} is a tool of the catalog itself. Call it directly.", "not_an_endpoint")
        if reads_only and target.effect != "read":
            message = f"This endpoint's effect is {target.effect}, so nothing was sent. Call it with invoke."
            raise invalid(message, "not_read_only", effect=target.effect)
        given = (await mounts.describe(target)).from_invoke(arguments.parameters, arguments.request_body)
        return given | {name: getattr(arguments, name[1:]) for name in CONTROL_FIELDS}

    if arguments.tool_path:
        # So that the audit names the tool even if it is hidden from the caller.
        call.record.tool = "/" + arguments.tool_path.strip("/").lower()
    target = await _find(arguments, call, mounts)
    try:
        return cast("Invocation | Preview", (await pipeline.run(call, target, read, "any_status")).value)
    except BadArguments as error:
        raise error.renamed(_as_invoke_names) from error


async def _find(named: Named, call: Call, mounts: Mounts) -> Target:
    if named.endpoint_id is None and not named.tool_path:
        raise invalid("Invalid arguments: give `endpointId` or `toolPath`, from a hit of search.")
    if not named.tool_path:
        return await mounts.by_id(checked_endpoint_id(named.endpoint_id or ""))
    place = await mounts.find(call.principal, named.tool_path.strip("/").lower().split("/"))
    if not isinstance(place, Target):
        raise invalid(f"/{place.path} holds tools, and is not one. Take a `toolPath` from search.", "not_a_tool")
    if named.endpoint_id and named.endpoint_id != place.id:
        raise invalid("Invalid arguments: `endpointId` and `toolPath` name different endpoints. Give just one.")
    return place


def _as_invoke_names(place: str) -> str:
    is_in_body = place == BODY or place.startswith((f"{BODY}.", f"{BODY}["))
    return f"requestBody{place.removeprefix(BODY)}" if is_in_body else f"parameters.{place}"
