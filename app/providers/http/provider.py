"""Calls tools that were declared by hand."""

import re
from functools import cached_property, partial
from typing import Annotated, Any
from urllib.parse import unquote

import msgspec
from msgspec import Meta, Struct
from yarl import URL

from app.core.errors import BridgeError, invalid, limit_error, not_found
from app.core.mount_records import tool_id
from app.core.principal import Principal
from app.core.spec_settings import ToolName
from app.core.wire import END, Input, Text
from app.providers.declared.config import ServerConfig
from app.providers.declared.errors import blocked
from app.providers.declared.provider import DeclaredProvider
from app.providers.http.requests import as_declared, request_of
from app.providers.openapi.following import following
from app.runtime.call import Call
from app.runtime.descriptions import Description
from app.runtime.jobs.job import Step
from app.runtime.places import Target
from app.runtime.registry.kind import Asker
from app.runtime.registry.reading import Declarations
from app.upstream.messages import Preview, Reply, Request
from app.upstream.net.connection_errors import blocked_details
from app.upstream.request.urls import DOT_SEGMENT
from ingest.common.arguments import PLACEHOLDER
from ingest.model import Effect

METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE")


class HttpTool(Input):
    name: ToolName
    description: Text
    method: str
    path_template: Annotated[str, Meta(max_length=2000)]
    input_schema: dict[str, Any] | None = None
    output_schema: dict[str, Any] | None = None
    effect: Effect | None = None


class HttpConfig(ServerConfig, kw_only=True):
    endpoint: Text
    tools: list[HttpTool]


class Prepared(Struct):
    request: Request
    only_reads: bool


class HttpProvider(DeclaredProvider[HttpConfig]):
    shape = HttpConfig
    url_field = "endpoint"

    @property
    def is_listed_regularly(self) -> bool:
        return False

    @property
    def url(self) -> str:
        return self.config.endpoint

    def check(self) -> None:
        super().check()
        most, seen = self._service.settings.max_mount_tools, set()
        if len(self.config.tools) > most:
            raise limit_error("The number of tools", "max_mount_tools", most)
        for tool in self.config.tools:
            literal = PLACEHOLDER.sub("x", tool.path_template)
            if tool.name.lower() in seen:
                raise _bad_tool(tool, "is declared twice. Names differ by more than their case")
            if tool.method.upper() not in METHODS:
                raise _bad_tool(tool, f"needs a `method` among {', '.join(METHODS)}")
            if not re.match(r"[^\s{}#\\]*" + END, literal) or "://" in literal or DOT_SEGMENT.search(f"/{literal}"):
                raise _bad_tool(tool, "needs a `pathTemplate` below the endpoint, such as /orders/{id}")
            if (tool.input_schema or {}).get("type", "object") != "object":
                raise _bad_tool(tool, "needs an `inputSchema` of the type `object`, since arguments go by name")
            seen.add(tool.name.lower())

    async def declarations(self, asker: Asker) -> Declarations:
        url = URL(self.link.url)
        is_blocked = not self.mount.is_trusted and self._service.upstreams.allowed_hosts.blocks(url.raw_host or "")
        warnings = [str(blocked(self.path, blocked_details(url)))] if is_blocked else []
        return Declarations([msgspec.json.encode(self.config.tools)], as_declared, warnings)

    async def describe(self, tool: Target) -> Description:
        description, facts = await super().describe(tool), (await self._tool(tool)).detail.facts
        description.endpoint = f"{facts['method']} {facts['template']}"
        return description

    async def validate(self, call: Call, tool: Target, arguments: dict[str, Any]) -> Prepared:
        whole = await self._tool(tool)
        make = partial(request_of, whole.detail.facts["method"], whole.detail.facts["template"], self._base_url)
        request = await self._checked_into(call, whole, arguments, make)
        if await self._reaches_forbidden(call.principal, tool, request):
            call.record.subject = "Its arguments spell the path of a tool that the caller may not use."
            raise not_found()
        return Prepared(request, tool.effect == "read")

    async def follow(self, call: Call, tool: Target, validated: Prepared, step: Step) -> Prepared:
        request = following(validated.request, step, self.link.route.query_keys)
        if await self._reaches_forbidden(call.principal, tool, request):
            message = "The URL that the API gave is of a tool that is not open to this key. It was not followed."
            raise BridgeError("permission_denied", message, reason="not_followed")
        return Prepared(request, only_reads=True)

    async def preview(self, call: Call, tool: Target, validated: Prepared) -> Preview:
        return await self.link.preview(validated.request, call)

    async def call(self, call: Call, tool: Target, validated: Prepared) -> Reply:
        call.url = call.url or validated.request.url
        return await self.link.send(
            validated.request, Asker.of(call), only_reads=validated.only_reads, reader=call.reader
        )

    @property
    def _base_url(self) -> str:
        return self.link.route.base_url or ""

    @cached_property
    def _paths(self) -> dict[tuple[str, int], list[tuple[str, list[list[str]]]]]:
        """By method and number of segments: each tool's id, and the fixed parts of each of its segments."""
        found: dict[tuple[str, int], list[tuple[str, list[list[str]]]]] = {}
        for tool in self.config.tools:
            segments = [PLACEHOLDER.split(each)[::2] for each in _segments(tool.path_template)]
            found.setdefault((tool.method.upper(), len(segments)), []).append(
                (tool_id(self.path, tool.name.lower()), segments)
            )
        return found

    async def _reaches_forbidden(self, principal: Principal, tool: Target, request: Request) -> bool:
        """Whether the request is for a tool that is hidden, denied or held, as `/users/{id}` can spell `/users/me`."""
        segments = _segments(request.url.removeprefix(self._base_url.partition("?")[0]))
        fitting = {
            other: sum(len(part) for parts in template for part in parts)
            for other, template in self._paths.get((request.method, len(segments)), ())
            if all(map(_fits, template, segments))
        }
        # Of the templates that fit, a server takes the one that spells out most.
        for other in [each for each, fixed in fitting.items() if fixed > fitting.get(tool.id, -1)]:
            target = await self.by_id(other)
            if target is None or not target.is_callable_by(principal):
                return True
            if target.is_held_for(principal) and not tool.is_held_for(principal):
                return True
        return False


def _segments(path: str) -> list[str]:
    return [unquote(each).lower() for each in path.partition("?")[0].split("/") if each]


def _fits(parts: list[str], segment: str) -> bool:
    return segment == parts[0] if len(parts) == 1 else segment.startswith(parts[0]) and segment.endswith(parts[-1])


def _bad_tool(tool: HttpTool, fault: str) -> BridgeError:
    return invalid(f"The tool `{tool.name}` {fault}.", "bad_config", field="tools")
