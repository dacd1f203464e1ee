"""Signing requests with AWS Signature Version 4. botocore is slow to import, so it is loaded at the first use."""

import re
from urllib.parse import quote, unquote_to_bytes

from app.core.errors import BridgeError
from app.core.on_demand import imported
from app.upstream.auth.bindings import Credential
from app.upstream.auth.secrets import Secret
from app.upstream.net.outgoing import Outgoing, can_carry, query_pairs, with_query
from app.upstream.spliced import Spliced

_HOST = re.compile(r"(?:^|\.)([a-z0-9-]+)\.([a-z]{2}(?:-[a-z]+)+-\d)\.(?:amazonaws\.com(?:\.cn)?|on\.aws)$")
_SIGNING_NAMES = {"lambda-url": "lambda"}


async def load_signer() -> None:
    for module in ("botocore.auth", "botocore.credentials", "botocore.awsrequest"):
        await imported(module)


def keys_of(secret: Secret) -> tuple[str, str, str]:
    """The access key's id, its secret, and a session token or nothing."""
    key_id, key = secret.pair("accessKeyId", "secretAccessKey")
    token = secret.part("sessionToken")
    if not (key_id and key and can_carry("header", key_id + token)):
        raise secret.unusable("`accessKeyId` and `secretAccessKey`, each on one line")
    return key_id, key, token


def scope_of(credential: Credential, host: str) -> tuple[str, str]:
    """The service and region to sign for: the binding's, else the host's, else the document's."""
    named = _HOST.search(host)
    binding, scheme = credential.binding, credential.scheme
    service = binding.service or (scheme and scheme.service) or (named and _SIGNING_NAMES.get(named[1], named[1]))
    region = binding.region or (named and named[2]) or (scheme and scheme.region)
    if isinstance(service, str) and isinstance(region, str):
        return service, region
    field = f"auth.{credential.label}.{'region' if service else 'service'}"
    message = f"Nothing was sent: an AWS signature names a service and a region. An admin can set `{field}`."
    raise BridgeError("unavailable", message, reason="binding_incomplete", details={"field": field})


def sign(request: Outgoing, credential: Credential, secret: Secret) -> list[str]:
    """Signs the request, and returns the values that the reply must not show."""
    from botocore.auth import S3SigV4Auth, SigV4Auth  # type: ignore[import-untyped]
    from botocore.awsrequest import AWSRequest  # type: ignore[import-untyped]
    from botocore.credentials import Credentials  # type: ignore[import-untyped]

    key_id, key, token = keys_of(secret)
    service, region = scope_of(credential, request.url.raw_host or "")
    # The server encodes the query anew before it checks, and botocore signs it as it is. S3 does so to the path too.
    pairs = [pair.partition("=") for pair in query_pairs(request.url, bool)]
    url = request.url
    if service == "s3":
        url = url.with_path("/".join(map(_canonical, url.raw_path.split("/"))), encoded=True)
    request.url = with_query(url, [_canonical(name) + equals + _canonical(value) for name, equals, value in pairs])
    request.headers.popall("Authorization", None)
    body = request.body
    signed = AWSRequest(
        request.method, str(request.url), dict(request.headers), None if isinstance(body, Spliced) else body
    )
    signer = (S3SigV4Auth if service == "s3" else SigV4Auth)(Credentials(key_id, key, token or None), service, region)
    if isinstance(body, Spliced):
        signer.payload = lambda _: body.sha256
    signer.add_auth(signed)
    request.headers.update(signed.headers.items())
    return [key_id, key, token, request.headers["Authorization"].rpartition("=")[2]]


def _canonical(encoded: str) -> str:
    return quote(unquote_to_bytes(encoded), safe="")
