"""Reads the tools that a server declares. It runs in a child process, so it imports no more than that takes."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import msgspec
from msgspec import Struct

from app.core.mount_records import SEGMENT, ListedTool, Listing, ToolDetail, tool_id
from app.core.prose import headline
from app.core.wire import nests_deeper
from ingest.common.excerpts import clip
from ingest.common.values import json_size, mapping
from ingest.model import Effect, Schema
from ingest.schemas.standalone import read_schema
from ingest.schemas.walk import flatten

TEXT_LENGTH = 20_000
SEARCHED_LENGTH = 2_000
SCHEMA_BYTES = 2 * 1024 * 1024
SCHEMA_NESTING = 128
MOST_WARNINGS = 20
ANY_OBJECT: Schema = {"type": "object"}
EFFECTS: tuple[Effect, ...] = ("read", "write", "destructive")

_UNSAFE = re.compile(r"[^\w.-]+")


class Declared(Struct):
    """A tool as its server declares it. Nothing in it has been checked."""

    name: Any
    text: Any = ""
    effect: Any = None
    input: Any = None
    output: Any = None
    facts: dict[str, Any] = {}
    node: str = ""
    """The path of its node, if that is below the mount."""


Adapter = Callable[[dict[str, Any]], Declared]
"""Reads one tool in the form of a kind. A child process must be able to import it by its name."""


def as_htbp(tool: dict[str, Any]) -> Declared:
    get = tool.get
    return Declared(get("name"), get("description"), get("effect"), get("inputSchema"), get("outputSchema"))


class Declarations(Struct):
    pages: list[bytes]
    """Each is a JSON array of tools."""
    adapter: Adapter = as_htbp
    warnings: list[str] = []


def read_listing(path: str, given: Declarations, most: int) -> Listing:
    """Names and checks the tools. A bad tool costs only itself."""
    warnings, declared = list(given.warnings), dict[tuple[str, str], Declared]()
    for each in _each_tool(given):
        if not (isinstance(each.name, str) and _safe_name(each.name)):
            warnings.append(f"A tool is left out, since its name is {clip(repr(each.name))}.")
        elif (each.node, each.name) in declared:
            warnings.append(f"{clip(repr(each.name))} is listed twice. The first counts.")
        elif len(declared) == most:
            warnings.insert(0, f"Only the first {most} tools are kept: SPECBRIDGE_MAX_MOUNT_TOOLS is {most}.")
            break
        else:
            declared[each.node, each.name] = each
    uses, tools = Counter((node, _safe_name(name)) for node, name in declared), {}
    for each in declared.values():
        name = _safe_name(each.name)
        # A name that two would share goes to neither, unless one of them has it to the letter.
        if uses[each.node, name] > 1 and name != each.name:
            name = f"{name[:120]}_{tool_id(each.node, each.name)[:6]}"
        if name != each.name.lower():
            warnings.append(f"{clip(repr(each.name))} is named `{name}` here.")
        tool = _listed(each.node or path, name, each, warnings)
        tools[tool.id] = tool
    more = [f"And {len(warnings) - MOST_WARNINGS} more."] if len(warnings) > MOST_WARNINGS else []
    return Listing(list(tools.values()), warnings[:MOST_WARNINGS] + more)


def read_detail(tool: Declared, warnings: list[str]) -> ToolDetail:
    text = tool.text.replace("\0", "").strip()[:TEXT_LENGTH] if isinstance(tool.text, str) else ""
    arguments, result = _schema(tool, tool.input, warnings), _schema(tool, tool.output, warnings)
    return ToolDetail(tool.name, text, (arguments or {}) | ANY_OBJECT, result, facts=tool.facts)


def effect_of(declared: Any) -> Effect:
    """Reads an effect. A tool that does not say that it only reads may write."""
    return next((effect for effect in EFFECTS if effect == declared), "write")


def _each_tool(given: Declarations) -> Iterator[Declared]:
    for page in given.pages:
        yield from (given.adapter(mapping(tool)) for tool in msgspec.json.decode(page, type=list[Any]))


def _safe_name(given: str) -> str:
    name = given.lower()
    return name if SEGMENT.fullmatch(name) else _UNSAFE.sub("_", name[:1000]).strip("_.-")[:128]


def _listed(node: str, name: str, tool: Declared, warnings: list[str]) -> ListedTool:
    detail = read_detail(tool, warnings)
    detail.text = detail.text or name
    arguments = " ".join(flatten(detail.input, detail.input.get("$defs", {})).get("properties", ()))
    return ListedTool(
        id=tool_id(node, name),
        node=node,
        name=name,
        summary=headline(detail.text),
        effect=effect_of(tool.effect),
        description=detail.text[:SEARCHED_LENGTH],
        parameters=arguments.replace("\0", "")[:SEARCHED_LENGTH],
        detail=msgspec.json.encode(detail),
    )


def _schema(tool: Declared, given: Any, warnings: list[str]) -> Schema | None:
    if given is None:
        return None
    if not isinstance(given, dict):
        fault = "is not an object"
    elif nests_deeper(given, SCHEMA_NESTING) or json_size(given) > SCHEMA_BYTES:
        fault = f"is over {SCHEMA_BYTES} bytes or {SCHEMA_NESTING} levels"
    else:
        try:
            return read_schema(given)
        except RecursionError:
            fault = "refers to itself too deeply"
    warnings.append(f"A schema of {clip(repr(tool.name))} {fault}, so it is ignored.")
    return None
