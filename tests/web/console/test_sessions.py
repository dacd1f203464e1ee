"""Signing in and out, the console's address, and what a narrow key is offered."""

import httpx
import pytest
from playwright.sync_api import expect

from tests.support.api import PETS, Answer, Api, document
from tests.support.server import ADMIN_KEY, ok, refused, scope
from tests.web.console.actions import choose, copied, follow, heading, press


def sign_in(page, key=ADMIN_KEY):
    page.get_by_label("Key").fill(key)
    press(page, "Sign in")


def test_only_its_own_files_are_served_without_a_key_and_under_a_strict_policy(server):
    with httpx.Client(base_url=server.url, trust_env=False) as anyone:
        policy = anyone.get("/ui").headers["content-security-policy"]
        assert "frame-ancestors 'none'" in policy and "trusted-types 'none'" in policy and "unsafe" not in policy
        assert anyone.get("/ui/main.js").headers["content-type"].startswith("text/javascript")
        for path in ("/ui/absent.js", "/ui/%2e%2e/console.py", "/ui/core", "/ui/%00"):
            refused(anyone.get(path), 404, "not_found")


def test_a_wrong_key_is_explained_and_a_right_one_lasts_until_sign_out(page, server):
    page.goto(server.url)
    sign_in(page, "wrong")
    expect(page.get_by_role("alert")).to_contain_text("not valid")
    sign_in(page)
    expect(heading(page)).to_have_text("APIs")
    page.reload()
    choose(page, "Sign out")
    expect(heading(page)).to_have_text("Sign in")
    assert page.evaluate("sessionStorage.length + localStorage.length") == 0


def test_back_after_signing_out_does_not_bring_a_working_console_out_of_the_cache(page, visit, server):
    visit("/keys")
    page.evaluate("addEventListener('pageshow', (e) => sessionStorage.wasCached = e.persisted, { capture: true })")
    page.goto(f"{server.url}/livez")
    page.goto(f"{server.url}/ui")
    choose(page, "Sign out")
    expect(heading(page)).to_have_text("Sign in")
    page.evaluate("history.go(-2)")
    page.wait_for_url("**/ui#/keys")
    expect(heading(page)).to_have_text("Sign in")
    assert page.evaluate("sessionStorage.wasCached") == "true"


@pytest.mark.also_in_firefox
def test_it_works_under_a_path_prefix(page, server, admin, domain):
    ok(admin.upload(document(PETS), domain=domain))
    admin.configure(domain, mock=True)

    def forward(request):
        if not request.target.startswith("/tools/bridge/"):
            return Answer({}, status=404)
        target, headers = request.target.removeprefix("/tools/bridge"), dict(request.headers)
        reply = direct.request(request.method, target, headers=headers, content=request.body)
        return Answer(reply.content, reply.status_code, {name.title(): text for name, text in reply.headers.items()})

    with httpx.Client(base_url=server.url, trust_env=False) as direct, Api() as proxy:
        proxy.answer = forward
        page.goto(f"{proxy.url}/tools/bridge/")
        sign_in(page)
        page.get_by_label("Filter by name").fill(domain)
        follow(page, domain)
        follow(page, "List wages")
        press(page, "Send")
        expect(page.get_by_label("Result")).to_contain_text("Mock")
        press(page, "Copy as curl")
        assert f"{proxy.url}/tools/bridge/apis/{domain}/" in copied(page)
        assert [target for target in proxy.targets if not target.startswith("/tools/bridge/")] == []


def test_a_key_that_is_no_admin_gets_only_what_it_can_use(page, visit, admin, domain):
    ok(admin.upload(document({"GET /other": {}}), domain=domain, name="another"))
    ok(admin.upload(document(PETS), domain=domain, name="pets"))
    with admin.holder(scope(f"apis/{domain}/**", "read", effects=["read"]), scope("system/**", "read")) as reader:
        visit("/", reader.key)
    expect(page.get_by_role("navigation", name="Main")).to_have_text("APIsMountsDevicesStoresFiles")
    follow(page, domain)
    follow(page, "pets")
    follow(page, "staff")
    expect(page.locator("a.row")).to_have_text(["GETList wages/wages"])
    expect(page.get_by_text("Settings")).to_have_count(0)
    follow(page, "List wages")
    page.get_by_text("may not call it").wait_for()
    expect(page.get_by_role("main").get_by_role("button")).to_have_text(["Reference", "What the agent sees"])
    visit("/keys")
    expect(page.get_by_role("heading", name="Not found")).to_be_visible()

    ok(admin.call("/system/sk/delete", id=reader.key_id))
    follow(page, "See all APIs")
    expect(page.get_by_role("alert")).to_contain_text("not valid")
