"""What following pages and waiting share: the requests that they make, and how they report an early end."""

from collections.abc import Awaitable, Callable
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from app.core.errors import BridgeError, ErrorBody
from app.runtime.call import Call
from app.state.audit import CANCELLED
from app.upstream.messages import NOTICE_HEADER, Reply

NEXT_HEADER = "x-specbridge-next"
INCOMPLETE_HEADER = "x-specbridge-incomplete"
# These describe one reply's body, and not what was made of it.
_OF_THE_BODY = ("content-type", "content-range", "content-disposition", "etag", "last-modified", "link")


class Step(Struct, omit_defaults=True):
    """A request of a job. With nothing set, it is the call as its caller gave it."""

    url: str | None = None
    """A URL that the upstream gave, which is read in place of the tool's own."""
    is_page: bool = False
    """Whether that URL is another page of the same list."""
    is_guess: bool = False
    """Whether only its name says so. It may then be someone's data, so it must keep to the call's own path."""
    changes: dict[str, Any] = {}
    """New values for arguments. `body.cursor` is a field of the body."""


Send = Callable[[Step], Awaitable[Reply]]
"""Makes a request. The first is the call itself, and each later one is a call of its own that names it."""


def summed_up(call: Call, last: Reply, result: Any, handle: str | None, error: ErrorBody | None) -> Reply:
    """Makes a job's reply. Its headers repeat `next` and the error, which a selection or an outline would hide."""
    headers = {name: value for name, value in last.headers.items() if name not in _OF_THE_BODY}
    headers["content-type"] = "application/json"
    if handle:
        headers[NEXT_HEADER] = handle
    notice = last.notice
    if error:
        call.record.reason = "incomplete"
        headers[INCOMPLETE_HEADER] = error.reason or error.code
        notice = headers[NOTICE_HEADER] = f"The result is incomplete. {error.message}"
    return replace(
        last, headers=headers, json=msgspec.json.encode(result), binary_type=None, notice=notice, blocks=None
    )


def cause_of(error: BridgeError) -> ErrorBody:
    """Gives a failure to report beside what was read. A caller that has left is told nothing."""
    if error.body.reason == CANCELLED:
        raise error
    return error.without_headers()
