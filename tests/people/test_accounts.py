import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.api import PETS, Answer, document
from tests.support.people import CLIENT, App, Browser, on, public_site, query_of, reason
from tests.support.server import Client, eventually, ok, scope

NOT_CONNECTED = (403, "not_connected")


def add_api(admin, domain, provider, **binding):
    """Uploads the provider's `/me`, which is called with each person's own account. Gives its tool."""
    flow = {"authorizationUrl": "/authorize", "tokenUrl": "/token", "scopes": {"read": "", "write": ""}}
    schemes = {"securitySchemes": {"login": {"type": "oauth2", "flows": {"authorizationCode": flow}}}}
    content = document(
        {"GET /me": {}}, components=schemes, security=[{"login": ["read"]}], servers=[{"url": provider.url}]
    )
    report = ok(admin.upload(content, domain=domain, name="api", baseUrl=provider.url))
    auth = {"login": {"perUser": True, "secret": domain} | binding}
    admin.configure(domain, auth=auth, **{"~secrets": {domain: CLIENT}})
    return admin.tools(report)["GET /me"]


@pytest.fixture
def me(site, provider, domain):
    return add_api(site.admin, domain, provider)


def link_from(response):
    assert reason(response) == NOT_CONNECTED, response.text
    return response.json()["details"]["url"]


def test_each_person_calls_with_their_own_account(site, other, provider, member, me, domain):
    for browser in (member(), member()):
        client, subject = App(site.url).acting_for(browser), provider.person()
        link = link_from(on(other, client).call(me))
        assert (
            link
            == link_from(client.call(me, {"~dry_run": True}))
            == ok(client.call("/system/account/connect", domain=domain))["url"]
        )
        assert ok(client.call("/system/account/list")) == {
            "items": [],
            "missing": [{"domain": domain, "scheme": "login"}],
        }
        shown = ok(browser.get(f"/~oauth/connect/{link.rpartition('/')[2]}"))
        assert (shown["signInAt"], shown["scopes"]) == (provider.url, ["read", "write"])
        assert browser.connect(provider, subject, link).headers["location"].endswith(f"accounts?connected={domain}")
        assert (
            ok(client.call(me))["sub"]
            == eventually(lambda c=client: on(other, c).call(me).json().get("sub"))
            == subject
        )
        assert ok(client.call(me, {"~dry_run": True}))["headers"]["Authorization"] == "Bearer ***"
        assert reason(browser.start_connecting(link)) == (400, "link_gone")
    assert reason(site.admin.call(me)) == NOT_CONNECTED
    [account] = ok(browser.call("/system/account/list"))["items"]
    assert account.keys() == {"domain", "scheme", "connectedAt", "origins"}
    ok(browser.call("/system/account/delete", domain=domain))
    eventually(lambda: reason(on(other, client).call(me)) == NOT_CONNECTED)
    assert browser.call("/system/account/delete", domain=domain).status_code == 404


def test_a_link_works_only_for_its_person_in_their_browser(site, provider, member, me, domain):
    owner, stranger = member(), member()
    link = link_from(owner.call(me))
    assert reason(stranger.start_connecting(link)) == (403, "foreign_link")
    assert Browser(site.url).start_connecting(link).status_code == 401
    assert (
        App(site.url)
        .acting_for(owner, {"effects": ["read"]})
        .post(f"/~oauth/connect/{link.rpartition('/')[2]}")
        .status_code
        == 404
    )
    # The owner begins, and has the stranger sign in at the API.
    back = stranger.leave_for(provider, provider.person(), ok(owner.start_connecting(link))["url"])
    assert "another browser" in stranger.get(back).text
    assert "expired or was used" in owner.get(back.replace(f"/{domain}?", "/another-api?")).text
    assert "expired or was used" in owner.get(back).text
    assert reason(owner.call(me)) == reason(stranger.call(me)) == NOT_CONNECTED


def test_a_flow_under_way_ends_with_its_person(site, provider, member, me):
    browser = member()
    start = ok(browser.start_connecting(link_from(browser.call(me))))["url"]
    back = browser.leave_for(provider, provider.person(), start)
    ok(site.admin.call("/system/person/delete", id=browser.owner))
    assert "has expired or was used" in browser.get(back).text
    browser.sign_in(provider, browser.subject)
    assert reason(browser.call(me)) == NOT_CONNECTED


