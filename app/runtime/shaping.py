"""Turns a tool's reply into what its caller gets: selected, stored if it is large, or an error."""

import json
from typing import Any, Literal

from msgspec import Raw, Struct
from msgspec.structs import replace

from app.core.devices import DELIVERY_HEADER
from app.core.errors import BridgeError, UpstreamAnswer
from app.core.wire import Output
from app.replies.file_ref import FileRef
from app.replies.outline import ReplyOutline, outline
from app.replies.selection import Selected, Selection, apply_if_quick, apply_written, compile_selection
from app.runtime.call import Call
from app.runtime.jobs.job import INCOMPLETE_HEADER, NEXT_HEADER
from app.runtime.places import Target
from app.runtime.stored_replies import StoredReplies
from app.state.audit import CANCELLED, note_failure
from app.upstream.decoding import classify
from app.upstream.error_replies import failure, one_line, upstream_answer
from app.upstream.messages import MOCK_HEADER, NOTICE_HEADER, Reply
from app.upstream.pieces import json_in_text
from ingest.common import media

Form = Literal["bare", "wrapped", "any_status"]
"""`bare` is the body alone. `wrapped` adds the status and headers, and `any_status` does so for a failure too."""

STATUS_HEADER = "x-upstream-status"
KEYS_HEADER = "x-specbridge-reply-keys"
FILE_HEADER = "x-specbridge-file-ref"
PASSED_HEADERS = ("link", "location", "etag", "retry-after", MOCK_HEADER, NOTICE_HEADER, NEXT_HEADER, INCOMPLETE_HEADER)
# These speak to browsers and proxies, or describe bytes that were since decoded. A model would only pay for them.
NOISY_HEADERS = (
    "access-control-",
    "alt-svc",
    "connection",
    "content-encoding",
    "content-length",
    "content-security-policy",
    "cross-origin-",
    "keep-alive",
    "nel",
    "permissions-policy",
    "referrer-policy",
    "report-to",
    "reporting-endpoints",
    "strict-transport-security",
    "transfer-encoding",
    "vary",
    "x-content-type-options",
    "x-frame-options",
    "x-xss-protection",
)
# A selection up to this long is read on the event loop.
SHORT_SELECTION = 200


class Result(Struct):
    value: Any
    headers: dict[str, str] = {}
    """For an HTTP caller of a bare result."""
    reply: Reply | None = None
    """What the value was made from, if the tool is external and was called."""


class Invocation(Output):
    status_code: int
    headers: dict[str, str]
    body: Any
    mock: bool = False
    outline: ReplyOutline | None = None
    file_ref: FileRef | None = None
    note: str | None = None
    """Says that the selection matched nothing. Then `keys` and `fileRef` are those of the whole reply."""
    keys: list[str] | None = None


class ToolFailure(BridgeError):
    """A tool ran, and said that it failed."""

    def __init__(self, reply: Reply, said: str) -> None:
        message = f"The tool failed: {one_line(said) or 'it did not say why.'}"
        super().__init__("invalid_argument", message, reason="tool_error", upstream=upstream_answer(reply))
        self.blocks = reply.blocks


