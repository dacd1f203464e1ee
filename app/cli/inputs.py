"""Values that commands take: JSON, tree paths and times."""

import json
import re
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer
from msgspec import Raw

from app.cli.invocation import connect
from app.core.errors import BridgeError, invalid

URL = re.compile("https?://", re.IGNORECASE)
if TYPE_CHECKING:
    from app.cli.client import Client

TOP_NODES = ("", "apis", "catalog", "system")
UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def json_object(given: str) -> dict[str, Raw]:
    """Reads a JSON object from `{...}`, `@file` or `-`. Its values stay as written, so no number is rounded."""
    if given == "-":
        content = sys.stdin.buffer.read()
    elif given.startswith("@"):
        content = Path(given[1:]).expanduser().read_bytes()
    else:
        content = given.encode(errors="surrogateescape")
    try:
        return msgspec.json.decode(content.decode(json.detect_encoding(content)), type=dict[str, Raw])
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        cause = _mistake_in(content) or f"{error}."
    if given == "-" or given.startswith("@"):
        raise invalid(f"{given.removeprefix('@') if given != '-' else 'Standard input'} is not a JSON object. {cause}")
    advice = """Write one in single quotes, like '{"name": "value"}', or give @FILE, or - for standard input."""
    raise invalid(f"That is not a JSON object. {cause} {advice}")


def _mistake_in(content: bytes) -> str | None:
    """Says why content is not JSON, as an upload's refusal would."""
    from ingest.load.parse import broken_json, decode
    from ingest.rows import IngestError

    constants: list[str] = []
    try:
        json.loads(text := decode(content), parse_constant=constants.append)
    except IngestError as error:
        return str(error)
    except json.JSONDecodeError as error:
        return str(broken_json(error)) if text.strip() else "It is empty."
    except (ValueError, RecursionError):
        pass
    return f"It holds {constants[0]}, which is not a number that JSON allows." if constants else None


def tree_path(given: str) -> str:
    """Returns the full path, with a leading slash, or "" for the root. It adds `apis/` if that was left out."""
    path = given.strip("/")
    if path.partition("/")[0].lower() not in TOP_NODES:
        path = f"apis/{path}"
    return f"/{path}" if path else ""


def place_of(client: "Client", given: str) -> str:
    """Like `tree_path`, but it also knows what is mounted. A spec wins over a mount of the same name."""
    in_apis, top = tree_path(given), given.strip("/").partition("/")[0].lower()
    if top in TOP_NODES or not any(child["path"] == top for child in client.get("/~help")["children"]):
        return in_apis
    try:
        client.get(f"/apis/{top}/~tree", {"depth": 1})
    except BridgeError as error:
        if error.body.code != "not_found":
            raise
        return in_apis.removeprefix("/apis")
    return in_apis


def moment(given: str, *, ago: bool) -> str:
    """Returns the UTC time for a span such as `30d`, or for an ISO 8601 time, which is local unless it has a zone."""
    try:
        if span := re.fullmatch(r"(\d+)([smhdw])", given):
            return (datetime.now(UTC) + timedelta(**{UNITS[span[2]]: int(span[1]) * (-1 if ago else 1)})).isoformat()
        return datetime.fromisoformat(given).astimezone(UTC).isoformat()
    except (ValueError, OverflowError):
        raise invalid(f"{given!r} is not a time. Give a span (90m, 12h, 30d) or a date (2030-01-31).") from None


def complete_path(context: typer.Context, incomplete: str) -> list[str]:
    parent, slash, _ = incomplete.rpartition("/")
    try:
        client = connect(context)
        page = client.get(f"{place_of(client, parent)}/~help")
    except BridgeError:
        return []
    names = [f"{child['path'].rpartition('/')[2]}/" for child in page.get("children", ())]
    names += [tool["name"] for tool in page["cmds"]]
    return [parent + slash + name for name in names]


TreePath = Annotated[
    str, typer.Argument(autocompletion=complete_path, help="Such as apis/meteo. `apis/` may be left out.")
]
