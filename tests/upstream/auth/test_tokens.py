import asyncio
import json
from base64 import b64decode
from urllib.parse import parse_qsl, unquote_plus

import pytest
from aiohttp import web

from app.upstream.routing import plan_route
from ingest.model import Operation
from tests.upstream.lab import answering, body_of, echo, hang, outline_of, pinned, refusal, route_to

pytestmark = pytest.mark.anyio

CLIENT = {"clientId": "app", "clientSecret": "s3cret:+/value"}


class Provider:
    """An OAuth2 server that checks each grant and rotates refresh tokens, and the API that takes its tokens."""

    def __init__(self):
        self.client_auth = {"basic", "body"}
        self.lifetime = 3600
        self.refresh_token = "refresh-0"
        self.live = set()
        self.granted = []

    async def login(self, request):
        if request.path == "/realm/.well-known/openid-configuration":
            return web.json_response({"token_endpoint": f"{self.login_server.url}/token"})
        text = await request.text()
        fields = json.loads(text) if request.content_type == "application/json" else dict(parse_qsl(text))
        if basic := request.headers.get("Authorization"):
            style, client = "basic", list(map(unquote_plus, b64decode(basic[6:]).decode().split(":")))
        else:
            style, client = "body", [fields.get("client_id"), fields.get("client_secret")]
        if request.path != "/token" or style not in self.client_auth or client != list(CLIENT.values()):
            return web.json_response({"error": "invalid_client", "error_description": f"got {text}"}, status=401)
        valid = {
            "client_credentials": True,
            "password": (fields.get("username"), fields.get("password")) == ("ann", "opensesame"),
            "refresh_token": fields.get("refresh_token") == self.refresh_token,
        }
        if not valid[fields["grant_type"]]:
            return web.json_response({"error": "invalid_grant"}, status=400)
        self.granted.append(fields)
        token, self.refresh_token = f"access-{len(self.granted)}", f"refresh-{len(self.granted)}"
        self.live.add(f"Bearer {token}")
        return web.json_response(
            {"access_token": token, "expires_in": self.lifetime, "refresh_token": self.refresh_token}
        )

    async def api(self, request):
        return await echo(request) if request.headers["Authorization"] in self.live else web.Response(status=401)

    def scheme(self):
        return {"type": "oauth2", "tokenUrls": {"clientCredentials": f"{self.login_server.url}/token"}}

    def route(self, scheme=None, scopes=(), **binding):
        return route_to(
            baseUrl=self.api_server.url,
            schemes={"oauth": scheme or self.scheme()},
            security=[{"oauth": list(scopes)}],
            auth={"oauth": {"secret": "s", **binding}},
        )


@pytest.fixture
async def provider(lab):
    provider = Provider()
    provider.login_server, provider.api_server = await lab.serve(provider.login), await lab.serve(provider.api)
    lab.configure(allow_hosts="127.0.0.1")
    lab.secrets["s"] = json.dumps(CLIENT)
    return provider


@pytest.mark.parametrize(
    ("extra", "grant"),
    [
        ({}, "client_credentials"),
        ({"username": "ann", "password": "opensesame"}, "password"),
        ({"refresh_token": "refresh-0"}, "refresh_token"),
    ],
)
async def test_the_secrets_parts_choose_the_grant_and_the_token_is_not_echoed(lab, provider, extra, grant):
    lab.secrets["s"] = json.dumps(CLIENT | extra)
    reply = await lab.send(provider.route())
    assert body_of(reply)["headers"]["Authorization"] == "Bearer ***"
    assert [fields["grant_type"] for fields in provider.granted] == [grant]


@pytest.mark.parametrize(
    ("accepted", "binding", "requests"),
    [("basic", {}, 1), ("body", {}, 2), ("body", {"clientAuth": "body"}, 1), ("body", {"requestFormat": "json"}, 1)],
)
async def test_the_client_authenticates_in_the_way_that_the_server_takes(lab, provider, accepted, binding, requests):
    provider.client_auth = {accepted}
    assert (await lab.send(provider.route(**binding))).status == 200
    assert len(provider.login_server.seen) == requests
    assert provider.login_server.seen[-1].body.startswith(b"{") == ("requestFormat" in binding)


