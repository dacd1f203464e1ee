"""The tree over HTTP: a path, then perhaps a `~word` that says what to do there."""

from contextlib import nullcontext
from functools import partial
from typing import Any

import msgspec
from litestar import route
from litestar.response.base import ASGIResponse
from litestar.types import ASGIApp

from app.core.devices import DELIVERY_HEADER
from app.core.errors import BridgeError, not_found
from app.core.skills import WrittenSkill
from app.runtime import trail
from app.runtime.authentication import header
from app.runtime.context import RequestContext
from app.runtime.places import Node, Place
from app.runtime.service import Service
from app.runtime.shaping import Result
from app.runtime.trail import VIA_HEADER
from app.search.tree_search import FEDERATED
from app.tree import branches
from app.tree.feedback import PathFeedback
from app.tree.help import HelpPages
from app.tree.registering import authorize_at, register_at
from app.tree.search import TreeSearch
from app.tree.text import MOCK_NOTE, as_dsl, as_markdown, fenced
from app.upstream.events import SSE
from app.upstream.messages import MOCK_HEADER, NOTICE_HEADER
from app.web.events import relay
from app.web.files import FileEntrance
from app.web.framework import AnyRequest
from app.web.http import JSON, context_of, json_reply, read_arguments, split_path
from app.web.mailbox import MailboxEntrance, with_delivery_terms

MARKDOWN = "text/markdown"
DSL = "text/plain"


@route(["/", "/{path:path}"], http_method=["GET", "POST", "DELETE"], include_in_schema=False)
async def tree(request: AnyRequest) -> ASGIApp:
    entrance: TreeEntrance = request.app.state.tree
    return await entrance.answer(request, context_of(request.scope))


