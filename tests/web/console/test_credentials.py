from base64 import b64encode

import pytest
from playwright.sync_api import expect

from tests.support.api import PETS, Answer, Api, document
from tests.support.configs import http_mount
from tests.support.server import ok, refused
from tests.web.console.actions import agree, follow, press

KEY = {"type": "apiKey", "in": "header", "name": "X-Key"}


@pytest.fixture
def secured(admin, api, domain):
    """Uploads a document whose calls need the scheme `login`, and gives the path of a tool that reads."""

    def upload(scheme):
        described = document(PETS, components={"securitySchemes": {"login": scheme}}, security=[{"login": []}])
        return admin.tools(ok(admin.upload(described, domain=domain, name="pets", baseUrl=api.url)))["GET /pets"]

    return upload


def client_credentials(token_url):
    return {"type": "oauth2", "flows": {"clientCredentials": {"tokenUrl": token_url, "scopes": {}}}}


def enter(page, values, verb="Set", name="login"):
    press(page.get_by_role("group", name=name), verb)
    for label, value in values.items():
        control = page.get_by_role("dialog").get_by_label(label, exact=True)
        (control.select_option if label in ("Type", "Grant", "Secret", "Sent in") else control.fill)(value)


def save(page):
    agree(page, "Save credential")
    expect(page.get_by_role("dialog")).to_be_hidden()


def secret_names(admin, domain):
    listed = ok(admin.call("/system/secret/list", opts={"limit": 200}))["items"]
    return {each["name"] for each in listed if each["name"].startswith(f"{domain}/")}


@pytest.mark.parametrize(
    ("scheme", "values", "header", "start"),
    [
        (KEY | {"name": "Authorization"}, {"API key": "abc", "Prefix": "Token"}, "Authorization", "Token abc"),
        ({"type": "http", "scheme": "bearer"}, {"Token": "abc"}, "Authorization", "Bearer abc"),
        (
            {"type": "http", "scheme": "basic"},
            {"User name": "admin", "Password": 'a:"b'},
            "Authorization",
            "Basic " + b64encode(b'admin:a:"b').decode(),
        ),
        (KEY, {"Type": "hmac", "API key": "abc", "Secret key": "def"}, "X-Key", "abc"),
        (
            {"type": "http", "scheme": "ntlm"},
            {"Type": "awsSigV4", "Access key ID": "AK", "Secret access key": "s", "Region": "eu", "Service": "pets"},
            "Authorization",
            "AWS4-HMAC-SHA256 Credential=AK/",
        ),
    ],
    ids=["key", "bearer", "basic", "hmac", "aws"],
)
def test_each_form_gives_a_credential_that_its_test_sends(
    page, visit, secured, api, domain, scheme, values, header, start
):
    secured(scheme)
    visit(f"/apis/{domain}?tab=credentials")
    enter(page, values)
    save(page)
    press(page, "Test")
    agree(page, "Send")
    expect(page.get_by_label("Result")).to_contain_text("The API accepted it.")
    [request] = api.received
    assert request.method == "GET" and request.headers[header].startswith(start)


def test_a_refused_credential_fails_its_test_and_a_prefix_is_added_without_the_key(page, visit, secured, api, domain):
    secured(KEY)
    api.answer = lambda request: Answer({}, 200 if request.headers["X-Key"] == "token abc" else 401)
    visit(f"/apis/{domain}?tab=credentials")
    enter(page, {"API key": "abc"})
    save(page)
    for outcome in ("The credential was sent, and refused", "The API accepted it."):
        press(page, "Test")
        agree(page, "Send")
        expect(page.get_by_label("Result")).to_contain_text(outcome)
        page.keyboard.press("Escape")
        enter(page, {"Prefix": "token"}, "Edit")
        save(page)


@pytest.mark.also_in_firefox
def test_calls_follow_the_base_url_and_a_credential_moves_only_when_rebound(page, visit, admin, secured, api, domain):
    path = secured(KEY)
    visit(f"/apis/{domain}?tab=credentials")
    expect(page.locator(".finding")).to_contain_text("Set one under Credentials.")
    enter(page, {"API key": "open-sesame"})
    save(page)
    page.get_by_text(f"Sent only to {api.url}").wait_for()
    ok(admin.call(path))
    assert api.received[0].headers["X-Key"] == "open-sesame"

    with Api() as moved:
        follow(page, "Settings")
        page.get_by_label("Base URL").fill(moved.url)
        press(page, "Save, and use the spec's")
        page.get_by_text("until you rebind it").wait_for()
        refused(admin.call(path), 403, "permission_denied")
        follow(page, "See why")
        press(page, "Rebind")
        agree(page, "Rebind")
        page.get_by_role("group", name="login").get_by_text(f"Sent only to {moved.url}").wait_for()
        ok(admin.call(path))
        assert moved.received[0].headers["X-Key"] == "open-sesame"


def test_the_token_server_is_shown_and_rebind_approves_no_other(page, visit, admin, secured, api, domain):
    def token_origins():
        return ok(admin.get(f"/admin/specs/{domain}"))["settings"]["auth"]["login"]["tokenOrigins"]

    secured(client_credentials("https://first.invalid/token"))
    visit(f"/apis/{domain}?tab=credentials")
    enter(page, {"Client ID": "me", "Client secret": "hush", "Grant": "refresh"})
    expect(page.get_by_label("Client ID")).to_have_value("me")
    page.get_by_label("Grant").select_option("client")
    save(page)
    expect(page.get_by_role("group", name="login")).to_contain_text("goes to the token server at https://first.invalid")

    secured(client_credentials("https://second.invalid/token"))
    visit(f"/apis/{domain}?tab=credentials")
    press(page, "Rebind")
    expect(page.get_by_role("dialog")).to_contain_text(
        "From now on: The secret goes to the token server at https://sec"
    )
    secured(client_credentials("https://third.invalid/token"))
    agree(page, "Rebind")
    page.get_by_text("Nothing was changed").wait_for()
    assert token_origins() == ["https://first.invalid"]