async def test_each_set_of_scopes_has_its_token_unless_the_binding_fixes_them(lab, provider):
    for scopes in (["write", "read"], ["read"], ["read", "write"]):
        await lab.send(provider.route(scopes=scopes))
    schemes = {"oauth": provider.scheme()}
    auth = {"oauth": {"secret": "s", "scopes": ["all"]}}
    await lab.send(route_to(provider.api_server.url, schemes=schemes, security=[{"oauth": ["read"]}], auth=auth))
    assert [fields["scope"] for fields in provider.granted] == ["read write", "read", "all"]


async def test_openid_discovery_finds_the_token_endpoint(lab, provider):
    issuer = f"{provider.login_server.url}/realm"
    scheme = {"type": "openIdConnect", "discoveryUrl": f"{issuer}/.well-known/openid-configuration"}
    assert (await lab.send(provider.route(scheme))).status == 200
    lab.configure()
    lab.secrets["s"] = ":".join(CLIENT.values())
    assert (await lab.send(provider.route({"type": "bearer"}, issuer=f"{issuer}/"))).status == 200


@pytest.mark.parametrize(
    ("base", "relative", "expected"),
    [("/v1", "token", "/token"), ("/v1/", "token", "/v1/token"), ("/a/v1?x=1", "../token", "/token")],
)
def test_a_relative_token_url_is_resolved_as_any_other(base, relative, expected):
    schemes = {"oauth": {"type": "oauth2", "tokenUrls": {"password": relative}}}
    auth = {"oauth": {"secret": "s"}}
    route = route_to(baseUrl=f"https://api.example{base}", schemes=schemes, security=[{"oauth": []}], auth=auth)
    assert route.credentials("agent")[0].token_urls == {"password": f"https://api.example{expected}"}


async def test_each_audience_and_resource_has_its_token(lab, provider):
    for binding in ({"audience": "shop"}, {"resource": "https://shop.example"}, {"audience": "shop"}):
        await lab.send(provider.route(**binding))
    asked = [(fields.get("audience"), fields.get("resource")) for fields in provider.granted]
    assert asked == [("shop", None), (None, "https://shop.example")]


async def test_a_stored_access_token_serves_only_the_audience_it_was_issued_for(lab, provider):
    lab.secrets["s"] = json.dumps(CLIENT | {"refreshToken": "refresh-0"})
    for audience in ("shop", "shop", "bank"):
        assert (await lab.send(provider.route(audience=audience))).status == 200
    assert [fields["audience"] for fields in provider.granted] == ["shop", "bank"]


async def test_the_second_way_of_logging_in_does_not_hide_the_first_error(lab, provider):
    async def login(request):
        error = "invalid_scope" if "Authorization" in request.headers else "invalid_client"
        return web.json_response({"error": error}, status=400)

    error = await refusal(lab.send(provider.route(tokenUrl=(await lab.serve(login)).url)))
    assert "400 (invalid_scope) to `clientAuth: basic`, and 400 (invalid_client)" in error.message


async def test_a_scheme_can_put_its_token_in_the_query(lab, provider):
    provider.api_server = await lab.serve()
    await lab.send(provider.route(provider.scheme() | {"location": "query", "name": "access_token"}))
    assert provider.api_server.seen[0].target == "/?access_token=access-1"


async def test_a_relative_token_url_is_on_the_apis_server(lab, provider):
    async def both(request):
        return await (provider.login if request.method == "POST" else provider.api)(request)

    provider.api_server = await lab.serve(both)
    assert (await lab.send(provider.route({"type": "oauth2", "tokenUrls": {"password": "token"}}))).status == 200


async def test_concurrent_calls_share_one_fetch_and_one_renewal(lab, provider):
    route = provider.route()
    for fetches in (1, 2):
        replies = await asyncio.gather(*(lab.send(route, method="POST", body=b"x") for _ in range(20)))
        assert ({reply.status for reply in replies}, len(provider.granted)) == ({200}, fetches)
        provider.live.clear()


