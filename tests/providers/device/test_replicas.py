"""Live calls, from the replica that holds the socket and from another."""

from contextlib import suppress
from datetime import timedelta

import httpx
import pytest

from app.core.devices import Whereabouts
from app.core.wire import now
from app.storage import changes, devices
from tests.support.devices import Device, operation, presence, queued
from tests.support.mounts import reason
from tests.support.server import Client, eventually, ok, scope
from tests.support.steps import settings_for, transaction


@pytest.fixture(params=["near", "far"])
def caller(request, server, replica, device, agent):
    client = Client((server if request.param == "near" else replica).url, agent.key)
    eventually(lambda: client.get(f"{device.path}/~tree").status_code == 200)
    return client


def test_calls_at_once_each_get_their_own_answer(device, caller):
    calls = [device.meanwhile(caller.call, f"{device.path}/tools/peek", n=n) for n in range(4)]
    for frame in reversed([device.receive() for _ in calls]):
        device.send("result", id=frame["id"], ok=True, value=frame["arguments"]["n"])
    assert [ok(each.result()) for each in calls] == [0, 1, 2, 3]


def test_a_call_that_runs_out_of_time_or_loses_its_caller_is_cancelled(device, caller):
    def hang_up():
        with suppress(httpx.ReadTimeout):
            caller.post(f"{device.path}/tools/peek", json={}, timeout=1)

    late = device.meanwhile(caller.call, f"{device.path}/tools/peek", {"~timeout": 1})
    device.meanwhile(hang_up)
    frames = [device.receive() for _ in range(4)]
    sent, cancelled = ({each["id"] for each in frames if each["type"] == kind} for kind in ("call", "cancel"))
    assert sent == cancelled and len(sent) == 2
    assert (reason(late.result()), late.result().json()["retryable"]) == ((503, "device_timeout"), True)


def test_fallback_queues_only_what_was_never_sent(device, caller):
    tool, given = f"{device.path}/tools/print", {"~delivery": "fallback"}
    assert device.answering(caller.call, tool, given)[1].headers["x-tb-delivery"] == "realtime"
    calling = device.meanwhile(caller.call, tool, given)
    device.receive()
    device.socket.close()
    assert (reason(calling.result()), calling.result().json()["retryable"]) == ((503, "device_lost"), False)
    assert device.claim() is None
    waiting = queued(caller.post(tool, json=given, headers={"x-tb-idempotency-key": "once"}))
    with Device(device.client, device.name) as back:
        back.ready()
        eventually(lambda: presence(caller, device.name) == "online")
        assert queued(caller.post(tool, json=given, headers={"x-tb-idempotency-key": "once"})) == waiting
        assert back.is_quiet()


def test_a_newer_connection_at_another_replica_closes_the_older(replica, device, agent):
    with Device(device.client, device.name, replica.url) as newer:
        newer.ready()
        assert device.close_code() == 1000
        assert ok(newer.answering(agent.call, f"{device.path}/tools/peek")[1]) == "done"
        assert presence(agent, device.name) == "online"


@pytest.mark.parametrize("change", ["delete", "narrow"])
def test_a_key_that_is_revoked_or_narrowed_elsewhere_loses_its_socket(replica, device, agent, change):
    key_id = device.client.key_id
    if change == "delete":
        ok(replica.admin.call("/system/sk/delete", id=key_id))
    else:
        ok(replica.admin.call("/system/sk/update", id=key_id, patch={"scopes": [scope("apis/**")]}))
    assert (device.receive()["error"]["code"], device.close_code()) == ("permission_denied", 1008)
    assert reason(agent.call(f"{device.path}/tools/peek")) == (503, "device_offline")


def test_a_device_whose_replica_died_is_not_waited_for(server, device, agent):
    def leave_with_dead_replica(seconds_ago):
        with transaction(settings_for(server.home, server.settings["database_url"])) as connection:
            changes.begin(connection)
            seen = now() - timedelta(seconds=seconds_ago)
            devices.arrive(connection, Whereabouts(device.path[1:], device.name, "gone", "dead", seen))

    leave_with_dead_replica(10)
    assert device.close_code() == 1000
    waiting = queued(agent.call(f"{device.path}/tools/print", {"~delivery": "fallback", "~timeout": 1}))
    assert (presence(agent, device.name), operation(agent, waiting)["state"]) == ("online", "queued")
    leave_with_dead_replica(91)
    eventually(lambda: presence(agent, device.name) == "stale")
    assert reason(agent.call(f"{device.path}/tools/peek")) == (503, "device_offline")


def test_a_device_that_asks_is_woken_for_work_that_was_queued_elsewhere(replica, device):
    with Device(device.client, device.name) as listening:
        listening.ready(wake=True)
        eventually(lambda: replica.admin.get(f"{device.path}/~tree").status_code == 200)
        queued(replica.admin.call(f"{device.path}/tools/later", {"~delivery": "mailbox"}))
        assert listening.receive() == {"type": "wake"}
