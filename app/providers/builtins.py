"""Mounts a module of the service's own tools, such as `catalog` or `system/sk`."""

from collections.abc import Callable, Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from app.catalog.catalog import Catalog
from app.catalog.visible import VisibleCatalog
from app.core.errors import invalid
from app.core.packing import LIGHT_VALUES, unpacked
from app.core.principal import Principal
from app.core.prose import headline
from app.core.rules import Segments
from app.core.wire import convert
from app.runtime.arguments import Decoder
from app.runtime.call import Call
from app.runtime.context import RequestContext
from app.runtime.descriptions import Description
from app.runtime.places import Node, Target
from app.runtime.provider import Provider
from app.schemas.check.arguments import from_json_string
from app.settings import Settings
from app.storage.audit import Record
from app.tools.builtin import Builtin, Module
from app.tools.secrets import NewSecret
from app.upstream.auth.masking import MASK
from ingest.model import Schema

KIND = "builtin"


class BuiltinDescription(Description):
    def __init__(self, tool: Builtin) -> None:
        super().__init__(tool.description, tool.input_schema)
        self.returns = tool.returns
        self._tool = tool

    def output_schema(self) -> Schema:
        return self._tool.output_schema


class BuiltinProvider(Provider[Target]):
    is_external = False
    feeds_search = False

    def __init__(self, module: Module, parts: Mapping[type, Any]) -> None:
        """`parts` holds the service's parts by type, for the handlers that ask for them."""
        self.path = module.path
        self._module = module
        self._parts = parts
        self._is_for_anyone = module.is_public or module.is_own
        self._node = Node(path=module.path, kind=KIND, description=module.description, shows_schemas=True)
        self._targets = {
            name: Target(
                path=tool.path,
                kind=KIND,
                summary=headline(tool.description),
                effect=tool.effect,
                action=tool.action,
                needs=() if module.is_public else ("own",) if module.is_own else (tool.action,),
            )
            for name, tool in sorted(module.tools.items())
        }
        self._of_call: dict[type, Callable[[Call], Any]] = {
            Call: lambda call: call,
            # A handler's own checks of `admin` would refuse what a scope holds, though it was approved.
            Principal: lambda call: call.principal.without_holds() if call.record.approved_by else call.principal,
            Record: lambda call: call.record,
            RequestContext: lambda call: call.context,
            VisibleCatalog: lambda call: VisibleCatalog(parts[Catalog], call.principal),
        }

    def is_listed_for(self, principal: Principal) -> bool:
        """Most agents have no use for these, and the errors that call for them name them."""
        return not self._module.is_own or principal.may("read", self.path)

    async def find(self, principal: Principal, segments: Segments) -> Node | Target | None:
        return self._targets.get("/".join(segments)) if segments else self._node

    async def tools(self, principal: Principal, node: Node) -> list[Target]:
        return list(self._targets.values())

    async def describe(self, tool: Target) -> Description:
        return BuiltinDescription(self._module.tools[tool.name])

    async def validate(self, call: Call, tool: Target, arguments: dict[str, Any]) -> Struct:
        builtin = self._module.tools[tool.name]
        properties = builtin.input_schema["properties"]
        given = {}
        # Only an admin's tools, such as a key of a thousand scopes, have a use for so much.
        arguments = arguments if self._is_for_anyone else unpacked(arguments)
        for name, value in arguments.items():
            declared = properties.get(name, {}).get("type")
            if declared in ("object", "array") and isinstance(value, str):
                value = await self._from_json_string(call, name, value)
            # To JSON Schema 2.0 is an integer, and some clients write every number so.
            elif declared == "integer" and isinstance(value, float) and value.is_integer():
                value = int(value)
            # Models often send null for an argument that they mean to leave out.
            if value is not None or declared is None:
                given[name] = value
        return convert(given, builtin.arguments)

    async def preview(self, call: Call, tool: Target, validated: Struct) -> Any:
        shown = replace(validated, value=MASK) if isinstance(validated, NewSecret) else validated
        return await super().preview(call, tool, shown)

    async def call(self, call: Call, tool: Target, validated: Struct) -> Any:
        builtin = self._module.tools[tool.name]
        parts = {
            name: self._of_call[kind](call) if kind in self._of_call else self._parts[kind]
            for name, kind in builtin.parts.items()
        }
        return await builtin.handler(arguments=validated, **parts)

    async def _from_json_string(self, call: Call, name: str, text: str) -> Any:
        """Reads the object or array that a string spells. Any other text is left for validation to refuse."""
        if len(text) > LIGHT_VALUES and text.lstrip().startswith("{"):
            return await self._parts[Decoder].decode(call.context, text.encode())
        if len(text) > LIGHT_VALUES and self._is_for_anyone:
            raise invalid(f"Invalid arguments: `{name}` is a very long string. Send it as JSON, without the quotes.")
        return from_json_string(name, text, self._parts[Settings].max_nesting) if text else None
