import json
import zipfile

from tests.support.api import PETS, Answer, document, json_content, parameter
from tests.support.server import ok

ROOT = """\
openapi: 3.0.3
info: {title: Split, version: "1"}
paths:
  /pets:
    $ref: ../shared/pets.yaml
"""
PART = """\
get:
  responses:
    "200":
      description: ok
      content:
        application/json:
          schema:
            $ref: "#/nowhere"
"""


def test_a_bad_file_stops_none_of_the_others(shell, domain):
    shell.write("apis/a-broken.yaml", "openapi: 3.0.0\npaths: [")
    shell.write_api(f"apis/{domain}.json", PETS)
    missing, broken, good = shell.json("upload", "missing.yaml", "apis", status=1)["results"]
    assert "no such file" in missing["error"]["message"] and "Broken YAML" in broken["error"]["message"]
    assert (good["path"], good["countMethods"]) == (f"apis/{domain}/{domain}", 5)


def test_a_file_is_named_as_serve_names_it_with_the_files_it_refers_to(shell, admin, domain):
    shell.write("shared/pets.yaml", PART)
    shown = shell.run("upload", shell.write(f"v1/{domain}.yaml", ROOT)).stdout
    [collection] = ok(admin.get(f"/admin/specs/{domain}"))["collections"]
    assert (collection["name"], collection["countMethods"]) == (f"{domain}.yaml", 1)
    assert "leads nowhere" in shown and f"specbridge set {domain} --base-url URL" in shown


def test_two_files_for_one_collection_do_not_replace_each_other(shell, domain):
    files = [shell.write_api(f"{folder}/{domain}.json", PETS) for folder in "ab"]
    assert f"would replace {files[0]}" in shell.error("upload", *files)


def test_a_zip_takes_its_entry(shell, domain):
    with zipfile.ZipFile(shell.folder / "all.zip", "w") as archive:
        for title in ("One", "Two"):
            archive.writestr(f"{title}.json", json.dumps(document(PETS, title)))
    [report] = shell.json("upload", "all.zip", "--entry", "Two.json", "--domain", domain)["results"]
    assert report["title"] == "Two"


def test_mock_mode_answers_calls_and_drops_warnings_about_real_ones(shell, domain):
    [report] = shell.json("upload", shell.write_api(f"{domain}.json", PETS), "--mock")["results"]
    called = shell.run("call", f"{report['path']}/pets/list_pets")
    assert report["problems"] == [] and "name" in json.loads(called.stdout)[0] and "mock" in called.stderr


def test_a_url_is_downloaded_with_its_secret_and_refreshed(shell, admin, api, domain):
    ok(admin.call("/system/secret/set", name=domain, value="letmein"))
    api.answer = Answer(document({"GET /a": {}}))
    shell.run("upload", f"{api.url}/{domain}.json", "--secret", domain, "--secret-as", "header:X-Key")
    api.answer = Answer(document({"GET /a": {}, "GET /b": {}}))
    assert shell.json("refresh", domain)["results"][0]["changes"]["added"] == ["GET /b"]
    assert [request.headers["X-Key"] for request in api.received] == ["letmein"] * 2


def test_a_breaking_change_can_be_seen_refused_and_undone(shell, pets, domain):
    stricter = PETS | {"GET /wages": PETS["GET /wages"] | {"parameters": [parameter("year", required=True)]}}
    file = shell.write_api("pets.json", stricter)
    assert "1 breaking change" in shell.run("diff", domain, file).stdout
    assert "would break callers" in shell.error("upload", file, "--domain", domain, "--refuse-breaking")
    shell.run("upload", file, "--domain", domain)
    assert shell.json("diff", f"{domain}/pets", 1, 2)["changed"] == ["GET /wages"]
    shell.run("rollback", domain)
    assert "rollback to 1" in shell.run("revisions", f"/apis/{domain}/pets").stdout.splitlines()[1]
    for to in ((), ("-o", "-")):
        assert json.loads(shell.run("download", domain, *to).stdout) == document(PETS)


def test_a_spec_of_several_collections_needs_one_named(shell, admin, pets, domain):
    ok(admin.upload(document(PETS), domain=domain, name="docs/other.json"))
    assert f"{domain}/pets" in shell.error("rollback", domain)
    shell.run("rm", f"{domain}/docs/other.json")
    assert [each["slug"] for each in ok(admin.get(f"/admin/specs/{domain}"))["collections"]] == ["pets"]


def test_validate_gives_the_file_and_line_on_disk_with_no_service(alone):
    alone.write("shared/pets.yaml", PART)
    good = alone.write_api("good.json", {"GET /a": {"responses": {"200": {"description": "", **json_content({})}}}})
    lines = alone.run("validate", alone.write("v1/root.yaml", ROOT), "absent.yaml", good, status=1).stdout.splitlines()
    assert lines[0].startswith(("shared/pets.yaml:7: error:", "shared/pets.yaml:8: error:"))
    assert "absent.yaml is not valid: 1 error." in lines and lines[-1] == "good.json is valid."
    assert alone.json("validate", good) == {"valid": True, "documents": [{"file": good, "valid": True, "problems": []}]}
