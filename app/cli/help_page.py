"""A `~help` page as a person reads it."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import msgspec

from app.cli.output import command, note, say, styled, suggest, table
from ingest.model import Schema, Schemas
from ingest.schemas.walk import flatten

SHOWN_CHOICES = 8
# Many documents write their prose in HTML.
HTML_TAG = re.compile(r"</?(?:a|b|br|code|div|em|i|li|ol|p|span|strong|ul)(?:\s[^<>]*)?/?>")
MARKDOWN_LINK = re.compile(r"\[([^][]*)\]\([^()\s]*\)")


def print_help(page: dict[str, Any]) -> None:
    node, tools = page["node"], page["cmds"]
    say(styled(node["path"] or "/", bold=True))
    is_tool = len(tools) == 1 and tools[0]["path"] == f"/{node['path']}"
    # A summary that was taken from the description would otherwise be said twice.
    paragraphs = _prose(tools[0]["h"] if is_tool else node["description"]).split("\n\n")
    say("\n\n".join(paragraph for paragraph, _ in groupby(paragraphs)))
    if "warning" in page:
        note(page["warning"])
    if "note" in page:
        say("\n", styled("Note from the admin:", bold=True), " ", page["note"])
    if "feedback" in page:
        say("\n", styled("Feedback from other callers:", bold=True))
        table([(tip["score"], tip["title"]) for tip in page["feedback"]], indent="  ")
    say()
    if is_tool:
        _print_tool(tools[0])
    else:
        print_listing(page)


def print_listing(page: dict[str, Any]) -> None:
    if page["cmds"]:
        rows = [(tool["path"].removeprefix("/"), tool["effect"], _outline(tool["h"])) for tool in page["cmds"]]
        table(rows, cut=True)
    elif page.get("children"):
        table([(child["path"], _outline(child["description"])) for child in page["children"]], cut=True)
    else:
        say("Nothing here yet. Add an API with `specbridge upload FILE`.")


def _print_tool(tool: dict[str, Any]) -> None:
    facts = [tool.get("endpoint"), tool["effect"], "in mock mode" if tool.get("mock") else None]
    say(styled(", ".join(filter(None, facts)), dim=True), "\n")
    schema = tool["inputSchema"]
    if rows := list(_arguments(schema, schema.get("$defs", {}))):
        table(rows, ("ARGUMENT", "TYPE", "DESCRIPTION"), cut=True)
        say(styled("* is required. --json has the whole schemas, the reply's too.", dim=True))
    else:
        say("It takes no arguments.")
    if "prerequisites" in tool:
        say("\n", styled("Where to get values:", bold=True))
        suppliers = tool["prerequisites"]
        table([(s["argument"], s["toolPath"].removeprefix("/"), s.get("field", "")) for s in suppliers], indent="  ")
    example = tool.get("example") or dict.fromkeys(schema.get("required", ()), "...")
    arguments = [msgspec.json.encode(example).decode()] if example else []
    suggest(command("call", tool["path"].removeprefix("/"), *arguments))


def _arguments(schema: Schema, schemas: Schemas, prefix: str = "") -> Iterator[tuple[str, str, str]]:
    """Yields a row for each parameter, and for each top-level property of the body."""
    for name, given in schema.get("properties", {}).items():
        if name.startswith("~"):
            continue
        value = flatten(given, schemas)
        label = styled(f"{prefix}{name}*", bold=True) if name in schema.get("required", ()) else prefix + name
        yield label, "|".join(_types(value, schemas)), _choices(value) + _outline(str(value.get("description", "")))
        if name == "body" and not prefix:
            yield from _arguments(value, schemas, "body.")


def _types(schema: Schema, schemas: Schemas, depth: int = 3) -> list[str]:
    if kind := schema.get("type"):
        return [kind] if isinstance(kind, str) else kind
    options = schema.get("anyOf") or schema.get("oneOf")
    if not (options and depth):
        return ["object" if schema.get("properties") else "any"]
    return list(dict.fromkeys(name for each in options for name in _types(flatten(each, schemas), schemas, depth - 1)))


def _choices(schema: Schema) -> str:
    choices = [msgspec.json.encode(choice).decode() for choice in schema.get("enum", ())]
    more = ["…"] if len(choices) > SHOWN_CHOICES else []
    return f"One of {', '.join(choices[:SHOWN_CHOICES] + more)}. " if choices else ""


def _outline(text: str) -> str:
    """Drops markup and the addresses of links, which would take all the room in a table's cell."""
    return MARKDOWN_LINK.sub(r"\1", _prose(text))


def _prose(text: str) -> str:
    return HTML_TAG.sub("", text).strip()
