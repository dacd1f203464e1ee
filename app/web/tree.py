"""The tree over HTTP: a path, then perhaps a `~word` that says what to do there."""

import re
from typing import Any
from urllib.parse import unquote

import msgspec
from litestar import route
from litestar.response.base import ASGIResponse
from litestar.types import ASGIApp
from msgspec import Raw

from app.catalog.view import Endpoint
from app.core.errors import BridgeError, invalid, not_found
from app.runtime.context import RequestContext
from app.runtime.pipeline import MOCK_HEADER, STATUS_HEADER, call, callable_tool, succeeded, take_controls
from app.tools.builtin import Builtin
from app.tree import branches
from app.tree.feedback import PathFeedback
from app.tree.help import help_of
from app.tree.places import ROOT, Node, Place, find
from app.tree.search import search
from app.tree.text import MOCK_NOTE, as_dsl, as_markdown, fenced
from app.upstream.error_replies import failure
from app.upstream.messages import Preview
from app.web.http import JSON, AnyRequest, context_of, header, json_reply, read_object

MARKDOWN = "text/markdown"
DSL = "text/plain"
PASSED_HEADERS = ("link", "location", "etag", "retry-after", MOCK_HEADER)
BAD_ESCAPE = re.compile(rb"%(?![0-9a-fA-F]{2})")


@route(["/", "/{path:path}"], http_method=["GET", "POST", "DELETE"], include_in_schema=False)
async def tree(request: AnyRequest) -> ASGIApp:
    context = context_of(request.scope)
    segments = split_path(request.scope["raw_path"])
    at = next((at for at, segment in enumerate(segments) if segment.startswith("~")), len(segments))
    path, words = segments[:at], segments[at:]
    if not words and request.method == "POST":
        with context.audited("http", "/" + "/".join(path)):
            return await _call(request, context, await find(context, path))
    place = await find(context, path)
    match request.method, words:
        case "GET", ["~help"]:
            return await _help(request, context, place)
        case "GET", ["~tree"] if isinstance(place, Node):
            return await _branches(request, context, place)
        case "GET", ["~describe"] if place is ROOT:
            return json_reply({"kind": "directory", "capabilities": ["search"]})
        case "POST", ["~search"] if place is ROOT:
            with context.audited("http", "/~search"):
                return json_reply(await search(context, await read_object(request)))
        case _, ["~mcp"]:
            entrance: ASGIApp = await request.app.state.mcp.entrance(request, context, place)
            return entrance
        case "GET", ["~feedback", *rest]:
            return json_reply(await _feedback(request, PathFeedback(context, place), rest))
        case _, ["~feedback", *rest]:
            with context.audited("http", "/" + "/".join(segments)):
                return json_reply(await _feedback(request, PathFeedback(context, place), rest))
        case _, ["~skill" | "~authorize"]:
            raise BridgeError("unavailable", f"Specbridge does not implement {words[0]}.", status=501)
    raise not_found()


def split_path(raw_path: bytes) -> list[str]:
    """Segments are decoded one by one, so that an encoded slash separates nothing."""
    try:
        if BAD_ESCAPE.search(raw_path):
            raise ValueError
        text = raw_path.decode().removeprefix("/").removesuffix("/")
        segments = [unquote(segment, errors="strict").lower() for segment in text.split("/")] if text else []
    except ValueError:
        raise invalid("The path is not percent-encoded UTF-8.") from None
    if any("/" in segment for segment in segments):
        raise not_found()
    return segments


def _format(request: AnyRequest) -> str:
    accept = header(request.scope, b"accept").lower()
    return next((media_type for media_type in (JSON, MARKDOWN, DSL) if media_type in accept), MARKDOWN)


def _text_reply(text: str, media_type: str, headers: dict[str, str] | None = None) -> ASGIResponse:
    return ASGIResponse(body=text.encode(), media_type=media_type, headers=headers)


async def _call(request: AnyRequest, context: RequestContext, place: Place) -> ASGIResponse:
    if isinstance(place, Builtin):
        return _result(request, await place.run(context, await read_object(request)), {})
    if not isinstance(place, Endpoint):
        raise not_found()
    tool = await callable_tool(context, place)
    arguments = await read_object(request)
    reply = await call(context, tool, arguments, take_controls(arguments))
    if isinstance(reply, Preview):
        return _result(request, reply, {})
    headers = {name: _passed_on(reply.headers[name]) for name in PASSED_HEADERS if name in reply.headers}
    headers[STATUS_HEADER] = str(reply.status)
    if not succeeded(reply):
        error = failure(reply, place.method)
        error.headers = headers
        raise error
    return _result(request, Raw(reply.json), headers)


def _passed_on(value: str) -> str:
    """Headers leave as Latin-1, so this spelling sends the upstream's UTF-8 on unchanged."""
    return "".join(filter(str.isprintable, value)).encode().decode("latin-1")


def _result(request: AnyRequest, value: Any, headers: dict[str, str]) -> ASGIResponse:
    if _format(request) == JSON:
        return json_reply(value, headers=headers)
    text = fenced(msgspec.json.format(msgspec.json.encode(value), indent=-1).decode())
    return _text_reply(f"{text}\n\n{MOCK_NOTE}\n" if MOCK_HEADER in headers else f"{text}\n", MARKDOWN, headers)


async def _help(request: AnyRequest, context: RequestContext, place: Place) -> ASGIResponse:
    media_type = _format(request)
    page = await help_of(
        context, place, schemas=request.query_params.get("schemas") == "1", for_model=media_type != JSON
    )
    if media_type == JSON:
        return json_reply(page)
    return _text_reply(as_dsl(page) if media_type == DSL else as_markdown(page), media_type)


async def _branches(request: AnyRequest, context: RequestContext, node: Node) -> ASGIResponse:
    media_type = _format(request)
    branch = await branches.branch_of(context, node, branches.depth_from(request.query_params.get("depth", "")))
    if media_type == JSON:
        return json_reply(branch)
    text = "\n".join(branches.as_lines(branch))
    return _text_reply(text if media_type == DSL else fenced(text, "text") + "\n", media_type)


async def _feedback(request: AnyRequest, board: PathFeedback, rest: list[str]) -> Any:
    match request.method, rest:
        case "GET", []:
            return await board.entries(hidden_too=request.query_params.get("hidden") == "1")
        case "GET", [entry_id]:
            return await board.entry(entry_id)
        case "POST", []:
            return await board.submit(await read_object(request))
        case "POST", [entry_id]:
            return await board.vote(entry_id, await read_object(request))
        case "DELETE", [entry_id]:
            return await board.delete(entry_id)
    raise not_found()
