"""The error that a caller gets for an upstream's refusal."""

from itertools import islice
from typing import Any

import msgspec

from app.core.errors import BridgeError, Code, UpstreamAnswer
from app.upstream.messages import Reply
from app.upstream.net.connection_errors import MAY_HAVE_ACTED
from app.upstream.net.outgoing import SAFE_METHODS
from app.upstream.pieces import unquoted
from ingest.common.excerpts import clip

_LONGEST_QUOTE = 300
_LONGEST_BODY = 8 * 1024

_CODES: dict[int, Code] = {
    401: "permission_denied",
    403: "permission_denied",
    404: "not_found",
    408: "unavailable",
    410: "not_found",
    409: "conflict",
    412: "conflict",
    425: "unavailable",
    429: "rate_limited",
}
# The server says that it did not act on the request.
_TURNED_AWAY = frozenset({408, 425, 429})
# It lacks a feature or is set up wrongly, which waiting does not mend.
_LASTING_SERVER_ERRORS = frozenset({501, 505, 506, 508, 510, 511})


def failure(reply: Reply, method: str) -> BridgeError:
    status = reply.status
    answer = upstream_answer(reply)
    text = answer.body if isinstance(answer.body, str) else reply.json.decode()
    details = refusal_details(status, reply.sent_credential)
    message = f"The upstream answered {status}"
    if 300 <= status < 400:
        details["location"] = one_line(reply.headers.get("location", ""))
        message += f", a redirect to {details['location'] or 'nowhere'} that cannot be followed"
    message += f": {quote}" if (quote := one_line(text)) else "."
    if status in (301, 302) and method == "POST" and not reply.after_write:
        message += " (Following it would turn the POST into a GET and drop its body. An admin can correct `baseUrl`.)"
    if status == 401:
        fate = "A credential was sent, and refused." if reply.sent_credential else "No credential was sent."
        if not reply.refused_account:
            message += f" ({fate} {reply.advice})"
        if reply.missing_prefix:
            field, prefix = reply.missing_prefix
            details |= {"field": field, "prefix": prefix}
            message += f" The API seems to want `{prefix}` before the key: set `{field}` to that."
    harmless = method in SAFE_METHODS if reply.repeatable is None else reply.repeatable
    retryable = may_pass(status) and (harmless or (status in _TURNED_AWAY and not reply.after_write))
    if reply.notice:
        message += f" {reply.notice}"
    if may_pass(status) and not retryable and not reply.after_write:
        message += f" {MAY_HAVE_ACTED}"
    return BridgeError(
        _CODES.get(status, "invalid_argument" if 400 <= status < 500 else "unavailable"),
        message,
        reason="upstream_refused",
        details=details,
        retryable=retryable,
        headers={"Retry-After": reply.headers["retry-after"]} if "retry-after" in reply.headers else None,
        upstream=answer,
    )


def may_pass(status: int) -> bool:
    """Whether the same request may succeed later."""
    return status in _TURNED_AWAY or (status >= 500 and status not in _LASTING_SERVER_ERRORS)


def refusal_details(status: int, sent_credential: bool) -> dict[str, Any]:
    return {"status": status, "credentialSent": sent_credential} if status == 401 else {"status": status}


def upstream_answer(reply: Reply, longest: int = _LONGEST_BODY) -> UpstreamAnswer:
    """The reply's status and body. A long body becomes the text of its beginning."""
    if reply.json.startswith(b'"'):
        # Every piece but the last has several hundred characters.
        pieces = islice(unquoted(reply.json, 0, reply.json.rindex(b'"') + 1), longest // 256 + 1)
        return UpstreamAnswer(reply.status, clip("".join(piece[: longest + 1] for piece in pieces), longest))
    if len(reply.json) <= longest:
        try:
            return UpstreamAnswer(reply.status, msgspec.json.decode(reply.json))
        except msgspec.ValidationError:
            pass  # It holds a number beyond any float, which only text can show.
    return UpstreamAnswer(reply.status, clip(reply.json[: 4 * longest + 4].decode(errors="ignore"), longest))


def one_line(text: str) -> str:
    """An upstream's words, made fit to quote in a message."""
    printable = "".join(character if character.isprintable() else " " for character in text[:_LONGEST_BODY])
    return clip(" ".join(printable.split()), _LONGEST_QUOTE)
