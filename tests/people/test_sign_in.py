import time

import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from app.settings import Settings, SetupError
from tests.support.api import Answer
from tests.support.devices import Device, device_key, operation, queued
from tests.support.people import App, Browser, Provider, on, public_site, query_of, reason
from tests.support.server import Client, eventually, ok, scope
from tests.support.steps import add_pets, audit
from tests.support.stores import Shelf, follow

EVERYONE = {"name": "everyone", "match": {}, "scopes": [scope("apis/**")]}


def test_a_person_has_the_scopes_of_their_roles_until_those_go(site, other, member, api, domain):
    tool = add_pets(site.admin, domain, baseUrl=api.url)
    browser = member()
    client = App(site.url).acting_for(browser)
    me = ok(browser.get("/~access"))
    assert (me["id"], me["owner"], me["person"]) == (browser.owner, browser.owner, f"name-{browser.subject}")
    for caller in (browser, on(other, client)):
        ok(caller.call(tool))
    [record] = eventually(lambda: [r for r in audit(other.admin, keyId=browser.owner, kind="call") if "client" in r])
    assert (record["person"], record["client"]) == (me["person"], "Notes")
    counted = ok(site.admin.call("/system/audit/summary", keyId=browser.owner))["keys"]
    assert [(each["owner"], each.get("revoked")) for each in counted if each["id"] == browser.owner] == [
        (me["person"], None)
    ]

    member(scope("apis/elsewhere/**"))
    assert browser.call(tool).status_code == 404
    ok(site.admin.call("/system/role/delete", name=domain))
    assert (browser.call(tool).status_code, client.call(tool).status_code) == (401, 401)
    eventually(lambda: on(other, client).call(tool).status_code == 401)


def test_someone_without_a_role_is_shown_their_claims_and_is_not_stored(site, provider):
    browser, subject = Browser(site.url), provider.person(groups=["<b>guests"])
    page = browser.sign_in(provider, subject)
    assert page.status_code == 403 and "&lt;b&gt;guests" in page.text and "<b>" not in page.text
    assert browser.get("/~access").status_code == 401
    assert site.admin.call("/system/person/delete", id=f"user:{subject}").status_code == 404
    assert audit(site.admin, keyId=f"user:{subject}")[0]["reason"] == "no_role"


def test_a_refused_sign_in_takes_away_the_rights_of_the_earlier_claims(site, provider, member):
    browser = member()
    client = App(site.url).acting_for(browser)
    provider.people[browser.subject]["groups"] = []
    assert Browser(site.url).sign_in(provider, browser.subject).status_code == 403
    assert [each.get("/~access").status_code for each in (browser, client)] == [401, 401]


def test_odd_claims_still_name_a_person(site, provider, member, domain):
    subject = member().subject
    for claims, name in [
        ({"preferred_username": " \u200b", "name": "Two\nlines\0"}, "Two lines"),
        ({"preferred_username": ["a"], "name": "\t"}, subject),
        ({"preferred_username": "half \ud83d"}, "half ?"),
    ]:
        provider.forged, browser = claims, Browser(site.url)
        assert browser.sign_in(provider, subject).status_code == 302
        assert ok(App(site.url).acting_for(browser).get("/~access"))["person"] == name
    ok(site.admin.call("/system/person/list"))


def test_a_session_counts_only_in_the_consoles_own_requests(site, member):
    browser = member()
    for headers in ({"x-specbridge-session": ""}, {"sec-fetch-site": "cross-site"}, {"sec-fetch-site": "same-site"}):
        assert browser.post("/catalog/spec_list", headers=headers).status_code == 401
        assert ok(browser.post("/~oauth/sign-out", headers=headers)) == {"ok": False}
    [cookie] = browser.cookies.jar
    assert cookie.has_nonstandard_attr("HttpOnly") and cookie.get_nonstandard_attr("SameSite") == "lax"
    assert Client(site.url, cookie.value).get("/~access").status_code == 401
    ok(browser.get("/~access", headers={"sec-fetch-site": "same-origin"}))
    beside_others = f'flag; theme={{"a": "b c"}}; {cookie.name}={cookie.value}; x{cookie.name}=1'
    ok(Browser(site.url).get("/~access", headers={"cookie": beside_others}))


