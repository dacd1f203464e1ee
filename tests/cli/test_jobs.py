import json
import re

import pytest

from tests.support.api import Answer


@pytest.fixture
def listed(pets):
    return f"{pets}/list_pets"


def test_pages_and_going_on_from_them(shell, api, listed):
    api.answer = lambda request: Answer([request.target], headers={"Link": f"<{request.target}x>; rel=next"})
    first = shell.run("call", listed, '{"limit": 1}', "--pages", 2, "--select", "items")
    assert json.loads(first.stdout) == ["/pets?limit=1", "/pets?limit=1x"]
    api.answer = Answer(["last"])
    handle = re.search(r"--next (\S+)", first.stderr)[1]
    assert json.loads(shell.run("call", listed, '{"limit": 1}', "--next", handle).stdout)["items"] == ["last"]
    assert api.targets[-1] == "/pets?limit=1xx"


def test_pages_that_break_off_are_printed_and_fail(shell, api, listed):
    api.answer = lambda request: Answer({}, 500) if request.query else Answer([1], headers={"Link": "<?p=2>; rel=next"})
    done = shell.run("call", listed, "--pages", 5, status=1)
    assert json.loads(done.stdout)["items"] == [1] and "incomplete" in done.stderr


def test_waiting(shell, api, pets):
    api.answer = lambda request: Answer({}, 202, {"Location": "/jobs/1"}) if request.body else Answer({"id": 7})
    assert '"id"' in shell.terminal("call", f"{pets}/create_pet", '{"body": {"name": "Rex"}}', "--wait", "30")


def test_following_prints_a_line_for_each_event(shell, api, listed):
    stream = b'event: put\ndata: {"n": 12345678901234567890}\n\ndata: \x1b[2Ja\ndata: b\n\n'
    api.answer = Answer(stream, headers={"Content-Type": "text/event-stream", "Content-Length": 999})
    done = shell.run("call", listed, "--follow", status=1)
    events = [{"event": "put", "data": {"n": 12345678901234567890}}, "\x1b[2Ja\nb"]
    assert list(map(json.loads, done.stdout.splitlines())) == events and "\x1b" not in done.stdout
