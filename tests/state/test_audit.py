import json
from datetime import timedelta

import pytest

from app.core.wire import now
from app.runtime.installation import prepare
from app.state.audit import AuditLog
from app.storage import audit as stored
from app.storage.database import Database
from app.storage.database import database_url as url_of
from tests.support.api import Answer
from tests.support.hosted import Hosted
from tests.support.server import eventually, ok, refused, scope
from tests.support.steps import CREDENTIAL, add_pets, audit, bind_credential, settings_for, transaction


@pytest.fixture
def anyio_backend():
    return "asyncio"


def record(request_id, at=None, subject=None):
    return stored.Record(at or now(), request_id, "key", "owner", "http", "/apis/zoo", "ok", 1, subject=subject)


def test_every_call_is_recorded_with_its_outcome(admin, domain, api):
    tool = add_pets(admin, domain, baseUrl=api.url)
    endpoint_id = ok(admin.call("/catalog/search", query=f"spec_domain:{domain} list pets"))["endpoints"][0]["id"]
    agent = admin.holder(scope(f"apis/{domain}/**"), owner="agent:audited")
    first = agent.call(tool)
    agent.call(tool, {"~dry_run": True})
    agent.call(tool, limit="many")
    agent.call("/system/sk/list")
    api.answer = Answer(status=502)
    agent.call(tool)
    agent.catalog("invoke", endpointId=endpoint_id)
    mcp = {"name": "invoke", "arguments": {"endpointId": endpoint_id}}
    agent.post(
        "/~mcp",
        json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": mcp},
        headers={"accept": "application/json, text/event-stream"},
    )

    records = audit(admin, keyId=agent.key_id)[::-1]
    assert [(r["entrance"], r["tool"], r["outcome"], r.get("upstreamStatus")) for r in records] == [
        ("http", tool, "ok", 200),
        ("http", tool, "dry_run", None),
        ("http", tool, "invalid_argument", None),
        ("http", "/system/sk/list", "not_found", None),
        ("http", tool, "unavailable", 502),
        ("http", tool, "unavailable", 502),
        ("mcp", tool, "unavailable", 502),
    ]
    assert records[0]["owner"] == "agent:audited" and records[0]["durationMs"] > 0
    assert audit(admin, requestId=first.headers["x-request-id"]) == records[:1]


def test_admin_changes_are_recorded_without_secrets_or_bodies(server, admin, domain, api):
    operator = admin.holder(scope("**", "read call admin"))
    add_pets(operator, domain, baseUrl=api.url)
    bind_credential(operator, domain)
    api.answer = Answer({"private": "reply-body"})
    ok(operator.call(f"/apis/{domain}/pets/pets/create_pet", body={"name": "request-body"}))
    agent = operator.holder(scope("apis/**"))
    ok(operator.call("/system/sk/delete", id=agent.key_id))
    ok(operator.delete(f"/admin/specs/{domain}"))

    records = audit(admin, keyId=operator.key_id)[::-1]
    assert [(r["tool"], r.get("subject")) for r in records] == [
        ("POST /admin/specs", f"{domain}/pets"),
        ("/system/secret/set", f"{domain}-token"),
        (f"PATCH /admin/specs/{domain}", "auth"),
        (f"/apis/{domain}/pets/pets/create_pet", None),
        ("/system/sk/write", agent.key_id),
        ("/system/sk/delete", agent.key_id),
        (f"DELETE /admin/specs/{domain}", None),
    ]
    for private in (CREDENTIAL, agent.key, operator.key, "reply-body", "request-body"):
        assert private not in json.dumps(records) + server.log


def test_records_are_filtered_and_paged(admin, domain):
    agent = admin.holder(scope("apis/**"))
    for path in ("/apis/a_b", "/apis/a_b/c", "/apis/axb/c", "/apis/a_bc", "/catalog/info"):
        agent.call(path)
    agent.delete(f"/admin/specs/{domain}")
    everything = audit(admin, keyId=agent.key_id)

    def tools(**wanted):
        return [item["tool"] for item in audit(admin, keyId=agent.key_id, **wanted)]

    assert tools(tool="apis/A_b/") == ["/apis/a_b/c", "/apis/a_b"]
    assert tools(tool="delete /admin/specs") == tools(entrance="admin") == [f"DELETE /admin/specs/{domain}"]
    assert tools(outcome="ok") == ["/catalog/info"]
    assert tools(since=everything[1]["at"]) == [item["tool"] for item in everything[:2]]
    refused(admin.call("/system/audit/list", since="0001-01-01T00:00:00+05:00"), 400, "invalid_argument")

    first = ok(admin.call("/system/audit/list", keyId=agent.key_id, opts={"limit": 4}))
    agent.call("/catalog/info")
    second = ok(admin.call("/system/audit/list", keyId=agent.key_id, opts={"limit": 4, "cursor": first["cursor"]}))
    assert first["items"] + second["items"] == everything and "cursor" not in second


@pytest.mark.anyio
async def test_a_record_that_cannot_be_stored_does_not_block_the_rest(home, database_url, caplog):
    settings = settings_for(home, database_url)
    prepare(settings)
    database = Database(url_of(settings))
    log = AuditLog(database)
    for number in range(1500):
        log.add(record(str(number), subject="\ud800" if number in (0, 700, 1499) else None))
    await log.close()
    written = await database.read(stored.newest_first, stored.Filter(), None, 2000)
    database.close()
    assert [int(item.request_id) for _, item in written[::-1]] == [*range(1, 700), *range(701, 1499)]
    assert caplog.text.count("rejects an audit record") == 3


def test_old_records_are_removed_and_arguments_are_kept_on_request(home, database_url, api):
    settings = settings_for(home, database_url)
    prepare(settings)
    with transaction(settings) as connection:
        backlog = [record("old", now() - timedelta(days=8))] * (stored.REMOVED_AT_ONCE + 1)
        stored.add(connection, [*backlog, record("recent", now() - timedelta(days=6))])

    with Hosted(home, database_url=database_url, audit_days=7, audit_arguments=True) as server:
        eventually(lambda: not audit(server.admin, requestId="old"))
        assert audit(server.admin, requestId="recent")
        tool = add_pets(server.admin, "zoo", baseUrl=api.url)
        bind_credential(server.admin, "zoo")
        ok(server.admin.call(tool, limit=3))
        assert [item["arguments"] for item in audit(server.admin) if "arguments" in item] == ['{"limit":3}']
