"""The OAuth server with nothing configured, where a key gives the consent."""

import json
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from multidict import CIMultiDict

from app.upstream.net.outgoing import Answer
from tests.support.api import Answer as Reply
from tests.support.hosted import Hosted
from tests.support.people import CALLBACK, App, Browser, query_of, reason
from tests.support.server import Client, eventually, ok, scope
from tests.support.steps import add_pets, audit

LIST = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
BAD_GRANT = (400, "invalid_grant")


@pytest.fixture
def app(server):
    return App(server.url)


@pytest.fixture
def key(admin, domain):
    return admin.holder(scope(f"apis/{domain}/**"))


def test_a_client_finds_everything_from_a_refusal(server):
    stranger = Browser(server.url)
    refusal = stranger.post("/apis/anything/~mcp?tools=lean", json=LIST)
    metadata = f"{server.url}/.well-known/oauth-protected-resource/apis/anything/~mcp"
    assert (refusal.status_code, refusal.headers["www-authenticate"]) == (401, f'Bearer resource_metadata="{metadata}"')
    resource = ok(stranger.get(metadata))
    assert (resource["resource"], resource["authorization_servers"]) == (
        f"{server.url}/apis/anything/~mcp",
        [server.url],
    )
    found = stranger.get("/.well-known/oauth-authorization-server", headers={"origin": "https://app.example"})
    assert (ok(found)["issuer"], ok(found)["code_challenge_methods_supported"]) == (server.url, ["S256"])
    assert found.headers["access-control-allow-origin"] == "*"
    asking = {"origin": "https://app.example", "access-control-request-method": "POST"}
    assert stranger.options("/~oauth/token", headers=asking).status_code == 204
    assert stranger.options("/~oauth/consent", headers=asking).status_code == 401
    assert stranger.get("/~help").headers["www-authenticate"] == "Bearer"


@pytest.mark.parametrize("path", ["/.well-known/oauth-x/~mcp", "/~oauth/connected/x/~mcp", "/~oauth/options"])
def test_an_open_path_leads_a_stranger_nowhere_else(server, path):
    assert Browser(server.url).post(path, json=LIST).status_code == 404


def test_discovery_under_a_prefix(home):
    with Hosted(home, public_url="https://tools.example/bridge/") as server:
        get, public = Browser(server.url).get, "https://tools.example/bridge"
        for path in ("/bridge/~mcp", "/~mcp"):
            assert ok(get(f"/.well-known/oauth-protected-resource{path}"))["resource"] == f"{public}/~mcp"
        assert ok(get("/.well-known/oauth-authorization-server/bridge"))["issuer"] == public
        app = App(server.url)
        assert app.ask(resource=f"{public}/~mcp").headers["location"].startswith(f"{public}/ui#/consent?")
        for elsewhere in ("https://tools.example/~mcp", f"{public}x/~mcp", f"{server.url}/~mcp"):
            assert query_of(app.ask(resource=elsewhere).headers["location"])["error"] == "invalid_target"


def test_a_client_acts_with_the_keys_rights_and_is_named_in_the_audit(server, admin, app, key, pets, api):
    query = app.query(scope="admin anything")
    question = ok(key.get("/~oauth/consent", params=query))
    assert question == {
        "clientName": "Notes",
        "returnsTo": "127.0.0.1:9",
        "isLocal": True,
        "resource": "",
        "wantsAdmin": True,
    }
    back = query_of(ok(key.post("/~oauth/consent", params=query, json={"allow": True}))["url"])
    assert (back["state"], back["iss"]) == ("s 1", server.url)
    token = ok(app.redeem(back["code"]))["access_token"]
    ok(Client(server.url, token).call(pets.tools["GET /pets"]))
    assert "Authorization" not in api.received[0].headers
    [record] = audit(admin, keyId=key.key_id, kind="call")
    assert (record["owner"], record["client"]) == ("agent:test", "Notes")


