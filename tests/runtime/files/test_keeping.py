"""Storing, downloading, linking to, listing and deleting files."""

import time

import httpx
import pytest

from app.storage.blobs import CHUNK_BYTES
from benchmarks.harness.mcp import Mcp
from tests.support.files import CONTENT, content_of, post
from tests.support.hosted import Hosted
from tests.support.server import Client, eventually, ok, refused
from tests.support.steps import audit


def follow(url, method="GET"):
    return httpx.request(method, url, trust_env=False, verify=False)


@pytest.mark.parametrize("size", [0, 1, CHUNK_BYTES, len(CONTENT)])
def test_a_file_comes_back_as_it_was_stored(agent, size):
    for body in (CONTENT[:size], iter([CONTENT[: size // 3], CONTENT[size // 3 : size]])):
        file = ok(post(agent, body))
        assert (file["name"], file["contentType"], file["size"]) == ("photo.png", "image/png", size)
        got = agent.get(f"/~files/{file['path']}")
        assert (got.content, got.headers["content-type"]) == (CONTENT[:size], "image/png")


@pytest.mark.parametrize(
    ("given", "kept", "disposition"),
    [
        (("../../etc/a.pdf", None), ("a.pdf", "application/pdf"), 'filename="a.pdf"'),
        (("C:\\me\\a.CSV", "application/x-www-form-urlencoded"), ("a.CSV", "text/csv"), 'filename="a.CSV"'),
        (("", "image/png"), ("file.png", "image/png"), 'filename="file.png"'),
        (("..", "nonsense"), ("file", "application/octet-stream"), 'filename="file"'),
        (
            ('é"\r\n\0.html', "text/html"),
            ('é".html', "text/html"),
            "filename=\"__.html\"; filename*=UTF-8''%C3%A9%22.html",
        ),
    ],
)
def test_names_are_made_safe_and_a_browser_runs_nothing(agent, given, kept, disposition):
    file = ok(post(agent, b"<script>", *given))
    headers = follow(file["url"]).headers
    assert (file["name"], file["contentType"]) == kept
    assert headers["content-disposition"] == f"attachment; {disposition}"
    assert (headers["x-content-type-options"], headers["content-security-policy"][:7]) == ("nosniff", "sandbox")


def test_a_form_is_not_taken_for_a_file(agent):
    assert "curl -T" in refused(agent.post("/~files", files={"file": b"x"}), 400, "invalid_argument")


def test_a_download_can_be_resumed(agent):
    url, edge = f"/~files/{ok(post(agent, CONTENT))['path']}", CHUNK_BYTES
    for asked, part in {
        f"{edge - 1}-{edge}": CONTENT[edge - 1 : edge + 1],
        "7-": CONTENT[7:],
        "-5": CONTENT[-5:],
    }.items():
        got = agent.get(url, headers={"range": f"bytes={asked}"})
        assert (got.status_code, got.content) == (206, part)
    assert got.headers["content-range"] == f"bytes {len(CONTENT) - 5}-{len(CONTENT) - 1}/{len(CONTENT)}"
    assert agent.get(url, headers={"range": "bytes=0-1,4-5"}).content == CONTENT
    refused(agent.get(url, headers={"range": f"bytes={len(CONTENT)}-"}), 416, "invalid_argument")


def test_a_file_is_its_owners_alone(admin, agent, api, drive):
    path = ok(post(agent, b"{}"))["path"]
    for other in (admin, admin.holder()):
        refused(other.get(f"/~files/{path}"), 404, "not_found")
        refused(other.delete(f"/~files/{path}"), 404, "not_found")
        refused(other.call("/catalog/response_outline", path=path), 404, "not_found")
        assert path not in other.get("/~files").text
    refused(admin.call(drive["put"], body=f"ref:{path}"), 404, "not_found")
    refused(follow(f"{agent.url}/~files/{path}"), 401, "permission_denied")
    assert (content_of(agent, {"path": path}), api.received) == (b"{}", [])


def test_files_are_listed_deleted_and_audited(admin, agent):
    first, second = (ok(post(agent, b"x", name))["path"] for name in "ab")
    assert [each["name"] for each in ok(agent.get("/~files"))["items"]] == ["b", "a"]
    ok(agent.delete(f"/~files/{first}"))
    refused(agent.get(f"/~files/{first}"), 404, "not_found")
    [listed] = Mcp(agent).call("file_list").structured_content["items"]
    assert follow(listed["url"]).content == b"x"
    assert Mcp(agent).call("file_delete", {"path": second}).structured_content == {"ok": True}
    assert agent.catalog("file_list") == {"items": []}
    recorded = {(each["subject"], each["outcome"]) for each in audit(admin, keyId=agent.key_id, tool="/~files")}
    assert recorded >= {(f"POST {first}", "ok"), (f"DELETE {first}", "ok"), (f"GET {first}", "not_found")}


def test_a_link_opens_one_file_for_reading_while_its_key_is_valid(admin, agent):
    file, other = ok(post(agent, b"one")), ok(post(agent, b"two"))
    url, query = file["url"], file["url"].partition("?")[2]
    assert follow(url).content == b"one"
    for changed in (
        url[:-1],
        url + "é",
        url.replace("expires=", "expires=9"),
        url.replace(file["path"], other["path"]),
    ):
        refused(follow(changed), 403, "permission_denied")
    for elsewhere in (
        follow(url, "DELETE"),
        follow(f"{agent.url}/~files?{query}"),
        follow(f"{agent.url}/~help?{query}"),
    ):
        refused(elsewhere, 401, "permission_denied")
    for disabled, status in ((True, 403), (False, 200)):
        ok(admin.call("/system/sk/update", id=agent.key_id, patch={"disabled": disabled}))
        assert follow(url).status_code == status
    ok(admin.call("/system/sk/delete", id=agent.key_id))
    refused(follow(url), 403, "permission_denied")


def test_files_and_links_work_on_every_replica_and_links_expire(postgres, tmp_path):
    url, public = postgres.new_database(), "https://bridge.example/tools"
    with (
        Hosted(tmp_path / "one", database_url=url, public_url=public + "/", file_link_seconds=2) as one,
        Hosted(tmp_path / "two", database_url=url) as two,
    ):
        agent = one.admin.holder()
        file = ok(post(agent, CONTENT))
        assert file["url"].startswith(f"{public}/~files/")
        link = two.url + file["url"].removeprefix(public)
        assert follow(link).content == CONTENT
        time.sleep(1)
        eventually(lambda: follow(link).status_code == 403)
        assert content_of(Client(two.url, agent.key), file) == CONTENT


def test_the_response_tools_read_a_stored_file(agent):
    path = ok(post(agent, b'{"pets": [{"name": "Rex"}]}', "pets.json", None))["path"]
    assert agent.catalog("response_slice", path=path, jsonPath="pets.0.name")["slice"]["value"] == "Rex"
    path = ok(post(agent, "name\nRené\n".encode("latin-1"), "pets.csv", "text/csv; charset=latin-1"))["path"]
    assert "René" in str(agent.catalog("response_slice", path=path, line=2))
