"""Turns a tool's reply into what its caller gets: selected, stored if it is large, or an error."""

from typing import Any, Literal

from msgspec import Raw, Struct
from msgspec.structs import replace

from app.core.errors import BridgeError, UpstreamAnswer
from app.core.wire import Output
from app.replies.file_ref import FileRef
from app.replies.outline import ReplyOutline, outline
from app.replies.selection import Selection, compile_selection, select
from app.runtime.call import Call
from app.runtime.places import Target
from app.runtime.stored_replies import StoredReplies
from app.state.audit import CANCELLED, note_failure
from app.upstream.error_replies import failure
from app.upstream.messages import Reply

Form = Literal["bare", "wrapped", "any_status"]
"""`bare` is the body alone. `wrapped` adds the status and headers, and `any_status` does so for a failure too."""

MOCK_HEADER = "x-specbridge-mock"
STATUS_HEADER = "x-upstream-status"
PASSED_HEADERS = ("link", "location", "etag", "retry-after", MOCK_HEADER)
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
# A selection up to this long is read on the event loop, and applied to a small reply in a thread.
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
                error.headers = _passed_headers(reply)
                raise error
            note_failure(call.record, error)
        elif selection:
            reply = await self._selected(call, reply, selection)
        if form == "bare":
            return Result(Raw(reply.json), _passed_headers(reply), reply)
        return Result(await self._wrapped(call, reply), reply=reply)

    async def _selected(self, call: Call, reply: Reply, selection: Selection) -> Reply:
        work, context = call.work, call.context
        try:
            if len(selection.expression) > SHORT_SELECTION:
                return replace(reply, json=await work.in_process(context, select, reply.json, selection))
            return replace(reply, json=await work.by_size(context, len(reply.json), select, reply.json, selection))
        except BridgeError as error:
            if error.body.reason == CANCELLED:
                raise
            # The call may have changed something, so its caller must neither repeat it nor lose its reply.
            fits = not self._stored.is_large(reply.json)
            kept = None if fits else await self._keep(call, reply)
            raise BridgeError(
                "invalid_argument",
                f"The call succeeded (HTTP {reply.status}), but its selection failed. {error}",
                reason="selection_failed",
                details={"fileRef": kept} if isinstance(kept, FileRef) else None,
                headers={STATUS_HEADER: str(reply.status)},
                upstream=UpstreamAnswer(reply.status, Raw(reply.json)) if fits else None,
            ) from error

    async def _wrapped(self, call: Call, reply: Reply) -> Invocation:
        headers = {name: value for name, value in reply.headers.items() if not name.startswith(NOISY_HEADERS)}
        result = Invocation(reply.status, headers, Raw(reply.json), mock=MOCK_HEADER in headers)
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
            return await self._stored.keep(call.context, reply.json)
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


def _passed_headers(reply: Reply) -> dict[str, str]:
    """Headers leave as Latin-1, so this spelling sends the upstream's UTF-8 on unchanged."""
    passed = {
        name: "".join(filter(str.isprintable, reply.headers[name])).encode().decode("latin-1")
        for name in PASSED_HEADERS
        if name in reply.headers
    }
    return passed | {STATUS_HEADER: str(reply.status)}
