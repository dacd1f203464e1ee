"""The options that make the scopes of a key or a role, and scopes as text."""

from typing import Annotated, Any, Literal

import typer

from app.core.errors import invalid

USE = ["read", "call"]
EVERY_ACTION = ["read", "write", "call", "register", "admin"]
EFFECTS = ["read", "write", "destructive"]

Specs = Annotated[
    list[str] | None, typer.Option(help="May read and call this spec, or SPEC/COLLECTION. By default, every spec.")
]
ReadOnly = Annotated[bool, typer.Option("--read-only", help="Only tools that change nothing.")]
Allowed = Annotated[
    list[str] | None, typer.Option(metavar="PATTERN:ACTIONS", help="A full scope, like 'apis/shop/**:read,call'.")
]
Denied = Annotated[
    list[str] | None, typer.Option(metavar="PATTERN[:ACTIONS]", help="Refuse this, whatever else is allowed.")
]
Held = Annotated[
    Literal["read", "write", "destructive"] | None,
    typer.Option(help="Calls with this effect, or a stronger one, wait for approval."),
]


def spec_paths(specs: list[str] | None) -> list[str]:
    return [f"apis/{name.strip('/').removeprefix('apis/')}" for name in specs or ()]


def scopes_from(
    specs: list[str] | None, read_only: bool, allowed: list[str] | None, denied: list[str] | None, held: str | None
) -> list[dict[str, Any]]:
    given = [{"pattern": f"{path}/**", "actions": USE} for path in spec_paths(specs)]
    given += [_scope(text, None) for text in allowed or ()]
    narrowing = {"effects": ["read"]} if read_only else {}
    scopes = [each | narrowing for each in given or [{"pattern": "apis/**", "actions": USE}]]
    scopes += [_scope(text, EVERY_ACTION) | {"effect": "deny"} for text in denied or ()]
    if held:
        # With `admin`, or whatever such a scope allows, now or later, would pass unheld.
        effects = EFFECTS[EFFECTS.index(held) :]
        # Reading an entry of a context or a skill takes only `read`.
        actions = ["read"] * (held == "read") + ["call", "write", "admin"]
        scopes.append({"pattern": "**", "actions": actions, "effect": "approve", "effects": effects})
    return scopes


def _scope(text: str, usual_actions: list[str] | None) -> dict[str, Any]:
    pattern, _, actions = text.partition(":")
    if not (actions or usual_actions):
        raise invalid(f"A scope is PATTERN:ACTIONS, like '{pattern}:read,call'. Actions: {', '.join(EVERY_ACTION)}.")
    return {"pattern": pattern, "actions": [name.strip() for name in actions.split(",")] if actions else usual_actions}


def worded(scope: dict[str, Any]) -> str:
    ruling = {"deny": "deny ", "approve": "needs approval "}.get(scope.get("effect", ""), "")
    effects = f" (only {', '.join(scope['effects'])} tools)" if "effects" in scope else ""
    return f"{ruling}{scope['pattern']}:{','.join(scope['actions'])}{effects}"
