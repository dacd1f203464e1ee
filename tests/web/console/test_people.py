"""Signing in, consent, roles, accounts and approvals, with the tests' own identity provider."""

import pytest
from playwright.sync_api import expect

from tests.support.api import PETS, document
from tests.support.people import CLIENT, App, query_of, reason
from tests.support.server import Client, ok, scope
from tests.web.console.actions import agree, choose, follow, heading, press, send

SINGLE_SIGN_ON = "Continue with single sign-on"
HOLD = scope("**", "call admin", effect="approve", effects=["write", "destructive"])


@pytest.fixture
def server(sign_in_site):
    return sign_in_site


def test_a_person_switches_narrows_a_grant_and_disconnects_it(page, server, admin, provider, api, domain):
    tools = admin.tools(ok(admin.upload(document(PETS), domain=domain, baseUrl=api.url)))
    ok(admin.upload(document(PETS), domain=f"{domain}-other"))
    ok(admin.call("/system/role/write", name=domain, match={"groups": domain}, scopes=[scope("apis/**")]))
    back = f"{api.url}/back"
    app = App(server.url, client_name="<b>Notes</b>", redirect_uris=[back])
    provider.next_subject = provider.person(groups=[domain], preferred_username="wrong")
    page.goto(app.ask(redirect_uri=back).headers["location"])
    press(page, SINGLE_SIGN_ON)
    main = page.get_by_role("main")
    expect(main).to_contain_text("Signed in as wrong")
    provider.next_subject = provider.person(groups=[domain], preferred_username="right")
    press(page, "Switch")
    press(page, SINGLE_SIGN_ON)
    for text in ("Signed in as right", "<b>Notes</b>", "a program on this computer"):
        expect(main).to_contain_text(text)
    assert [each.query.get("prompt") for each in provider.received if "state" in each.query][-2:] == [None, "login"]
    expect(page.get_by_role("banner")).to_be_hidden()
    expect(page.get_by_label("Administration too")).not_to_be_checked()

    allow = page.get_by_role("button", name="Allow")
    page.get_by_label("APIs", exact=True).select_option("some")
    page.get_by_label(domain, exact=True).check()
    page.get_by_label("Reading only").press("Space")
    expect(allow).to_be_enabled()
    page.keyboard.press("Enter")
    assert allow.evaluate(STRAY_CLICKS) is None
    allow.click()
    page.wait_for_url(f"{back}?*")
    client = Client(server.url, ok(app.redeem(query_of(page.url)["code"], redirect_uri=back))["access_token"])
    assert [spec["domain"] for spec in client.catalog("spec_list")["specs"]] == [domain]
    assert [client.call(tools[name]).status_code for name in ("GET /pets", "POST /pets")] == [200, 404]

    page.goto(f"{server.url}/ui")
    choose(page, "Connected clients")
    row = page.get_by_role("row", name="Notes")
    expect(row).to_contain_text(f"apis/{domain}read-only")
    press(row, "Disconnect")
    agree(page, "Disconnect")
    expect(row).to_have_count(0)
    assert reason(client.get("/~access")) == (401, "bad_token")
    choose(page, "Sign out")
    expect(heading(page)).to_have_text("Sign in")
    page.reload()
    expect(heading(page)).to_have_text("Sign in")


# A double-click's second click, and a click just as the window comes to the front. One that counts makes it busy.
STRAY_CLICKS = """(button) => {
    button.dispatchEvent(new MouseEvent("click", { detail: 2 }));
    dispatchEvent(new Event("focus"));
    button.click();
    return button.ariaBusy;
}"""


