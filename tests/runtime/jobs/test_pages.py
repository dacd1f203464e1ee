import json
import time

import pytest

from benchmarks.harness.mcp import Mcp
from tests.support.api import Answer, Api, document, json_content, parameter
from tests.support.hosted import Hosted
from tests.support.server import Client, eventually, ok, refused, scope
from tests.support.steps import CREDENTIAL, audit, bind_credential

ROWS = [{"id": number} for number in range(1, 8)]
SIZE = 3


def listing(*parameters, **reply):
    """A list's operation. The reply's fields are given by their types or schemas."""
    fields = {name: {"type": kind} if isinstance(kind, str) else kind for name, kind in reply.items()}
    content = json_content({"type": "object", "properties": fields}) if fields else {}
    return {"parameters": list(parameters), "responses": {"200": {"description": "ok", **content}}}


def rows_from(start):
    """A page, and where the next one starts."""
    start = int(start)
    return ROWS[start : start + SIZE], start + SIZE if start + SIZE < len(ROWS) else None


def by_link(request):
    rows, after = rows_from(request.query.get("from", 0))
    return Answer(
        rows, headers={"Link": f'</rows?from=0>; rel="first", </rows?from={after}>; rel="next"'} if after else {}
    )


def by_url(request):
    rows, after = rows_from(request.query.get("from", 0))
    return Answer({"next": after and f"http://{request.headers['Host']}/rows?from={after}", "results": rows})


def by_url_behind_a_proxy(request):
    rows, after = rows_from(request.query.get("from", 0))
    return Answer({"links": {"next": after and f"http://backend.invalid:8000/rows?from={after}"}, "data": rows})


def by_token(request):
    rows, after = rows_from(request.query.get("pageToken", "t/0")[2:])
    return Answer({"warnings": ["old"], "files": rows} | ({"nextPageToken": f"t/{after}"} if after else {}))


def by_nested_cursor(request):
    rows, after = rows_from(request.query.get("cursor", 0))
    return Answer({"ok": True, "members": rows, "response_metadata": {"next_cursor": str(after or "")}})


def by_header(request):
    rows, after = rows_from(request.query.get("cursor", 0))
    return Answer(rows, headers={"X-Next-Cursor": after} if after else {})


def by_page(request):
    return Answer(rows_from((int(request.query.get("page", 1)) - 1) * SIZE)[0])


def by_page_until_404(request):
    rows = rows_from((int(request.query.get("page", 1)) - 1) * SIZE)[0]
    return Answer({"items": rows}) if rows else Answer({"detail": "Invalid page."}, 404)


def by_page_from_zero(request):
    number = int(request.query.get("page", 0))
    return Answer({"content": rows_from(number * SIZE)[0], "number": number, "totalPages": 3})


def by_page_from_one_unsaid(request):
    return by_page(request)


def by_page_from_zero_unsaid(request):
    return Answer(rows_from(int(request.query.get("page", 0)) * SIZE)[0])


def by_offset(request):
    return Answer({"entries": rows_from(request.query.get("offset", 0))[0], "total_count": len(ROWS)})


def by_last_id(request):
    rows, after = rows_from(request.query.get("starting_after", 0))
    return Answer({"data": rows, "has_more": after is not None})


PAGE = parameter("page", type="integer", minimum=1)
KINDS = {
    by_link: (listing(), 3),
    by_url: (listing(PAGE, next={"type": "string", "format": "uri"}, results="array"), 3),
    by_url_behind_a_proxy: (listing(), 3),
    by_token: (listing(parameter("pageToken"), nextPageToken="string", warnings="array", files="array"), 3),
    by_nested_cursor: (listing(parameter("cursor")), 3),
    by_header: (listing(parameter("cursor")), 3),
    by_page: (listing(PAGE), 4),
    by_page_until_404: (listing(PAGE), 4),
    by_page_from_zero: (listing(parameter("page", type="integer", default=0)), 4),
    by_page_from_one_unsaid: (listing(parameter("page", type="integer")), 5),
    by_page_from_zero_unsaid: (listing(parameter("page", type="integer")), 4),
    by_offset: (listing(parameter("offset", type="integer")), 3),
    by_last_id: (listing(parameter("starting_after")), 3),
}


