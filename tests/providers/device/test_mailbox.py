"""The Mailbox, as callers and devices use it."""

import re
from datetime import datetime

import pytest

from tests.support.devices import Device, lease_of, operation, queued
from tests.support.hosted import Hosted
from tests.support.mounts import reason
from tests.support.server import Client, eventually, ok, scope
from tests.support.steps import audit

MAILBOX = {"~delivery": "mailbox"}
ERROR = {"code": "conflict", "message": "Jammed", "retryable": False}


@pytest.fixture
def queue(device, agent):
    def queue(client=agent, key=None, query=None, **arguments):
        headers = {"x-tb-idempotency-key": key} if key else {}
        return client.post(f"{device.path}/tools/print", json=arguments | MAILBOX, params=query, headers=headers)

    return queue


def cancel(client, waiting):
    return client.call("/~device/operations/cancel", deviceId=waiting["deviceId"], operationId=waiting["operationId"])


def test_an_operation_is_claimed_renewed_completed_and_audited(admin, device, agent, queue):
    waiting = queued(queue(text="a\0b"))
    assert re.fullmatch(r"dop_[\w-]{24}", waiting["operationId"]) and waiting["commandId"] == waiting["operationId"]
    assert (waiting["state"], waiting["attempt"], waiting["targetPath"]) == (
        "queued",
        0,
        f"{device.path[1:]}/tools/print",
    )
    assert (datetime.fromisoformat(waiting["expiresAt"]) - datetime.fromisoformat(waiting["createdAt"])).days == 1
    claim = device.claim()
    assert (claim["path"], claim["arguments"], claim["attempt"]) == ("tools/Print", {"text": "a\0b"}, 1)
    assert (device.claim(), operation(agent, waiting)["state"]) == (None, "claimed")
    assert ok(device.mailbox("renew", **lease_of(claim)))["leaseUntil"] > claim["leaseUntil"]
    following = device.meanwhile(operation, agent, waiting, wait=20)
    done = ok(device.complete(claim, result={"a": 1, "b": 2**70}))
    assert (done["state"], done["result"], done["executionMayHaveOccurred"]) == (
        "succeeded",
        {"a": 1, "b": 2**70},
        False,
    )
    assert (
        following.result() == done == ok(device.complete(claim, result={"b": 2**70, "a": 1})) == ok(cancel(agent, done))
    )
    assert reason(device.complete(claim, result=2)) == (409, "already_completed")
    assert reason(device.mailbox("renew", **lease_of(claim))) == (409, "lease_ended")
    [call] = audit(admin, keyId=agent.key_id, tool=f"{device.path}/tools/print")
    ended = [each for each in audit(admin, keyId=device.client.key_id) if each.get("parentId") == call["callId"]]
    assert (call["subject"], ended[0]["subject"]) == (done["operationId"], f"{done['operationId']} succeeded")
    assert device.is_quiet()


@pytest.mark.parametrize("server", ["sqlite"], indirect=True)
def test_each_kind_of_command_takes_its_own_deliveries(device, agent, pets, admin):
    device.socket.close()
    modes = [None, "realtime", "mailbox", "fallback", "soon"]
    statuses = {
        name: [agent.call(f"{device.path}/tools/{name}", {"~delivery": mode}).status_code for mode in modes]
        for name in ("peek", "later", "print")
    }
    assert statuses == {
        "peek": [503, 503, 400, 400, 400],
        "later": [400, 400, 202, 202, 400],
        "print": [503, 503, 202, 202, 400],
    }
    assert reason(admin.call(pets.tools["GET /pets"], MAILBOX)) == (400, "bad_delivery")
    assert reason(agent.call(f"{device.path}/tools/print", MAILBOX | {"~select": "a"})) == (400, "bad_control")