class TreeEntrance:
    def __init__(self, service: Service) -> None:
        self._settings, self._decoder, self._work = service.settings, service.decoder, service.work
        self._mounts, self._pipeline, self._audit = service.mounts, service.pipeline, service.audit
        self._help_pages = HelpPages(service.mounts, service.tips, service.work)
        self._search = TreeSearch(service.mounts, service.indexer, service.tips, service.work)
        self._feedback_at = partial(PathFeedback, service.database, service.feed)
        self._registry = service.registry
        self._files = FileEntrance(service)
        self._mailbox = MailboxEntrance(service)

    async def answer(self, request: AnyRequest, context: RequestContext) -> ASGIApp:
        trail.follow(header(request.scope, VIA_HEADER.encode()), context.address)
        segments = split_path(request.scope["raw_path"])
        at = next((at for at, segment in enumerate(segments) if segment.startswith("~")), len(segments))
        path, words = segments[:at], segments[at:]
        if not words and request.method == "POST":
            call = partial(self._pipeline.call, context, "http", "/".join(path), lambda _: self._given(request), "bare")
            accept = header(request.scope, b"accept").lower()
            if SSE in accept and JSON not in accept:
                return partial(relay, lambda listener: call(listener=listener))
            return _result(request, await call())
        if segments[:1] == ["~device"] and request.method == "POST":
            return json_reply(await self._mailbox.answer(request, context, segments[1:]))
        if segments[:1] == ["~files"]:
            return await self._files.answer(request, context, segments[1:])
        if segments[:1] == ["~ref"]:
            return self._files.answer_link(request, context)
        recording = self._audit.recording(context.principal, context.request_id, "http", "/" + "/".join(segments))
        if (request.method, words) == ("POST", ["~register"]):
            with recording:
                return json_reply(await register_at(self._registry, context.principal, path, await self._read(request)))
        if request.query_params.get("refresh") == "1" and (request.method, words) == ("GET", ["~help"]):
            await self._mounts.refresh(context.principal, path)
        place = await self._mounts.find(context.principal, path)
        match request.method, words:
            case "GET", ["~help"]:
                return await self._help(request, context, place)
            case "GET", ["~tree"] if isinstance(place, Node):
                return await self._branches(request, context, place)
            case "GET", ["~describe"] if not path:
                return json_reply({"kind": "directory", "capabilities": ["search", FEDERATED]})
            case "GET", ["~describe"] if (capabilities := self._mounts.capabilities(place)) is not None:
                return json_reply({"kind": place.kind, "capabilities": capabilities})
            case "POST", ["~search"] if not path:
                with recording:
                    return json_reply(await self._search.search(context, await self._read(request), request.headers))
            case method, ["~feedback", *rest]:
                with nullcontext() if method == "GET" else recording:
                    return json_reply(await self._feedback(request, self._feedback_at(context.principal, place), rest))
            case "POST", ["~authorize"]:
                with recording:
                    return json_reply(await authorize_at(self._registry, context, place, await self._read(request)))
            case "GET", ["~skill"] if skill := await self._skill(context, place):
                is_whole = _format(request) == JSON
                return json_reply(skill) if is_whole else _text_reply(skill.files[0].content, MARKDOWN)
            case _, ["~skill"]:
                raise BridgeError("unavailable", "Only a spec or a collection has a ~skill.", status=501)
        raise not_found()

    async def _read(self, request: AnyRequest) -> dict[str, Any]:
        return await self._decoder.decode(context_of(request.scope), await read_arguments(request, self._settings))

    async def _given(self, request: AnyRequest) -> dict[str, Any]:
        return with_delivery_terms(await self._read(request), request)

    async def _help(self, request: AnyRequest, context: RequestContext, place: Place) -> ASGIApp:
        media_type, schemas = _format(request), request.query_params.get("schemas") == "1"
        page = await self._help_pages.of(context, place, schemas=schemas, for_model=media_type != JSON)
        if trail.present().via and isinstance(place, Node):
            # A gateway that has mounted this one refuses a node that also lists the tools of its siblings.
            page.cmds = [each for each in page.cmds if each.path.startswith(f"/{place.path}/")]
        if media_type == JSON:
            return json_reply(page)
        write = as_dsl if media_type == DSL else as_markdown
        return _text_reply(await self._work.in_thread(context, write, page) if schemas else write(page), media_type)

    async def _branches(self, request: AnyRequest, context: RequestContext, node: Node) -> ASGIApp:
        media_type, depth = _format(request), branches.depth_from(request.query_params.get("depth", ""))
        branch = await branches.branch_of(self._mounts, context.principal, node, depth)
        if media_type == JSON:
            return json_reply(branch)
        text = "\n".join(branches.as_lines(branch))
        return _text_reply(text if media_type == DSL else fenced(text, "text") + "\n", media_type)

    async def _skill(self, context: RequestContext, place: Place) -> WrittenSkill | None:
        provider = self._mounts.provider_over(place)
        if provider and isinstance(place, Node):
            return await self._work.in_turn(context, provider.skill, context.principal, place)
        return None

    async def _feedback(self, request: AnyRequest, feedback: PathFeedback, rest: list[str]) -> Any:
        match request.method, rest:
            case "GET", []:
                return await feedback.entries(hidden_too=request.query_params.get("hidden") == "1")
            case "GET", [entry_id]:
                return await feedback.entry(entry_id)
            case "POST", []:
                return await feedback.submit(await self._read(request))
            case "POST", [entry_id]:
                return await feedback.vote(entry_id, await self._read(request))
            case "DELETE", [entry_id]:
                return await feedback.delete(entry_id)
        raise not_found()


def _format(request: AnyRequest) -> str:
    accept = header(request.scope, b"accept").lower()
    return next((media_type for media_type in (JSON, MARKDOWN, DSL) if media_type in accept), MARKDOWN)


def _text_reply(text: str, media_type: str, headers: dict[str, str] | None = None, status: int = 200) -> ASGIApp:
    return ASGIResponse(body=text.encode(), media_type=media_type, headers=headers, status_code=status)


def _result(request: AnyRequest, result: Result) -> ASGIApp:
    # An upstream's own 202 is a result like any other. Only a call that was queued has not been made yet.
    status = 202 if result.reply and result.reply.status == 202 and DELIVERY_HEADER in result.headers else 200
    if _format(request) == JSON:
        return json_reply(result.value, status, result.headers)
    text = fenced(msgspec.json.format(msgspec.json.encode(result.value), indent=-1).decode())
    notes = [MOCK_NOTE] if MOCK_HEADER in result.headers else []
    if notice := result.headers.get(NOTICE_HEADER):
        # It may quote the upstream's keys.
        notes.append(fenced(notice.encode("latin-1").decode(), "text"))
    return _text_reply("\n\n".join([text, *notes]) + "\n", MARKDOWN, result.headers, status)
