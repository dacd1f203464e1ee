"""AWS signatures, against a server that checks them by AWS's description and without botocore."""

import hashlib
import hmac
import json
import re
from urllib.parse import parse_qsl, quote, unquote

import pytest
from aiohttp import web

from app.upstream.auth.aws import scope_of
from tests.upstream.lab import body_of, echo, refusal, route_to

pytestmark = pytest.mark.anyio

KEY_ID, KEY = "AKIDMADEUP", "made/up+secret"
SCHEME = {"type": "unsupported", "declared": "awsSigV4"}


async def checking(request):
    said = re.fullmatch(
        rf"AWS4-HMAC-SHA256 Credential={KEY_ID}/(.+), SignedHeaders=(.+), Signature=(.+)",
        request.headers["Authorization"],
    )
    scope, names = said[1], said[2].split(";")
    path = request.rel_url.raw_path
    pairs = parse_qsl(request.rel_url.raw_query_string, keep_blank_values=True)
    canonical = [
        request.method,
        quote(unquote(path) if "/s3/" in scope else path),
        "&".join(map("=".join, sorted((quote(name, safe=""), quote(value, safe="")) for name, value in pairs))),
        "".join(f"{name}:{' '.join(request.headers[name].split())}\n" for name in names),
        said[2],
        hashlib.sha256(await request.read()).hexdigest(),
    ]
    digest = hashlib.sha256("\n".join(canonical).encode()).hexdigest()
    key = f"AWS4{KEY}".encode()
    for step in [*scope.split("/"), "\n".join(["AWS4-HMAC-SHA256", request.headers["X-Amz-Date"], scope, digest])]:
        key = hmac.digest(key, step.encode(), "sha256")
    covered = {"host", *(name.lower() for name in request.headers if name.lower().startswith("x-amz"))} <= set(names)
    return await echo(request) if covered and key.hex() == said[3] else web.Response(status=403)


def signed(server, scheme=SCHEME, label="aws", **binding):
    auth = {label: {"secret": "s", **binding}, "gate": {"secret": "gate", "always": True, "name": "X-Amz-Gate"}}
    return route_to(baseUrl=server, schemes={"aws": scheme}, security=[{"aws": []}], auth=auth)


@pytest.mark.parametrize("service", ["execute-api", "s3"])
@pytest.mark.parametrize(
    ("method", "target", "body"),
    [("GET", "/", None), ("GET", "/a%20b/c:d?z=a/b,c+d&acl&a=%C3%A9&a=%20", None), ("POST", "/things", b'{"a": 1}')],
)
async def test_a_request_is_signed(lab, service, method, target, body):
    server = await lab.serve(checking)
    lab.secrets.update(s=f"{KEY_ID}:{KEY}", gate="gateway")
    route = signed(server.url, SCHEME | {"region": "eu-west-1", "service": service})
    reply = await lab.send(route, target, method, {"Authorization": "mine", "X-Spaces": "a  b"}, body)
    assert reply.status == 200
    assert f"/eu-west-1/{service}/aws4_request" in server.seen[0].headers["Authorization"]
    lab.secrets["s"] = f"{KEY_ID}:another"
    assert (await lab.send(route, target, method, body=body)).status == 403


async def test_a_session_token_is_sent_and_nothing_is_echoed(lab):
    server = await lab.serve(checking)
    secret = {"aws_access_key_id": KEY_ID, "SecretAccessKey": KEY, "sessionToken": "made-up-session"}
    lab.secrets.update(s=json.dumps(secret), gate="gateway")
    echoed = body_of(await lab.send(signed(server.url, label="default", region="us-east-1", service="es")))["headers"]
    assert server.seen[0].headers["X-Amz-Security-Token"] == "made-up-session"
    assert echoed["X-Amz-Security-Token"] == "***"
    assert re.fullmatch(r"AWS4-HMAC-SHA256 Credential=\*\*\*/.*Signature=\*\*\*", echoed["Authorization"])


async def test_a_missing_region_is_named(lab):
    server = await lab.serve()
    lab.secrets.update(s=f"{KEY_ID}:{KEY}", gate="gateway")
    error = await refusal(lab.send(signed(server.url, service="es")))
    assert (error.reason, error.details, server.seen) == ("binding_incomplete", {"field": "auth.aws.region"}, [])


def test_the_host_gives_what_the_binding_leaves_out():
    credential = signed("https://api.example").credentials("agent")[-1]
    assert scope_of(credential, "abc.execute-api.us-gov-west-1.amazonaws.com") == ("execute-api", "us-gov-west-1")
