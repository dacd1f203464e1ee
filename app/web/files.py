"""`/~files`: storing, downloading, listing and deleting a caller's files."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from functools import partial
from typing import Any

from litestar.types import ASGIApp, Receive, Scope, Send

from app.core.errors import BridgeError, invalid, limit_error, not_found
from app.core.file_names import as_attachment, file_name, file_type
from app.core.wire import Done
from app.runtime.authentication import header
from app.runtime.context import RequestContext, cancelled
from app.runtime.files.entry_links import EntryLinkHolder
from app.runtime.files.opened import Opened
from app.runtime.files.store import TRANSFER_BYTES, StoredFile
from app.runtime.service import Service
from app.tools.files import FileList
from app.web.framework import AnyRequest
from app.web.http import error_of, json_reply, watch_for_hangup
from ingest.common import media

# An upload that stalls would keep the room that it has claimed.
SILENCE_SECONDS = 60
RANGE = re.compile("bytes=([0-9]{0,18})-([0-9]{0,18})")
# A file is anyone's content on the console's origin, so a browser must never run it.
HEADERS = {
    "accept-ranges": "bytes",
    "cache-control": "no-store",
    "content-security-policy": "sandbox; default-src 'none'",
    "referrer-policy": "no-referrer",
}


class FileEntrance:
    def __init__(self, service: Service) -> None:
        self._settings, self._audit = service.settings, service.audit
        self._files, self._opener = service.files, service.opener

    async def answer(self, request: AnyRequest, context: RequestContext, rest: list[str]) -> ASGIApp:
        if request.method == "GET" and len(rest) == 1:
            return partial(self._download, request, context, rest[0])
        with self._audit.recording(context.principal, context.request_id, "http", "/~files") as record:
            match request.method, rest:
                case "GET", []:
                    record.subject = "GET"
                    return json_reply(FileList(await self._files.owned(context)))
                case "POST", []:
                    record.subject = "POST"
                    file = await self._upload(request, context)
                    record.subject = f"POST {file.path}"
                    return json_reply(file)
                case "DELETE", [path]:
                    record.subject = f"DELETE {path}"
                    await self._files.remove(context, path)
                    return json_reply(Done(True))
            raise not_found()

    def answer_link(self, request: AnyRequest, context: RequestContext) -> ASGIApp:
        """`/~ref`: downloads the entry that a link is for."""
        if not isinstance(context.principal, EntryLinkHolder):
            raise not_found()
        return partial(self._download, request, context, context.principal.link.uri)

    async def _upload(self, request: AnyRequest, context: RequestContext) -> StoredFile:
        scope, given = request.scope, request.query_params.get("name", "")
        label, coding = header(scope, b"content-type"), header(scope, b"content-encoding")
        if media.essence(label) == media.MULTIPART or coding.lower() not in ("", "identity"):
            advice = "`curl -T FILE -X POST '<address>/~files?name=NAME'` does that."
            raise invalid(f"Send the file as it is, in no form and with no Content-Encoding. {advice}", "not_raw")
        content_type = file_type(label, given)
        size = int(header(scope, b"content-length") or 0)
        return await self._files.add(context, file_name(given, content_type), content_type, self._body(request), size)

    async def _body(self, request: AnyRequest) -> AsyncIterator[bytes]:
        clock = asyncio.get_running_loop().time
        deadline, has_more = clock() + self._settings.file_transfer_seconds, True
        while has_more:
            try:
                async with asyncio.timeout(SILENCE_SECONDS):
                    message = await request.receive()
            except TimeoutError:
                raise invalid(f"Nothing came for {SILENCE_SECONDS} s, so the file was not stored.", "stalled") from None
            if message["type"] != "http.request":
                raise cancelled()
            if clock() > deadline:
                raise self._too_slow()
            has_more = message.get("more_body", False)
            yield message.get("body", b"")

    async def _download(
        self, request: AnyRequest, context: RequestContext, path: str, scope: Scope, receive: Receive, send: Send
    ) -> None:
        """Sends a file. Once that has begun, a failure can only be told by ending short of the Content-Length."""
        out: Any = send
        has_begun = False
        watch_for_hangup(request, context)
        try:
            with self._audit.recording(context.principal, context.request_id, "http", "/~files") as record:
                record.subject = f"GET {path}"
                file = await self._opener.open(context, path)
                status, start, end, headers = _part(file, header(scope, b"range"))
                async with context.while_wanted():
                    await context.hold(min(end - start, TRANSFER_BYTES))
                    pairs = [(name.encode(), value.encode()) for name, value in headers.items()]
                    await out({"type": "http.response.start", "status": status, "headers": pairs})
                    has_begun = True
                    with suppress(TimeoutError):
                        async with (
                            asyncio.timeout(self._settings.file_transfer_seconds),
                            aclosing(file.read(start, end)) as pieces,
                        ):
                            async for piece in pieces:
                                await out({"type": "http.response.body", "body": piece, "more_body": True})
                            await out({"type": "http.response.body"})
                        return
                    raise self._too_slow()
        except Exception as cause:
            error = error_of(cause, scope)
            if not has_begun:
                await json_reply(error.body, error.status, error.headers)(scope, receive, send)

    def _too_slow(self) -> BridgeError:
        return limit_error("The time that the file took", "file_transfer_seconds", self._settings.file_transfer_seconds)


def _part(file: Opened, wanted: str) -> tuple[int, int, int, dict[str, str]]:
    """Gives the status, the offsets and the headers for a `Range`. Several ranges get the whole, as HTTP allows."""
    facts, found = file.facts, RANGE.fullmatch(wanted)
    status, start, end = 200, 0, facts.size
    headers = HEADERS | {"content-type": facts.content_type, "content-disposition": as_attachment(facts.name)}
    if found and any(found.groups()):
        first, last = found.groups()
        start, end = (int(first), min(int(last or end) + 1, end)) if first else (max(end - int(last), 0), end)
        if start >= end:
            message = f"The range is outside the file, which has {facts.size} bytes."
            beyond = {"content-range": f"bytes */{facts.size}"}
            raise BridgeError("invalid_argument", message, reason="bad_range", status=416, headers=beyond)
        status, headers["content-range"] = 206, f"bytes {start}-{end - 1}/{facts.size}"
    return status, start, end, headers | {"content-length": str(end - start)}
