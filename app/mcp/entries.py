"""One tool as `tools/list` shows it."""

import re

from app.mcp.messages import Json
from app.runtime.descriptions import Description
from app.runtime.places import Target
from app.schemas.views.plain import Dialect
from ingest.common.excerpts import clip
from ingest.common.words import part_humps

DESCRIPTION_LENGTH = 1000
IDEMPOTENT = ("GET", "HEAD", "OPTIONS", "QUERY", "PUT", "DELETE")
_ADDING = frozenset({"create", "add", "append"})
_CHANGING = """
    cancel change clear delete destroy edit merge modify move or overwrite patch purge put remove replace reset revoke
    set update upsert
"""
_DOUBTS = frozenset(_CHANGING.split())


def entry(name: str, tool: Target, description: Description, dialect: Dialect) -> Json:
    lines = [clip(description.text, DESCRIPTION_LENGTH - 1), description.source, description.note]
    return {
        "name": name,
        "description": "\n\n".join(filter(None, lines)),
        "inputSchema": description.portable(dialect).schema,
        "annotations": {
            "readOnlyHint": tool.effect == "read",
            "destructiveHint": tool.effect != "read" and not _only_adds(tool),
            "idempotentHint": tool.effect == "read" or tool.method in IDEMPOTENT,
        },
    }


def _only_adds(tool: Target) -> bool:
    """To MCP, a write that is not destructive changes nothing that exists. Only its own words can say so."""
    in_name, in_summary = _words(tool.name), _words(tool.summary)
    says_so = not _ADDING.isdisjoint([*in_name, *in_summary[:1]])
    return tool.effect == "write" and tool.method == "POST" and says_so and _DOUBTS.isdisjoint(in_name + in_summary)


def _words(text: str) -> list[str]:
    return [word.removesuffix("s") for word in re.findall("[a-z]+", part_humps(text[:200]).lower())]