def test_signing_in_or_out_ends_the_earlier_session(site, provider, member):
    browser, copy = member(), Browser(site.url)
    for end in (lambda: browser.sign_in(provider, browser.subject), lambda: browser.post("/~oauth/sign-out")):
        copy.cookies = {cookie.name: cookie.value for cookie in browser.cookies.jar}
        ok(copy.get("/~access"))
        end()
        assert copy.get("/~access").status_code == 401
    assert not browser.cookies


def test_a_sign_in_is_finished_once_by_the_browser_that_began_it(site, other, provider, member):
    subject, browser, victim = member().subject, Browser(site.url), Browser(site.url)
    start = browser.get("/~oauth/sign-in").headers["location"]
    assert query_of(start)["scope"] == "openid groups"
    browser.get("/~oauth/sign-in")  # Another tab.
    back, cookies = browser.leave_for(provider, subject, start), dict(browser.cookies)
    victim.get("/~oauth/sign-in")
    assert "another browser" in victim.get(back).text
    assert "another identity provider" in browser.get(f"{back}&iss=https://other.example").text
    assert browser.get(back.replace(site.url, other.url)).status_code == 302
    victim.cookies = cookies
    assert "invalid_grant" in victim.get(back).text
    assert [each.get("/~access").status_code for each in (browser, victim)] == [200, 401]


def test_a_refusal_by_the_provider_is_quoted_as_text(site):
    browser = Browser(site.url)
    state = query_of(browser.get("/~oauth/sign-in").headers["location"])["state"]
    page = browser.get("/~oauth/signed-in", params={"state": state, "error": "<i>access_denied"})
    assert page.status_code == 400 and "&lt;i&gt;access_denied" in page.text


def test_an_id_token_must_be_the_providers_for_this_sign_in(site, provider, member):
    subject, browser = member().subject, Browser(site.url)
    forgeries = [{"aud": "other"}, {"iss": "https://other.example"}, {"nonce": "other"}, {"exp": 1}, {"sub": "other"}]
    for provider.forged in [*forgeries, {"aud": ["bridge", "other"], "azp": "other"}]:
        assert browser.sign_in(provider, subject).status_code == 403, provider.forged
    provider.forged, provider.signing_key = {}, ec.generate_private_key(ec.SECP256R1())
    assert "Signature verification failed" in browser.sign_in(provider, subject).text
    assert browser.get("/~access").status_code == 401


def test_with_a_provider_only_a_person_consents(site, member):
    app = App(site.url)
    for caller in (site.admin, app.acting_for(member())):
        assert reason(caller.post("/~oauth/consent", params=app.query(), json={"allow": True})) == (
            403,
            "sign_in_required",
        )


def test_removing_a_person_ends_all_that_they_have(site, member, domain):
    browser = member()
    client = App(site.url).acting_for(browser)
    listed = ok(site.admin.call("/system/person/list", opts={"limit": 200}))["items"]
    [shown] = [each for each in listed if each["id"] == browser.owner]
    assert (shown["roles"], shown["claims"]["groups"], "nonce" in shown["claims"]) == ([domain], ["all", domain], False)
    assert browser.call("/system/person/list").status_code == browser.call("/system/role/list").status_code == 404
    ok(site.admin.call("/system/person/delete", id=browser.owner))
    assert [each.get("/~access").status_code for each in (browser, client)] == [401, 401]


def test_a_link_to_an_entry_ends_with_its_person(site, member, domain):
    ok(Shelf.mounted(site.admin, domain).write("a", contentType="image/png"))
    browser = member(scope(f"{domain}/**"))
    link = Shelf(browser, domain).get("a")["content"]
    assert follow(link).text == "text"
    ok(site.admin.call("/system/person/delete", id=browser.owner))
    assert reason(follow(link)) == (404, "bad_link")
    ok(site.admin.call("/system/registry/delete", path=domain))


