"""The errors of a mount: its own refusals, and those that its server words in our form."""

from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct

from app.core.errors import BridgeError, Code, UpstreamAnswer
from app.core.wire import decoded
from app.upstream.error_replies import failure, one_line
from app.upstream.messages import Reply
from ingest.common.excerpts import clip

ERROR_BYTES = 64 * 1024


class Said(Struct):
    """An error as a gateway or a plugin words it."""

    code: Code
    message: str
    retryable: bool
    reason: str = "upstream_refused"
    details: dict[str, object] = {}
    upstream: UpstreamAnswer | None = None

    def passed_on(self, path: str) -> BridgeError:
        # These would have a client act on this service, with an id or a link that belongs to the other one.
        is_foreign = self.reason in ("approval_required", "not_connected", "cancelled")
        return BridgeError(
            self.code,
            clip(" ".join(self.message.split()), 2000),
            reason="upstream_refused" if is_foreign else one_line(self.reason)[:60],
            details=({} if is_foreign else self.details) | {"mount": path},
            retryable=self.retryable,
            upstream=self.upstream,
        )


def relayed_error(reply: Reply, path: str) -> BridgeError | None:
    """Passes on an error that a gateway or a plugin gave in our own form. None if the reply is not one."""
    said = decoded(reply.json, Said, ERROR_BYTES)
    # A 401 is about the mount's own key. Passed on as it is, it would seem to be about the caller's.
    if said is None or reply.status == 401:
        return None
    error = said.passed_on(path)
    error.status, error.headers = 501 if reply.status == 501 else error.status, failure(reply, "POST").headers
    return error


def not_authorized(path: str) -> BridgeError:
    message = f"Nothing was sent: /{path} is not authorized yet. An admin can POST /{path}/~authorize."
    return BridgeError("permission_denied", message, reason="not_authorized", details={"mount": path})


@contextmanager
def advising_for_mount(path: str) -> Iterator[None]:
    """Rewords the address guard's refusal, whose own advice is for a spec."""
    try:
        yield
    except BridgeError as error:
        if error.body.reason == "address_blocked":
            raise blocked(path, error.body.details) from None
        raise


def blocked(path: str, details: dict[str, str]) -> BridgeError:
    message = (
        f"{details['origin']} is not known to have a public address, and no admin of /{path} named it, so it is not "
        f"asked. One can register the mount again, or add {details['host']} to SPECBRIDGE_ALLOW_HOSTS."
    )
    return BridgeError("permission_denied", message, reason="address_blocked", details=details | {"mount": path})


def read_only(path: str) -> BridgeError:
    return BridgeError("permission_denied", f"/{path} is mounted read-only.", reason="read_only")
