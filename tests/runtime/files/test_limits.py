"""A file that is refused, cut short or too old leaves nothing behind."""

import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from http.client import HTTPConnection, IncompleteRead
from threading import Thread

import pytest

from app.storage.blobs import CHUNK_BYTES, SPARE_DISK_BYTES
from benchmarks.harness.programs import program
from tests.support.api import Answer
from tests.support.files import CONTENT, add_drive, content_of, half_sent, post, rows, stored
from tests.support.hosted import Hosted
from tests.support.server import Server, eventually, ok, refused

LARGEST = 64 * CHUNK_BYTES
NOTHING = (0, 0, 0)
LIMITS = {
    "max_file_bytes": LARGEST,
    "caller_file_bytes": LARGEST + 10,
    "stored_file_bytes": LARGEST + 20,
    "caller_files": 2,
    "max_reply_bytes": 1000,
}


@pytest.fixture(scope="module")
def site(module_home, module_database_url):
    with Hosted(module_home, database_url=module_database_url, **LIMITS) as hosted:
        yield hosted


@pytest.fixture
def server(site):
    eventually(lambda: rows(site) == NOTHING)
    return site


@pytest.fixture
def agent(agent):
    yield agent
    for file in agent.catalog("file_list")["items"]:
        agent.catalog("file_delete", path=file["path"])


@contextmanager
def serving(talk):
    """An upstream that takes one request's head, and leaves the rest to a function of the socket."""

    def serve():
        with listener.accept()[0] as connection:
            connection.recv(1000)
            talk(connection)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
        (thread := Thread(target=serve, daemon=True)).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread.join(20)


def setting_of(response):
    refused(response, 400, "invalid_argument")
    return response.json()["details"]["setting"].removeprefix("SPECBRIDGE_")


def test_each_limit_names_its_setting(server, admin, agent, api, drive):
    with_no_size = iter([bytes(LARGEST), b"x"])
    assert setting_of(post(agent, with_no_size)) == "MAX_FILE_BYTES"
    eventually(lambda: rows(server) == NOTHING)
    api.answer = Answer(bytes(LARGEST + 1))
    assert setting_of(agent.call(drive["picture"], {"~save": True})) == "MAX_FILE_BYTES"
    large = ok(post(agent, iter([bytes(LARGEST)])))
    assert setting_of(post(agent, bytes(11))) == setting_of(post(agent, iter([bytes(11)]))) == "CALLER_FILE_BYTES"
    assert setting_of(post(admin, bytes(21))) == "STORED_FILE_BYTES"
    assert setting_of(agent.call("/catalog/response_outline", path=large["path"])) == "MAX_REPLY_BYTES"
    ok(post(agent, bytes(10)))
    assert setting_of(post(agent, b"")) == setting_of(agent.call(drive["export"], {"~save": True})) == "CALLER_FILES"
    assert len(api.received) == 1
    ok(agent.delete(f"/~files/{large['path']}"))
    ok(post(agent, bytes(11)))


def test_an_upload_claims_its_room_and_gives_it_back_when_its_caller_leaves(server, agent):
    connection = half_sent(agent, LARGEST)
    eventually(lambda: rows(server) == (1, 1, 2))
    assert (setting_of(post(agent, bytes(11))), agent.catalog("file_list")) == ("CALLER_FILE_BYTES", {"items": []})
    connection.close()
    eventually(lambda: rows(server) == NOTHING)


def test_an_upload_that_stalls_is_ended(server, agent, monkeypatch):
    monkeypatch.setattr("app.web.files.SILENCE_SECONDS", 0.5)
    connection = half_sent(agent)
    with connection.getresponse() as response:
        assert (response.status, b"stalled" in response.read()) == (400, True)
    connection.close()
    eventually(lambda: rows(server) == NOTHING)