def test_declining_goes_back_without_a_code(app, key):
    back = query_of(ok(key.post("/~oauth/consent", params=app.query(), json={"allow": False}))["url"])
    assert (back["error"], back["state"], "code" in back) == ("access_denied", "s 1", False)


def test_nothing_is_stored_in_clear(home):
    with Hosted(home) as server:
        app = App(server.url, token_endpoint_auth_method="client_secret_post")
        code = app.code(server.admin)
        issued = ok(app.redeem(code))
    with closing(sqlite3.connect(home / "specbridge.db")) as database:
        dump = "\n".join(database.iterdump())
    hidden = [code, issued["access_token"], *issued["refresh_token"].split("."), app.login["client_secret"]]
    assert app.login["client_id"] in dump and not [each for each in hidden if each in dump or each in server.log]


def test_a_code_works_once_and_its_replay_ends_the_grant(server, app, key):
    code = app.code(key)
    client = Client(server.url, ok(app.redeem(code))["access_token"])
    # Someone who only saw the code cannot end the grant.
    assert reason(app.redeem(code, code_verifier="x" * 43)) == BAD_GRANT
    ok(client.get("/~access"))
    assert reason(app.redeem(code)) == BAD_GRANT
    assert reason(client.get("/~access")) == (401, "bad_token")


def test_a_misdirected_code_is_refused_and_not_spent(server, app, key):
    code = app.code(key, resource=f"{server.url}/~mcp")
    assert reason(app.redeem(code, code_verifier="x" * 43)) == BAD_GRANT
    assert reason(app.redeem(code, redirect_uri="http://127.0.0.1:10/callback")) == (400, "invalid_request")
    assert reason(app.redeem(code, resource=server.url)) == (400, "invalid_target")
    assert reason(app.redeem(code, resource="https://other.example/~mcp")) == (400, "invalid_target")
    assert reason(app.redeem(code, **App(server.url).login)) == BAD_GRANT
    assert reason(app.refresh(code)) == BAD_GRANT
    assert Client(server.url, code).get("/~access").status_code == 401
    ok(app.redeem(code, resource=f"{server.url}/~mcp"))


def test_a_token_works_only_at_its_resource(server, app, key, pets):
    client = app.acting_for(key, resource=f"{server.url}/~mcp?tools=lean")
    assert "result" in ok(client.post("/~mcp", json=LIST))
    for path in (pets.tools["GET /pets"], f"/{pets.path}/~mcp", "/system/grant/list"):
        assert reason(client.post(path, json=LIST)) == (401, "wrong_audience")
    assert Client(server.url, client.refresh_token).post("/~mcp", json=LIST).status_code == 401


def test_a_refresh_token_rotates_and_an_old_one_ends_the_grant(server, admin, app, key):
    first = app.acting_for(key)
    assert reason(App(server.url).refresh(first.refresh_token)) == BAD_GRANT
    newest = ok(app.refresh(ok(app.refresh(first.refresh_token))["refresh_token"]))
    ok(Client(server.url, newest["access_token"]).get("/~access"))
    assert reason(app.refresh(first.refresh_token)) == BAD_GRANT
    assert reason(app.refresh(newest["refresh_token"])) == BAD_GRANT
    assert Client(server.url, newest["access_token"]).get("/~access").status_code == 401
    assert audit(admin, keyId=key.key_id)[0]["reason"] == "token_reused"


def test_of_many_who_race_for_a_code_one_wins(app, key):
    with ThreadPoolExecutor(6) as pool:
        statuses = [each.status_code for each in pool.map(app.redeem, [app.code(key)] * 6)]
    assert sorted(statuses) == [200, *[400] * 5]


def test_codes_and_tokens_expire(home):
    with Hosted(home, access_token_seconds=1, grant_days=1 / 86_400) as server:
        app = App(server.url)
        client = app.acting_for(server.admin)
        client.get("/~access")
        with server.changed(sign_in_seconds=1):
            code = app.code(server.admin)
        time.sleep(1.1)
        assert reason(app.redeem(code)) == reason(app.refresh(client.refresh_token)) == BAD_GRANT
        assert 'error="invalid_token"' in client.post("/~mcp", json=LIST).headers["www-authenticate"]


