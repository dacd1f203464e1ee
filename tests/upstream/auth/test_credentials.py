"""Each type of credential, against a server that checks it."""

import hashlib
import hmac
import json
import time
from base64 import b64encode
from urllib.request import parse_http_list, parse_keqv_list

import pytest
from aiohttp import web
from msgspec import structs

from app.upstream.error_replies import failure
from app.upstream.messages import Request
from app.upstream.routing import shown_urls
from ingest.model import Parameter
from tests.upstream.lab import answering, body_of, echo, refusal, route_to

pytestmark = pytest.mark.anyio

KEY = "k3y/with+odd=chars"
BASIC = "Basic " + b64encode("zoë:pass:word".encode()).decode()


def checking(accepts):
    async def handler(request):
        return await echo(request) if accepts(request) else web.Response(status=401)

    return handler


def header(name, value):
    return lambda request: request.headers.getall(name, []) == [value]


def api_key(location, name):
    return {"type": "apiKey", "location": location, "name": name}


def secured(server, scheme, **binding):
    schemes = {"main": scheme} if scheme else {}
    return route_to(
        baseUrl=server.url, schemes=schemes, security=[{"main": []}], auth={"main": {"secret": "s", **binding}}
    )


@pytest.mark.parametrize(
    ("scheme", "binding", "secret", "accepts"),
    [
        (api_key("header", "X-Key"), {}, f"{KEY}\n", header("X-Key", KEY)),
        (api_key("query", "api key"), {}, KEY, lambda request: request.query.getall("api key") == [KEY]),
        (api_key("cookie", "sid"), {}, KEY, header("Cookie", f"theme=dark; sid={KEY}")),
        (api_key("header", "Authorization"), {"prefix": "Token"}, KEY, header("Authorization", f"Token {KEY}")),
        (api_key("header", "Authorization"), {"prefix": "key="}, KEY, header("Authorization", f"key={KEY}")),
        (api_key("header", "Authorization"), {"type": "bearer"}, KEY, header("Authorization", f"Bearer {KEY}")),
        ({"type": "bearer"}, {}, KEY, header("Authorization", f"Bearer {KEY}")),
        ({"type": "bearer"}, {}, f"Bearer {KEY}", header("Authorization", f"Bearer {KEY}")),
        ({"type": "oauth2"}, {}, f"1:{KEY}", header("Authorization", f"Bearer 1:{KEY}")),
        ({"type": "basic"}, {}, "zoë:pass:word", header("Authorization", BASIC)),
        ({"type": "basic"}, {}, '{"username": "zoë", "password": "pass:word"}', header("Authorization", BASIC)),
        (None, {"name": "X-Key"}, json.dumps({"api_key": KEY}), header("X-Key", KEY)),
    ],
)
async def test_a_credential_replaces_the_callers_value_and_is_not_echoed(lab, scheme, binding, secret, accepts):
    server = await lab.serve(checking(accepts))
    lab.secrets["s"] = secret
    forged = {"x-key": "mine", "authorization": "mine", "Cookie": "theme=dark; sid=mine"}
    reply = await lab.send(secured(server, scheme, **binding), "/?api+key=mine", headers=forged)
    assert reply.status == 200
    assert b"***" in reply.json
    assert b"k3y" not in reply.json
    assert BASIC[6:].encode() not in reply.json


@pytest.mark.parametrize(
    "offers",
    [
        ["{}"],
        ['Basic realm="a, Digest b"', "{}"],
        ['Negotiate, Digest realm="api", nonce="weak", algorithm=MD5, Bearer abc==, {}'],
        ['Digest realm="api", nonce="odd", algorithm=BLAKE', "{}"],
    ],
)
async def test_digest_answers_the_strongest_challenge(lab, offers):
    def sha(*parts):
        return hashlib.sha256(":".join(parts).encode()).hexdigest()

    async def handler(request):
        said = parse_keqv_list(parse_http_list(request.headers.get("Authorization", "")[7:]))
        if said:
            first, second = sha("ann", "api", "opensesame"), sha(request.method, request.raw_path)
            if said["response"] == sha(first, "n0nce", said["nc"], said["cnonce"], "auth", second):
                return await echo(request)
        challenge = 'Digest realm="api", nonce="n0nce", qop="auth", algorithm=SHA-256'
        return web.Response(status=401, headers=[("WWW-Authenticate", offer.format(challenge)) for offer in offers])

    server = await lab.serve(handler)
    route = secured(server, {"type": "digest"})
    lab.secrets["s"] = "ann:opensesame"
    reply = await lab.send(route, "/a%20b?q=1", "POST", body=b"data")
    assert (reply.status, server.seen[-1].body) == (200, b"data")
    assert 'response="***"' in body_of(reply)["headers"]["Authorization"]
    lab.secrets["s"] = "ann:wrong"
    assert (await lab.send(route)).status == 401


