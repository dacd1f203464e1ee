"""Help as Help DSL and as Markdown. A document's or a caller's text can never start a line of its own in either."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from app.runtime.descriptions import Prerequisite
from app.state.feedback import CAUTION
from app.tree.help import Command, Help, NodeInfo

CONTROLS = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f]")
# JSON leaves these unescaped, and some readers end a line at them.
LINE_ENDS_IN_JSON = re.compile("[\x7f-\x9f\u2028\u2029]")
MOCK_NOTE = "This API is in mock mode: replies are made from its description, and nothing is sent."


def one_line(text: str) -> str:
    return CONTROLS.sub("", " ".join(text.split()))


def json_line(value: Any) -> str:
    return LINE_ENDS_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", msgspec.json.encode(value).decode())


def as_dsl(page: Help) -> str:
    lines = [f"htbp {page.htbp}", _dsl_node(page.node)]
    if page.hint:
        lines.append(f"hint {page.hint}")
    if page.warning:
        lines.append(f'warning "{one_line(page.warning)}"')
    if page.note:
        lines.append(f'note "{one_line(page.note)}"')
    for command in page.cmds:
        lines += _dsl_command(command)
    lines += [_dsl_node(child) for child in page.children or ()]
    if page.feedback:
        lines.append(f"feedback {len(page.feedback)} GET /{page.node.path}/~feedback")
        lines += [f'  {tip.id} {tip.score} "{one_line(tip.title)}"' for tip in page.feedback]
        lines.append(f"  use {CAUTION} GET /{page.node.path}/~feedback/<id> for one in full.")
    return "\n".join(lines)


def _dsl_node(node: NodeInfo) -> str:
    return f'node {node.path or "/"} {node.kind} "{one_line(node.description)}"'


def _dsl_command(command: Command) -> Iterator[str]:
    yield f"cmd {command.name} {command.method} {command.path}"
    for number, line in enumerate(line for line in _lines(command.h) if line.strip()):
        yield f"    {line}" if number else f"  h {line}"
    if command.input_schema is not None:
        yield f"  body {json_line(command.input_schema)}"
    if command.output_schema is not None:
        yield f"  result {json_line(command.output_schema)}"
    if command.returns:
        yield f"  returns {command.returns}"
    yield f"  scope {command.scope}"
    if command.delivery:
        yield f"  delivery {command.delivery}"
    yield f"  effect {command.effect}"
    if command.confirm:
        yield "  confirm"
    if command.endpoint:
        yield f"  endpoint {command.endpoint_id} {one_line(command.endpoint)}"
    if command.example is not None:
        yield f"  example {json_line(command.example)}"
    if command.pagination:
        yield f"  pagination {json_line(command.pagination)}"
    yield from (f"  control {name} {text}" for name, text in command.controls.items())
    if command.files:
        yield f"  files {command.files}"
    yield from (f"  needs {_supplied(prerequisite)}" for prerequisite in command.prerequisites)
    if command.mock:
        yield f"  mock {MOCK_NOTE}"


def as_markdown(page: Help) -> str:
    blocks = [f"# /{page.node.path}", f"{page.node.kind}: {one_line(page.node.description)}"]
    if page.warning:
        blocks.append(f"Warning: {one_line(page.warning)}")
    if page.note:
        blocks.append(f"Note from the admin: {one_line(page.note)}")
    if page.children is not None:
        listed = [f"- `/{child.path}` ({child.kind}): {one_line(child.description)}" for child in page.children]
        blocks += ["## Children", "\n".join(listed) or "Nothing here yet."]
    if indexed := [command for command in page.cmds if command.input_schema is None]:
        blocks += ["## Tools", "\n".join(f"- `POST {c.path}` ({_effect(c)}): {one_line(c.h)}" for c in indexed)]
    for command in page.cmds:
        if command.input_schema is not None:
            blocks += _markdown_command(command, command.input_schema)
    if page.feedback:
        tips = "\n".join(f"- {tip.id} (score {tip.score}): {one_line(tip.title)}" for tip in page.feedback)
        blocks += ["## Feedback", f"{CAUTION} `GET /{page.node.path}/~feedback/<id>` gives one in full.", tips]
    if page.hint:
        blocks.append(page.hint)
    return "\n\n".join(blocks) + "\n"


def _markdown_command(command: Command, arguments: dict[str, Any]) -> Iterator[str]:
    yield f"## {command.name}"
    yield f"`POST {command.path}` (needs `{command.scope}`; {_effect(command)})"
    yield "\n".join(f"> {line}".rstrip() for line in _lines(command.h))
    if command.endpoint:
        yield f"Calls {one_line(command.endpoint)} (endpointId `{command.endpoint_id}`)."
    if command.mock:
        yield MOCK_NOTE
    yield f"Arguments:\n{fenced(json_line(arguments))}" if arguments.get("properties") else "No arguments declared."
    if command.prerequisites:
        yield "Where to get values:\n" + "\n".join(f"- {_supplied(found)}" for found in command.prerequisites)
    if command.example is not None:
        yield f"Example call:\n{fenced(json_line(command.example))}"
        yield 'Add `"~dry_run": true` to see the request unsent, or `"~select": "<JMESPath>"` for part of the reply.'
    if command.controls:
        yield "It also takes:\n" + "\n".join(f"- `{name}`: {text}" for name, text in command.controls.items())
    if command.files:
        yield f"Files: {command.files}"
    if command.pagination:
        yield f"Pagination:\n{fenced(json_line(command.pagination))}"
    if command.output_schema is not None:
        yield f"Reply:\n{fenced(json_line(command.output_schema))}"
    elif command.returns:
        yield f"Returns `{command.returns}`."


def fenced(text: str, language: str = "json") -> str:
    return f"```{language}\n{text}\n```"


def _lines(text: str) -> list[str]:
    return [CONTROLS.sub("", line) for line in text.splitlines()]


def _effect(command: Command) -> str:
    delivery = "" if command.delivery in (None, "realtime") else f", delivery {command.delivery}"
    return (f"{command.effect}, confirm first" if command.confirm else command.effect) + delivery


def _supplied(prerequisite: Prerequisite) -> str:
    field = f" at {prerequisite.field}" if prerequisite.field else ""
    return one_line(f"{prerequisite.argument} from {prerequisite.tool_path}{field}")
