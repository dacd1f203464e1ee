"""How a builtin tool is declared. Its help, its MCP entry and its validation all derive from the declaration."""

import inspect
from collections.abc import Awaitable, Callable
from functools import cached_property
from typing import Any, TypeVar, get_args, get_type_hints

from app.core.access import Action, Key
from app.core.errors import not_found
from app.core.wire import Input, convert
from app.runtime.context import RequestContext
from app.schemas.check.arguments import from_json_string
from app.schemas.structs import struct_schema
from ingest.model import Effect, Schema

Handler = TypeVar("Handler", bound=Callable[[RequestContext, Any], Awaitable[Any]])


class NoArguments(Input):
    pass


class Builtin:
    def __init__(
        self, module: "Module", name: str, handler: Callable[..., Awaitable[Any]], action: Action, effect: Effect
    ) -> None:
        hints = get_type_hints(handler)
        self.module = module
        self.name = name
        self.path = f"{module.path}/{name}"
        self.action: Action = action
        self.effect: Effect = effect
        self.description = " ".join((inspect.getdoc(handler) or "").split())
        self._handler = handler
        self._arguments = hints["arguments"]
        self._results = get_args(hints["return"]) or (hints["return"],)

    @cached_property
    def input_schema(self) -> Schema:
        return struct_schema(self._arguments)

    @cached_property
    def output_schema(self) -> Schema:
        schemas = [struct_schema(result) for result in self._results]
        if len(schemas) == 1:
            return schemas[0]
        shared = {name: definition for schema in schemas for name, definition in schema.pop("$defs", {}).items()}
        return {"anyOf": schemas} | ({"$defs": shared} if shared else {})

    @property
    def returns(self) -> str:
        return " or ".join("{" + ", ".join(result.__struct_encode_fields__) + "}" for result in self._results)

    def is_open_to(self, key: Key) -> bool:
        return self.module.is_public or key.may(self.action, self.module.path, self.path, effect=self.effect)

    def is_visible_to(self, key: Key) -> bool:
        return self.is_open_to(key) or key.may("read", self.module.path, self.path, effect=self.effect)

    async def run(self, context: RequestContext, arguments: dict[str, Any]) -> Any:
        if not self.is_open_to(context.key):
            raise not_found()
        properties = self.input_schema["properties"]
        given = {}
        for name, value in arguments.items():
            declared = properties.get(name, {}).get("type")
            if declared in ("object", "array") and isinstance(value, str):
                value = from_json_string(name, value, context.service.settings.max_nesting) if value else None
            # To JSON Schema 2.0 is an integer, and some clients write every number so.
            elif declared == "integer" and isinstance(value, float) and value.is_integer():
                value = int(value)
            # Models often send null for an argument that they mean to leave out.
            if value is not None or declared is None:
                given[name] = value
        return await self._handler(context, convert(given, self._arguments))


class Module:
    """A builtin node of the tree."""

    def __init__(self, path: str, description: str, *, is_public: bool = False) -> None:
        self.path = path
        self.description = description
        self.is_public = is_public
        self.tools: dict[str, Builtin] = {}

    def tool(
        self, name: str | None = None, *, action: Action = "read", effect: Effect = "read"
    ) -> Callable[[Handler], Handler]:
        """The handler's annotations are the tool's arguments and result, and its docstring is what models read."""

        def declare(handler: Handler) -> Handler:
            tool = Builtin(self, name or handler.__name__, handler, action, effect)
            self.tools[tool.name] = tool
            return handler

        return declare


catalog = Module("catalog", "Find, read and call any endpoint. Start with search, or with spec_list.", is_public=True)