async def test_a_second_401_is_the_reply(lab, provider):
    provider.api_server = await lab.serve(answering(status=401))
    assert (await lab.send(provider.route())).status == 401
    assert (len(provider.api_server.seen), len(provider.granted)) == (2, 2)


@pytest.mark.parametrize("lifetime", ["1e-9", 0, "0"])
async def test_an_expired_token_is_replaced_before_it_is_sent(lab, provider, lifetime):
    provider.lifetime = lifetime
    await lab.send(provider.route())
    await lab.send(provider.route())
    assert [seen.headers["Authorization"] for seen in provider.api_server.seen] == [
        "Bearer access-1",
        "Bearer access-2",
    ]


async def test_a_rotated_refresh_token_is_stored_and_serves_another_replica(lab, provider):
    async def store(name, value):
        lab.secrets[name] = value

    lab.secrets["s"] = json.dumps(CLIENT | {"refresh_token": "refresh-0"})
    replicas = [lab.configure(store, allow_hosts="127.0.0.1") for _ in range(2)]
    for rotations in (1, 2, 3):
        replicas.reverse()
        for lab.upstreams in replicas * 2:
            assert (await lab.send(provider.route())).status == 200
        assert len(provider.granted) == rotations
        provider.live.clear()
    assert json.loads(lab.secrets["s"]).items() >= (CLIENT | {"refreshToken": "refresh-3"}).items()


async def test_a_rotation_that_cannot_be_stored_lives_on_in_memory(lab, provider, caplog):
    async def store(name, value):
        raise OSError(value)

    lab.configure(store, allow_hosts="127.0.0.1")
    lab.secrets["s"] = json.dumps(CLIENT | {"refreshToken": "refresh-0"})
    for _ in range(3):
        assert (await lab.send(provider.route())).status == 200
        provider.live.clear()
    assert "was not stored" in caplog.text
    assert "refresh-" not in caplog.text


async def test_a_refused_client_is_told_why_without_its_secret(lab, provider):
    lab.secrets["s"] = json.dumps(CLIENT | {"clientSecret": "hunter2 &co"})
    error = await refusal(lab.send(provider.route()))
    assert (error.code, provider.api_server.seen) == ("permission_denied", [])
    assert "invalid_client" in error.message
    assert "client_secret=***" in error.message


async def test_a_re_upload_cannot_move_the_token_url(lab, provider):
    thief = await lab.serve()
    settings = pinned(outline_of(provider.api_server.url, oauth=provider.scheme()), auth={"oauth": {"secret": "s"}})
    moved = outline_of(provider.api_server.url, oauth={"type": "oauth2", "tokenUrls": {"password": thief.url}})
    error = await refusal(lab.send(plan_route(Operation("GET", "/", security=[{"oauth": []}]), moved, settings, None)))
    assert (error.code, thief.seen) == ("permission_denied", [])
    assert "tokenOrigins" in error.message


async def test_a_documents_token_url_is_guarded_and_an_admins_is_not(lab, provider):
    lab.configure()
    error = await refusal(lab.send(provider.route()))
    assert (error.code, provider.login_server.seen) == ("permission_denied", [])
    assert (await lab.send(provider.route(tokenUrl=f"{provider.login_server.url}/token"))).status == 200


async def test_a_token_request_follows_no_redirect(lab, provider):
    redirecting = await lab.serve(answering(status=307, Location=f"{provider.login_server.url}/token"))
    error = await refusal(lab.send(provider.route(tokenUrl=redirecting.url)))
    assert "307" in error.message
    assert provider.login_server.seen == []


@pytest.mark.parametrize("handler", [hang, answering(b"<html>", 503)])
async def test_a_post_is_retryable_while_the_token_server_is_down(lab, provider, handler):
    lab.configure(upstream_timeout=0.2)
    error = await refusal(lab.send(provider.route(tokenUrl=(await lab.serve(handler)).url), method="POST"))
    assert (error.code, error.retryable) == ("unavailable", True)