def test_an_admin_sets_up_a_role_and_accounts_and_decides_a_persons_call(
    page, new_page, visit, server, admin, provider, api, domain
):
    tools = admin.tools(ok(admin.upload(document(PETS), domain=domain, baseUrl=api.url)))
    visit(f"/apis/{domain}?tab=credentials")
    press(page.get_by_role("group", name="default"), "Set")
    page.get_by_label("Type").select_option("OAuth2")
    page.get_by_label("Each caller uses their own account").check()
    expect(page.get_by_label("Redirect URI")).to_have_text(f"{server.url}/~oauth/connected/{domain}")
    for label, text in zip(("Client ID", "Client secret", "Issuer"), (*CLIENT.values(), provider.url), strict=True):
        page.get_by_label(label).fill(text)
    press(page, "Save credential")
    page.get_by_text("Each caller's own").wait_for()

    follow(page, "People")
    press(page, "New role")
    page.get_by_label("Name").fill(domain)
    page.get_by_label("Value").fill(domain)
    page.get_by_label("Effects").select_option("Any effect")
    press(page, "Add a scope")
    page.keyboard.type("**")
    hold = page.get_by_role("group", name="Scope 2")
    hold.get_by_label("Allow, deny or hold").select_option("Hold")
    hold.get_by_label("Effects").select_option("Writes and destructive")
    press(page, "Save role")
    press(page.get_by_role("row", name=f"{domain} groups"), "Edit")
    role = ok(admin.call("/system/role/get", name=domain))
    assert (role["match"], role["scopes"][1]["effect"]) == ({"groups": domain}, "approve")
    ok(admin.call("/system/role/write", role, description="From another tab"))
    press(page, "Save role")
    expect(page.get_by_role("alert")).to_contain_text("someone else has changed this")
    press(page, "Cancel")
    press(page.get_by_role("row", name="From another tab"), "Edit")
    press(page, "Add a claim")
    page.keyboard.type("groups")
    page.get_by_label("Value").last.fill("others")
    press(page, "Save role")
    page.get_by_text(f"{domain} or others").wait_for()

    theirs, provider.next_subject = new_page(), provider.person(groups=[domain], preferred_username="member")
    theirs.goto(f"{server.url}/ui#{tools['POST /pets']}")
    press(theirs, SINGLE_SIGN_ON)
    theirs.get_by_label("Try it").get_by_label("name").fill("Rex\u202e\u200b")
    send(theirs, "called with your own account")
    follow(theirs, "Connect it")
    theirs.get_by_text("Paste a token instead").click()
    theirs.get_by_label("Token").fill("their-token")
    press(theirs, "Save account")
    theirs.get_by_text("account is connected").wait_for()
    theirs.evaluate("history.go(-2)")
    press(theirs, "Send again")
    expect(theirs.get_by_label("Result")).to_contain_text("waits for someone else's approval")

    page.reload()
    follow(page, "Approvals, 1 waiting")
    follow(page, "Add a pet")
    expect(page.get_by_label("Request")).to_contain_text('"RexU+202E U+200B"')
    page.get_by_label("Note").fill("Just this once")
    assert api.received == []
    press(page, "Approve")
    expect(page.get_by_role("link", name="Approvals", exact=True)).to_have_count(2)
    press(theirs, "Send with the approval")
    expect(theirs.get_by_label("Result")).to_contain_text("HTTP 200")
    assert [each.headers["Authorization"] for each in api.received] == ["Bearer their-token"]
    visit(f"/activity?spec={domain}&outcome=ok")
    expect(page.get_by_role("row", name="member")).to_contain_text("Approved by")

    visit("/people?tab=people")
    press(page.get_by_role("row", name="member"), "Remove")
    agree(page, "Remove")
    page.get_by_text("Person removed").wait_for()
    press(theirs, "Send")
    expect(heading(theirs)).to_have_text("Sign in")


def test_a_held_admin_rotates_its_own_key_once_approved_and_stays_signed_in(page, visit, server, admin):
    holder = admin.holder(scope("**", "read call admin"), HOLD, owner="held")
    visit("/keys", holder.key)
    for is_approved in (False, True):
        press(page.get_by_role("row", name=holder.key_id), "Rotate")
        agree(page, "Rotate")
        if not is_approved:
            expect(page.get_by_role("status")).to_contain_text("waits for someone else's approval")
            [held] = ok(holder.call("/system/approval/list"))["items"][:1]
            ok(admin.call("/system/approval/decide", id=held["id"], approve=True))
    secret = page.get_by_label("Key", exact=True).inner_text()
    assert [each.get("/~access").status_code for each in (holder, Client(server.url, secret))] == [401, 200]
    page.reload()
    expect(heading(page)).to_have_text("Keys")