def test_a_removed_persons_cookies_are_not_sent_for_the_next_of_that_id(site, provider, member, api, domain):
    tool = add_pets(site.admin, domain, baseUrl=api.url)
    site.admin.configure(domain, keepCookies=True)
    api.answer = lambda _: Answer({}, headers={"Set-Cookie": "login=first"})
    browser = member()
    for _ in range(2):
        ok(browser.call(tool))
    ok(site.admin.call("/system/person/delete", id=browser.owner))
    browser.sign_in(provider, browser.subject)
    ok(browser.call(tool))
    assert [each.headers.get("Cookie") for each in api.received] == [None, "login=first", None]


def test_what_was_queued_for_a_device_ends_with_its_client_its_person_or_their_role(site, member, domain):
    admin, rights = site.admin, scope(f"device/{domain}/**")
    with Device(device_key(admin, domain), domain) as device:
        device.ready()

        def queue(caller):
            return queued(caller.call(f"{device.path}/tools/print", {"~delivery": "mailbox"}))

        staying, leaving = member(rights), member(rights)
        client, app = App(site.url).acting_for(staying), App(site.url)
        disconnected = app.acting_for(staying)
        ended, kept = [queue(disconnected), queue(leaving)], [queue(client), queue(staying)]
        assert app.post("/~oauth/revoke", data=app.login | {"token": disconnected.key}).status_code == 200
        ok(admin.call("/system/person/delete", id=leaving.owner))
        assert [device.claim()["operationId"] for _ in kept] == [each["operationId"] for each in kept]
        ended.append(queue(staying))
        ok(admin.call("/system/role/delete", name=domain))
        assert device.claim() is None
        assert [operation(admin, each)["error"]["reason"] for each in ended] == ["caller_revoked"] * 3


def test_a_role_is_replaced_only_if_it_is_as_expected(site, domain):
    role = {"name": domain, "match": {"groups": ["a", "b"]}, "scopes": [scope("apis/x/**")]}
    assert ok(site.admin.call("/system/role/write", role, expect={})) == role
    assert reason(site.admin.call("/system/role/write", role, expect={})) == (409, "not_as_expected")
    ok(site.admin.call("/system/role/write", role | {"scopes": []}, expect=role))
    assert reason(site.admin.call("/system/role/write", role, expect=role)) == (409, "not_as_expected")
    assert ok(site.admin.call("/system/role/get", name=domain))["scopes"] == []
    ok(site.admin.call("/system/role/delete", name=domain))
    assert [site.admin.call(f"/system/role/{each}", name=domain).status_code for each in ("get", "delete")] == [
        404,
        404,
    ]


def test_changes_at_the_provider_take_effect(home, database_url, provider):
    settings = provider.settings | {"database_url": database_url, "oidc_recheck_seconds": 0.3}
    with public_site(home, **settings) as site:
        for name in ("staff", "auditors"):
            rights = [scope("system/audit", "admin")] * (name == "auditors")
            ok(site.admin.call("/system/role/write", name=name, match={"groups": name}, scopes=rights))
        browser, app, subject = Browser(site.url), App(site.url), provider.person(groups=["staff", "auditors"])
        browser.sign_in(provider, subject)
        client = app.acting_for(browser, {"admin": True})

        def later():
            # Twice the time, since a check that began in the background may still bring the earlier claims.
            time.sleep(0.6)
            return client.call("/system/audit/list")

        ok(later())
        provider.people[subject]["groups"] = ["staff"]
        assert later().status_code == 404
        provider.people[subject]["groups"], provider.is_down = ["auditors"], True
        assert reason(later()) == (503, "identity_provider_away")
        assert reason(app.refresh(client.refresh_token)) == (503, "temporarily_unavailable")
        provider.is_down = False
        eventually(lambda: client.call("/system/audit/list").status_code == 200)
        claims = provider.people.pop(subject)
        assert later().status_code == browser.get("/~access").status_code == 401
        provider.people[subject] = claims
        browser.sign_in(provider, subject)
        assert reason(app.refresh(client.refresh_token)) == (400, "invalid_grant")