class Shaper:
    def __init__(self, stored: StoredReplies, inline_bytes: int) -> None:
        self._stored = stored
        self._inline_bytes = inline_bytes

    async def compile(self, call: Call, text: str | None) -> Selection | None:
        """Reads a selection, and refuses one that no reply could satisfy, before anything is sent."""
        if text and len(text) > SHORT_SELECTION:
            return await call.work.in_thread(call.context, compile_selection, text)
        return compile_selection(text) if text else None

    async def shape(self, call: Call, target: Target, reply: Reply, selection: Selection | None, form: Form) -> Result:
        # A 304 is the answer that a conditional request hoped for.
        if not (200 <= reply.status < 300 or reply.status == 304):
            error = failure(reply, target.method)
            if form != "any_status":
                error.headers = passed_headers(reply)
                raise error
            note_failure(call.record, error)
        elif selection:
            if reply.blocks and reply.json.startswith((b'"{', b'"[')):
                reply = replace(
                    reply, json=await call.work.by_size(call.context, len(reply.json), json_in_text, reply.json)
                )
            selected = await self._selected(call, reply, selection)
            if selected.matched:
                reply = replace(reply, json=selected.json, binary_type=None, blocks=None)
            # A selection that is meant for a job's final reply must not hide that the job is still running.
            elif not (reply.status == 202 and NEXT_HEADER in reply.headers):
                return await self._unmatched(call, target, reply, selected, form)
        call.reply = reply
        if form == "bare":
            return Result(Raw(reply.json), passed_headers(reply), reply)
        if form == "wrapped" and reply.blocks and reply.blocks.content:
            return Result(reply.blocks, reply=reply)
        return Result(await self.wrapped(call, reply), reply=reply)

    async def _selected(self, call: Call, reply: Reply, selection: Selection) -> Selected:
        work, context = call.work, call.context
        try:
            quick = await work.in_thread(context, apply_if_quick, reply.json, selection)
            return quick or await work.in_process(context, apply_written, reply.json, selection.expression)
        except BridgeError as error:
            if error.body.reason == CANCELLED:
                raise
            kept = await self._keep(call, reply) if self._stored.is_large(reply.json) else None
            raise self._failed_selection(reply, str(error), kept) from error

    async def _unmatched(self, call: Call, target: Target, reply: Reply, selected: Selected, form: Form) -> Result:
        """Gives the empty result, which a program may expect, with what a model needs to find the right one."""
        kept, note = await self._keep(call, reply), selected.explanation
        file_ref = kept if isinstance(kept, FileRef) else None
        if file_ref is None and target.effect != "read":
            raise self._failed_selection(reply, f"{note} The reply could not be stored. {kept}", None)
        if file_ref:
            note += f" The call succeeded, so do not repeat it: response_slice reads its reply at {file_ref.path}."
        if form == "bare":
            headers = {
                NOTICE_HEADER: " ".join(filter(None, [reply.notice, note])),
                KEYS_HEADER: json.dumps(selected.keys, separators=(",", ":")),
            } | ({FILE_HEADER: file_ref.path} if file_ref else {})
            return Result(Raw(selected.json), passed_headers(reply) | _for_http(headers))
        body = None if self._stored.is_large(selected.json) else Raw(selected.json)
        return Result(replace(_invocation(reply), body=body, file_ref=file_ref, note=note, keys=selected.keys))

    def _failed_selection(self, reply: Reply, cause: str, kept: FileRef | str | None) -> BridgeError:
        """The call may have changed something, so its caller must neither repeat it nor lose its reply."""
        answer: UpstreamAnswer | None
        if not self._stored.is_large(reply.json):
            answer = UpstreamAnswer(reply.status, Raw(reply.json))
        else:
            answer = None if isinstance(kept, FileRef) else upstream_answer(reply)
        return BridgeError(
            "invalid_argument",
            f"The call succeeded (HTTP {reply.status}), but its selection failed. {cause}",
            reason="selection_failed",
            details={"fileRef": kept} if isinstance(kept, FileRef) else None,
            headers={STATUS_HEADER: str(reply.status)},
            upstream=answer,
        )

    async def wrapped(self, call: Call, reply: Reply) -> Invocation:
        result = _invocation(reply)
        if not self._stored.is_large(reply.json):
            return result
        kept = await self._keep(call, reply)
        result.outline = await self._outline(call, reply)
        if isinstance(kept, FileRef):
            result.file_ref = kept
            result.body = {"message": "Too large to show: see `outline`, and read it through `fileRef`."}
        else:
            result.body = {
                "message": f"The call was made, but its reply is too large to show and could not be stored. {kept}",
                "beginning": reply.json[: self._inline_bytes // 2].decode(errors="ignore"),
            }
        return result

    async def _keep(self, call: Call, reply: Reply) -> FileRef | str:
        """Stores a reply, or says why not. An error here would invite repeating a call that has taken effect."""
        try:
            return await self._stored.keep(call.context, reply.json, *_as_file(call, reply))
        except BridgeError as error:
            call.record.reason = "reply_not_stored"
            if error.body.reason == "over_limit":
                return f"{error} Use `select` to keep only what you need."
            return "The database cannot be written to."

    async def _outline(self, call: Call, reply: Reply) -> ReplyOutline | None:
        try:
            return (await call.work.by_size(call.context, len(reply.json), outline, reply.json)).outline
        except BridgeError as error:
            if error.body.reason == CANCELLED:
                raise
            return None


def _as_file(call: Call, reply: Reply) -> tuple[str, str | None]:
    """Gives the name of a reply that is stored, and the type of the text or bytes that its JSON wraps, if it does."""
    label = reply.headers.get("content-type", "")
    if reply.binary_type:
        return call.named_file(reply, label)
    if reply.json.startswith(b'"') and classify(label)[0] != "json":
        # Whatever it came in, it is UTF-8 now.
        return call.named_file(reply, f"{media.essence(label) or 'text/plain'}; charset=utf-8")
    return call.named_file(reply, media.JSON)[0], None


def _invocation(reply: Reply) -> Invocation:
    headers = {name: value for name, value in reply.headers.items() if not name.startswith(NOISY_HEADERS)}
    return Invocation(reply.status, headers, Raw(reply.json), mock=MOCK_HEADER in headers)


def passed_headers(reply: Reply) -> dict[str, str]:
    passed = {name: reply.headers[name] for name in (*PASSED_HEADERS, DELIVERY_HEADER) if name in reply.headers}
    return _for_http(passed) | {STATUS_HEADER: str(reply.status)}


def _for_http(headers: dict[str, str]) -> dict[str, str]:
    """Headers leave as Latin-1, so this spelling sends UTF-8 on unchanged."""
    return {name: "".join(filter(str.isprintable, text)).encode().decode("latin-1") for name, text in headers.items()}