@pytest.fixture
def rows(upload, api):
    """Serves a list in one of the ways above, and gives its tool."""

    def rows(answer, **others):
        api.answer = answer
        return upload({"GET /rows": KINDS[answer][0]} | others).tools["GET /rows"]

    return rows


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.__name__)
def test_a_list_is_read_to_its_end_or_in_parts(admin, api, rows, kind):
    tool = rows(kind)
    assert ok(admin.call(tool, {"~pages": 50})) == {"items": ROWS, "pages": 3}
    assert len(api.received) == KINDS[kind][1]

    first = ok(admin.call(tool, {"~pages": 1}))
    second = ok(admin.call(tool, {"~next": first["next"]}))
    rest = ok(admin.call(tool, {"~next": second["next"], "~pages": 9}))
    assert [first["items"], second["items"], rest["items"]] == [ROWS[:3], ROWS[3:6], ROWS[6:]]
    assert "next" not in rest


def test_it_goes_on_from_the_page_that_was_asked_for(admin, rows):
    assert ok(admin.call(rows(by_page), {"page": 2, "~pages": 9}))["items"] == ROWS[3:]


def test_an_empty_list_has_no_items(admin, api, rows):
    tool = rows(by_token)
    api.answer = Answer({})
    assert ok(admin.call(tool, {"~pages": 9})) == {"items": [], "pages": 1}


def test_a_selection_applies_to_all_pages_and_next_is_kept(admin, rows):
    response = admin.call(rows(by_link), {"~pages": 2, "~select": "items[].id"})
    assert ok(response) == [1, 2, 3, 4, 5, 6]
    assert response.headers["x-specbridge-next"].startswith("next_") and "link" not in response.headers


def test_every_entrance_follows_pages(admin, rows):
    tool = rows(by_token)
    assert admin.catalog("invoke_read", toolPath=tool, pages=9)["body"]["items"] == ROWS
    mcp = Mcp(admin, f"{tool.rpartition('/')[0]}/~mcp?tools=all")
    [offered] = [each for each in mcp.tools().values() if "pageToken" in each.input_schema["properties"]]
    assert "pages" in offered.input_schema["properties"] and "wait" not in offered.input_schema["properties"]
    assert json.loads(mcp.call(offered.name, {"pages": 9}).content[0].text)["body"]["items"] == ROWS
    script = f"len((await call({tool!r}, {{'~pages': 9}}))['items'])"
    assert admin.catalog("run", code=script)["result"] == len(ROWS)


def test_an_apis_own_argument_keeps_its_name_over_mcp(admin, api, upload):
    tool = upload({"GET /rows": listing(PAGE, parameter("pages"))}).tools["GET /rows"]
    mcp = Mcp(admin, f"{tool.rpartition('/')[0]}/~mcp?tools=all")
    [name] = [
        name for name, each in mcp.tools().items() if "page" in each.input_schema["properties"] and "rows" in name
    ]
    mcp.call(name, {"pages": "1-3"})
    assert api.targets == ["/rows?pages=1-3"]


def test_help_and_inspect_mention_paging_only_where_it_fits(admin, upload):
    tools = upload({"GET /rows": KINDS[by_token][0], "GET /row": listing(name="string")}).tools
    shown = {"type": "cursor", "parameter": "pageToken", "next": "nextPageToken", "items": "files"}
    inspected = admin.catalog("inspect", toolPath=tools["GET /rows"])
    assert inspected["pagination"] == shown and list(inspected["controls"]) == ["pages", "next"]
    assert ok(admin.get(f"{tools['GET /rows']}/~help"))["cmds"][0]["pagination"] == shown
    for accept in ("text/plain", "text/markdown"):
        assert "~pages" in admin.get(f"{tools['GET /rows']}/~help", headers={"accept": accept}).text
        assert "~pages" not in admin.get(f"{tools['GET /row']}/~help", headers={"accept": accept}).text


