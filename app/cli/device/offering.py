"""The private API's operations: how they are declared to the service, and how one is called."""

import logging
from typing import Any

import msgspec
from msgspec import Raw

from app.core.access import APIS, Scope
from app.core.devices import Caller
from app.core.errors import BadArguments, BridgeError, ErrorBody, invalid
from app.core.mount_records import SEGMENT, tool_id
from app.core.principal import Principal
from app.runtime.context import RequestContext
from app.runtime.mounts import SEES_ALL
from app.runtime.places import Target
from app.runtime.service import Service
from ingest.common.values import json_size
from ingest.model import Schema

# Made self-contained, the schemas of a large API could fill any frame. Beyond these, the service is told a cut form.
WHOLE_SCHEMA_BYTES = 128 * 1024
WHOLE_SCHEMAS_BYTES = 6 * 1024 * 1024
NO_SUCH_TOOL = "no_such_tool"

log = logging.getLogger(__name__)


class Offering:
    def __init__(self, service: Service, tools: dict[str, Target]) -> None:
        self.tools = tools
        """By their paths below the device's mount. Nothing else can be called."""
        self._service = service
        self._room = WHOLE_SCHEMAS_BYTES

    @classmethod
    async def of(cls, service: Service, *, read_only: bool) -> "Offering":
        """Offers the operations. A tag is a node, and the names above it that all tools share are left out."""
        everyone = Principal("", "", [Scope(pattern="**", actions=["read", "call"])])
        top = await service.mounts.find(everyone, [APIS])
        found = [tool async for tool in service.mounts.external_tools(everyone, top)]
        shared = 3 if len(service.catalog.collections) == 1 else 2 if len(service.catalog.specs) == 1 else 1
        tools = {_path_of(tool, shared): tool for tool in found if tool.effect == "read" or not read_only}
        if not tools:
            raise invalid(f"The document has no operation{' that only reads' * read_only}, so there is none to offer.")
        return cls(service, tools)

    @property
    def description(self) -> str:
        return ", ".join(each.llm_title for each in self._service.catalog.collections.values())[:500]

    async def expose(self) -> Raw:
        nodes: dict[str, dict[str, Any]] = {}
        for path, tool in self.tools.items():
            node, _, name = path.rpartition("/")
            if node not in nodes:
                tag = await self._service.mounts.find(SEES_ALL, tool.path.split("/")[:-1])
                text = "" if isinstance(tag, Target) else tag.description.strip()
                nodes[node] = {"path": node, "kind": "tool", "description": text or node, "cmds": []}
            nodes[node]["cmds"].append({"name": name} | await self._declared(tool))
        return Raw(msgspec.json.encode({"nodes": list(nodes.values())}))

    async def call(self, path: str, content: Raw, caller: Caller, trace_id: str, seconds: float | None = None) -> Raw:
        """Calls one operation through the pipeline, which checks it, adds the credential, and masks the reply."""
        service, tool = self._service, self.tools.get(path)
        if tool is None:
            raise BridgeError("not_found", "The device does not offer this tool.", reason=NO_SUCH_TOOL)
        # The service has allowed this tool and no other, so arguments that spell another's URL must be refused.
        principal = Principal(caller.key_id, caller.owner, [Scope(pattern=tool.path, actions=["read", "call"])])

        async def identify() -> Principal:
            return principal

        async def read(_: Target) -> dict[str, Any]:
            arguments = await service.decoder.decode(context, bytes(content))
            if control := next((name for name in arguments if name.startswith("~")), None):
                raise BadArguments((control[:100], "is a control field, which a device does not take."))
            return arguments | {"~timeout": seconds and min(seconds, service.settings.max_call_seconds)}

        async with service.allowances.for_request(principal.share) as allowance:
            context = RequestContext(principal, trace_id, allowance, identify)
            try:
                value: Raw = (await service.pipeline.call(context, "http", tool.path, read, "bare")).value
            except BridgeError as error:
                _reword_for_a_device(error.body)
                raise
            except Exception:
                log.exception("A call failed unexpectedly.")
                raise BridgeError("internal", "Something went wrong on the device. Its log has the cause.") from None
            return value

    async def _declared(self, tool: Target) -> dict[str, Any]:
        description = await self._service.mounts.describe(tool)
        arguments: Schema | None = description.input_schema() if self._room > 0 else None
        self._room -= (size := json_size(arguments))
        if arguments is None or size > WHOLE_SCHEMA_BYTES:
            arguments = description.input_schema(brief=True)
        # The service takes the opening of the text for the summary.
        opening = "" if description.text.startswith(tool.summary.rstrip("…")) else tool.summary
        return {
            "description": "\n\n".join(filter(None, [opening, description.text, description.endpoint])),
            "inputSchema": arguments,
            "outputSchema": description.output_schema(),
            "effect": tool.effect,
            "delivery": "both",
        }


def _reword_for_a_device(error: ErrorBody) -> None:
    """Names the options of `connect` in the advice on a 401, which is otherwise about a spec's settings."""
    if error.reason == "upstream_refused" and error.details.get("status") == 401:
        error.details.pop("field", None)
        if prefix := error.details.get("prefix"):
            fault, option = f"refused the device's credential, and seems to want `{prefix}` before it", "--prefix"
        else:
            is_sent = error.details.get("credentialSent")
            fault, option = "refused the device's credential" if is_sent else "needs a credential", "--secret-env"
        error.message = f"The API answered 401: it {fault}. Whoever runs `specbridge connect` gives that with {option}."


def _path_of(tool: Target, shared: int) -> str:
    """Gives a tool's path below the mount. A tag with Thai or Hindi vowel marks, which are not letters, is renamed."""
    *above, name = tool.path.split("/")[shared:]
    fit = [
        each if SEGMENT.fullmatch(each) else f"{''.join(filter(str.isalnum, each))}_{tool_id('', each)[:6]}"
        for each in above
    ]
    return "/".join([*fit, name])
