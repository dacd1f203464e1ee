import asyncio
from random import Random

import pytest

from app.upstream.net.shares import ConnectionShares
from tests.upstream.lab import hang, ok, route_to

pytestmark = pytest.mark.anyio


async def test_one_caller_cannot_take_all_the_connections_to_a_host(lab):
    server = await lab.serve(lambda request: (hang if request.path == "/hang" else ok)(request))
    lab.configure(upstream_connections=4, upstream_timeout=5)
    route = route_to(baseUrl=server.url)
    stuck = [asyncio.create_task(lab.send(route, "/hang", key="greedy")) for _ in range(300)]
    replies = await asyncio.gather(*(lab.send(route, key="other") for _ in range(10)))
    assert {reply.status for reply in replies} == {200}
    assert sum(seen.target == "/hang" for seen in server.seen) == 4
    for task in stuck:
        task.cancel()
    await asyncio.gather(*stuck, return_exceptions=True)
    assert (await lab.send(route, key="greedy")).status == 200


async def test_no_share_is_lost_whenever_callers_give_up():
    shares, random, inside, peaks = ConnectionShares(4), Random(1), [], []

    async def use(caller):
        await shares.take("origin", caller, float("inf"))
        inside.append(caller)
        peaks.append(len(inside))
        try:
            for _ in range(random.randrange(4)):
                await asyncio.sleep(0)
        finally:
            inside.remove(caller)
            shares.give_back("origin", caller)

    tasks = [asyncio.create_task(use(random.choice("aaabc"))) for _ in range(600)]
    for task in tasks[::2]:
        await asyncio.sleep(0)
        task.cancel()
    async with asyncio.timeout(10):
        await asyncio.gather(*tasks, return_exceptions=True)
    assert 4 <= max(peaks) <= 6
    assert (shares._held, shares._waiting) == ({}, {})
