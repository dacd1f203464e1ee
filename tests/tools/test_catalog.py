import pytest

from ingest.derive import ids
from tests.support.api import PETS, Answer, json_content, parameter
from tests.support.server import ok, refused, scope


def test_discovery_tools_return_exactly_the_guides_fields(admin, pets):
    spec = {"id": ids.spec_id(pets.domain), "domain": pets.domain}
    collection = {"id": ids.collection_id(spec["id"], "pets.json"), "title": "Test API", "countMethods": 5}
    tags = [
        {"id": ids.tag_id(spec["id"], collection["id"], title), "title": title, "countMethods": count}
        for title, count in (("pets", 4), ("staff", 2))
    ]
    collections = {"spec": spec, "collections": [collection | {"llmTitle": "Test API", "countTags": 2}]}
    with_tags = {"spec": spec, "collection": collection, "tags": tags}

    assert spec in admin.catalog("spec_list")["specs"]
    assert admin.catalog("spec_by_id", id=spec["id"]) == collections
    assert admin.catalog("collection_by_spec", specId=spec["id"]) == collections
    assert admin.catalog("collection_by_id", id=collection["id"]) == with_tags
    assert admin.catalog("tag_by_collection", collectionId=collection["id"]) == with_tags
    assert admin.catalog("tag_by_spec", specId=spec["id"]) == {"tags": tags}
    assert admin.catalog("tag_by_id", id=tags[1]["id"]) == {"tag": tags[1]}


def test_an_endpoint_is_listed_under_each_tag_with_one_tool_path(admin, pets):
    staff = admin.catalog("collection_by_id", id=pets.report["collectionId"])["tags"][1]
    listed = admin.catalog("endpoint_by_tag", tagId=staff["id"])["endpoints"]
    assert [e["toolPath"] for e in listed] == [f"/{pets.path}/pets/delete_pet", f"/{pets.path}/staff/list_wages"]
    assert admin.catalog("endpoint_by_id", id=listed[0]["id"])["tag"]["title"] == "pets"


def test_endpoint_lists_come_a_hundred_at_a_time(admin, upload):
    many = upload({f"GET /things/n{number:03}": {"tags": ["things"]} for number in range(130)})
    first = admin.catalog("endpoint_by_spec", specId=many.report["specId"])
    rest = admin.catalog("endpoint_by_spec", specId=many.report["specId"], cursor=first["cursor"])
    assert (len(first["endpoints"]), first["total"], "cursor" in rest) == (100, 130, False)
    assert [e["path"] for e in first["endpoints"] + rest["endpoints"]] == [f"/things/n{n:03}" for n in range(130)]


def test_discovery_lists_page_only_when_asked(admin, pets):
    first = admin.catalog("tag_by_spec", specId=pets.report["specId"], limit=1)
    second = admin.catalog("tag_by_spec", specId=pets.report["specId"], limit=1, cursor=first["cursor"])
    assert ([tag["title"] for tag in first["tags"] + second["tags"]], "cursor" in second) == (["pets", "staff"], False)


def test_a_document_without_operations_is_an_empty_collection(admin, upload):
    empty = upload({})
    assert admin.catalog("collection_by_id", id=empty.report["collectionId"])["tags"] == []
    assert ok(admin.get(f"/{empty.path}/~help"))["children"] == []


@pytest.mark.parametrize(
    ("tool", "arguments", "status", "said"),
    [
        ("spec_by_id", {"id": "meteo"}, 400, "spec_list"),
        ("tag_by_id", {"id": "0" * 32}, 404, "Not found"),
        ("inspect", {"endpointId": "0" * 32}, 404, "Not found"),
        ("inspect", {"endpointID": "0" * 32}, 400, "Did you mean `endpointId`"),
        ("inspect", {}, 400, "endpointId"),
        ("search", {"query": "x", "limit": 51}, 400, "limit"),
        ("spec_list", {"cursor": "made up"}, 400, "cursor"),
        ("auth", {}, 404, "Not found"),
    ],
)
def test_mistakes_say_how_to_correct_them(admin, tool, arguments, status, said):
    code = {400: "invalid_argument", 404: "not_found"}[status]
    assert said in refused(admin.call(f"/catalog/{tool}", arguments), status, code)


