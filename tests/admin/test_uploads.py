import io
import json
import zipfile

import pytest
import yaml

from tests.support.api import PET, PETS, Answer, Api, document, json_content
from tests.support.server import ok, refused, scope


def messages(report):
    return " ".join(problem["message"] for problem in report["problems"])


def test_a_form_names_the_collection_after_its_file(admin, api, domain):
    file = ("Pet Store.yaml", yaml.safe_dump(document(PETS)).encode("utf-16"))
    report = ok(admin.post("/admin/specs", data={"domain": domain, "baseUrl": api.url}, files={"file": file}))
    assert (report["path"], report["countTags"], report["countMethods"]) == (f"apis/{domain}/pet-store", 2, 5)
    assert (len(report["changes"]["added"]), report["problems"]) == (5, [])
    assert admin.get(f"/admin/specs/{domain}/pet-store/document").content == file[1]


@pytest.mark.parametrize("content_type", ["application/x-www-form-urlencoded", "text/plain", "multipart/form-data"])
def test_a_raw_body_is_the_document_whatever_its_content_type(admin, domain, content_type):
    target, content = f"/admin/specs?domain={domain}", json.dumps(document(PETS))
    assert ok(admin.post(target, content=content, headers={"content-type": content_type}))["countMethods"] == 5


