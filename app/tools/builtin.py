"""How a builtin tool is declared. Its help, its MCP entry and its validation all derive from the declaration."""

import inspect
from collections.abc import Awaitable, Callable
from functools import cached_property
from typing import Any, TypeVar, get_args, get_type_hints

from msgspec import Struct

from app.core.access import Action
from app.core.wire import Input
from app.schemas.structs import struct_schema
from ingest.model import Effect, Schema

Handler = TypeVar("Handler", bound=Callable[..., Awaitable[Any]])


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
        self.handler = handler
        self.arguments: type[Struct] = hints.pop("arguments")
        result = hints.pop("return")
        self._results = get_args(result) or (result,)
        self.parts: dict[str, type] = hints
        """The handler's other parameters. Each is given the part of the service or the call that has its type."""

    @cached_property
    def input_schema(self) -> Schema:
        return struct_schema(self.arguments)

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


class Module:
    """A builtin node of the tree."""

    def __init__(self, path: str, description: str, *, is_public: bool = False, is_own: bool = False) -> None:
        """The tools of one that `is_own` take no scope, and act on what belongs to their caller."""
        self.path = path
        self.description = description
        self.is_public = is_public
        self.is_own = is_own
        self.tools: dict[str, Builtin] = {}

    def tool(
        self, name: str | None = None, *, action: Action = "read", effect: Effect = "read"
    ) -> Callable[[Handler], Handler]:
        """Declares a tool. Its handler's annotations give the arguments and result, and models read its docstring."""

        def declare(handler: Handler) -> Handler:
            tool = Builtin(self, name or handler.__name__, handler, action, effect)
            self.tools[tool.name] = tool
            return handler

        return declare


catalog = Module("catalog", "Find, read and call any endpoint. Start with search, or with spec_list.", is_public=True)
