"""What holds on SQLite, on PostgreSQL across two replicas, and in a bucket."""

import random
from concurrent.futures import ThreadPoolExecutor

from tests.support.api import document
from tests.support.files import CONTENT, DRIVE, stored
from tests.support.mounts import reason
from tests.support.server import ok
from tests.support.stores import SKILL, follow

ODD = "Ünï cödé/50% a+b #1?&=*~[x].TXT"


def test_entries_are_written_read_changed_and_deleted(mount):
    shelf, metadata = mount(), {"Owner": "Zoë\n\0", "owner": ""}
    written = ok(shelf.write(ODD, "héllo", contentType="text/markdown; charset=utf-8", metadata=metadata))
    assert (written["uri"], written["size"]) == (f"node://{shelf.path}/{ODD}", 6)
    read = shelf.peer.get(ODD)
    assert read == written | {"content": "héllo", "updatedAt": read["updatedAt"]}
    assert shelf.paths(path="Ünï cödé") == [ODD]

    tagged = ok(shelf.peer.call("update", path=ODD, patch={"metadata": {"stage": "draft"}}))
    assert tagged["metadata"] == metadata | {"stage": "draft"} and tagged["version"] != written["version"]
    assert shelf.get(ODD)["content"] == "héllo"
    emptied = ok(shelf.call("update", path=ODD, patch={"content": "", "ifVersion": tagged["version"]}))
    assert (emptied["contentType"], emptied["metadata"]) == (written["contentType"], tagged["metadata"])
    assert shelf.get(ODD)["content"] == ""

    for value in ({"big": 10**30, "list": [1.5, None]}, None, 0):
        assert ok(shelf.write(ODD, value))["metadata"] == {}
        assert (shelf.get(ODD)["content"], shelf.get(ODD)["contentType"]) == (value, "application/json")
    assert [ok(shelf.call("delete", path=ODD)) for _ in range(2)] == [None, None]
    assert reason(shelf.peer.call("get", path=ODD)) == (404, "no_such_entry")
    assert reason(shelf.call("update", path=ODD, patch={"content": "x"})) == (404, "no_such_entry")
    assert reason(shelf.write(ODD, ifVersion=emptied["version"])) == (409, "version_mismatch")
    assert shelf.paths() == []


def test_folders_are_listed_by_level_and_searched_in_pages(mount):
    shelf = mount()
    for path in ["B.md", "a.md", "a/1", "a/2", "a/3", "a/deep/4", "a0", "c/100%_done"]:
        ok(shelf.write(path, "needle", metadata={"topic": "Straße"} if path == "a/2" else {}))
    top = ["B.md", "a.md", "a/", "a0", "c/"]
    assert shelf.paths() == top
    assert shelf.paths(path="a") == shelf.paths(path="a/") == ["a/1", "a/2", "a/3", "a/deep/"]
    folder = {"contentType": "application/x-directory", "version": "", "updatedAt": "", "metadata": {}}
    assert ok(shelf.call("list"))["items"][2] == folder | {"uri": f"node://{shelf.path}/a/"}
    for command, arguments, count in (("list", {}, 5), ("search", {"query": "A"}, 6)):
        paged = ok(shelf.peer.call(command, opts={"limit": 1}, **arguments | {"~pages": 20}))
        assert paged["items"] == ok(shelf.call(command, **arguments))["items"] and paged["pages"] == count
    found = {query: shelf.paths("search", query=query) for query in ("STRASSE", "%_", "needle", "topic")}
    assert found == {"STRASSE": ["a/2"], "%_": ["c/100%_done"], "needle": [], "topic": []}


def test_of_racing_writers_one_wins_and_no_merge_is_lost(mount):
    shelf = mount()
    version = ok(shelf.write("lock", "same"))["version"]
    sides = [shelf, shelf.peer] * 5
    with ThreadPoolExecutor(len(sides)) as pool:
        # The bytes stay the same, so an ETag alone would let them all through.
        raced = list(pool.map(lambda side: side.write("lock", "same", ifVersion=version), sides))
        assert sorted(each.status_code for each in raced) == [200] + [409] * 9
        assert {each.json().get("details", each.json())["version"] for each in raced} == {shelf.get("lock")["version"]}
        patches = [{"metadata": {f"k{at}": "v"}} for at in range(len(sides))]
        list(pool.map(lambda side, patch: ok(side.call("update", path="lock", patch=patch)), sides, patches))
    assert len(shelf.get("lock")["metadata"]) == len(sides)