@pytest.mark.parametrize("server", ["sqlite"], indirect=True)
def test_what_is_out_of_bounds_is_refused_and_changes_nothing(device, queue):
    for query in ({"ttlSeconds": 0}, {"ttlSeconds": 604_801}, {"ttlSeconds": "soon"}, {"ttl": 5}):
        assert queue(query=query).status_code == 400
    assert (queue(key="k" * 256).status_code, queue(n="x").status_code) == (400, 400)
    large = queue(text="x" * 256 * 1024)
    assert (reason(large), large.json()["retryable"]) == ((429, "mailbox_too_large"), False)
    assert (ok(queue(**{"~dry_run": True}))["delivery"], device.claim()) == ({"mode": "mailbox"}, None)
    queued(queue())
    claim = device.claim()
    for size in (256 * 1024, 2**21):
        assert reason(device.complete(claim, result="x" * size)) == (429, "mailbox_too_large")
    for outcome, fields in [("succeeded", {}), ("failed", {}), ("rejected", {"error": "no"}), ("done", {"result": 1})]:
        assert device.complete(claim, outcome, **fields).status_code == 400
    assert ok(device.complete(claim, result=None))["result"] is None


def test_races_make_one_operation_of_a_key_one_claim_of_an_operation_and_keep_the_bound(device, replica, agent, queue):
    callers = [Client(url, agent.key) for url in (agent.url, replica.url) * 4]
    eventually(lambda: callers[1].get(f"{device.path}/~help").status_code == 200)
    same = [device.meanwhile(queue, each, "once", text="a", n=1) for each in callers]
    assert len({queued(each.result())["operationId"] for each in same}) == 1
    assert queued(queue(key="once", n=1, text="a")) == same[0].result().json()
    assert reason(queue(key="once", text="b")) == (409, "idempotency_mismatch")
    assert reason(queue(key="once", query={"ttlSeconds": 9}, text="a", n=1)) == (409, "idempotency_mismatch")
    more = [each.result() for each in [device.meanwhile(queue, each) for each in callers]]
    assert sorted(each.status_code for each in more) == [202] * 4 + [429] * 4
    assert {(each.json()["reason"], each.json()["retryable"]) for each in more if each.is_error} == {
        ("mailbox_full", True)
    }
    claims = [each.result() for each in [device.meanwhile(device.claim) for _ in range(8)]]
    taken = [each["operationId"] for each in claims if each]
    assert len(taken) == len(set(taken)) == 5


def test_a_lapsed_lease_is_lent_again_and_says_if_another_journal_had_it(device, replica, agent, queue):
    waiting = queued(queue())
    brief = Client(replica.url, device.client.key)

    def claim(journal):
        return ok(brief.call("/~device/mailbox/claim", deviceId=device.name, journal=journal)).get("operation")

    claims = [eventually(lambda journal=journal: claim(journal)) for journal in "aab"]
    last = eventually(lambda: device.claim(journal="b"))
    assert [(each["attempt"], "claimedElsewhere" in each) for each in [*claims, last]] == [
        (1, False),
        (2, False),
        (3, True),
        (4, True),
    ]
    assert reason(device.complete(claims[0], result=1)) == (409, "lease_ended")
    ok(device.complete(last, "result_unknown"))
    assert operation(agent, waiting)["executionMayHaveOccurred"]


def test_expiry_and_cancelling_say_whether_it_may_have_run(device, agent, queue):
    brief = {"ttlSeconds": 2}
    begun, running = queued(queue(query=brief)), queued(queue())
    first, second = device.claim(), device.claim()
    assert first["leaseUntil"] == begun["expiresAt"]
    unwanted, unseen = queued(queue()), queued(queue(query={"ttlSeconds": 1}))
    assert [ok(cancel(agent, each))["state"] for each in (unwanted, running)] == ["cancelled", "claimed"]
    assert "cancelRequestedAt" in ok(device.mailbox("renew", **lease_of(second)))
    assert ok(device.complete(second, "rejected", error=ERROR))["error"] == ERROR
    ends = [operation(agent, each, wait=20) for each in (begun, unseen)]
    assert [(each["state"], each["executionMayHaveOccurred"]) for each in ends] == [
        ("expired", True),
        ("expired", False),
    ]
    assert (reason(device.complete(first, result=1)), device.claim()) == ((409, "lease_ended"), None)

    def listed(**opts):
        return ok(agent.call("/~device/operations/list", deviceId=device.name, opts=opts))

    page = listed(limit=3)
    items = page["items"] + listed(cursor=page["cursor"])["items"]
    assert [each["state"] for each in items] == ["expired", "cancelled", "rejected", "expired"]
    assert not any("error" in each for each in items)
    assert [len(listed(states=[state])["items"]) for state in ("expired", "queued", "rejected")] == [2, 0, 1]


