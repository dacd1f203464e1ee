import httpx
from playwright.sync_api import expect

from tests.support.api import PETS, document, json_content, parameter
from tests.support.server import ADMIN_KEY, ok, refused, scope
from tests.web.console.actions import follow, press

HOSTILE = (
    "<img src={url}/a onerror=alert(1)><script>alert(2)</script> [run](javascript:alert(3)) "
    '<a href="javascript:alert(4)">go</a> ![seen]({url}/b) "\'></textarea><svg onload=alert(5)>'
)


def test_only_its_own_files_are_served_without_a_key_and_under_a_strict_policy(server):
    with httpx.Client(base_url=server.url, trust_env=False) as anyone:
        policy = anyone.get("/ui").headers["content-security-policy"]
        assert "frame-ancestors 'none'" in policy and "trusted-types 'none'" in policy and "unsafe" not in policy
        assert anyone.get("/ui/main.js").headers["content-type"].startswith("text/javascript")
        for path in ("/ui/absent.js", "/ui/%2e%2e/console.py", "/ui/core", "/ui/%00"):
            refused(anyone.get(path), 404, "not_found")


def test_a_wrong_key_is_explained_and_a_right_one_lasts_until_sign_out(page, server):
    page.goto(f"{server.url}/ui")
    page.get_by_label("Key").fill("wrong")
    press(page, "Sign in")
    expect(page.get_by_role("alert")).to_contain_text("not valid")
    page.get_by_label("Key").fill(ADMIN_KEY)
    press(page, "Sign in")
    expect(page.get_by_role("heading", level=1)).to_have_text("APIs")
    page.reload()
    press(page, "Sign out")
    expect(page.get_by_role("heading", level=1)).to_have_text("Sign in")
    assert page.evaluate("sessionStorage.length + localStorage.length") == 0


def test_search_works_from_the_keyboard_and_back_returns_to_it(page, visit, admin, domain):
    ok(admin.upload(document({"GET /zeppelins": {"summary": "List zeppelins"}}), domain=domain))
    visit("/")
    page.keyboard.press("/")
    page.keyboard.type("zeppelins")
    expect(page.get_by_role("heading", level=1)).to_have_text("Results for “zeppelins”")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("List zeppelins")
    page.go_back()
    expect(page.get_by_label("Search endpoints")).to_have_value("zeppelins")


def test_a_slow_page_does_not_replace_a_newer_one(page, visit):
    held = []
    visit("/")
    page.route("**/system/sk/list", lambda route: held.append(route))
    with page.expect_request("**/system/sk/list"):
        follow(page.get_by_role("banner"), "Keys")
    follow(page.get_by_role("banner"), "Activity")
    expect(page.get_by_role("heading", level=1)).to_have_text("Activity")
    with page.expect_request_finished():
        held[0].continue_()
    page.evaluate("fetch('/healthz').then(() => {})")
    expect(page.get_by_role("heading", level=1)).to_have_text("Activity")


def test_a_key_that_is_no_admin_gets_only_what_it_can_use(page, visit, admin, domain):
    ok(admin.upload(document({"GET /other": {}}), domain=domain, name="another"))
    ok(admin.upload(document(PETS), domain=domain, name="pets"))
    reader = admin.holder(scope(f"apis/{domain}/**", effects=["read"]), scope("system/**", "read"))
    visit("/", reader.key)
    expect(page.get_by_role("navigation", name="Main")).to_have_text("APIs")
    follow(page, domain)
    follow(page, "pets")
    follow(page, "staff")
    expect(page.locator("a.row")).to_have_text(["GETList wages/wages"])
    expect(page.get_by_text("Settings")).to_have_count(0)
    visit("/keys")
    expect(page.get_by_role("heading", name="Not found")).to_be_visible()

    ok(admin.call("/system/sk/delete", id=reader.key_id))
    follow(page, "See all APIs")
    expect(page.get_by_role("alert")).to_contain_text("not valid")


def test_a_tool_reads_as_a_tree_with_cycles_and_exactly_as_the_agent_gets_it(page, visit, admin, domain):
    reference = {"$ref": "#/components/schemas/Comment"}
    comment = {"type": "object", "properties": {"text": {"type": "string"}, "parent": reference}}
    operation = {
        "description": "Some **bold** text.\n\n- one\n- <code>two</code>",
        "responses": {"200": {"description": "ok", **json_content(reference)}},
    }
    described = document({"GET /comment": operation}, components={"schemas": {"Comment": comment}})
    [path] = admin.tools(ok(admin.upload(described, domain=domain))).values()
    visit(path)
    expect(page.locator(".prose li")).to_have_text(["one", "two"])
    reply = page.get_by_role("region", name="Reply")
    for _ in range(2):
        reply.get_by_role("button", name="parent").last.click()
    expect(reply.get_by_text("recursive")).to_have_count(3)

    press(page, "What the agent sees")
    press(page, "DSL")
    page.reload()
    dsl = admin.get(f"{path}/~help", headers={"accept": "text/plain"}).text
    assert page.get_by_label("Agent's view").text_content() == dsl


def test_a_reply_that_is_a_list_says_so(page, visit, admin, domain):
    visit(admin.tools(ok(admin.upload(document(PETS), domain=domain)))["GET /pets"])
    expect(page.get_by_role("region", name="Reply").locator(".type")).to_have_text(["object[]", "string", "string"])


def test_a_hostile_document_stays_text_on_every_page(page, visit, admin, api, domain):
    text = HOSTILE.format(url=api.url)
    texts = {"title": text, "description": text, "examples": [text]}
    field = {"type": "string", "enum": [text], "default": text, **texts}
    content = json_content({"type": "object", "required": [text], "properties": {text: field}, **texts})
    operation = {
        "operationId": text,
        "summary": text,
        "description": text,
        "tags": [text],
        "parameters": [parameter(text, type="string", **texts), {"$ref": f"#/{text}"}],
        "requestBody": {"required": True, **content},
        "responses": {"200": {"description": text, **content}},
    }
    hostile = document(
        {"POST /<b>": operation},
        info={"title": text, "version": text, "description": text},
        tags=[{"name": text, "description": text}],
        components={"securitySchemes": {text: {"type": "http", "scheme": "bearer", "description": text}}},
    )
    [path] = admin.tools(ok(admin.upload(hostile, domain=domain, name=text))).values()
    admin.configure(domain, mock=True, instructions=text)
    admin.holder(scope("apis/**"), owner=text[:200])

    def check():
        expect(page.get_by_role("main")).to_contain_text("<script>alert(2)</script>")
        assert page.locator("main :is(img, script, b, [onload], [onerror], a[href^=javascript])").count() == 0

    visit(path)
    press(page, "Send")
    expect(page.get_by_label("Reply body")).to_contain_text("<img")
    check()
    tabs = [f"/apis/{domain}?tab={tab}" for tab in ("", "document", "revisions", "credentials", "settings")]
    for address in [*tabs, f"{path}?view=agent", "/", "/search?q=script", "/keys"]:
        visit(address)
        check()
    assert api.received == []