def test_a_file_becomes_an_entry_and_an_entry_a_calls_argument(mount, api, domain):
    shelf, content = mount(), random.Random(2).randbytes(6 * 1024 * 1024)
    ref = stored(shelf.client, content)
    written = ok(shelf.write("in/cat.png", ref))
    assert (written["contentType"], written["size"]) == ("image/png", len(content))
    ok(shelf.client.delete(f"/~files/{ref[4:]}"))
    ok(shelf.call("update", path="in/cat.png", patch={"metadata": {"seen": "yes"}}))

    link = shelf.get("in/cat.png")["content"]
    at_peer = {"$ref": link["$ref"].replace(shelf.client.url, shelf.peer.client.url)}
    assert follow(at_peer).content == content
    part = follow(link, range="bytes=524280-524299")
    assert (part.content, part.headers["content-disposition"]) == (
        content[524280:524300],
        'attachment; filename="cat.png"',
    )

    report = ok(shelf.client.upload(document(DRIVE), domain=domain, name="drive", baseUrl=api.url))
    ok(shelf.client.call(shelf.client.tools(report)["PUT /raw"], body=f"ref:{written['uri']}"))
    assert (api.received[0].body, api.received[0].headers["Content-Type"]) == (content, "image/png")

    ok(shelf.write("copy", f"ref:{written['uri']}"))
    ok(shelf.write("in/cat.png", "gone"))
    assert reason(follow(link)) == (404, "bad_link")
    assert follow(shelf.get("copy")["content"]).content == content


def test_skills_are_published_whole_found_read_and_removed(mount):
    hub, long = mount("skillhub"), "x" * (1024 * 1024 + 1)
    files = {
        "scripts/fill.py": "print('é')",
        "empty": "",
        "long.txt": long,
        "logo.png": stored(hub.client, CONTENT[:999]),
    }
    published = ok(hub.publish(more=files))
    assert published == {"id": "pdf-forms", "name": "pdf-forms", "description": "Fill in PDF forms.", "fileCount": 5}
    chinese = "表" * 1024
    assert ok(hub.publish(f"---\nname: My PDF\ndescription: {chinese}\nversion: 1.10\n---\n"))["id"] == "my-pdf"

    listed = ok(hub.peer.call("list"))["items"]
    assert [(each["id"], each.get("version")) for each in listed] == [("my-pdf", "1.10"), ("pdf-forms", None)]
    assert ok(hub.call("get", id="my-pdf"))["description"] == chinese
    for query, ids in {"FORMS.": ["pdf-forms"], "my p": ["my-pdf"], "1.10": []}.items():
        assert [each["id"] for each in ok(hub.call("search", query=query))["items"]] == ids
    skill = ok(hub.peer.call("get", id="pdf-forms"))
    assert (skill["content"], [each["path"] for each in skill["files"]]) == (SKILL, ["SKILL.md", *sorted(files)])
    read = {path: ok(hub.call("get", id="pdf-forms", file=path))["content"] for path in files}
    assert (read["scripts/fill.py"], read["empty"]) == ("print('é')", "")
    assert (follow(read["long.txt"]).text, follow(read["logo.png"]).content) == (long, CONTENT[:999])

    assert reason(hub.publish("no front matter", id="pdf-forms")) == (400, "bad_skill")
    assert len(ok(hub.call("get", id="pdf-forms"))["files"]) == 5
    ok(hub.peer.publish())
    assert reason(hub.call("get", id="pdf-forms", file="empty")) == (404, "no_such_file")
    assert ok(hub.call("remove", id="pdf-forms")) is None
    assert [reason(hub.peer.call(each, id="pdf-forms")) for each in ("get", "remove")] == [(404, "no_such_skill")] * 2