def test_a_save_outlasts_the_timeout_while_bytes_come_and_ends_when_they_stop(server, admin, agent, domain):
    def drip(connection, count=5):
        connection.sendall(b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %d\r\n\r\n" % (5 * CHUNK_BYTES))
        for _ in range(count):
            time.sleep(0.3)
            connection.sendall(bytes(CHUNK_BYTES))
        connection.recv(1)

    with serving(lambda connection: drip(connection, 1)) as url, server.changed(upstream_timeout=1):
        response = agent.call(add_drive(admin, domain, url)["picture"], {"~save": True})
    assert "sent nothing for 1 s" in refused(response, 503, "unavailable") and response.json()["retryable"]
    eventually(lambda: rows(server) == NOTHING)
    with serving(drip) as url, server.changed(upstream_timeout=1):
        assert (
            ok(agent.call(add_drive(admin, domain, url)["picture"], {"~save": True}))["fileRef"]["size"]
            == 5 * CHUNK_BYTES
        )


def test_a_save_whose_caller_leaves_is_stopped(server, admin, agent, domain):
    def hang(connection):
        connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n" + CONTENT)
        connection.recv(1)

    with serving(hang) as url:
        caller = HTTPConnection(agent.url.removeprefix("http://"))
        asked = '{"~save": true, "~timeout": 60}'
        caller.request(
            "POST", add_drive(admin, domain, url)["picture"], asked, {"authorization": f"Bearer {agent.key}"}
        )
        eventually(lambda: rows(server) == (1, 1, 2))
        caller.close()
        eventually(lambda: rows(server) == NOTHING)


def test_sending_outlasts_the_timeout_while_the_server_reads(server, admin, agent, domain):
    def sip(connection):
        with connection.makefile("rb") as body:
            for _ in range(4):
                time.sleep(0.35)
                body.read(LARGEST // 4 - 1000)
        connection.sendall(b"HTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n")
        while connection.recv(9000):
            pass

    ref = stored(agent, bytes(LARGEST))
    with serving(sip) as url, server.changed(upstream_timeout=1):
        assert agent.call(add_drive(admin, domain, url)["put"], body=ref).headers["x-upstream-status"] == "204"
    with serving(lambda _: time.sleep(2)) as url, server.changed(upstream_timeout=1):
        assert agent.call(add_drive(admin, domain, url)["put"], body=ref).json()["reason"] == "upstream_timeout"


def test_a_file_that_is_deleted_on_its_way_is_not_taken_for_whole(server, admin, agent, domain):
    ref = stored(agent, bytes(LARGEST))
    reader = HTTPConnection(agent.url.removeprefix("http://"))
    reader.request("GET", f"/~files/{ref[4:]}", headers={"authorization": f"Bearer {agent.key}"})
    download = reader.getresponse()

    def delete(connection):
        ok(agent.delete(f"/~files/{ref[4:]}"))
        eventually(lambda: rows(server) == NOTHING)
        while connection.recv(1 << 20):
            pass

    with serving(delete) as url:
        response = agent.call(add_drive(admin, domain, url)["put"], {"body": ref, "~timeout": 30})
    assert "was deleted" in refused(response, 404, "not_found")
    with download, pytest.raises(IncompleteRead):
        download.read()
    reader.close()


def test_expired_and_abandoned_files_are_removed_by_the_next_process(home, database_url, monkeypatch):
    monkeypatch.setattr("app.state.blobs.ABANDONED_SECONDS", 1)
    with Hosted(home, database_url=database_url, file_seconds=1) as server, monkeypatch.context() as crash:
        path, connection = ok(post(server.admin, CONTENT))["path"], half_sent(server.admin)
        time.sleep(1.5)
        refused(server.admin.get(f"/~files/{path}"), 404, "not_found")
        connection.send(bytes(CHUNK_BYTES))
        with connection.getresponse() as response:
            assert response.status == 200, "a slow upload is not abandoned"
        connection.close()
        crash.setattr("app.storage.blobs.expire", lambda *_: None)
        half_sent(server.admin).close()
        eventually(lambda: rows(server)[0] >= 2)
    time.sleep(1)
    with Hosted(home, database_url=database_url) as server:
        eventually(lambda: rows(server) == NOTHING)


def test_sqlite_keeps_room_on_its_disk_and_gives_back_what_a_file_took(home, monkeypatch):
    def taken():
        return sum(file.stat().st_size for file in home.glob("specbridge.db*"))

    with Hosted(home) as server:
        usage, before = shutil.disk_usage(home), taken()
        monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=SPARE_DISK_BYTES + LARGEST - taken()))
        for body in (bytes(LARGEST), iter([bytes(LARGEST)])):
            assert "disk has no room" in refused(post(server.admin, body), 503, "unavailable")
        eventually(lambda: rows(server) == NOTHING)
        stored = eventually(lambda: (response := post(server.admin, b"x")).is_success and response.json())
        assert content_of(server.admin, stored) == b"x"
    assert taken() < before + CHUNK_BYTES


def test_a_disk_that_fills_all_the_same_fails_the_upload_cleanly(home):
    def limit_files(size):
        subprocess.run([program("prlimit"), f"--pid={server.process.pid}", f"--fsize={size}:"], check=True)

    with Server(home) as server:
        kept = ok(post(server.admin, CONTENT))
        limit_files(6_000_000)
        refused(post(server.admin, bytes(LARGEST)), 503, "unavailable")
        assert ok(server.admin.get("/~files"))["items"][0]["path"] == kept["path"]
        limit_files("unlimited")
        eventually(lambda: rows(server) == (1, 1, 3))
        assert content_of(server.admin, kept) == CONTENT
