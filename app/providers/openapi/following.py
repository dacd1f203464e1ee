"""Turns a URL that an upstream gave into the next request of a job."""

from yarl import URL

from app.core.errors import BridgeError
from app.runtime.jobs.job import Step
from app.upstream.auth.masking import MASK
from app.upstream.error_replies import one_line
from app.upstream.messages import Request
from app.upstream.net.addresses import origin_of, web_url
from app.upstream.net.outgoing import pair_name, query_pairs, with_query

# These are about the first request's body, or make it conditional.
_DROPPED_HEADERS = ("content-", "if-", "idempotency-key", "range", "prefer")


def following(first: Request, step: Step, query_keys: tuple[str, ...]) -> Request:
    """Gives the request for a step's URL. It stays on the origin of the first, where its credentials belong."""
    own, url = URL(first.url, encoded=True), web_url(step.url or "", encoded=True)
    if url is None:
        raise _refused("is not an http or https URL")
    is_same_list = step.is_page and url.path.rstrip("/") == own.path.rstrip("/")
    if origin_of(url) != origin_of(own):
        if not is_same_list:
            raise _refused(f"is on {one_line(origin_of(url))}, and not on {origin_of(own)}")
        # A server behind a proxy often does not know its own address. Only the query says which page it means.
        url = with_query(own, query_pairs(url, bool))
    if step.is_guess and not is_same_list:
        raise _refused("has another path than the list, and the document does not name it as the next page's")
    # A key that the upstream echoed was masked. Credentials are added anew.
    kept = query_pairs(url, lambda pair: MASK not in pair)
    url = with_query(url, [*kept, *(pair for pair in query_keys if pair_name(pair) not in map(pair_name, kept))])
    if is_same_list:
        return Request(first.method, str(url), first.headers, first.body)
    headers = {name: value for name, value in first.headers.items() if not name.lower().startswith(_DROPPED_HEADERS)}
    if not step.is_page:
        # What the first request accepts says nothing about a job's status or result.
        headers["Accept"] = "application/json, */*;q=0.8"
    return Request("GET", str(url), headers)


def _refused(fault: str) -> BridgeError:
    return BridgeError(
        "permission_denied", f"The URL that the API gave {fault}. It was not followed.", reason="not_followed"
    )