def test_a_link_expires(home, provider):
    with public_site(home, sign_in_seconds=0.2) as site:
        link = link_from(site.admin.call(add_api(site.admin, "id", provider)))
        time.sleep(0.25)
        assert reason(Browser(site.url, site.admin.key).start_connecting(link)) == (400, "link_gone")


def test_replicas_refresh_in_turn(site, other, provider, member, me):
    browser, provider.lifetime = member(), 0
    client = App(site.url).acting_for(browser)
    browser.connect(provider, subject := provider.person(), link_from(client.call(me)))
    provider.lifetime, before = 3600, provider.refreshes
    time.sleep(0.1)
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda replica: on(replica, client).call(me), [site, other] * 4))
    assert [ok(each)["sub"] for each in replies] == [subject] * 8
    assert provider.refreshes == before + 1
    # The rotated token was kept.
    provider.access.clear()
    assert ok(on(other, client).call(me))["sub"] == subject


@pytest.mark.parametrize("gives_refresh", [True, False])
def test_an_account_that_has_ended_asks_to_be_connected_again(provider, member, me, gives_refresh):
    browser = member()
    provider.lifetime, provider.gives_refresh = 0, gives_refresh
    browser.connect(provider, subject := provider.person(), link_from(browser.call(me)))
    del provider.people[subject]
    provider.lifetime = 3600
    browser.connect(provider, subject := provider.person(), link_from(browser.call(me)))
    assert ok(browser.call(me))["sub"] == subject


def test_a_wrong_client_secret_is_the_admins_to_mend(site, provider, member, me, domain):
    browser, provider.lifetime = member(), 0
    browser.connect(provider, provider.person(), link_from(browser.call(me)))
    ok(site.admin.call("/system/secret/set", name=domain, value="bridge:wrong"))
    assert reason(browser.call(me)) == (403, "token_refused")
    ok(site.admin.call("/system/secret/set", name=domain, value="bridge:bridge-secret"))
    ok(browser.call(me))


def test_a_binding_can_name_its_own_issuer(site, provider, member, domain):
    me, browser = (
        add_api(site.admin, domain, provider, issuer=provider.url, scopes=["profile"], audience="api"),
        member(),
    )
    link = link_from(browser.call(me))
    asked = query_of(ok(browser.start_connecting(link))["url"])
    assert (asked["scope"], asked["audience"], asked["redirect_uri"]) == (
        "profile",
        "api",
        f"{site.url}/~oauth/connected/{domain}",
    )
    browser.connect(provider, provider.person(), link)
    ok(browser.call(me))


def test_a_pasted_token_is_found_by_owner_and_never_falls_back(admin, api, upload, domain):
    schemes = {
        "shared": {"type": "apiKey", "in": "header", "name": "X-Key"},
        "own": {"type": "http", "scheme": "bearer"},
    }
    tool = upload(PETS, components={"securitySchemes": schemes}, security=[{"shared": []}, {"own": []}]).tools[
        "GET /pets"
    ]
    key, successor, stranger = (admin.holder(scope(f"apis/{domain}/**"), owner=f"{domain}-{n}") for n in (1, 1, 2))
    assert reason(key.call("/system/account/set", domain=domain, value="x")) == (400, "not_per_user")
    admin.configure(
        domain, auth={"shared": {"secret": domain}, "own": {"perUser": True}}, **{"~secrets": {domain: "root"}}
    )
    link = link_from(key.call(tool))
    assert reason(Browser(key.url, key.key).start_connecting(link)) == (400, "no_flow")
    assert reason(key.call("/system/account/set", domain=domain, value="two\nlines")) == (400, "account_unusable")
    ok(key.call("/system/account/set", domain=domain, value="own:token\n"))
    api.answer = lambda request: Answer({"echo": request.headers["Authorization"]})
    assert ok(key.call(tool)) == ok(successor.call(tool)) == {"echo": "Bearer ***"}
    assert reason(stranger.call(tool)) == NOT_CONNECTED
    assert [(r.headers["Authorization"], r.headers["X-Key"]) for r in api.received] == [("Bearer own:token", None)] * 2
    assert admin.holder().call("/system/account/set", domain=domain, value="x").status_code == 404
    api.answer = Answer({}, 401)
    assert "connect it again at http" in key.call(tool).json()["message"]


