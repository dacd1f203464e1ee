"""Two workers on SQLite, and two replicas on PostgreSQL."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import timedelta

import psutil
import pytest
from sqlalchemy import func, select, update

from app.core.wire import now
from app.runtime.installation import prepare
from app.storage import tables
from benchmarks.harness.samples import found, herd, herd_in
from tests.support.api import Answer
from tests.support.server import Client, Server, eventually, ok, scope
from tests.support.steps import CREDENTIAL, add_pets, audit, bind_credential, metric, settings_for, transaction


class Cluster:
    def __init__(self, servers):
        self.servers = servers

    def clients(self, key):
        """One for each process."""
        if len(self.servers) > 1:
            return [Client(server.url, key) for server in self.servers]
        by_worker = {}

        def has_met_both():
            client = Client(self.servers[0].url, key)
            by_worker[self._worker_behind(client)] = client
            return len(by_worker) == 2

        eventually(has_met_both, seconds=60)
        return list(by_worker.values())

    def holds(self, condition):
        """Workers follow a change before it is answered. Replicas follow shortly."""
        assert eventually(condition) if len(self.servers) > 1 else condition()

    def _worker_behind(self, client):
        """A client keeps its connection, and so its worker."""
        address = client.get("/livez").extensions["network_stream"].get_extra_info("client_addr")
        workers = psutil.Process(self.servers[0].process.pid).children()
        [pid] = [worker.pid for worker in workers if any(c.raddr == address for c in worker.net_connections())]
        return pid


@pytest.fixture(scope="module")
def cluster(module_home, module_database_url):
    if module_database_url:
        homes = [module_home.with_name(name) for name in ("one", "two")]
        starting = [Server(home, database_url=module_database_url, secret_key="shared") for home in homes]
    else:
        starting = [Server(module_home, "--workers", 2)]
    with ExitStack() as stack:
        for server in starting:
            stack.callback(server.kill)
        yield Cluster([stack.enter_context(server) for server in starting])


@pytest.fixture
def admins(cluster):
    return cluster.clients(cluster.servers[0].admin.key)


def test_an_upload_and_a_delete_on_one_are_in_force_on_the_other(cluster, admins, domain):
    for (here, there), animal in ((admins, "llamas"), (admins[::-1], "otters")):
        ok(here.upload(herd(animal, 3), domain=domain, name="herd"))
        cluster.holds(lambda: found(there, f"+spec_domain:{domain} +tag:{animal}"))  # noqa: B023
        assert herd_in(here, domain) == herd_in(there, domain) == (animal, 3)
    ok(here.delete(f"/admin/specs/{domain}"))
    cluster.holds(lambda: there.get(f"/apis/{domain}/~help").status_code == 404)
    assert not found(there, f"+spec_domain:{domain}")


def test_secrets_stored_replies_the_audit_and_revocations_are_shared(cluster, admins, domain, api):
    one, two = admins
    tool = add_pets(one, domain, baseUrl=api.url)
    bind_credential(one, domain)
    agent = one.holder(scope(f"apis/{domain}/**"))
    first, second = cluster.clients(agent.key)
    cluster.holds(lambda: second.call(tool).is_success and api.received[-1].headers["authorization"])
    assert api.received[-1].headers["authorization"] == f"Bearer {CREDENTIAL}"

    api.answer = Answer([{"name": "Rex"}] * 3000)
    [endpoint] = [hit for hit in first.catalog("search", query="list pets")["endpoints"] if hit["toolPath"] == tool]
    handle = first.catalog("invoke", endpointId=endpoint["id"])["fileRef"]["path"]
    assert "Rex" in str(second.catalog("response_slice", path=handle, jsonPath="2999"))
    request_id = first.call(tool).headers["x-request-id"]
    eventually(lambda: all(audit(admin, requestId=request_id) for admin in admins))

    ok(two.call("/system/sk/delete", id=agent.key_id))
    cluster.holds(lambda: first.call(tool).status_code == second.call(tool).status_code == 401)


def test_concurrent_uploads_end_as_one_of_them_whole(cluster, domain):
    herds = [(f"herd{number}", 100 + number) for number in range(4)]
    admins = [admin for _ in range(2) for admin in cluster.clients(cluster.servers[0].admin.key)]
    with ThreadPoolExecutor(len(herds)) as pool:
        reports = list(pool.map(lambda admin, h: ok(admin.upload(herd(*h), domain=domain, name="herd")), admins, herds))
    by_revision = {report["revision"]: sent for report, sent in zip(reports, herds, strict=True)}
    assert sorted(by_revision) == [1, 2, 3, 4]
    cluster.holds(lambda: all(ok(admin.get(f"/admin/specs/{domain}/herd"))["revision"] == 4 for admin in admins))
    assert {herd_in(admin, domain) for admin in admins} == {by_revision[4]}


def test_a_refresh_that_is_due_runs_on_one_process(cluster, admins, domain, api, module_database_url):
    api.answer = Answer(herd("llamas", 3))
    ok(admins[0].upload(b"", domain=domain, name="herd", url=f"{api.url}/herd.json"))
    admins[0].configure(domain, refresh=3600)
    for downloads, animal in enumerate(("otters", "yaks"), 2):
        api.answer = Answer(herd(animal, 3))
        with transaction(settings_for(cluster.servers[0].home, module_database_url)) as connection:
            connection.execute(update(tables.collections).values(checked_at=now() - timedelta(hours=2)))
        eventually(lambda: all(found(admin, f"+spec_domain:{domain} +tag:{animal}") for admin in admins))  # noqa: B023
        assert len(api.received) == downloads


def test_metrics_add_up_across_workers_and_are_apart_on_replicas(cluster, admins):
    def counts():
        return [metric(admin, "specbridge_call_seconds_count", area="catalog") for admin in admins]

    before = counts()
    for admin, calls in zip(admins, (2, 3), strict=True):
        for _ in range(calls):
            admin.catalog("info")
    expected = [2, 3] if len(cluster.servers) > 1 else [5, 5]
    assert [after - earlier for after, earlier in zip(counts(), before, strict=True)] == expected


def test_processes_that_start_together_migrate_once_and_make_one_admin_key(tmp_path, database_url):
    homes = [tmp_path / (str(number) if database_url else "home") for number in range(4)]
    settings = [settings_for(home, database_url, secret_key="shared") for home in homes]
    with ThreadPoolExecutor(len(settings)) as pool:
        shown = list(pool.map(prepare, settings))
    assert len([key for key in shown if key]) == 1
    with transaction(settings[0]) as connection:
        assert connection.scalar(select(func.count()).select_from(tables.installation)) == 1