def test_an_operation_is_for_its_owner_its_admins_and_the_key_that_had_the_device(admin, device, agent, queue):
    waiting, owner, tools = queued(queue()), f"agent:{device.name}", f"{device.path}/**"
    stranger, kept_out = admin.holder(scope(tools)), admin.holder(scope("apis/**"), owner=owner)
    for client in (stranger, kept_out, device.client):
        assert client.call("/system/operation/get", operationId=waiting["operationId"]).status_code == 404
        assert cancel(client, waiting).status_code == 404
        assert ok(client.call("/system/operation/list", deviceId=device.name))["items"] == []
    for client in (admin.holder(scope(tools), owner=owner), admin.holder(scope(tools, "admin"))):
        assert operation(client, waiting) == waiting
    with Device(admin, device.name) as successor:
        assert successor.ready().claim() is None
        assert successor.complete(device.claim(), result=1).status_code == 404


def test_what_a_revoked_key_queued_is_not_run(admin, device, agent, queue):
    waiting, following = queued(queue()), queued(queue(admin))
    ok(admin.call("/system/sk/delete", id=agent.key_id))
    assert device.claim()["operationId"] == following["operationId"]
    ended = operation(admin, waiting)
    assert (ended["state"], ended["error"]["reason"]) == ("cancelled", "caller_revoked")


def test_queuing_is_approved_and_limited_like_any_call(admin, device, queue):
    tools = f"{device.path}/**"
    held = admin.holder(scope(tools), scope(tools, "call", effect="approve"))
    approval = queue(held).json()["approval"]["id"]
    assert ok(admin.call("/system/approval/decide", id=approval, approve=True))["request"]["delivery"] == {
        "mode": "mailbox"
    }
    named = {"~approval": approval}
    assert reason(held.call(f"{device.path}/tools/print", named)) == (409, "approval_mismatch")
    assert reason(queue(held, query={"ttlSeconds": 604_800}, **named)) == (409, "approval_mismatch")
    assert device.claim() is None
    queued(queue(held, **named))
    assert reason(queue(held, **named)) == (409, "approval_used")
    limited = admin.holder(scope(tools), rateLimit="1/hour")
    assert [queue(limited).status_code for _ in range(2)] == [202, 429]
    assert [bool(device.claim()) for _ in range(3)] == [True, True, False]


def test_only_an_owners_last_ended_operations_are_kept(home, database_url):
    settings = {"database_url": database_url, "device_ended_operations": 2, "device_offline_seconds": 0.2}
    with Hosted(home, **settings) as server, Device(server.admin, "lab") as device:
        admin, other = device.ready().client, server.admin.holder(scope("device/**"))
        ids = [queued(each.call("/device/lab/tools/later", MAILBOX))["operationId"] for each in (other, *[admin] * 5)]
        for ending in ids[0], ids[5], ids[4], ids[2], ids[3]:
            ok(admin.call("/system/operation/cancel", operationId=ending))

        def kept():
            return [each["operationId"] for each in ok(admin.call("/system/operation/list"))["items"]]

        eventually(lambda: len(kept()) < 5)
        assert kept() == ids[3::-1]


def test_what_waits_at_a_path_that_the_device_has_lost_does_not_hold_up_the_rest(admin, domain):
    old, new = (scope(f"device/{domain}/{name}/**", "register") for name in ("old", "new"))
    key, waiting = admin.holder(old, new), {}
    for name in ("old", "new"):
        with Device(key, domain) as device:
            device.ready(mountPath=f"device/{domain}/{name}")
            waiting[name] = queued(admin.call(f"/device/{domain}/{name}/tools/print", MAILBOX))["operationId"]
    ok(admin.call("/system/sk/update", id=key.key_id, patch={"scopes": [new]}))
    assert device.claim()["operationId"] == waiting["new"]
    leaver = admin.holder(scope(f"device/{domain}/**"))
    abandoned = queued(leaver.call(f"/device/{domain}/new/tools/print", MAILBOX))
    ok(admin.call("/system/sk/delete", id=leaver.key_id))
    assert reason(device.mailbox("claim")) == (403, "may_not_register")
    assert operation(admin, abandoned)["state"] == "cancelled"
    ok(admin.call("/system/sk/update", id=key.key_id, patch={"scopes": [old, new]}))
    assert device.claim()["operationId"] == waiting["old"]
