import pytest
from playwright.sync_api import expect

from tests.support.api import PETS, document, json_content, parameter
from tests.support.hosted import Hosted
from tests.support.server import eventually, ok, scope
from tests.web.console.actions import follow, heading, press

HOSTILE = (
    "<img src={url}/a onerror=alert(1)><script>alert(2)</script> [run](javascript:alert(3)) "
    '<a href="javascript:alert(4)">go</a> ![seen]({url}/b) "\'></textarea><svg onload=alert(5)>'
)


def test_search_works_from_the_keyboard_and_back_returns_to_it(page, visit, admin, domain):
    ok(admin.upload(document({"GET /zeppelins": {"summary": "List zeppelins"}}), domain=domain))
    visit("/")
    page.keyboard.press("/")
    page.keyboard.type("zepp")
    page.keyboard.press("ArrowDown")
    expect(heading(page)).to_have_text("Results for “zeppelins”")
    expect(page.locator("a.row")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("List zeppelins")
    page.go_back()
    expect(page.get_by_label("Search endpoints")).to_have_value("zepp")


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


@pytest.mark.also_in_firefox
def test_arrow_keys_lead_through_a_filter_and_show_more_and_back_keeps_both(page, visit, admin, domain):
    operations = {f"GET /things/n{n:03}": {"summary": f"Thing {n}", "tags": [f"tag{n}"]} for n in range(130)}
    ok(admin.upload(document(operations), domain=domain))
    visit(f"/apis/{domain}")
    page.get_by_role("link", name="All endpoints").focus()
    page.keyboard.press("Tab")
    page.keyboard.type("thing")
    page.keyboard.press("ArrowDown")
    expect(page.locator("a.row").first).to_be_focused()
    page.locator("a.row").last.focus()
    for key in ("ArrowDown", "Enter", "Enter"):
        page.keyboard.press(key)
    expect(heading(page)).to_have_text("Thing 100")
    page.evaluate("history.back()")
    expect(page.locator("a.row")).to_have_count(130)
    expect(page.get_by_role("link", name="Thing 100")).to_be_in_viewport()
    page.keyboard.press("f")
    expect(page.locator("input:focus")).to_have_value("thing")


def test_long_texts_get_a_heading_of_words_and_can_be_read_whole(page, visit, admin, domain):
    about = "Returns the accounts that are connected to yours. " + "It says more. " * 10
    fields = {f"field{n}": {"type": "string", "description": "A sentence. " * 60 + f"End {n}."} for n in range(40)}
    reply = json_content({"type": "array", "items": {"type": "object", "properties": fields}})
    operation = {
        "summary": about,
        "description": "> [!NOTE]\n> Mind the gap.",
        "tags": ["accounts"],
        "responses": {"200": {"description": "ok", **reply}},
    }
    tags = [{"name": "accounts", "description": "First line.\n\nThe tag's last line."}]
    [path] = admin.tools(ok(admin.upload(document({"GET /accounts": operation}, tags=tags), domain=domain))).values()
    visit(path)
    expect(heading(page)).to_have_text("Returns the accounts that are connected to yours")
    expect(page.locator("blockquote.info p")).to_have_text(["note", "Mind the gap."])
    press(page.locator(".node", has_text="field39").last, "Read all")
    page.get_by_text("End 39.").wait_for()
    follow(page.get_by_label("Breadcrumbs"), "accounts")
    expect(page.get_by_label("Tags")).to_be_visible()
    press(page, "Read all")
    page.get_by_text("The tag's last line.").wait_for()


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
    ok(admin.call("/system/sk/write", owner=text[:200], scopes=[scope("apis/**")]))

    def check():
        expect(page.get_by_role("main")).to_contain_text("<script>alert(2)</script>")
        assert page.locator("main :is(img, script, b, [onload], [onerror], a[href^=javascript])").count() == 0

    visit(path)
    press(page, "Fill in an example")
    press(page, "Send")
    expect(page.get_by_label("Reply body")).to_contain_text("<img")
    check()
    tabs = [f"/apis/{domain}?tab={tab}" for tab in ("", "document", "revisions", "credentials", "settings")]
    for address in [*tabs, f"{path}?view=agent", "/", "/search?q=script", "/keys"]:
        visit(address)
        check()
    assert api.received == []


def test_search_says_why_it_goes_by_words_alone(page, tmp_path):
    with Hosted(tmp_path / "home", embeddings=tmp_path) as server:
        eventually(lambda: server.admin.catalog("info")["search"]["meaning"] == "off")
        page.goto(f"{server.url}/ui#/search?q=pets")
        page.get_by_label("Key").fill(server.admin.key)
        page.keyboard.press("Enter")
        expect(page.locator(".notice")).to_contain_text("Set SPECBRIDGE_EMBEDDINGS to")


def test_results_tell_collections_apart_and_a_phone_has_the_menu_beside_search(page, visit, admin, domain):
    for name in ("old", "new"):
        ok(admin.upload(document({"GET /kites": {"tags": ["toys"]}}), domain=domain, name=name))
    page.set_viewport_size({"width": 375, "height": 700})
    visit(f"/search?q=kites&spec={domain}")
    assert sorted(page.locator(".row .aside").all_inner_texts()) == [f"{domain} / new / toys", f"{domain} / old / toys"]
    search, menu = (page.get_by_label(label).bounding_box() for label in ("Search endpoints", "Your menu"))
    assert abs(search["y"] - menu["y"]) < search["height"] / 2