def test_an_override_corrects_the_guess_also_in_a_body(admin, api, upload, domain):
    body = {"type": "object", "properties": {"q": {"type": "string"}, "resume": {"type": "integer"}}}
    tool = upload({"POST /find": {"requestBody": json_content(body)}}).tools["POST /find"]

    def find(request):
        found, after = rows_from(json.loads(request.body).get("resume", 0))
        return Answer({"tags": list(range(20)), "hit": {"list": found}, "more": {"at": after}})

    api.answer = find
    assert admin.call(tool, {"~pages": 9}).json()["reason"] == "not_read_only" and not api.received
    paging = {"type": "cursor", "parameter": "body.resume", "next": "more.at", "items": "hit.list"}
    admin.configure(domain, overrides={"POST /find": {"effect": "read", "pagination": paging}})
    assert ok(admin.call(tool, {"body": {"q": "a"}, "~pages": 9}))["items"] == ROWS
    assert json.loads(api.received[-1].body) == {"q": "a", "resume": 6}

    wrong = {"overrides": {"POST /find": {"pagination": {"type": "cursor", "parameter": None}}}}
    assert "needs the `parameter`" in refused(
        admin.patch(f"/admin/specs/{domain}", json=wrong), 400, "invalid_argument"
    )


@pytest.mark.parametrize(
    ("kind", "answer", "items"),
    [
        (by_page, lambda _: Answer(ROWS[:3]), ROWS[:3]),
        (by_link, lambda _: Answer(ROWS[:3], headers={"Link": "</rows>; rel=next"}), ROWS[:3]),
        (by_token, lambda _: Answer({"files": [], "nextPageToken": "same"}), []),
    ],
    ids=["page ignored", "link to itself", "same cursor"],
)
def test_an_api_that_goes_round_is_not_followed(admin, api, rows, kind, answer, items):
    tool = rows(kind)
    api.answer = answer
    result = ok(admin.call(tool, {"~pages": 1000}))
    assert result["items"] == items and "next" not in result and len(api.received) == 2


def test_a_long_loop_is_noticed_across_calls(admin, api, rows):
    tool = rows(by_nested_cursor)
    api.answer = lambda request: by_nested_cursor(request) if request.query.get("cursor") != "6" else looping
    looping = Answer({"members": ROWS[6:], "response_metadata": {"next_cursor": "3"}})
    results = [ok(admin.call(tool, {"~pages": 1}))]
    while "next" in results[-1] and len(results) < 10:
        results.append(ok(admin.call(tool, {"~next": results[-1]["next"]})))
    assert [item for result in results for item in result["items"]] == ROWS
    assert results[-1]["error"]["reason"] == "page_loop"


def test_a_failure_part_way_keeps_what_was_read(admin, api, rows):
    tool = rows(by_link)
    api.answer = lambda request: Answer({"why": "busy"}, 503) if request.query.get("from") == "6" else by_link(request)
    response = admin.call(tool, {"~pages": 9})
    result = ok(response)
    assert result["items"] == ROWS[:6] and result["error"]["upstream"] == {"status": 503, "body": {"why": "busy"}}
    assert response.headers["x-specbridge-incomplete"] == "upstream_refused"
    api.answer = by_link
    assert ok(admin.call(tool, {"~next": result["next"]}))["items"] == ROWS[6:]


def test_a_refused_page_says_when_to_go_on(admin, api, rows):
    tool = rows(by_link)
    api.answer = lambda request: Answer({}, 429, {"Retry-After": "40"}) if request.query else by_link(request)
    assert ok(admin.call(tool, {"~pages": 9}))["error"]["details"]["retryAfterSeconds"] == 40