@pytest.mark.parametrize("form", [b"", b"side=BUY"])
async def test_hmac_signs_the_query_and_a_form_body(lab, form):
    def accepts(request):
        signed, _, signature = request.rel_url.raw_query_string.partition("&signature=")
        return (
            signature == hmac.new(b"signing-key", signed.encode() + form, "sha256").hexdigest()
            and request.headers["X-MBX-APIKEY"] == "public-key"
            and abs(int(request.query["timestamp"]) / 1000 - time.time()) < 60
            and list(request.query) == ["recvWindow", "symbol", "timestamp", "signature"]
        )

    server = await lab.serve(checking(accepts))
    lab.secrets["s"] = '{"api_key": "public-key", "secretKey": "signing-key"}'
    route = secured(server, None, type="hmac", recvWindow=5000)
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    reply = await lab.send(route, "/?timestamp=1&symbol=A%2FB&signature=x", "POST", headers, form)
    assert reply.status == 200


async def test_two_keys_act_as_two_users_and_a_changed_secret_is_used_at_once(lab):
    server = await lab.serve()
    route = route_to(baseUrl=server.url, auth={"default": {"secret": "shared", "keys": {"ann": "anns"}}})
    lab.secrets.update(shared="one", anns="two")
    await lab.send(route, key="bob")
    await lab.send(route, key="ann")
    lab.secrets["shared"] = "three"
    await lab.send(route, key="bob")
    assert [seen.headers["Authorization"] for seen in server.seen] == ["Bearer one", "Bearer two", "Bearer three"]


async def test_a_public_operation_gets_only_what_is_always_sent(lab):
    server = await lab.serve()
    lab.secrets["s"] = KEY
    auth = {"default": {"secret": "s"}, "gateway": {"secret": "s", "always": True, "name": "X-Gate"}}
    await lab.send(route_to(baseUrl=server.url, security=[], auth=auth))
    assert server.seen[0].headers["X-Gate"] == KEY
    assert "Authorization" not in server.seen[0].headers


async def test_a_credential_does_not_follow_a_new_base_url(lab):
    old, new = await lab.serve(), await lab.serve()
    lab.secrets["s"] = KEY
    error = await refusal(lab.send(structs.replace(secured(old, {"type": "bearer"}), base_url=new.url)))
    assert (error.code, new.seen) == ("permission_denied", [])
    assert f"not bound to {new.url}" in error.message


@pytest.mark.parametrize(
    ("kind", "secret", "expected"),
    [
        ("bearer", None, "is not stored"),
        ("bearer", "hunter2\r\nX-Admin: 1", "one line"),
        ("bearer", " ", "one line"),
        ("bearer", '{"username": "a", "password": "hunter2"}', "`type`"),
        ("basic", "hunter2", "`username:password`"),
        ("oauth2", '{"clientId": "a", "clientSecret": "hunter2",}', "valid JSON"),
        ("digest", '{"username": "a:b", "password": "hunter2"}', "colon"),
    ],
)
async def test_an_unusable_secret_is_named_and_nothing_is_sent(lab, kind, secret, expected):
    server = await lab.serve()
    lab.secrets["s"] = secret
    error = await refusal(lab.send(secured(server, {"type": kind})))
    assert (error.code, error.retryable, server.seen) == ("unavailable", False, [])
    assert expected in error.message
    assert "`s`" in error.message
    assert "hunter2" not in error.message


async def test_a_key_that_the_server_reads_as_latin_1_is_masked_too(lab):
    async def handler(request):
        return web.json_response(request.headers["Authorization"].encode().decode("latin-1"))

    lab.secrets["s"] = "“hunter22”"
    assert body_of(await lab.send(secured(await lab.serve(handler), {"type": "bearer"}))) == "Bearer ***"


@pytest.mark.parametrize(("declared", "named"), [("ntlm", "NTLM"), ("oauth1", "OAuth 1"), ("edgegrid", "edgegrid")])
@pytest.mark.parametrize("label", ["main", "default"])
async def test_an_unsupported_scheme_sends_nothing_unless_the_binding_has_a_type(lab, declared, named, label):
    server = await lab.serve()
    lab.secrets["s"] = "ann:hunter2"
    spec = {"schemes": {"main": {"type": "unsupported", "declared": declared}}, "security": [{"main": []}]}
    error = await refusal(lab.send(route_to(baseUrl=server.url, auth={label: {"secret": "s"}}, **spec)))
    assert (error.reason, error.details["declared"], server.seen) == ("scheme_unsupported", declared, [])
    assert named in error.message
    await lab.send(route_to(baseUrl=server.url, auth={label: {"secret": "s", "type": "basic"}}, **spec))
    assert server.seen[0].headers["Authorization"].startswith("Basic ")


