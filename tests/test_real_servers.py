"""Whole jobs on Gitea, etcd, Jupyter Server and Django REST framework, each checked by the server's final state."""

import pytest

from benchmarks.harness.jobs import JOBS, Agent, do
from benchmarks.harness.real_servers import connect, real_servers
from tests.support.hosted import Hosted
from tests.support.server import ok, refused, scope


@pytest.fixture(scope="module")
def servers():
    with real_servers() as running:
        yield running


@pytest.fixture(scope="module")
def admin(tmp_path_factory):
    with Hosted(tmp_path_factory.mktemp("real") / "home") as server:
        yield server.admin


@pytest.fixture(scope="module")
def tools(admin, servers):
    return {name: connect(admin, name, server) for name, server in servers.items()}


@pytest.mark.parametrize("job", JOBS, ids=lambda job: job.__name__)
def test_a_job_takes_at_most_two_calls(admin, servers, tools, job):
    agent = Agent(admin.holder(scope("apis/**")), tools)
    do(job, servers, agent, singly=False)
    assert 1 <= agent.calls <= 2


@pytest.mark.parametrize(("name", "endpoint"), [("gitea", "GET /user"), ("shop", "GET /orders/")])
def test_the_prefix_that_the_report_advises_makes_the_token_work(admin, servers, domain, name, endpoint):
    server = servers[name]
    report = ok(admin.upload(b"", domain=domain, url=server.url + server.source))
    [advice] = [each["details"] for each in report["problems"] if "prefix" in each.get("details", {})]
    path, scheme = admin.tools(report)[endpoint], advice["scheme"]
    admin.configure(domain, auth={scheme: {"secret": domain}}, **{"~secrets": {domain: server.token}})
    assert "answered 401" in refused(admin.call(path), 403, "permission_denied")
    admin.configure(domain, auth={scheme: {"prefix": advice["prefix"]}})
    ok(admin.call(path))
