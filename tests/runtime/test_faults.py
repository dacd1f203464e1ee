import json
import random
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Event
from urllib.parse import urlsplit

import psutil
import psycopg
import pytest
from sqlalchemy import select

from app.storage import keys, tables
from benchmarks.harness.crashing import Crashes
from benchmarks.harness.programs import Postgres, free_port, program
from benchmarks.harness.samples import herd, herd_in
from tests.support.api import Answer
from tests.support.server import Server, eventually, ok, refused, scope
from tests.support.steps import add_pets, audit, settings_for, transaction


def is_closed(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", urlsplit(url).port)) != 0


def test_a_kill_during_an_upload_leaves_the_collection_whole(home, database_url):
    moments = random.Random(1)
    with Crashes(home, database_url, operations=600) as crashes:
        for phase in ("transaction", "index commit"):
            crashes.crash(phase, moments.random() / 2)


def test_service_refuses_while_postgresql_is_stopped_and_resumes_unaided(home, api):
    with Postgres() as postgres, Server(home, database_url=(url := postgres.new_database())) as server:
        admin, tool = server.admin, add_pets(server.admin, "zoo", baseUrl=api.url)
        agent, doomed = admin.holder(scope("apis/**")), admin.holder(scope("apis/**"))
        ok(doomed.call(tool))
        statuses, answered, enough = [], set(), Event()

        def keep_calling():
            while not enough.wait(0.02):
                response = agent.call(tool)
                statuses.append(response.status_code)
                if response.is_success:
                    answered.add(response.headers["x-request-id"])

        with ThreadPoolExecutor(4) as pool:
            load = [pool.submit(keep_calling) for _ in range(4)]
            try:
                eventually(lambda: statuses.count(200) > 10)
                postgres.stop()
                eventually(lambda: statuses.count(503) > 40)
                for response in (doomed.call(tool), admin.get("/~help"), admin.upload(herd("yaks", 1), domain="farm")):
                    assert "database" in refused(response, 503, "unavailable") and response.json()["retryable"]
                assert (admin.get("/readyz").status_code, admin.get("/livez").status_code) == (503, 200)

                # On another port the database takes a revocation that this replica cannot hear of.
                usual_port, postgres.port = postgres.port, free_port()
                postgres.start()
                with transaction(settings_for(home, url.replace(str(usual_port), str(postgres.port)))) as connection:
                    keys.remove(connection, doomed.key_id)
                refused(doomed.call(tool), 503, "unavailable")
                postgres.stop()
                postgres.port = usual_port
                postgres.start()
                eventually(lambda: statuses[-1] == 200)
            finally:
                enough.set()
        assert not any(caller.exception() for caller in load) and set(statuses) == {200, 503}
        refused(doomed.call(tool), 401, "permission_denied")
        ok(admin.get("/readyz"))

        audit(admin)
        with transaction(settings_for(home, url)) as connection:
            recorded = connection.scalars(select(tables.audit.c.request_id).where(tables.audit.c.outcome == "ok"))
            assert answered <= set(recorded)
        assert "Traceback" not in server.log and server.log.count("is unavailable") < statuses.count(503) / 2


def test_a_hung_postgresql_fails_calls_and_a_read_only_one_only_changes(home, postgres, api):
    with Server(home, database_url=(url := postgres.new_database())) as server:
        tool = add_pets(server.admin, "zoo", baseUrl=api.url)
        with psycopg.connect(url) as blocker:
            blocker.execute("LOCK TABLE installation")
            eventually(lambda: server.admin.call(tool).status_code == 503)
        ok(server.admin.call(tool))

        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(f"ALTER DATABASE {connection.info.dbname} SET default_transaction_read_only = on")
            others = "datname = current_database() AND pid <> pg_backend_pid()"
            connection.execute(f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE {others}")
        refused(server.admin.delete("/admin/specs/zoo"), 503, "unavailable")
        eventually(lambda: server.admin.call(tool).status_code == 200)
    assert "audit records are lost" in server.log and "Traceback" not in server.log


def test_a_full_disk_fails_one_upload_cleanly(home, api):
    def limit_files(size):
        subprocess.run([program("prlimit"), f"--pid={server.process.pid}", f"--fsize={size}:"], check=True)

    with Server(home) as server:
        admin, tool = server.admin, add_pets(server.admin, "pets", baseUrl=api.url)
        ok(admin.upload(herd("llamas", 3), domain="zoo", name="herd"))
        assert herd_in(admin, "zoo") == ("llamas", 3)
        limit_files(20_000)
        large = herd("otters", 500)
        form = {"file": ("herd", json.dumps(large) + " " * 2_000_000)}
        for response in (
            admin.upload(large, domain="zoo", name="herd"),
            admin.post("/admin/specs?domain=zoo", files=form),
            admin.get("/admin/export"),
            admin.post("/admin/import", content=bytes(30_000)),
        ):
            refused(response, 503, "unavailable")
        ok(admin.call(tool))
        assert herd_in(admin, "zoo") == ("llamas", 3)
        ok(admin.call("/system/audit/list"))

        limit_files("unlimited")
        ok(admin.upload(large, domain="zoo", name="herd"))
        assert herd_in(admin, "zoo") == ("otters", 500)
        failed = {record["tool"] for record in audit(admin, outcome="unavailable")}
        assert failed == {"POST /admin/specs", "GET /admin/export", "POST /admin/import"}


def test_a_dead_ingest_worker_fails_one_upload_cleanly(home):
    with Server(home) as server, ThreadPoolExecutor(1) as pool:
        upload = pool.submit(server.admin.upload, herd("otters", 5000), domain="zoo", name="herd")
        [worker] = eventually(psutil.Process(server.process.pid).children)
        worker.kill()
        assert "Nothing was stored" in refused(upload.result(), 503, "unavailable")
        assert ok(server.admin.get("/admin/specs"))["specs"] == []
        ok(server.admin.upload(herd("llamas", 3), domain="zoo", name="herd"))
        assert herd_in(server.admin, "zoo") == ("llamas", 3)


def test_a_document_that_takes_too_long_is_refused_and_its_worker_ended(home):
    with Server(home, ingest_timeout=0.01) as server:
        response = server.admin.upload(herd("otters", 5000), domain="zoo")
        assert "SPECBRIDGE_INGEST_TIMEOUT is 0.01" in refused(response, 400, "invalid_argument")
        eventually(lambda: not psutil.Process(server.process.pid).children())


@pytest.mark.parametrize(("database_url", "workers"), [("sqlite", 1), ("postgresql", 2)], indirect=["database_url"])
def test_sigterm_finishes_calls_in_flight_and_flushes_the_audit(home, database_url, workers, api):
    release = Event()
    api.answer = lambda _: release.wait(60) and Answer({"late": True})
    with Server(home, "--workers", workers, database_url=database_url) as server, ThreadPoolExecutor(3) as pool:
        tool = add_pets(server.admin, "zoo", baseUrl=api.url)
        calls = [pool.submit(server.admin.call, tool) for _ in range(3)]
        eventually(lambda: len(api.received) == 3)
        server.process.terminate()
        eventually(lambda: is_closed(server.url))
        release.set()
        assert [ok(call.result()) for call in calls] == [{"late": True}] * 3
        assert server.process.wait(30) == 0
        assert not (home / "address").exists()
    with transaction(settings_for(home, database_url)) as connection:
        assert connection.scalars(select(tables.audit.c.outcome).where(tables.audit.c.tool == tool)).all() == ["ok"] * 3
    assert "Traceback" not in server.log


def test_workers_leave_when_their_supervisor_is_killed(home):
    with Server(home, "--workers", 2, launcher=["env", f"TMPDIR={home.parent}"]) as server:
        workers = psutil.Process(server.process.pid).children()
        server.process.kill()
        try:
            eventually(lambda: is_closed(server.url))
        finally:
            for worker in workers:
                with suppress(psutil.NoSuchProcess):
                    worker.kill()
