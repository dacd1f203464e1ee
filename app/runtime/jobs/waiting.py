"""`~wait`: polls an accepted request until it is done."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from time import monotonic, time

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from app.core.errors import BridgeError, ErrorBody, retry_after
from app.core.wire import Output
from app.runtime.call import Call
from app.runtime.jobs.bookmarks import PollPlace
from app.runtime.jobs.job import Send, Step, cause_of, summed_up
from app.upstream.error_replies import failure
from app.upstream.messages import MOCK_HEADER, NOTICE_HEADER, Reply

STATUS_HEADERS = ("operation-location", "azure-asyncoperation", "location")
UNFINISHED = re.compile(
    r"accepted|pending|queued|waiting|scheduled|submitted|not.?started|started|starting|running|in.?progress"
    r"|processing|creating|updating|deleting|provisioning",
    re.I,
)
FAILED = re.compile(r"failed|failure|error|errored|cancell?ed|aborted", re.I)
# A reply that is larger is a result, and no status.
STATUS_BYTES = 256 * 1024
FIRST_PAUSE, LONGEST_PAUSE, SHORTEST_PAUSE = 0.25, 5, 0.1


class Unfinished(Output):
    status: int
    body: Raw
    """The upstream's latest reply."""
    next: str | None = None
    error: ErrorBody | None = None


class Progress(Struct):
    """What a status reply may say. Anything else in it is skipped."""

    status: Raw = Raw(b"")
    state: Raw = Raw(b"")
    done: Raw = Raw(b"")

    def says(self, words: re.Pattern[str]) -> bool:
        return any(
            words.fullmatch(bytes(value)[:40].decode("latin-1").strip('"')) for value in (self.status, self.state)
        )


async def wait_for(
    call: Call, send: Send, seconds: float, resumed: PollPlace | None, keep: Callable[[PollPlace], Awaitable[str]]
) -> Reply:
    """Makes the call, unless it was made before, and gives its final reply or else the means to go on."""
    deadline, pause = monotonic() + seconds, FIRST_PAUSE
    if resumed:
        place, reply = replace(resumed, seconds=seconds), Reply(202, {}, b"null")
    else:
        reply = await send(Step())
        if MOCK_HEADER in reply.headers:
            return replace(reply, status=200 if reply.status == 202 else reply.status)
        if (url := _status_url(reply)) is None:
            return _with_notice(reply, "It gives no Location to wait on.") if reply.status == 202 else reply
        elsewhere = reply.headers.get("location") if STATUS_HEADERS[0] in reply.headers else None
        place = PollPlace(Step(url), seconds, _not_before(reply, pause), elsewhere and reply.resolve(elsewhere))
    error = None
    while (delay := max(place.not_before - time(), 0)) <= max(deadline - monotonic(), 0):
        call.progress("Waiting for the API to finish")
        async with call.context.while_wanted():
            await asyncio.sleep(delay)
        pause, error = min(pause * 1.5, LONGEST_PAUSE), None
        try:
            latest = await send(place.step)
            if not 200 <= latest.status < 300:
                raise failure(latest, "GET")
        except BridgeError as cause:
            error = cause_of(cause)
            place.not_before = time() + max(retry_after(cause.headers) or pause, SHORTEST_PAUSE)
            if not error.retryable:
                break
            continue
        reply, progress = latest, _progress_in(latest)
        if reply.status == 202 or progress.says(UNFINISHED) or progress.done == Raw(b"false"):
            place.step, place.not_before = Step(_status_url(reply) or place.step.url), _not_before(reply, pause)
        elif place.result_url and place.result_url != place.step.url and not progress.says(FAILED):
            place = PollPlace(Step(place.result_url), seconds)
        else:
            return reply
    handle = None
    try:
        handle = await keep(place)
    except BridgeError as cause:
        error = cause_of(cause)
    if error:
        # The request was accepted, so it is `next` that may be repeated, and never the call.
        error = replace(error, retryable=False)
    return summed_up(call, replace(reply, status=202), Unfinished(202, Raw(reply.json), handle, error), handle, error)


def _status_url(reply: Reply) -> str | None:
    # A 201's Location is the finished thing, but its Operation-Location says that it is not finished.
    names = STATUS_HEADERS if reply.status == 202 else STATUS_HEADERS[:2] if reply.status == 201 else ()
    return next((reply.resolve(reply.headers[name]) for name in names if reply.headers.get(name)), None)


def _not_before(reply: Reply, pause: float) -> float:
    asked = retry_after(reply.headers)
    return time() + (pause if asked is None else max(asked, SHORTEST_PAUSE))


def _progress_in(reply: Reply) -> Progress:
    is_object = len(reply.json) <= STATUS_BYTES and reply.json.lstrip().startswith(b"{")
    return msgspec.json.decode(reply.json, type=Progress) if is_object else Progress()


def _with_notice(reply: Reply, cause: str) -> Reply:
    notice = f"The API accepted the request, and may not have finished. {cause}"
    return replace(reply, notice=notice, headers=reply.headers | {NOTICE_HEADER: notice})
