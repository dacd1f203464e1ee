import pytest
import yaml

from tests.support.api import PETS, Answer, document, parameter
from tests.support.hosted import Hosted
from tests.support.server import eventually, ok, refused
from tests.support.steps import settings_for, transaction

STRICTER = {label: operation for label, operation in PETS.items() if label != "GET /wages"} | {
    "GET /pets": PETS["GET /pets"] | {"parameters": [parameter("limit", required=True, type="integer")]},
    "GET /toys": {},
}


def history(admin, target):
    return [(r["number"], r["reason"]) for r in ok(admin.get(f"/admin/specs/{target}/revisions"))["revisions"]]


def breaking(differences):
    return sorted(difference["endpoint"] for difference in differences if difference["breaking"])


def test_only_an_upload_that_differs_is_a_revision(admin, pets, upload):
    assert [upload(operations).report["revision"] for operations in (PETS, STRICTER, STRICTER)] == [1, 2, 2]
    assert history(admin, f"{pets.domain}/pets") == [(2, "upload"), (1, "upload")]


def test_a_comparison_marks_what_breaks_callers(admin, pets, upload):
    upload(STRICTER)
    diff = ok(admin.get(f"/admin/specs/{pets.domain}/pets/diff"))
    assert (diff["from"], diff["to"], diff["added"], diff["changed"]) == (1, 2, ["GET /toys"], ["GET /pets"])
    assert breaking(diff["differences"]) == ["GET /pets", "GET /wages"]
    backwards = ok(admin.get(f"/admin/specs/{pets.domain}/pets/diff?from=2&to=1"))
    assert breaking(backwards["differences"]) == ["GET /toys"]


def test_a_rollback_is_a_new_revision_with_the_old_tools(admin, pets, upload):
    upload(STRICTER)
    target = f"/admin/specs/{pets.domain}/pets/rollback"
    assert "no revision 9" in refused(admin.call(target, revision=9), 404, "not_found")
    assert admin.tools(ok(admin.call(target))) == pets.tools
    assert history(admin, f"{pets.domain}/pets")[0] == (3, "rollback to 1")
    ok(admin.call(pets.tools["GET /wages"]))


def test_a_preview_stores_nothing(admin, pets):
    report = ok(admin.upload(document(STRICTER), domain=pets.domain, name="pets.json", preview="1"))
    assert (report["preview"], report["changes"]["removed"]) == (True, ["GET /wages"])
    assert breaking(report["differences"]) == ["GET /pets", "GET /wages"]
    assert admin.tools(pets.report) == pets.tools
    ok(admin.upload(document(PETS), domain=f"{pets.domain}-new", preview="1"))
    refused(admin.get(f"/admin/specs/{pets.domain}-new"), 404, "not_found")


def test_breaking_changes_can_be_refused(admin, pets):
    fields = {"domain": pets.domain, "name": "pets.json", "refuseBreaking": "1"}
    assert "GET /wages" in refused(admin.upload(document(STRICTER), **fields), 409, "conflict")
    assert ok(admin.upload(document(PETS | {"GET /toys": {}}), **fields))["revision"] == 2


class TestRefresh:
    @pytest.fixture
    def target(self, admin, api, domain):
        api.answer = Answer(document(PETS))
        ok(admin.post("/admin/specs", params={"domain": domain, "url": f"{api.url}/doc"}))
        yield f"{domain}/doc"
        admin.delete(f"/admin/specs/{domain}")

    def test_a_failure_keeps_the_last_good_revision_and_shows_why(self, admin, api, target):
        api.answer = Answer({}, 503)
        refused(admin.post(f"/admin/specs/{target}/refresh"), 503, "unavailable")
        state = ok(admin.get(f"/admin/specs/{target}"))
        assert (state["revision"], state["countMethods"], "503" in state["refreshError"]) == (1, 5, True)
        api.answer = Answer(document(STRICTER))
        ok(admin.post(f"/admin/specs/{target}/refresh"))
        assert "refreshError" not in ok(admin.get(f"/admin/specs/{target}"))

    def test_on_an_interval(self, admin, api, target):
        admin.configure(target, refresh=1)
        api.answer = Answer(document(STRICTER))
        assert eventually(lambda: history(admin, target)[0] == (2, "refresh"))

    def test_an_uploaded_file_has_nothing_to_download(self, admin, pets):
        assert "`url`" in refused(admin.post(f"/admin/specs/{pets.domain}/pets/refresh"), 400, "invalid_argument")


def test_a_download_has_the_extension_of_its_revisions_format(admin, pets):
    ok(admin.upload(yaml.safe_dump(document(STRICTER)), domain=pets.domain, name="pets.json"))
    names = [admin.get(f"/admin/specs/{pets.domain}/pets/document?revision={n}").headers for n in (1, 2)]
    assert [each["content-disposition"].rpartition("'")[2] for each in names] == ["pets.json", "pets.yaml"]


def test_an_upload_of_the_same_bytes_mends_rows_that_differ(home, database_url):
    with Hosted(home, database_url=database_url) as server:
        report = ok(server.admin.upload(document(PETS), domain="pets"))
        with transaction(settings_for(home, database_url)) as connection:
            connection.exec_driver_sql("UPDATE endpoints SET summary = 'As an earlier release read it'")
        ok(server.admin.upload(document(PETS), domain="pets"))
        listed = server.admin.catalog("endpoint_by_collection", collectionId=report["collectionId"])["endpoints"]
        assert "List wages" in [endpoint["summary"] for endpoint in listed]