def test_a_maintenance_page_at_the_provider_ends_no_grant(home, provider, monkeypatch):
    monkeypatch.setattr("app.people.directory.RETRY_SECONDS", 0)
    with public_site(home, **provider.settings, oidc_recheck_seconds=0.001) as site:
        ok(site.admin.call("/system/role/write", EVERYONE))
        browser = Browser(site.url)
        browser.sign_in(provider, provider.person())
        with monkeypatch.context() as patch:
            patch.setattr(provider, "_token", lambda *_: Answer(b"<h1>Back soon</h1>"))
            assert reason(browser.get("/~access")) == (503, "identity_provider_away")
        eventually(lambda: browser.get("/~access").status_code == 200)


def test_without_a_refresh_token_claims_last_as_long_as_a_session(home, provider):
    provider.gives_refresh = False
    with public_site(home, **provider.settings, session_seconds=3) as site:
        ok(site.admin.call("/system/role/write", EVERYONE))
        browser, late, subject, app = Browser(site.url), Browser(site.url), provider.person(), App(site.url)
        back = late.leave_for(provider, subject, late.get("/~oauth/sign-in").headers["location"])
        browser.sign_in(provider, subject)
        client, late.cookies = app.acting_for(browser), dict(late.cookies)
        eventually(lambda: client.get("/~access").status_code == browser.get("/~access").status_code == 401)
        with site.changed(sign_in_seconds=1):
            assert "took too long" in late.get(back).text


def test_another_providers_subject_is_not_the_same_person(home, provider):
    with public_site(home, **provider.settings) as site:
        ok(site.admin.call("/system/role/write", EVERYONE))
        browser, subject = Browser(site.url), provider.person()
        browser.sign_in(provider, subject)
        client = App(site.url).acting_for(browser)
        export = site.admin.get("/admin/export").content
    with Provider() as second, public_site(home, **second.settings) as site:
        second.people[subject] = {"sub": subject}
        assert on(site, client).get("/~access").status_code == 401
        assert "must remove that person" in Browser(site.url).sign_in(second, subject).text
        ok(site.admin.call("/system/person/delete", id=f"user:{subject}"))
        assert Browser(site.url).sign_in(second, subject).status_code == 302
        imported = site.admin.post("/admin/import", content=export)
        assert on(site, client).get("/~access").status_code == 401
        assert reason(imported) == (409, "another_person")


@pytest.mark.parametrize(
    ("wrong", "words"), [({"oidc_client_secret": "wrong"}, "SPECBRIDGE_OIDC_CLIENT_ID"), ({}, "answered 503")]
)
def test_a_provider_that_cannot_be_used_is_explained(home, provider, wrong, words):
    provider.is_down = not wrong
    with public_site(home, **provider.settings | wrong) as site:
        browser = Browser(site.url)
        assert words in (browser.sign_in(provider, provider.person()) if wrong else browser.get("/~oauth/sign-in")).text


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ({"oidc_issuer": "https://id.example"}, "OIDC_CLIENT_ID"),
        ({"oidc_issuer": "https://id.example", "oidc_client_id": "a"}, "PUBLIC_URL"),
        ({"oidc_issuer": "id.example"}, "OIDC_ISSUER must look"),
        ({"oidc_client_id": "a"}, "OIDC_ISSUER"),
        ({"approval_webhook_url": "https://chat.example/x"}, "WEBHOOK_SECRET"),
    ],
)
def test_half_a_setup_does_not_start(given, named):
    with pytest.raises(SetupError, match=named):
        Settings(**given)
