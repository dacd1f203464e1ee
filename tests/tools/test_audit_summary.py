import math
import random
from datetime import UTC, datetime, timedelta

from app.storage import audit as stored
from tests.support.server import ok, refused, scope
from tests.support.steps import add_pets, audit, settings_for, transaction


def summary(admin, **wanted):
    return ok(admin.call("/system/audit/summary", wanted))


def figures_of(records):
    durations = sorted(record.duration_ms for record in records) or [0]
    median, slow = (durations[math.ceil(len(durations) * share / 100) - 1] for share in (50, 95))
    errors = sum(record.outcome == "unavailable" for record in records)
    return {"calls": len(records), "errors": errors, "medianMs": median, "p95Ms": slow}


def test_figures_cover_every_record_in_all_and_by_period(server, admin, domain):
    chance = random.Random(1)
    until = datetime.now(UTC).replace(microsecond=0)
    since = until - timedelta(hours=5)
    records = [
        stored.Record(
            since + timedelta(seconds=5 * at),
            *("id", "gone", "former", "http", f"/apis/{domain}/c/t/tool"),
            outcome="unavailable" if at < 9 else chance.choice(["ok", "mock", "dry_run"]),
            duration_ms=chance.randrange(2000) / 4,
        )
        for at in range(2500)
    ]
    with transaction(settings_for(server.home, server.environment.get("SPECBRIDGE_DATABASE_URL"))) as connection:
        stored.add(connection, records)

    found = summary(admin, spec=domain, since=since.isoformat(), until=until.isoformat(), periods=5)
    assert figures_of(records).items() <= found.items() and found["errors"] == 9
    assert [datetime.fromisoformat(period.pop("start")) for period in found["periods"]] == [
        since + timedelta(hours=hour) for hour in range(5)
    ]
    assert found["periods"] == [figures_of(records[720 * hour : 720 * (hour + 1)]) for hour in range(5)]
    assert found["keys"] == [{"id": "gone", "owner": "former", "calls": 2500, "revoked": True}]
    assert len(audit(admin, spec=domain, failed=True)) == 9
    assert summary(admin, spec=domain, until=records[3].at.isoformat())["calls"] == 3


def test_each_count_sets_its_own_filter_aside(admin, api, domain):
    tool, other = add_pets(admin, domain, baseUrl=api.url), add_pets(admin, f"{domain}x", baseUrl=api.url)
    first, second = (admin.holder(scope("apis/**"), owner="twin") for _ in range(2))
    for holder, path, limit in [(first, tool, 1), (first, tool, "many"), (first, other, 1), (second, tool, 1)]:
        holder.call(path, limit=limit)
    ok(admin.call("/system/sk/delete", id=second.key_id))

    found = summary(admin, kind="call", spec=domain, keyId=first.key_id, outcome="ok")
    assert found["calls"] == 1
    assert found["outcomes"] == {"ok": 1, "invalid_argument": 1}
    assert found["specs"] == {domain: 1, f"{domain}x": 1}
    assert {key["id"]: key.get("revoked") for key in found["keys"]} == {first.key_id: None, second.key_id: True}


def test_a_spec_has_its_calls_and_its_changes(admin, api, domain):
    ok(admin.call(add_pets(admin, domain, baseUrl=api.url)))
    add_pets(admin, f"{domain}x")
    admin.configure(domain, mock=True)
    changes = [record["tool"] for record in audit(admin, spec=domain.upper(), kind="change")]
    assert changes == [f"PATCH /admin/specs/{domain}", "POST /admin/specs"]
    found = summary(admin, spec=domain)
    assert found["calls"] == found["specs"][domain] == 3


def test_the_consoles_id_hides_only_reads_that_succeeded(admin, api, domain):
    tool = add_pets(admin, domain, baseUrl=api.url)
    holder = admin.holder(scope("apis/**"), scope("system/secret", "admin"))
    secret = {"name": domain, "value": "a-secret"}
    calls = {"/catalog/info": {}, "/system/secret/list": {}, tool: {}, "/system/secret/set": secret}
    for path, arguments in (calls | {"/system/sk/list": {}}).items():
        holder.post(path, json=arguments, headers={"x-request-id": "console-1"})
    holder.catalog("spec_list")

    def tools(**wanted):
        return [record["tool"] for record in audit(admin, keyId=holder.key_id, **wanted)][::-1]

    assert tools(consoleReads=False) == [tool, "/system/secret/set", "/system/sk/list", "/catalog/spec_list"]
    assert (tools(kind="call"), tools(kind="change")) == ([tool], ["/system/secret/set"])
    assert tools(kind="lookup") == ["/catalog/info", "/system/secret/list", "/system/sk/list", "/catalog/spec_list"]


def test_nothing_to_count_and_odd_times(admin):
    assert summary(admin, keyId="nobody", periods=3)["calls"] == 0
    assert summary(admin, since="2999-01-01T00:00:00Z", periods=2)["calls"] == 0
    assert (
        len(summary(admin, since="0002-01-01T00:00:00Z", until="9998-01-01T00:00:00Z", periods=100)["periods"]) == 100
    )
    for wrong in ({"periods": 0}, {"until": "9999-12-31T23:59:59-12:00"}, {"kind": "all"}):
        refused(admin.call("/system/audit/summary", wrong), 400, "invalid_argument")
    refused(admin.holder(scope("apis/**")).call("/system/audit/summary"), 404, "not_found")
