"""`~save`."""

import gzip
import json

import pytest

from app.storage.blobs import CHUNK_BYTES
from benchmarks.harness.mcp import Mcp
from tests.support.api import Answer
from tests.support.files import CONTENT, content_of, parts_of
from tests.support.server import ok, refused
from tests.support.steps import CREDENTIAL, bind_credential

SAVE = {"~save": True}


def test_a_file_goes_from_one_endpoint_to_another_on_every_entrance(agent, api, drive):
    named = "attachment; filename=old.png; filename*=UTF-8''..%2F%C3%A9.png"
    file = Answer(
        gzip.compress(CONTENT),
        200,
        {"Content-Type": "image/png", "Content-Encoding": "gzip", "Content-Disposition": named},
    )
    api.answer = lambda got: file if got.method == "GET" else Answer({})
    script = f"(await call({drive['picture']!r}, {{'~save': True}}))"
    results = [
        ok(agent.call(drive["picture"], SAVE)),
        agent.catalog("invoke_read", toolPath=drive["picture"], save=True)["body"],
        Mcp(agent).call("picture", {"save": True}).structured_content["body"],
        agent.catalog("run", code=script)["result"],
    ]
    for result in results:
        assert list(result) == ["fileRef"] and result["fileRef"]["url"].startswith(agent.url)
        ok(agent.call(drive["attach"], body={"file": f"ref:{result['fileRef']['path']}"}))
        assert parts_of(api.received[-1]) == [("file", "é.png", "image/png", CONTENT)]


def test_without_a_name_the_url_or_the_tool_gives_one_and_a_selection_comes_last(agent, api, drive):
    api.answer = Answer(b"x", headers={"Content-Type": "application/pdf"})
    for given, name in (("a b.pdf", "a b.pdf"), ("17", "get.pdf")):
        assert ok(agent.call(drive["get"], SAVE | {"name": given, "~select": "fileRef.name"})) == name


def test_a_credential_is_masked_across_chunks_and_the_caller_is_told(admin, agent, api, domain, drive):
    bind_credential(admin, domain)
    before = CONTENT[: CHUNK_BYTES - 5]
    api.answer = Answer(before + CREDENTIAL.encode() + CONTENT + CREDENTIAL.encode(), headers={"Content-Type": "a/b"})
    response = agent.call(drive["picture"], SAVE)
    assert content_of(agent, ok(response)["fileRef"]) == before + b"***" + CONTENT + b"***"
    assert response.json()["masked"] == 2 and "differs" in response.headers["x-specbridge-notice"]


def test_a_failure_is_reported_as_usual_and_not_saved(agent, api, drive):
    api.answer = Answer({"why": "gone"}, 404)
    assert agent.call(drive["picture"], SAVE).json()["upstream"] == {"status": 404, "body": {"why": "gone"}}
    api.answer = Answer(CONTENT, headers={"Content-Length": len(CONTENT) + 1})
    assert "was not saved" in refused(response := agent.call(drive["export"], SAVE), 503, "unavailable")
    assert (response.json()["retryable"], "do not repeat" in response.text) == (False, True)
    assert agent.catalog("file_list") == {"items": []}


@pytest.mark.parametrize("size", [10, len(CONTENT)])
def test_of_a_job_only_the_final_reply_is_saved(agent, api, drive, size):
    accepted, running = Answer({}, 202, {"Location": "/job", "Retry-After": "0"}), Answer({"status": "running"})
    answers = [accepted, accepted, running, Answer(CONTENT[:size], headers={"Content-Type": "application/zip"})]
    api.answer = lambda _: answers.pop(0)
    handle = ok(agent.call(drive["export"], SAVE | {"~wait": 0}))["next"]
    file = ok(agent.call(drive["export"], SAVE | {"~next": handle, "~wait": 20}))["fileRef"]
    assert (file["name"], content_of(agent, file)) == ("export.zip", CONTENT[:size])
    assert len(agent.catalog("file_list")["items"]) == 1


def test_of_pages_and_events_the_result_is_saved(agent, api, pets):
    api.answer = lambda got: Answer([got.target], headers={"Link": f"</pets?at={len(api.received)}>; rel=next"})
    saved = ok(agent.call(pets.tools["GET /pets"], SAVE | {"~pages": 2}))
    whole = json.loads(content_of(agent, saved["fileRef"]))
    assert (whole["items"], whole["next"]) == (["/pets", "/pets?at=1"], saved["next"])
    api.answer = Answer(b"data: 1\n\n", headers={"Content-Type": "text/event-stream"})
    file = ok(agent.call(pets.tools["GET /pets"], SAVE | {"~stream": {}}))["fileRef"]
    assert json.loads(content_of(agent, file)) == {"events": [{"data": 1}], "ended": True}


def test_a_mock_gives_a_file(admin, agent, api, domain, drive):
    admin.configure(domain, mock=True)
    result = agent.catalog("invoke", toolPath=drive["picture"], save=True)
    file = result["body"]["fileRef"]
    assert (result["mock"], file["name"], content_of(agent, file)[:4]) == (True, "picture.png", b"\x89PNG")
    ok(agent.call(drive["put"], body=f"ref:{file['path']}"))
    assert api.received == []


def test_help_mentions_files_only_where_they_fit(agent, drive):
    mentions = {
        name: "~save" in agent.get(f"{path}/~help").json()["cmds"][0].get("controls", ())
        for name, path in drive.items()
    }
    assert [name for name in sorted(mentions) if mentions[name]] == ["export", "get", "picture"]
    assert [name for name in sorted(drive) if "/~files" in agent.get(f"{drive[name]}/~help").text] == [
        "attach",
        "commit",
        "put",
    ]
    assert "ref:" in agent.catalog("inspect", toolPath=drive["attach"])["files"]
    assert "ref:" in Mcp(agent).tools()["put"].input_schema["properties"]["body"]["description"]
