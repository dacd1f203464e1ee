"""Putting each type of credential into a request."""

import hmac
import time
from collections.abc import Callable

from app.core.errors import invalid
from app.upstream.auth import aws
from app.upstream.auth.bindings import Credential
from app.upstream.auth.masking import MASK
from app.upstream.auth.secrets import Secret, basic_token, login_values
from app.upstream.net.outgoing import Outgoing, can_carry, pair_name, query_pairs, with_query
from app.upstream.spliced import Spliced


def apply(request: Outgoing, credential: Credential, secret: Secret) -> list[str]:
    """Adds the credential to the request, and returns the values that the reply must not show."""
    return _APPLIERS.get(credential.type, _apply_token)(request, credential, secret)


def apply_masked(request: Outgoing, credential: Credential) -> None:
    """Shows where the credential would go."""
    request.put(credential.location, credential.name, credential.prefix + MASK)
    if credential.type == "awsSigV4":
        aws.scope_of(credential, request.url.raw_host or "")
    if credential.type == "hmac":
        _sign(request, credential, lambda _: MASK)


def _apply_token(request: Outgoing, credential: Credential, secret: Secret) -> list[str]:
    # People paste tokens with the word before them.
    token = secret.token().removeprefix(credential.prefix)
    _put(request, credential, secret, token)
    return [token, token.rpartition(" ")[2]]


def _apply_basic(request: Outgoing, credential: Credential, secret: Secret) -> list[str]:
    login = secret.pair("username", "password")
    _put(request, credential, secret, basic_token(*login))
    return login_values(*login)


def _apply_digest(_: Outgoing, __: Credential, secret: Secret) -> list[str]:
    """Sends nothing yet: the server's challenge comes first."""
    login = secret.pair("username", "password")
    if ":" in login[0] or not can_carry("header", login[0]):
        raise secret.unusable("a user name on one line, without a colon")
    return login_values(*login)


def _apply_hmac(request: Outgoing, credential: Credential, secret: Secret) -> list[str]:
    api_key, secret_key = secret.pair("apiKey", "secretKey")
    if not secret_key:
        raise secret.unusable("`secretKey` as well as `apiKey`")
    _put(request, credential, secret, api_key)
    signature = _sign(request, credential, lambda signed: hmac.digest(secret_key.encode(), signed, "sha256").hex())
    return [api_key, secret_key, signature]


def _sign(request: Outgoing, credential: Credential, signer: Callable[[bytes], str]) -> str:
    """Binance's way: the signature covers the query, then any form body, and comes last."""
    pairs = query_pairs(request.url, lambda pair: pair_name(pair) not in ("timestamp", "signature"))
    if credential.binding.recv_window and "recvWindow" not in map(pair_name, pairs):
        pairs.append(f"recvWindow={credential.binding.recv_window}")
    # Sorted, so that servers which check the query as sent and those which sort it first agree.
    pairs = sorted([*pairs, f"timestamp={time.time_ns() // 1_000_000}"], key=pair_name)
    is_form = request.headers.get("Content-Type", "").startswith("application/x-www-form-urlencoded")
    form = request.body if is_form else None
    if isinstance(form, Spliced):
        raise invalid("Nothing was sent: a form that is signed with `hmac` takes a file in base64, and no ref.")
    signature = signer("&".join(pairs).encode() + (form or b""))
    request.url = with_query(request.url, [*pairs, f"signature={signature}"])
    return signature


def _put(request: Outgoing, credential: Credential, secret: Secret, value: str) -> None:
    if not value or not can_carry(credential.location, credential.prefix + value):
        raise secret.unusable(f"one line of text that a {credential.location} can carry")
    request.put(credential.location, credential.name, credential.prefix + value)


_APPLIERS: dict[str, Callable[[Outgoing, Credential, Secret], list[str]]] = {
    "awsSigV4": aws.sign,
    "basic": _apply_basic,
    "digest": _apply_digest,
    "hmac": _apply_hmac,
}
