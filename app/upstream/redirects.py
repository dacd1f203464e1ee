"""Which redirects are followed, and with what request."""

from yarl import URL

from app.upstream.net.addresses import web_url
from app.upstream.net.outgoing import SAFE_METHODS, Answer, Outgoing

_REDIRECTS = frozenset({301, 302, 303, 307, 308})


def redirected(request: Outgoing, answer: Answer) -> Outgoing | None:
    """The request to make next. None if the answer is the last."""
    location = answer.headers.get("Location") if answer.status in _REDIRECTS else None
    # A well-formed Location may be signed, so it is kept byte for byte.
    url = location and web_url(location, request.url, encoded=location.isascii() and " " not in location)
    if not isinstance(url, URL) or (request.method == "POST" and _has_moved(request.url, url, answer.status)):
        return None
    following = request.copy()
    following.url = url
    following.redirected = True
    if (answer.status == 303 and request.method != "HEAD") or (answer.status == 302 and request.method == "POST"):
        following.method, following.body = "GET", None
        for name in ("Content-Type", "Content-Encoding", "Content-Language", "Content-Location"):
            following.headers.popall(name, None)
    return following


def became_a_read(request: Outgoing, following: Outgoing) -> bool:
    return request.method not in SAFE_METHODS and following.method != request.method


def _has_moved(old: URL, new: URL, status: int) -> bool:
    """Tells "this has another address" from "done, and the result is there", for which servers both use 302.

    A GET to a POST's new address would succeed without doing anything, and a second POST might do it twice.
    """
    respelled = old.with_query(None) != new.with_query(None) and old.path.rstrip("/") == new.path.rstrip("/")
    return status == 301 or (status == 302 and respelled)
