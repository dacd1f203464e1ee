"""The error that a caller gets for an upstream's refusal."""

from typing import Any

import msgspec

from app.core.errors import BridgeError, Code, UpstreamAnswer
from app.upstream.messages import Reply
from app.upstream.net.outgoing import IDEMPOTENT_METHODS
from ingest.common.excerpts import clip

_LONGEST_QUOTE = 300
_LONGEST_BODY = 8 * 1024

_CODES: dict[int, Code] = {
    401: "permission_denied",
    403: "permission_denied",
    404: "not_found",
    410: "not_found",
    409: "conflict",
    412: "conflict",
    429: "rate_limited",
}


def failure(reply: Reply, method: str) -> BridgeError:
    status = reply.status
    answer = upstream_answer(reply)
    text = answer.body if isinstance(answer.body, str) else reply.json.decode()
    message = f"The upstream answered {status}"
    if 300 <= status < 400:
        message += f", a redirect to {one_line(reply.headers.get('location', 'nowhere'))} that cannot be followed"
    message += f": {quote}" if (quote := one_line(text)) else "."
    if status == 401:
        fate = "A credential was sent, and refused." if reply.sent_credential else "No credential was sent."
        message += f" ({fate} An admin sets this API's credential in the spec's `auth`.)"
    return BridgeError(
        _CODES.get(status, "invalid_argument" if 400 <= status < 500 else "unavailable"),
        message,
        reason="upstream_refused",
        details=refusal_details(status, reply.sent_credential),
        retryable=status == 429 or (status >= 500 and method in IDEMPOTENT_METHODS),
        headers={"Retry-After": reply.headers["retry-after"]} if "retry-after" in reply.headers else None,
        upstream=answer,
    )


def refusal_details(status: int, sent_credential: bool) -> dict[str, Any]:
    return {"status": status, "credentialSent": sent_credential} if status == 401 else {"status": status}


def upstream_answer(reply: Reply) -> UpstreamAnswer:
    """The reply's status and body. A long body becomes the text of its beginning."""
    if reply.json.startswith(b'"'):
        return UpstreamAnswer(reply.status, clip(msgspec.json.decode(reply.json), _LONGEST_BODY))
    if len(reply.json) <= _LONGEST_BODY:
        try:
            return UpstreamAnswer(reply.status, msgspec.json.decode(reply.json))
        except msgspec.ValidationError:
            pass  # It holds a number beyond any float, which only text can show.
    return UpstreamAnswer(reply.status, clip(reply.json.decode(), _LONGEST_BODY))


def one_line(text: str) -> str:
    """An upstream's words, made fit to quote in a message."""
    printable = "".join(character if character.isprintable() else " " for character in text[:_LONGEST_BODY])
    return clip(" ".join(printable.split()), _LONGEST_QUOTE)
