"""`"ref:<path>"` as an argument."""

import json
from base64 import b64decode, b64encode
from hashlib import sha256
from urllib.parse import parse_qs

import httpx
import pytest

from tests.support.api import Answer, json_content
from tests.support.files import BYTES, CONTENT, TEXT, add_drive, content_of, fields, parts_of, stored, taking
from tests.support.server import ok, refused


@pytest.fixture
def send(admin, agent, api, domain):
    """Calls an endpoint that takes this body, and returns what it received."""

    def send(body, media_type, schema, **more):
        tools = add_drive(admin, domain, api.url, {"POST /any": taking("send", media_type, schema, **more)})
        ok(agent.call(tools["send"], body=body))
        return api.received[-1]

    return send


@pytest.mark.parametrize(
    ("declared", "own", "suffix", "sent"),
    [
        ("*/*", "image/png", "", "image/png"),
        ("application/octet-stream", "image/png", "", "image/png"),
        ("application/octet-stream", "image/png", ";type=application/octet-stream", "application/octet-stream"),
        ("image/jpeg", "image/png", "", "image/png"),
        ("application/zip", "image/png", "", "application/zip"),
        ("text/csv", "text/csv; charset=latin-1", "", "text/csv; charset=latin-1"),
    ],
)
def test_a_file_is_a_whole_body(agent, send, declared, own, suffix, sent):
    got = send(stored(agent, CONTENT, "a b.x", own) + suffix, declared, TEXT if "text" in declared else BYTES)
    assert (got.body, got.headers["content-type"]) == (CONTENT, sent)
    assert got.headers["content-disposition"] == 'attachment; filename="a b.x"'


def test_files_are_parts_among_others_and_text_stays_text(agent, api, drive):
    photo, table = stored(agent), stored(agent, b"a,b", 'é;,%20".csv', "text/csv; charset=utf-8")
    ok(agent.call(drive["attach"], body={"note": photo, "file": photo, "more": [table, "aGk=", f"{table};name=b.csv"]}))
    assert parts_of(api.received[0]) == [
        ("note", None, None, photo.encode()),
        ("file", "photo.png", "image/png", CONTENT),
        ("more", "é;,%20%22.csv", 'text/csv; charset="utf-8"', b"a,b"),
        ("more", "more", "application/octet-stream", b"hi"),
        ("more", "b.csv", 'text/csv; charset="utf-8"', b"a,b"),
    ]


def test_a_file_is_written_in_the_coding_that_its_place_has(agent, send):
    ref, encoded = stored(agent), b64encode(CONTENT).decode()
    schema = fields(a=BYTES, b=TEXT | {"format": "byte"}, c=TEXT | {"description": "Must be Base64 encoded"}, d=TEXT)
    body = dict.fromkeys("abcd", ref)
    got = send([body], "application/json", {"type": "array", "items": schema})
    assert json.loads(got.body) == [dict.fromkeys("abc", encoded) | {"d": ref}]
    got = send(body, "application/x-www-form-urlencoded", schema)
    expected = {"a": [CONTENT.decode("latin-1")], "b": [encoded], "c": [encoded], "d": [ref]}
    assert parse_qs(got.body.decode(), encoding="latin-1") == expected
    in_base64 = {"a": {"headers": {"Content-Transfer-Encoding": {"schema": {"const": "base64"}}}}}
    got = send({"a": ref, "b": ref}, "multipart/form-data", schema, encoding=in_base64)
    assert [part[3] for part in parts_of(got)] == [CONTENT, encoded.encode()] and encoded[
        :76
    ].encode() + b"\r\n" in got.body


def test_a_ref_chooses_multipart_where_json_is_offered_too(admin, agent, api, domain):
    content = json_content(fields(file=TEXT))["content"] | {"multipart/form-data": {"schema": fields(file=BYTES)}}
    tools = add_drive(admin, domain, api.url, {"POST /a": {"operationId": "a", "requestBody": {"content": content}}})
    ok(agent.call(tools["a"], body={"file": stored(agent, b"x")}))
    assert parts_of(api.received[0]) == [("file", "photo.png", "image/png", b"x")]


def test_a_ref_is_found_in_arguments_that_are_checked_in_another_process(agent, send):
    schema = fields(numbers={"type": "array"}, file=BYTES)
    got = send({"numbers": list(range(20_000)), "file": stored(agent, b"x")}, "application/json", schema)
    assert b64decode(json.loads(got.body)["file"]) == b"x"


@pytest.mark.parametrize(
    ("content", "label", "name", "kept"),
    [
        (CONTENT[:50_000], "image/png", "cat.png", "image/png"),
        ("é,b\n".encode() * 20_000, "text/csv", "cat.csv", "text/csv; charset=utf-8"),
        (json.dumps(["x" * 50_000]).encode(), "application/json", "cat.json", "application/json"),
    ],
    ids=["bytes", "text", "json"],
)
def test_a_stored_reply_is_a_file_too(admin, agent, api, drive, content, label, name, kept):
    api.answer = Answer(content, headers={"Content-Type": label})
    file = agent.catalog("invoke", toolPath=drive["get"], parameters={"name": name})["fileRef"]
    agent.catalog("invoke", toolPath=drive["attach"], requestBody={"file": f"ref:{file['path']}"})
    [(_, sent_name, sent_type, sent)] = parts_of(api.received[1])
    assert (sent_name, sent_type.replace('"', ""), sent) == (name, kept, content)
    assert content_of(agent, file) == httpx.get(file["url"], trust_env=False).content == content
    refused(admin.get(f"/~files/{file['path']}"), 404, "not_found")


def test_mistakes_are_refused_before_anything_is_sent(agent, api, drive):
    absent = agent.call(drive["put"], body="ref:file_" + "0" * 24)
    assert "may have expired" in refused(absent, 404, "not_found") and absent.json()["reason"] == "no_such_file"
    assert "fileRef's `path`" in refused(agent.call(drive["put"], body="ref:/tmp/a.png"), 400, "invalid_argument")
    assert "101 refs" in refused(
        agent.call(drive["attach"], body={"more": [stored(agent)] * 101}), 400, "invalid_argument"
    )
    assert api.received == []


def test_a_dry_run_shows_the_ref_in_place_of_the_bytes(agent, drive):
    ref = stored(agent)
    shown = ok(agent.call(drive["attach"], {"body": {"file": ref}, "~dry_run": True}))["body"]
    assert f'filename="photo.png"\r\nContent-Type: image/png\r\n\r\n{ref}\r\n--' in shown


def test_a_file_is_sent_again_after_a_redirect_and_a_refused_type_gets_advice(agent, api, drive):
    api.answer = lambda got: Answer({}, 307, {"Location": "/there"}) if got.target == "/raw" else Answer({}, 415)
    assert ";type=application/octet-stream" in agent.call(drive["put"], body=stored(agent)).json()["message"]
    assert [each.body for each in api.received] == [CONTENT] * 2


def test_a_signature_covers_the_file(admin, agent, api, domain, drive):
    ok(
        admin.call(
            "/system/secret/set", name=domain, value='{"accessKeyId": "AKID1234", "secretAccessKey": "hushhush"}'
        )
    )
    admin.configure(
        domain, auth={"default": {"type": "awsSigV4", "secret": domain, "service": "s3", "region": "eu-west-1"}}
    )
    ok(agent.call(drive["attach"], body={"file": stored(agent)}))
    [got] = api.received
    assert got.headers["x-amz-content-sha256"] == sha256(got.body).hexdigest() and CONTENT in got.body