def test_search_inspect_invoke(admin, api, pets):
    hit = admin.catalog("search", query="How do I remove a pet?", spec=pets.domain)["endpoints"][0]
    assert hit["toolPath"] == pets.tools["DELETE /pets/{petId}"]

    inspected = admin.catalog("inspect", endpointId=hit["id"])
    assert (inspected["effect"], inspected["fullUrl"]) == ("destructive", f"{api.url}/pets/{{petId}}")
    assert [p["name"] for p in inspected["operation"]["parameters"]] == ["petId"]
    supplier = {"argument": "petId", "endpoint": "GET /pets", "endpointId": pets.ids["GET /pets"], "field": "[].id"}
    assert supplier in inspected["prerequisites"]

    api.answer = Answer({"error": "gone"}, 410)
    result = admin.catalog("invoke", endpointId=hit["id"], parameters={"petId": "a/b"})
    assert (result["statusCode"], result["body"], api.targets) == (410, {"error": "gone"}, ["/pets/a%2Fb"])


def test_a_tool_path_stands_for_an_id(admin, api, pets):
    path, endpoint_id = pets.tools["GET /pets/{petId}"], pets.ids["GET /pets/{petId}"]
    assert admin.catalog("inspect", toolPath=path.upper()) == admin.catalog("inspect", endpointId=endpoint_id)
    admin.catalog("invoke", toolPath=path.lstrip("/"), parameters={"petId": "1"})
    admin.catalog("invoke", toolPath=path, endpointId=endpoint_id, parameters={"petId": "2"})
    for named, reason in [
        ({"toolPath": path, "endpointId": pets.ids["GET /wages"]}, "invalid_argument"),
        ({"toolPath": pets.path}, "not_a_tool"),
        ({"toolPath": "/system/sk/list"}, "not_an_endpoint"),
        ({"toolPath": f"{path}s"}, "absent_or_hidden"),
    ]:
        assert admin.call("/catalog/invoke", named).json()["reason"] == reason
    assert api.targets == ["/pets/1", "/pets/2"]


def test_invoke_read_sends_only_what_reads(admin, api, pets):
    assert admin.catalog("invoke_read", toolPath=pets.tools["GET /pets"])["statusCode"] == 200
    removal = {"endpointId": pets.ids["DELETE /pets/{petId}"], "parameters": {"petId": "1"}}
    error = admin.call("/catalog/invoke_read", removal).json()
    assert (error["reason"], error["details"], api.targets) == ("not_read_only", {"effect": "destructive"}, ["/pets"])
    outsider = admin.holder(scope(pets.tools["GET /pets"]))
    assert outsider.call("/catalog/invoke_read", removal).json()["reason"] == "absent_or_hidden"


def test_invoke_names_faults_as_its_caller_wrote_them(admin, upload):
    note = {"type": "object", "properties": {"body": {"type": "string"}}, "additionalProperties": False}
    tool = upload({"PUT /notes/{id}": {"requestBody": json_content(note)}}).tools["PUT /notes/{id}"]
    error = admin.call("/catalog/invoke", toolPath=tool, requestBody={"bdy": "x"}).json()
    assert error["details"] == {"arguments": ["parameters.id", "requestBody.bdy"]}
    assert "`requestBody.bdy` is not a known field. Did you mean `body`?" in error["message"]
    unbuilt = admin.call("/catalog/invoke", toolPath=tool, parameters={"id": ".."})
    assert "`parameters.id` is part of the path" in unbuilt.text
    assert admin.call(tool, id="1", body={"bdy": "x"}).json()["details"] == {"arguments": ["body.bdy"]}