@pytest.mark.parametrize(
    ("content", "fields", "said"),
    [
        ("<html>Sign in</html>", {}, "HTML"),
        ("", {}, "empty"),
        ('{"openapi": "3.1.0",\n"paths": {,}}', {}, "Line 2"),
        ("openapi: 3.1.0\npaths:\n  /a: [\n", {}, "line"),
        ('{"name": "a package"}', {}, "openapi"),
        (document(PETS), {"domain": "My Pets"}, "domain=my-pets"),
        (document(PETS), {"domain": ""}, "`domain` is missing"),
        (document(PETS), {"baseUrl": "pets.example"}, "baseUrl"),
        (document(PETS), {"baseurl": "https://pets.example"}, "Did you mean `baseUrl`"),
        (document(PETS), {"url": "https://pets.example"}, "not both"),
        (document({"GET /a": {"requestBody": json_content({"$ref": "#/gone"})}}), {"strict": "1"}, "#/gone"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_upload_says_why_and_changes_nothing(admin, pets, content, fields, said):
    before = ok(admin.get(f"/admin/specs/{pets.domain}"))
    response = admin.upload(content, **{"domain": pets.domain, "name": "pets.json"} | fields)
    assert said in refused(response, 400, "invalid_argument")
    assert ok(admin.get(f"/admin/specs/{pets.domain}")) == before
    ok(admin.call(pets.tools["GET /pets"]))


@pytest.mark.parametrize("fields", [["file", "file"], ["spec"], ["file", "other"]], ids="+".join)
def test_a_form_takes_one_document_in_the_field_file(admin, domain, fields):
    files = [(field, (f"{number}.json", json.dumps(document(PETS)))) for number, field in enumerate(fields)]
    response = admin.post("/admin/specs", data={"domain": domain}, files=files)
    assert "one document, in the field `file`" in refused(response, 400, "invalid_argument")
    refused(admin.get(f"/admin/specs/{domain}"), 404, "not_found")


def test_a_nameless_upload_does_not_replace_another_document(admin, domain):
    ok(admin.upload(document(PETS), domain=domain))
    assert "`name`" in refused(admin.upload(document({}, title="Other"), domain=domain), 409, "conflict")
    assert ok(admin.upload(document({}), domain=domain))["countMethods"] == 0


def test_a_re_upload_reports_its_changes_and_keeps_the_settings(admin, api, pets):
    operations = PETS | {"GET /pets": PETS["GET /pets"] | {"summary": "All pets"}, "GET /toys": {}}
    del operations["GET /wages"]
    report = ok(admin.upload(document(operations), domain=pets.domain, name="pets.json"))
    assert report["changes"] == {"added": ["GET /toys"], "removed": ["GET /wages"], "changed": ["GET /pets"]}
    ok(admin.call(pets.tools["GET /pets"]))
    refused(admin.call(pets.tools["GET /wages"]), 404, "not_found")


def test_an_operation_keeps_its_tool_path_and_no_other_inherits_it(admin, upload):
    path = upload({"GET /pets/{id}": {"operationId": "getPet", "tags": ["pets"]}}).tools["GET /pets/{id}"]
    newcomer = {"DELETE /all": {"operationId": "getPet", "tags": ["pets"]}}
    renamed = {"GET /pets/{petId}": {"operationId": "fetchAnimal", "tags": ["animals"]}}

    assert upload(renamed).tools == {"GET /pets/{petId}": path}
    assert [command["path"] for command in ok(admin.get(f"{path.rpartition('/')[0]}/~help"))["cmds"]] == [path]
    assert upload(newcomer).tools == {"DELETE /all": f"{path}_2"}
    assert upload(newcomer | renamed).tools == {"DELETE /all": f"{path}_2", "GET /pets/{petId}": path}


def test_an_operation_keeps_its_tool_path_when_a_twin_comes_or_goes(upload):
    first, second = ({f"GET /t/{{{name}}}": {"operationId": "get"}} for name in "xy")
    path = upload(first).tools["GET /t/{x}"]
    both = upload(second | first)
    assert both.tools == {"GET /t/{x}": path, "GET /t/{y}": f"{path}_2"}
    assert both.report["changes"] == {"added": ["GET /t/{y}"], "removed": [], "changed": []}
    assert upload(second).tools == {"GET /t/{y}": f"{path}_2"}
    assert upload(first | second).tools == both.tools


def test_collections_whose_names_share_a_slug_stay_apart(upload):
    assert [upload(PETS, name=name).path.rpartition("/")[2] for name in ("a.json", "a.yaml", "a.json")] == [
        "a",
        "a-2",
        "a",
    ]


def test_a_zip_can_be_downloaded_as_uploaded_bundled_and_resolved(admin, domain):
    root = document({"POST /pets": {"requestBody": json_content({"$ref": "schemas/pet.json"})}})
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("api/root.json", json.dumps(root))
        archive.writestr("api/schemas/pet.json", json.dumps(PET))
    ok(admin.upload(buffer.getvalue(), domain=domain, name="api.zip", entry="api/root.json"))

    def body_schema(form):
        found = admin.get(f"/admin/specs/{domain}/api/document?form={form}").json()
        return found["paths"]["/pets"]["post"]["requestBody"]["content"]["application/json"]["schema"]

    assert admin.get(f"/admin/specs/{domain}/api/document").content == buffer.getvalue()
    assert body_schema("bundled")["$ref"].startswith("#/components/schemas/")
    assert body_schema("resolved") == PET


def test_deleting_the_last_collection_deletes_the_spec(admin, upload, domain):
    for name in ("one", "two"):
        upload(PETS, name=name)
    ok(admin.delete(f"/admin/specs/{domain}/one"))
    assert [c["name"] for c in ok(admin.get(f"/admin/specs/{domain}"))["collections"]] == ["two"]
    ok(admin.delete(f"/admin/specs/{domain}/two"))
    refused(admin.get(f"/admin/specs/{domain}"), 404, "not_found")


def test_the_report_warns_of_rules_that_stopped_matching(admin, pets, upload):
    admin.configure(pets.domain, virtualize={"hide": ["create_pet"]})
    admin.holder(scope(pets.tools["GET /wages"], effect="deny"), scope(pets.tools["POST /pets"], effect="deny"))
    assert upload(PETS).report["problems"] == []
    said = messages(upload({"GET /pets": PETS["GET /pets"]}).report)
    assert "staff/list_wages', which no longer matches" in said
    assert "`virtualize.hide` names 'create_pet'" in said


class TestByUrl:
    def serve(self, api, files):
        api.answer = lambda request: Answer(files[request.target]) if request.target in files else Answer({}, 404)

    def test_relative_servers_and_references_follow_the_url(self, admin, api, domain):
        operations = {"POST /pets": {"requestBody": json_content({"$ref": "pet"})}}
        self.serve(
            api, {"/v3/api-docs": document(operations, servers=[{"url": "/api"}]), "/v3/pet": PET, "/api/pets": 1}
        )
        report = ok(admin.post("/admin/specs", params={"domain": domain, "url": f"{api.url}/v3/api-docs"}))
        tool = admin.tools(report)["POST /pets"]
        assert (report["path"], report["problems"]) == (f"apis/{domain}/api-docs", [])
        refused(admin.call(tool, body={}), 400, "invalid_argument")
        assert ok(admin.call(tool, body={"name": "Rex"})) == 1

    def test_a_reference_to_another_private_site_is_never_fetched(self, admin, api, domain):
        with Api() as other:
            self.serve(api, {"/doc": document({"POST /a": {"requestBody": json_content({"$ref": f"{other.url}/s"})}})})
            for remote in ("0", "1"):
                fields = {"domain": domain, "url": f"{api.url}/doc", "remoteRefs": remote}
                assert f"{other.url}/s" in messages(ok(admin.post("/admin/specs", params=fields)))
            assert other.received == []

    def test_a_stored_secret_opens_it_now_and_at_each_refresh(self, admin, api, domain):
        api.answer = lambda request: Answer(document(PETS), 200 if request.headers["X-Key"] == "s3cret-value" else 401)
        ok(admin.call("/system/secret/set", name=domain, value="s3cret-value"))
        fields = {"domain": domain, "url": f"{api.url}/doc"}
        assert "401" in refused(admin.post("/admin/specs", params=fields), 400, "invalid_argument")
        fields |= {"secret": domain, "secretAs": "header:X-Key"}
        domain_admin = admin.holder(scope(f"apis/{domain}", "admin"))
        refused(domain_admin.post("/admin/specs", params=fields), 404, "not_found")
        ok(admin.post("/admin/specs", params=fields))
        assert ok(domain_admin.post(f"/admin/specs/{domain}/doc/refresh"))["countMethods"] == 5
