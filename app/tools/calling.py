"""The catalog's tools that read and call one endpoint."""

import asyncio
from typing import Annotated, Any

from msgspec import UNSET, Meta, Raw, UnsetType

from app.core.wire import Input, Output
from app.replies.file_ref import FileRef
from app.replies.outline import ReplyOutline, outline
from app.runtime.context import RequestContext
from app.runtime.pipeline import MOCK_HEADER, Controls, call, callable_tool, succeeded
from app.schemas.check.arguments import from_invoke
from app.schemas.views.inspection import describe_operation
from app.schemas.views.parts import describe_part
from app.state.feedback import CAUTION, Tip
from app.tools.builtin import catalog
from app.tools.prerequisites import Prerequisite, prerequisites
from app.tools.responses import keep
from app.tools.shapes import find_endpoint
from app.upstream.error_replies import failure
from app.upstream.messages import Preview, Reply
from ingest.model import Effect

# These speak to browsers and proxies, or describe bytes that were since decoded. A model would only pay for them.
NOISY_HEADERS = (
    "access-control-",
    "alt-svc",
    "connection",
    "content-encoding",
    "content-length",
    "content-security-policy",
    "cross-origin-",
    "keep-alive",
    "nel",
    "permissions-policy",
    "referrer-policy",
    "report-to",
    "reporting-endpoints",
    "strict-transport-security",
    "transfer-encoding",
    "vary",
    "x-content-type-options",
    "x-frame-options",
    "x-xss-protection",
)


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


class Invocation(Output):
    status_code: int
    headers: dict[str, str]
    body: Any
    mock: bool = False
    outline: ReplyOutline | None = None
    file_ref: FileRef | None = None


@catalog.tool()
async def inspect(context: RequestContext, arguments: Inspect) -> Inspection | Part:
    """Show what an endpoint takes and returns, and which endpoints supply its ids. Use it before calling one.
    Next: invoke."""
    endpoint = await find_endpoint(context, arguments.endpoint_id)
    tool = await context.service.catalog.tool(endpoint)
    if arguments.part:
        return Part(endpoint.id, arguments.part, describe_part(tool.operation, tool.schemas, arguments.part))
    tips = await context.service.tips.at(endpoint.lasting_path)
    base_url = tool.route.base_url or ""
    return Inspection(
        id=endpoint.id,
        method=endpoint.method,
        path=endpoint.path,
        effect=endpoint.effect,
        instructions=tool.settings.instructions,
        operation=describe_operation(tool.operation, tool.schemas),
        prerequisites=await prerequisites(context, tool, by_path=False),
        feedback=Feedback(CAUTION, tips) if tips else None,
        mock=bool(tool.settings.mock),
        tool_path=endpoint.tool_path,
        base_url=base_url,
        full_url=base_url.rstrip("/") + endpoint.path.partition("#")[0],
        tag_id=endpoint.tags[0].id,
        collection_id=endpoint.collection.id,
        spec_id=endpoint.collection.spec_id,
        spec_domain=endpoint.collection.domain,
    )


@catalog.tool(action="call", effect="destructive")
async def invoke(context: RequestContext, arguments: Invoke) -> Invocation | Preview:
    """Call an endpoint for real; credentials are added for you. Use it after inspect, and ask the user first if
    the effect is destructive. A large body comes as an outline and a fileRef. Next, for that: response_filter or
    response_slice."""
    tool = await callable_tool(context, await find_endpoint(context, arguments.endpoint_id))
    given = from_invoke(tool.operation, arguments.parameters, arguments.request_body)
    reply = await call(context, tool, given, Controls(arguments.dry_run, arguments.select))
    if isinstance(reply, Preview):
        return reply
    if not succeeded(reply):
        context.record.outcome = failure(reply, tool.endpoint.method).body.code
    return await invocation(context, reply)


async def invocation(context: RequestContext, reply: Reply) -> Invocation:
    """A reply as a model gets it."""
    headers = {name: value for name, value in reply.headers.items() if not name.startswith(NOISY_HEADERS)}
    result = Invocation(reply.status, headers, Raw(reply.json), mock=MOCK_HEADER in headers)
    if len(reply.json) > context.service.settings.inline_reply_bytes:
        result.file_ref = await keep(context, reply.json)
        result.outline = (await asyncio.to_thread(outline, reply.json)).outline
        result.body = {"message": "Too large to show: see `outline`, and read it through `fileRef`."}
    return result