def test_invoke_takes_objects_as_json_strings_and_nulls_as_absent(admin, api, pets):
    admin.catalog("invoke", endpointId=pets.ids["GET /pets"], parameters='{"limit": 2}', select=None, requestBody=None)
    admin.catalog("invoke", endpointId=pets.ids["POST /pets"], parameters=None, requestBody='{"name": "Rex"}')
    assert [(r.target, r.body) for r in api.received] == [("/pets?limit=2", b""), ("/pets", b'{"name":"Rex"}')]


def test_invoke_ignores_an_empty_body_where_the_endpoint_takes_none(admin, api, pets):
    call = {"endpointId": pets.ids["DELETE /pets/{petId}"], "parameters": {"petId": "p1"}}
    admin.catalog("invoke", **call, requestBody={})
    response = admin.call("/catalog/invoke", call, requestBody={"force": True})
    assert "takes no request body" in refused(response, 400, "invalid_argument")
    assert [(r.target, r.body) for r in api.received] == [("/pets/p1", b"")]


def test_builtins_take_arrays_as_json_strings_and_whole_floats_as_integers(admin, api, pets):
    assert len(admin.catalog("endpoint_by_spec", specId=pets.report["specId"], limit=2.0)["endpoints"]) == 2
    assert "`limit`" in refused(admin.call("/catalog/spec_list", limit=2.5), 400, "invalid_argument")
    api.answer = Answer([{"id": 1, "name": "x" * 40_000}])
    path = admin.catalog("invoke", endpointId=pets.ids["GET /pets"])["fileRef"]["path"]
    assert admin.catalog("response_compress", path=path, mode="select_keys", selectKeys='["id"]')["body"] == [{"id": 1}]


def test_inspect_gives_any_part_that_it_cut(admin, upload):
    colours = [f"colour-number-{number}" for number in range(400)]
    wide = upload({"GET /paint": {"parameters": [parameter("colour", type="string", enum=colours)]}})
    endpoint_id = wide.ids["GET /paint"]
    assert colours[-1] not in str(admin.catalog("inspect", endpointId=endpoint_id))
    assert colours[-1] in str(admin.catalog("inspect", endpointId=endpoint_id, part="parameters/colour"))


def test_search_follows_uploads_and_deletes(admin, upload, domain):
    def found():
        return [hit["path"] for hit in admin.catalog("search", query="okapi", spec=domain)["endpoints"]]

    upload({"GET /a": {"summary": "Feed the okapi"}})
    assert found() == ["/a"]
    upload({"GET /a": {"summary": "Feed the tapir"}, "GET /b": {"summary": "Count okapis"}})
    assert found() == ["/b"]
    ok(admin.delete(f"/admin/specs/{domain}"))
    assert found() == []


def test_a_narrow_key_gets_a_full_page_of_hits(admin, upload):
    hidden = {f"GET /secret/n{n}": {"summary": "Widget widget", "tags": ["secret"]} for n in range(30)}
    shown = {
        f"GET /open/n{n}": {"summary": "A long text about a widget, and more", "tags": ["open"]} for n in range(12)
    }
    agent = admin.holder(scope(f"{upload(hidden | shown).path}/open"))
    first = agent.catalog("search", query="widget")
    rest = agent.catalog("search", query="widget", cursor=first["cursor"])
    assert (len(first["endpoints"]), len(rest["endpoints"])) == (10, 2)
    assert {f"GET {hit['path']}" for hit in first["endpoints"] + rest["endpoints"]} == set(shown)