@pytest.mark.parametrize("which", ["key", "refresh_token"])
def test_revoking_either_token_ends_the_grant(server, app, key, which):
    client, stranger = app.acting_for(key), App(server.url)
    stranger.post("/~oauth/revoke", data=stranger.login | {"token": getattr(client, which)})
    ok(client.get("/~access"))
    assert app.post("/~oauth/revoke", data=app.login | {"token": getattr(client, which)}).status_code == 200
    assert (client.get("/~access").status_code, reason(app.refresh(client.refresh_token))) == (401, BAD_GRANT)
    assert audit(server.admin, keyId=key.key_id, tool="POST /~oauth/revoke")[0]["owner"] == "agent:test"


def test_a_grant_follows_its_key(admin, app, key, pets):
    client, tool = app.acting_for(key), pets.tools["GET /pets"]
    link = ok(client.post("/~files?name=a.txt", content=b"a"))["url"]

    def patch(**fields):
        ok(admin.call("/system/sk/update", id=key.key_id, patch=fields))

    patch(rateLimit="1/minute")
    assert [each.call(tool).status_code for each in (key, client)] == [200, 429]
    patch(scopes=[])
    assert client.call(tool).status_code == 404
    patch(disabled=True)
    assert (client.call(tool).status_code, reason(app.refresh(client.refresh_token))) == (401, BAD_GRANT)
    assert app.get(link).status_code == 403
    patch(disabled=False)
    assert app.get(link).content == b"a"
    ok(admin.call("/system/sk/delete", id=key.key_id))
    assert (client.get("/~access").status_code, app.get(link).status_code) == (401, 403)


def test_rotating_a_key_keeps_all_but_its_secret_and_its_grants(server, admin, app, key, pets, api, domain):
    secrets = {"~secrets": {f"{domain}-own": "own-token", f"{domain}-root": "root-token"}}
    admin.configure(
        domain, auth={"default": {"secret": f"{domain}-root", "keys": {key.key_id: f"{domain}-own"}}}, **secrets
    )
    before, client = ok(admin.call("/system/sk/get", id=key.key_id)), app.acting_for(key)
    ok(client.call(pets.tools["GET /pets"]))
    rotated = ok(admin.call("/system/sk/rotate", id=key.key_id))
    ok(Client(server.url, rotated["secret"]).call(pets.tools["GET /pets"]))
    assert rotated["key"] == before
    assert [each.headers["Authorization"] for each in api.received] == ["Bearer own-token"] * 2
    assert [each.get("/~access").status_code for each in (key, client)] == [401, 401]
    assert [admin.call("/system/sk/rotate", id=each).status_code for each in ("admin", "absent")] == [409, 404]


def test_a_narrowed_grant_has_no_more_than_both_allow(admin, app, pets, domain):
    key = admin.holder(scope("**", "read call admin"), scope("**/staff", effect="deny"))
    reader = app.acting_for(key, {"paths": [f"apis/{domain}"], "effects": ["read"]})
    statuses = {name: reader.call(pets.tools[name]).status_code for name in ("GET /pets", "POST /pets", "GET /wages")}
    assert statuses == {"GET /pets": 200, "POST /pets": 404, "GET /wages": 404}
    assert [spec["domain"] for spec in reader.catalog("spec_list")["specs"]] == [domain]
    assert {hit["method"] for hit in reader.catalog("search", query="pet")["endpoints"]} == {"GET"}
    assert reader.call("/system/account/set", domain=domain, value="x").status_code == 404
    ok(key.post("/~files?name=private.txt", content=b"a"))
    assert reader.catalog("file_list")["items"] == []
    usual, whole = app.acting_for(key), app.acting_for(key, {"admin": True})
    assert [each.get(f"/admin/specs/{domain}").status_code for each in (reader, usual, whole)] == [404, 404, 200]
    assert reason(whole.post("/~oauth/consent", params=app.query(), json={"allow": True})) == (403, "key_required")
    wild = {"allow": True, "narrowing": {"paths": ["apis/*"]}}
    assert "wildcards" in key.post("/~oauth/consent", params=app.query(), json=wild).text