def test_of_several_kinds_of_account_the_connected_one_is_sent(admin, api, upload, domain):
    schemes = {"basic": {"type": "http", "scheme": "basic"}, "token": {"type": "http", "scheme": "bearer"}}
    tool = upload(PETS, components={"securitySchemes": schemes}, security=[{"basic": []}, {"token": []}]).tools[
        "GET /pets"
    ]
    admin.configure(domain, auth={name: {"perUser": True} for name in schemes})
    assert reason(admin.call("/system/account/set", domain=domain, value="x")) == (400, "unknown_scheme")
    ok(admin.call("/system/account/set", domain=domain, scheme="token", value="mine"))
    ok(admin.call(tool))
    assert api.received[0].headers["Authorization"] == "Bearer mine"


def test_an_account_does_not_follow_a_binding_to_another_origin(admin, api, pets, provider, domain):
    admin.configure(domain, auth={"default": {"perUser": True}})
    ok(admin.call("/system/account/set", domain=domain, value="mine"))
    admin.configure(domain, auth={"default": {"origins": [provider.url]}})
    admin.configure(f"{domain}/pets", baseUrl=provider.url)
    assert reason(admin.call(pets.tools["GET /pets"])) == NOT_CONNECTED


def test_settings_that_would_mix_shared_and_own_are_refused(admin, pets, api, domain):
    admin.configure(domain, auth={"default": {"secret": domain}}, **{"~secrets": {domain: "root"}})
    faults = {
        "no use for `secret`": {"perUser": True},
        "clientId:clientSecret": {"perUser": True, "issuer": api.url},
        "no use for `keys`": {"perUser": True, "keys": {"a": domain}},
        "needs `perUser`": {"authorizationUrl": api.url},
    }
    for words, binding in faults.items():
        assert words in admin.patch(f"/admin/specs/{domain}", json={"auth": {"default": binding}}).json()["message"]


def test_own_tools_are_unlisted_and_can_be_denied(admin):
    key = admin.holder(scope("apis/**"))
    assert key.get("/system/~help").status_code == 404
    assert "connect" in key.get("/system/account/~help").text
    assert admin.holder(scope("system/**", "call", effect="deny")).call("/system/account/list").status_code == 404


def test_export_and_a_new_secret_key_keep_people_connected(tmp_path, postgres, provider):
    with public_site(tmp_path / "first", **provider.settings, secret_key="one") as site:
        me, browser, app = add_api(site.admin, "id", provider), Browser(site.url), App(site.url)
        ok(site.admin.call("/system/role/write", name="all", match={}, scopes=[scope("apis/**")]))
        browser.sign_in(provider, provider.person())
        client = app.acting_for(browser)
        browser.connect(provider, subject := provider.person(), link_from(client.call(me)))
        content = site.admin.get("/admin/export").content
    assert not [token for token in (*provider.access, *provider.refresh) if token.encode() in content]
    settings = provider.settings | {"database_url": postgres.new_database(), "oidc_recheck_seconds": 0.001}
    with public_site(tmp_path / "second", **settings, secret_key="two,one") as site:
        counts = ok(site.admin.post("/admin/import", content=content))
        assert [counts[name] for name in ("roles", "people", "accounts", "grants")] == [1, 1, 1, 1]
        provider.access.clear()
        assert ok(on(site, client).call(me))["sub"] == subject
        # A second import must not bring back the tokens that have rotated since.
        ok(site.admin.post("/admin/import", content=content))
    for keys in ("three,two", "three"):
        with public_site(tmp_path / "second", **settings, secret_key=keys) as site:
            if keys == "three":
                provider.access.clear()
                renewed = ok(App(site.url, app.login["client_id"]).refresh(client.refresh_token))
                assert ok(Client(site.url, renewed["access_token"]).call(me))["sub"] == subject