@pytest.mark.parametrize(
    ("description", "challenge", "binding", "advice"),
    [
        ("", "Bearer", None, {"credentialSent": False}),
        ("", "Basic", {}, {"credentialSent": True}),
        ("", "Token", {"prefix": "Token"}, {"credentialSent": True}),
        ("", "Token", {}, {"credentialSent": True, "field": "auth.main.prefix", "prefix": "Token"}),
        ('Prefix it with "key".', "", {}, {"credentialSent": True, "field": "auth.main.prefix", "prefix": "key"}),
    ],
)
async def test_a_401_says_whether_a_credential_was_sent_and_what_it_lacks(lab, description, challenge, binding, advice):
    server = await lab.serve(answering(status=401, WWW_Authenticate=challenge))
    lab.secrets["s"] = KEY
    scheme = api_key("header", "Authorization") | {"description": description}
    route = route_to(baseUrl=server.url) if binding is None else secured(server, scheme, **binding)
    error = failure(await lab.send(route), "GET").body
    assert (error.reason, error.details) == ("upstream_refused", {"status": 401, **advice})
    assert ("No credential was sent" in error.message) == (binding is None)


async def test_a_key_in_the_base_url_is_masked_everywhere(lab):
    server = await lab.serve(echo)
    route = route_to(baseUrl=f"{server.url}/v1/?api_key=hunter%2B2&api-version=2024-06-01")
    shown = "api_key=***&api-version=2024-06-01"
    assert shown_urls(route, "/a/{id}?x=1#y") == (f"{server.url}/v1?{shown}", f"{server.url}/v1/a/{{id}}?{shown}&x=1")
    request = Request("GET", route.base_url, {})
    assert lab.upstreams.preview(request, route, "agent").url == f"{server.url}/v1?{shown}"
    assert body_of(await lab.upstreams.send(request, route, "agent"))["target"] == f"/v1?{shown}"


async def test_fixed_headers_give_way_only_to_a_callers_harmless_parameter(lab):
    server = await lab.serve(echo)
    fixed = {"X-Version": "1", "X-Region": "eu", "X-Api-Key": "fixed-key", "Accept": "a/b", "Content-Type": "c/d"}
    route = route_to(
        baseUrl=server.url,
        parameters=[
            Parameter(name, "header", name, "simple", False) for name in ("x-version", "X-Region", "X-Api-Key")
        ],
        headers={**fixed, "Cookie": "first=cookie-one"},
        cookies={"second": "cookie-two"},
    )
    own = {"x-version": "2", "X-Api-Key": "mine", "Accept": "*/*", "Content-Type": "text/plain", "Cookie": "own=1"}
    reply = await lab.send(route, method="POST", headers=own, body=b"x")
    sent = server.seen[0].headers
    assert [sent.getall(name) for name in fixed] == [["2"], ["eu"], ["fixed-key"], ["a/b"], ["text/plain"]]
    assert sent["Cookie"] == "own=1; first=cookie-one; second=cookie-two"
    echoed = body_of(reply)["headers"]
    assert (echoed["X-Api-Key"], echoed["Cookie"]) == ("***", "own=1; first=***; second=***")


async def test_a_dry_run_shows_where_credentials_go_and_touches_no_server(lab):
    server = await lab.serve()
    lab.secrets["s"] = '{"clientId": "id", "clientSecret": "hunter2"}'
    route = route_to(
        baseUrl=server.url,
        schemes={"key": api_key("query", "key")},
        security=[{"signed": [], "key": [], "oauth": []}],
        auth={
            "key": {"secret": "s"},
            "oauth": {"secret": "s", "tokenUrl": server.url},
            "signed": {"secret": "s", "type": "hmac"},
        },
        headers={"X-Token": "hunter2", "X-Version": "3"},
        cookies={"sid": "hunter2"},
    )
    preview = lab.upstreams.preview(Request("POST", f"{server.url}/a?b=%2C", {}, "é".encode()), route, "agent")
    assert preview.url.startswith(f"{server.url}/a?b=%2C&key=***&timestamp=")
    assert preview.url.endswith("&signature=***")
    assert preview.headers == {
        "X-Token": "***",
        "X-Version": "3",
        "Cookie": "sid=***",
        "Authorization": "Bearer ***",
        "X-MBX-APIKEY": "***",
    }
    assert (preview.body, server.seen) == ("é", [])


async def test_a_dry_run_shows_bytes_as_base64(lab):
    request = Request("PUT", "https://api.example/a", {"Content-Type": "image/png"}, b"\x89PNG")
    preview = lab.upstreams.preview(request, route_to("https://api.example"), "agent")
    assert preview.body == {"contentType": "image/png", "base64": "iVBORw=="}