def test_more_clients_get_no_more_of_the_service(home, database_url, api):
    with Hosted(home, database_url=database_url, caller_files=2, caller_requests=1) as server:
        tool, key = add_pets(server.admin, "zoo", baseUrl=api.url), server.admin.holder(scope("apis/**"))
        callers = [key, *(App(server.url).acting_for(key) for _ in range(2))]
        assert [each.post("/~files?name=a", content=b"a").is_success for each in callers] == [True, True, False]
        api.answer = lambda _: Reply([each.get("/~access").status_code for each in (callers[2], server.admin)])
        assert ok(callers[1].call(tool)) == [429, 200]


def test_listing_and_disconnecting_clients(admin, app, key, domain):
    one, two, stranger = app.acting_for(key), app.acting_for(key), admin.holder()
    listed = ok(key.call("/system/grant/list"))["items"]
    ids = [each["id"] for each in listed]
    assert ids == [ok(each.get("/~access"))["id"] for each in (two, one)] and listed[0]["clientName"] == "Notes"
    assert [each["id"] for each in ok(one.call("/system/grant/list"))["items"]] == ids[1:]
    for caller in (one, stranger):
        assert caller.call("/system/grant/delete", id=ids[0]).status_code == 404
        assert caller.call("/system/grant/list", all=True).status_code == 404
    ok(key.call("/system/grant/delete", id=ids[0]))
    assert [each.get("/~access").status_code for each in (one, two)] == [200, 401]
    assert ok(admin.call("/system/grant/list", all=True))["items"][0]["id"] == ids[1]
    ok(admin.call("/system/grant/delete", id=ids[1]))
    assert one.get("/~access").status_code == 401


def test_a_clients_secret_is_checked(server, key):
    app = App(server.url, token_endpoint_auth_method="client_secret_basic")
    code, login, app.login = app.code(key), tuple(app.login.values()), {}
    for app.auth in (None, (login[0], "wrong")):
        assert reason(app.redeem(code)) == (401, "invalid_client")
    app.auth = None
    app.login = {"client_id": login[0]}
    assert reason(app.redeem(code)) == (401, "invalid_client")
    app.auth = login
    ok(app.redeem(code))


def test_redirects_that_cannot_be_registered(app):
    bad = [
        "javascript:alert(1)",
        "data:text/html,x",
        "http://app.example/cb",
        "https://a.example/#x",
        "https://u@a.example/",
    ]
    for uris in [*([uri] for uri in bad), ["https://a.example/" + "x" * 500], [CALLBACK] * 21]:
        assert reason(app.post("/~oauth/register", json={"redirect_uris": uris})) == (400, "invalid_redirect_uri")
    assert reason(app.post("/~oauth/register", content=b"{")) == (400, "invalid_client_metadata")
    assert reason(app.post("/~oauth/register", content=b" " * 20_000)) == (400, "invalid_request")
    assert app.post("/~oauth/register", json={"redirect_uris": ["cursor://app/oauth"]}).status_code == 201


def test_a_redirect_must_be_exact_but_for_a_loopback_port(server, key):
    app = App(server.url, redirect_uris=[CALLBACK, "https://app.example/cb"])
    for uri in ("https://app.example/cb", "http://127.0.0.1:4321/callback"):
        assert "#/consent" in app.ask(redirect_uri=uri).headers["location"]
    others = [
        "https://app.example/cb/x",
        "https://app.example/cb?a",
        "https://app.example:8/cb",
        "http://localhost:9/callback",
    ]
    for uri in [*others, "http://u@127.0.0.1:9/callback", None]:
        assert (app.ask(redirect_uri=uri).status_code, "location" in app.ask(redirect_uri=uri).headers) == (400, False)
        assert key.post("/~oauth/consent", params=app.query(redirect_uri=uri), json={"allow": True}).status_code == 400


