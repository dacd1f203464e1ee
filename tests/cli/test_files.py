import json

import pytest

from tests.support.api import Answer
from tests.support.files import CONTENT, add_drive
from tests.support.server import ok


@pytest.fixture
def drive(admin, api, domain):
    return add_drive(admin, domain, api.url)


def stored(admin):
    return {file["path"] for file in ok(admin.get("/~files"))["items"]}


def test_an_at_sign_sends_a_file_only_where_the_body_takes_one(shell, admin, api, drive):
    (shell.folder / "my photo.png").write_bytes(CONTENT)
    before = stored(admin)
    shell.run("call", drive["attach"], json.dumps({"body": {"note": "@my photo.png", "file": "@my photo.png"}}))
    body = api.received[0].body
    assert body.count(CONTENT) == 1 and b"\r\n\r\n@my photo.png\r\n" in body
    assert b'filename="my photo.png"\r\nContent-Type: image/png' in body
    assert stored(admin) == before


def test_a_file_inside_json_is_base64_beside_numbers_as_they_were_written(shell, api, drive):
    shell.write("a.txt", "hello")
    shell.run("call", drive["commit"], '{"body": {"content": "@a.txt", "id": 12345678901234567890123, "rate": 0.25}}')
    assert api.received[0].body == b'{"content":"aGVsbG8=","id":12345678901234567890123,"rate":0.25}'


@pytest.mark.parametrize("name", ["~$report.docx", "./-"])
def test_a_file_with_an_odd_name_is_sent(shell, api, drive, name):
    shell.run("call", drive["put"], json.dumps({"body": "@" + shell.write(name, "hello")}), stdin="piped")
    assert api.received[0].body == b"hello"


def test_output_takes_the_longest_name(shell, api, drive):
    api.answer, name = Answer(CONTENT, headers={"Content-Type": "image/png"}), "a" * 255
    shell.run("call", drive["picture"], "--output", name)
    assert (shell.folder / name).read_bytes() == CONTENT


def test_a_missing_file_or_folder_is_named_before_anything_is_sent(shell, api, drive):
    assert "absent.png" in shell.error("call", drive["put"], '{"body": "@absent.png"}')
    assert "NUL" in shell.error("call", drive["put"], json.dumps({"body": "@a\0b"}))
    assert "no folder" in shell.error("call", drive["picture"], "--output", "absent/a.png")
    assert api.received == []


def test_output_writes_the_reply_and_a_failure_leaves_the_file_as_it_was(shell, admin, api, drive):
    api.answer, before = Answer(CONTENT, headers={"Content-Type": "image/png"}), stored(admin)
    shell.run("call", drive["picture"], "--output", "a.png")
    api.answer = Answer({}, 500)
    shell.error("call", drive["picture"], "--output", "a.png")
    api.answer = Answer({}, 202, {"Location": "/jobs/1"})
    assert "--next" in shell.error("call", drive["export"], "--wait", 0.1, "--output", "a.png")
    assert {file.name: file.read_bytes() for file in shell.folder.iterdir()} == {"a.png": CONTENT}
    assert stored(admin) == before


def test_a_file_is_stored_listed_downloaded_and_deleted(shell):
    ref = shell.run("file", "put", shell.write("note.txt", "hello")).stdout.strip()
    assert ref.removeprefix("ref:") in shell.run("file", "ls").stdout
    assert shell.run("file", "get", ref, "-").stdout == "hello"
    shell.run("file", "rm", ref)
    assert "no file" in shell.error("file", "get", ref, "copy.txt")