def test_a_token_url_of_ones_own_gets_the_client_secret(page, visit, admin, secured, api, domain):
    path = secured(client_credentials("https://wrong.invalid/token"))
    with Api() as tokens:
        tokens.answer = Answer({"access_token": "fresh"})
        visit(f"/apis/{domain}?tab=credentials")
        enter(page, {"Client ID": "me", "Client secret": "hush", "Token URL": f"{tokens.url}/t", "Scopes": "a b"})
        expect(page.get_by_role("dialog")).to_contain_text(f"goes to the token server at {tokens.url}. Tokens")
        save(page)
        ok(admin.call(path))
    assert tokens.received[0].body == b"grant_type=client_credentials&scope=a+b"
    assert api.received[0].headers["Authorization"] == "Bearer fresh"


def test_a_shared_secret_is_never_replaced_or_deleted_and_remove_names_what_is_used_next(
    page, visit, admin, secured, api, domain
):
    path, shared = secured(KEY), f"{domain}/login"
    ok(admin.call("/system/secret/set", name=shared, value="shared"))
    admin.configure(domain, auth={"login": {"secret": shared}, "default": {"secret": shared}})
    visit(f"/apis/{domain}?tab=credentials")
    enter(page, {"Secret": "", "API key": "own"}, "Edit")
    save(page)
    assert secret_names(admin, domain) == {shared, f"{shared}-2"}

    press(page.get_by_role("group", name="login"), "Remove")
    expect(page.get_by_role("dialog")).to_contain_text("will use default in its place")
    agree(page, "Remove")
    expect(page.get_by_role("group", name="login")).to_contain_text("Not set")
    assert secret_names(admin, domain) == {shared}
    ok(admin.call(path))
    assert api.received[0].headers["Authorization"] == "Bearer shared"

    admin.configure(f"{domain}/pets", auth={"login": {"secret": shared}})
    press(page.get_by_role("group", name="default"), "Remove")
    expect(page.get_by_role("dialog")).to_contain_text("stays stored")
    agree(page, "Remove")
    expect(page.get_by_role("group", name="default")).to_contain_text("Not set")
    assert secret_names(admin, domain) == {shared}


def test_a_secret_that_a_mount_also_uses_is_left_to_it(page, visit, admin, secured, api, domain):
    secured(KEY)
    shared = f"{domain}/login"
    admin.configure(domain, auth={"login": {"secret": shared}}, **{"~secrets": {shared: "shared"}})
    ok(admin.post(f"/{domain}/~register", json=http_mount(api.url, authRef=shared) | {"path": domain}))
    visit(f"/apis/{domain}?tab=credentials")
    enter(page, {"Secret": "", "API key": "own"}, "Edit")
    save(page)
    assert secret_names(admin, domain) == {shared, f"{shared}-2"}
    ok(admin.call("/system/registry/delete", path=domain))


def test_an_account_whose_scheme_is_gone_is_told_which_there_are(page, visit, admin, secured, domain):
    secured(KEY)
    admin.configure(domain, auth={"login": {"perUser": True}})
    ok(admin.call("/system/account/set", domain=domain, value="mine"))
    admin.configure(domain, auth={"login": None, "default": {"perUser": True}})
    visit("/accounts")
    press(page.get_by_role("row").filter(has_text=domain), "Connect again")
    expect(page.get_by_role("status")).to_contain_text("must be one of: default")


def test_what_was_typed_can_be_saved_after_another_admins_change_is_told(page, visit, admin, secured, api, domain):
    path = secured(KEY)
    visit(f"/apis/{domain}?tab=credentials")
    enter(page, {"API key": "mine"})
    theirs = f"{domain}/theirs"
    admin.configure(domain, auth={"login": {"secret": theirs}}, **{"~secrets": {theirs: "theirs"}})
    agree(page, "Save credential")
    expect(page.get_by_role("alert")).to_contain_text("someone else has changed this")
    ok(admin.call(path))
    save(page)
    ok(admin.call(path))
    assert [request.headers["X-Key"] for request in api.received] == ["theirs", "mine"]


def test_a_collection_offers_to_rebind_the_credential_that_it_has_from_its_spec(page, visit, admin, secured, domain):
    path = secured(KEY)
    admin.configure(domain, auth={"login": {"secret": domain}}, **{"~secrets": {domain: "abc"}})
    with Api() as moved:
        admin.configure(f"{domain}/pets", baseUrl=moved.url)
        visit(f"/apis/{domain}/pets?tab=credentials&scope=collection")
        press(page, "Rebind")
        expect(page.get_by_role("dialog")).to_contain_text(f"Send login of {domain} to other addresses?")
        agree(page, "Rebind")
        page.get_by_text("Credential rebound").wait_for()
        ok(admin.call(path))
        assert moved.received[0].headers["X-Key"] == "abc"


def test_each_call_that_a_test_offers_names_its_collection(page, visit, admin, api, domain):
    for name in ("cats", "dogs"):
        ok(admin.upload(document({"GET /me": {}}), domain=domain, name=name, baseUrl=api.url))
    admin.configure(domain, auth={"default": {"secret": domain}}, **{"~secrets": {domain: "abc"}})
    visit(f"/apis/{domain}?tab=credentials")
    press(page, "Test")
    expect(page.get_by_role("option")).to_have_text([f"{name}: GET /me at {api.url}" for name in ("cats", "dogs")])