def test_a_faulty_request_goes_back_unasked_only_to_loopback(server):
    app = App(server.url, redirect_uris=[CALLBACK, "https://app.example/cb"])
    faults = [{"code_challenge": None}, {"code_challenge": "short"}, {"code_challenge_method": "plain"}]
    for fault in [*faults, {"response_type": "token"}, {"resource": "https://other.example/~mcp"}]:
        back = query_of(app.ask(**fault).headers["location"])
        assert ("error" in back, back["state"], back["iss"]) == (True, "s 1", server.url)
        page = app.ask(**fault, redirect_uri="https://app.example/cb", state='"><script>')
        assert page.status_code == 400 and "Return to app.example" in page.text and "<script>" not in page.text
    for client_id in ("absent", "a\0b", None):
        assert "not registered" in app.ask(client_id=client_id).text


def test_unused_registrations_make_room_and_used_ones_stay(home, database_url):
    with Hosted(home, database_url=database_url, unused_clients=2) as server:
        used = App(server.url)
        used.acting_for(server.admin)
        apps = [App(server.url) for _ in range(3)]
        assert [app.ask().status_code for app in (used, *apps)] == [302, 400, 302, 302]


class Documents:
    """Stands in for the network, with a document at each URL."""

    def __init__(self):
        self.at, self.asked = {}, []

    async def exchange(self, request, budget):
        self.asked.append(request)
        found = self.at.get(str(request.url))
        return Answer(
            200 if found else 302, CIMultiDict(Location="https://app.example/good"), json.dumps(found).encode()
        )

    async def close(self):
        pass


def test_a_client_whose_id_is_a_document(home):
    documents, good = Documents(), "https://app.example/good"
    usual = {"client_id": good, "client_name": "Notes\u202e\n<b>", "redirect_uris": [CALLBACK]}
    faults = {
        "another `client_id`": {"client_id": good},
        "must allow": {"token_endpoint_auth_method": "client_secret_basic"},
        "must be https, http on loopback": {"redirect_uris": ["javascript:1"]},
        "is not valid": {"redirect_uris": "x"},
    }
    with Hosted(home, transport=documents) as server:
        documents.at[good], app = usual, App(server.url, good)
        question = ok(server.admin.get("/~oauth/consent", params=app.query()))
        assert (question["clientName"], question["clientHost"]) == ("Notes <b>", "app.example")
        client = app.acting_for(server.admin)
        ok(app.refresh(client.refresh_token))
        assert [each.trusted for each in documents.asked] == [False]
        for number, (words, fault) in enumerate(faults.items()):
            url = f"https://app.example/{number}"
            documents.at[url] = usual | {"client_id": url} | fault
            assert words in App(server.url, url).ask().text
        assert "answered with 302" in App(server.url, "https://app.example/moved").ask().text
        for url in ("http://app.example/good", "https://app.example", "https://app.example/a/../good", f"{good}#x"):
            assert "https URL that has a path" in App(server.url, url).ask().text


def test_a_document_at_a_private_address_is_not_fetched(server, api):
    page = App(server.url, f"{api.url.replace('http:', 'https:')}/client.json").ask()
    assert "not at a public address" in page.text and not api.received


def test_what_has_expired_is_removed(home):
    with Hosted(home, sign_in_seconds=0.01) as server:
        App(server.url).code(server.admin)

    def count():
        with closing(sqlite3.connect(home / "specbridge.db")) as database:
            return [database.execute(f"SELECT count(*) FROM {name}").fetchone()[0] for name in ("grants", "tokens")]

    assert count() == [1, 1]
    with Hosted(home):
        eventually(lambda: count() == [0, 0])