def test_time_that_runs_out_during_a_page_is_no_failure(admin, api, rows):
    tool = rows(by_link)
    api.answer = lambda request: time.sleep(2 if request.query else 0) or by_link(request)
    result = ok(admin.call(tool, {"~pages": 9, "~timeout": 1}))
    assert result == {"items": ROWS[:3], "pages": 1, "next": result["next"]}


def test_a_script_is_told_of_a_next_that_its_selection_dropped(admin, rows):
    tool = rows(by_link)

    def run(pages, selection):
        return admin.catalog("run", code=f"await call({tool!r}, {{'~pages': {pages}, '~select': {selection!r}}})")

    [note] = run(1, "items")["notes"]
    assert ok(admin.call(tool, {"~next": note.split()[-1]}))["items"] == ROWS[3:6]
    assert "notes" not in run(9, "items") and "notes" not in run(1, "[items, next]")


@pytest.mark.parametrize("controls", [{"pages": 0}, {"pages": 2, "wait": 2}, {"next": "lost"}, {"timeout": 10**6}])
def test_an_error_names_a_control_field_as_its_caller_wrote_it(admin, rows, controls):
    tool, name = rows(by_link), next(iter(controls))
    assert f"`{name}`" in admin.call("/catalog/invoke", controls, toolPath=tool).json()["message"]
    assert f"`~{name}`" in admin.call(tool, {f"~{each}": value for each, value in controls.items()}).json()["message"]


def test_a_failure_of_the_first_page_is_the_calls_failure(admin, api, rows):
    tool = rows(by_page)
    api.answer = Answer({}, 404)
    refused(admin.call(tool, {"~pages": 9}), 404, "not_found")


def test_a_link_to_another_origin_is_not_followed(admin, api, rows, domain):
    tool = rows(by_link)
    bind_credential(admin, domain)
    with Api() as other:
        api.answer = Answer(ROWS[:3], headers={"Link": f'<{other.url}/steal>; rel="next"'})
        result = ok(admin.call(tool, {"~pages": 9}))
    assert result["items"] == ROWS[:3] and result["error"]["reason"] == "not_followed"
    assert not other.received and len(api.received) == 1


def test_a_link_gives_no_access_that_the_caller_lacks(admin, api, rows, domain):
    tool = rows(by_link, **{"GET /wages": {"tags": ["staff"]}})
    api.answer = lambda request: Answer(
        [request.target], headers={"Link": "</wages>; rel=next"} if "rows" in request.target else {}
    )
    narrow = admin.holder(scope(tool[1:]))
    assert ok(narrow.call(tool, {"~pages": 9}))["error"]["reason"] == "not_followed" and api.targets == ["/rows"]
    assert ok(admin.call(tool, {"~pages": 9}))["items"] == ["/rows", "/wages"]


def test_a_key_in_the_query_is_sent_with_each_page_and_never_shown(admin, api, upload, domain):
    schemes = {"securitySchemes": {"key": {"type": "apiKey", "in": "query", "name": "key"}}}
    tool = upload({"GET /rows": listing()}, components=schemes, security=[{"key": []}]).tools["GET /rows"]
    ok(admin.call("/system/secret/set", name=domain, value=CREDENTIAL))
    admin.configure(domain, auth={"key": {"secret": domain}})

    def echoing(request):
        found, after = rows_from(request.query.get("from", 0))
        url = f"/rows?key={request.query['key']}&from={after}"
        return Answer({"items": [row | {"self": url} for row in found], "next_url": after and url})

    api.answer = echoing
    response = admin.call(tool, {"~pages": 9})
    assert len(ok(response)["items"]) == len(ROWS) and CREDENTIAL not in response.text
    assert [request.target.count(f"key={CREDENTIAL}") for request in api.received] == [1, 1, 1]


