"""`tools/list` and `tools/call`, on the same call path as the tree."""

import math
from itertools import islice
from typing import Any

from msgspec.structs import replace

from app.core.errors import BridgeError, invalid, not_found, suggestion
from app.core.wire import too_deep
from app.mcp.entries import entry
from app.mcp.messages import INVALID_PARAMS, Json, ProtocolError
from app.mcp.offer import Client, Offers
from app.runtime.places import Target
from app.runtime.service import Service
from app.runtime.shaping import Result
from app.schemas.views.plain import Dialect
from app.state.audit import note_failure
from app.tools.paging import cursor_at, position

PAGE = 100
SUGGESTED_AMONG = 2000


class Tools:
    def __init__(self, service: Service, offers: Offers) -> None:
        self._max_nesting = service.settings.max_nesting
        self._mounts = service.mounts
        self._pipeline = service.pipeline
        self._work = service.work
        self._audit = service.audit
        self._offers = offers

    async def list(self, client: Client, cursor: str | None) -> Json:
        start = position(cursor)
        external = await self._offers.external(client)
        builtins = self._offers.builtins(client, external)
        dialect = Dialect(client.strict, has_inspect="inspect" in builtins)
        shown = [*([] if start else builtins.items()), *islice(external.items(), start, start + PAGE)]
        tools = {name: tool for name, path in shown if (tool := await self._listed(client, path))}
        await self._mounts.read_ahead(tools.values())
        entries = [each for name, tool in tools.items() if (each := await self._entry(client, name, tool, dialect))]
        more = {"nextCursor": cursor_at(start + PAGE)} if start + PAGE < len(external) else {}
        return {"tools": entries, **more}

    async def call(self, client: Client, name: str, given: dict[str, Any]) -> Result:
        async def read(target: Target) -> dict[str, Any]:
            _check_values(given, self._max_nesting)
            if not self._mounts.provider_of(target).is_external:
                return given
            return _without_aliases(given, (await self._mounts.describe(target)).aliases)

        path = await self._offers.path_of(client, name)
        if path is None:
            raise await self._unknown(client, name)
        return await self._pipeline.call(client.context, "mcp", path, read, "wrapped")

    async def _unknown(self, client: Client, name: str) -> ProtocolError:
        """Records the refusal of a name that is absent, or that the client may not call."""
        context, route = client.context, "/" + "/".join(filter(None, [client.place.path, "~mcp", name]))
        with self._audit.recording(context.principal, context.request_id, "mcp", route) as record:
            note_failure(record, not_found())
        known = [*self._offers.builtins(client), *islice(await self._offers.external(client), SUGGESTED_AMONG)]
        nearest = await self._work.in_thread(context, suggestion, name, known)
        return ProtocolError(INVALID_PARAMS, f"Unknown tool {name[:100]!r}.{nearest}")

    async def _listed(self, client: Client, path: str) -> Target | None:
        """Finds a tool, unless it has gone since its name was listed."""
        try:
            tool = await self._mounts.find(client.context.principal, path.split("/"), for_list=True)
        except BridgeError as error:
            if error.body.code != "not_found":
                raise
            return None
        return tool if isinstance(tool, Target) else None

    async def _entry(self, client: Client, name: str, tool: Target, dialect: Dialect) -> Json | None:
        """Describes a tool, unless it has gone since it was found."""
        try:
            description = await self._mounts.describe(tool, for_list=True)
        except BridgeError as error:
            if error.body.code != "not_found":
                raise
            return None
        if not self._mounts.provider_of(tool).is_external:
            return entry(name, tool, description, dialect)
        dialect = replace(dialect, needs_approval=tool.is_held_for(client.context.principal))
        return await self._work.in_thread(client.context, entry, name, tool, description, dialect)


def _without_aliases(given: dict[str, Any], aliases: dict[str, str]) -> dict[str, Any]:
    for alias, name in aliases.items():
        if alias in given and name in given:
            raise invalid(f"Invalid arguments: `{alias}` is given twice, once as `{name}`.")
    return {aliases.get(name, name): value for name, value in given.items()}


def _check_values(arguments: dict[str, Any], max_nesting: int) -> None:
    """Refuses what the tree's decoder would. A number such as 1e999 is read as infinity, and would go out as null."""
    level: list[Any] = [arguments]
    for _ in range(max_nesting):
        members = [each for parent in level for each in (parent.values() if type(parent) is dict else parent)]
        if math.inf in members or -math.inf in members:
            raise invalid("A number in the arguments is out of range.")
        if not (level := [each for each in members if type(each) in (dict, list)]):
            return
    raise too_deep(max_nesting)