class TestLargeReplies:
    ITEMS = [{"id": 2**63 + number, "name": f"item {number}", "text": "x" * 100} for number in range(500)]

    @pytest.fixture
    def stored(self, admin, api, pets):
        api.answer = Answer({"items": self.ITEMS})
        return admin.catalog("invoke", endpointId=pets.ids["GET /pets"])

    def test_invoke_gives_an_outline_instead(self, stored):
        assert len(str(stored)) < 4000
        assert stored["outline"]["keys"] == ["items"]

    def test_each_response_tool_reads_it(self, admin, stored):
        path = stored["fileRef"]["path"]
        assert admin.catalog("response_outline", path=path)["outline"] == stored["outline"]
        assert admin.catalog("response_slice", path=path, jsonPath="items.7")["slice"]["value"] == self.ITEMS[7]
        filtered = admin.catalog("response_filter", path=path, jsonPath="items", filter="name = item 499")
        assert filtered["items"] == [self.ITEMS[499]]
        chosen = admin.catalog("response_compress", path=path, jsonPath="items", mode="select_keys", selectKeys=["id"])
        assert chosen["body"] == [{"id": item["id"]} for item in self.ITEMS]

    def test_a_part_that_is_still_large_is_stored_in_turn(self, admin, stored):
        again = admin.catalog("response_slice", path=stored["fileRef"]["path"], jsonPath="items")
        assert len(str(again)) < 4000
        last = admin.catalog("response_slice", path=again["fileRef"]["path"], jsonPath="499")
        assert last["slice"]["value"] == self.ITEMS[499]

    def test_its_handle_is_no_file_path(self, admin, server):
        refused(admin.call("/catalog/response_outline", path=str(server.home / "secret.key")), 404, "not_found")

    def test_select_applies_before_the_size_is_judged(self, admin, pets, stored):
        result = admin.catalog("invoke", endpointId=pets.ids["GET /pets"], select="items[:2].name")
        assert (result["body"], "fileRef" in result) == (["item 0", "item 1"], False)

    def test_a_tool_path_returns_it_whole(self, admin, pets, stored):
        assert ok(admin.call(pets.tools["GET /pets"])) == {"items": self.ITEMS}


def test_info_counts_what_the_key_can_see(admin, upload):
    uploaded = upload(PETS | {"PUT /wages": {"tags": ["staff"], "requestBody": json_content({})}})
    agent = admin.holder(scope(f"{uploaded.path}/staff/**"))
    sizes = {"total": 1, "active": 1, "disabled": 0, "collections": 1, "tags": 1, "endpoints": 2}
    assert agent.catalog("info")["specs"] == sizes

    admin.configure(uploaded.domain, disabled=True)
    nothing = dict.fromkeys(sizes, 0)
    assert agent.catalog("info")["specs"] == nothing
    its_admin = admin.holder(scope(f"apis/{uploaded.domain}/**", "read admin"))
    assert its_admin.catalog("info")["specs"] == nothing | {"total": 1, "disabled": 1}


@pytest.mark.parametrize("pattern", ["apis/{domain}/**", "apis/*/surveyed/**", "**/surveyed/things/*"])
def test_lists_and_sizes_follow_each_change_to_a_spec(admin, upload, domain, pattern):
    def seen():
        domains = [spec["domain"] for spec in holder.catalog("spec_list")["specs"]]
        below = holder.get("/apis/~help")
        assert [child["path"] for child in below.json().get("children", [])] == [f"apis/{each}" for each in domains]
        assert below.is_success == bool(domains)
        return domains, holder.catalog("info")["specs"]["endpoints"]

    holder = admin.holder(scope(pattern.format(domain=domain)))
    assert seen() == ([], 0)
    new = upload({"GET /things": {"tags": ["things"]}, "POST /things": {"tags": ["things"]}}, name="surveyed")
    assert seen() == ([new.domain], 2)
    admin.configure(new.domain, disabled=True)
    assert seen() == ([], 0)
    admin.configure(new.domain, disabled=None)
    assert seen() == ([new.domain], 2)
    ok(admin.delete(f"/admin/specs/{new.domain}"))
    assert seen() == ([], 0)