def test_each_page_is_audited_and_counts_against_the_rate_limit(admin, api, rows, domain):
    tool = rows(by_link)
    agent = admin.holder(scope(f"apis/{domain}/**"), rateLimit="2/hour")
    result = ok(agent.call(tool, {"~pages": 9}))
    assert result["items"] == ROWS[:6] and result["error"]["code"] == "rate_limited" and len(api.received) == 2
    records = eventually(lambda: (found := audit(admin, keyId=agent.key_id)) and len(found) == 3 and found)
    [whole] = [record for record in records if "parentId" not in record]
    assert whole["reason"] == "incomplete"
    assert sorted(r["outcome"] for r in records if r.get("parentId") == whole["callId"]) == ["ok", "rate_limited"]


def test_a_revoked_key_gets_no_further_page(admin, api, rows, domain):
    tool, agent = rows(by_link), admin.holder(scope(f"apis/{domain}/**"))

    def revoking(request):
        ok(admin.call("/system/sk/delete", id=agent.key_id))
        return by_link(request)

    api.answer = revoking
    assert ok(agent.call(tool, {"~pages": 9}))["error"]["code"] == "permission_denied" and len(api.received) == 1


def test_next_is_for_its_key_tool_and_arguments(admin, api, rows, domain):
    tool = rows(by_page)
    handle = ok(admin.call(tool, {"~pages": 1}))["next"]
    assert admin.holder(scope(f"apis/{domain}/**")).call(tool, {"~next": handle}).json()["reason"] == "no_such_next"
    assert admin.call(tool, {"~next": "\0"}).json()["reason"] == "no_such_next"
    assert admin.call(tool, {"~next": handle, "page": 3}).json()["reason"] == "next_of_another_call"
    assert ok(admin.call(tool, {"~next": handle, "~dry_run": True}))["url"] == f"{api.url}/rows?page=2"
    assert len(api.received) == 1


@pytest.mark.parametrize(
    ("controls", "words"),
    [
        ({"~pages": 0}, "from 1 to 1000"),
        ({"~pages": "all"}, "from 1 to 1000"),
        ({"~pages": 2, "~stream": {}}, "cannot be combined"),
        ({"~stream": {"event": 1}}, '"events"'),
        ({"~wait": 301}, "SPECBRIDGE_MAX_CALL_SECONDS"),
        ({"~timeout": -1}, "above 0"),
    ],
)
def test_a_bad_control_field_sends_nothing(admin, api, rows, controls, words):
    assert words in refused(admin.call(rows(by_page), controls), 400, "invalid_argument") and not api.received


def test_an_upstream_cannot_speak_for_the_service(admin, api, rows):
    tool = rows(by_page)
    api.answer = Answer([], headers={"X-Specbridge-Next": "next_x", "X-Specbridge-Incomplete": "x"})
    assert not [name for name in admin.call(tool).headers if name.startswith("x-specbridge")]


def test_a_mock_has_one_page(admin, api, upload, domain):
    files = {"type": "array", "items": {"type": "object", "properties": {"name": {"const": "a"}}}}
    tool = upload({"GET /rows": listing(parameter("pageToken"), nextPageToken="string", files=files)}).tools[
        "GET /rows"
    ]
    admin.configure(domain, mock=True)
    result = ok(admin.call(tool, {"~pages": 9}))
    assert result["items"][0] == {"name": "a"} and "next" not in result and not api.received


def test_next_works_on_another_replica_and_pages_stop_at_the_size_limit(tmp_path, postgres, api):
    settings = {"database_url": postgres.new_database(), "max_reply_bytes": 40, "encryption_key": "k" * 43 + "="}
    api.answer = by_link
    with Hosted(tmp_path / "a", **settings) as one, Hosted(tmp_path / "b", **settings) as other:
        report = ok(one.admin.upload(document({"GET /rows": listing()}), domain="rows", baseUrl=api.url))
        tool = one.admin.tools(report)["GET /rows"]
        first = ok(one.admin.call(tool, {"~pages": 9}))
        assert first["items"] == ROWS[:6]
        eventually(lambda: other.admin.get(f"{tool}/~help").is_success)
        assert ok(Client(other.url, one.admin.key).call(tool, {"~next": first["next"]}))["items"] == ROWS[6:]
