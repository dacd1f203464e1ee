import asyncio
from types import SimpleNamespace

import pytest

from app.runtime import progress


@pytest.mark.parametrize("turns", range(5))
def test_a_call_that_ends_just_after_its_last_news_is_answered(turns, monkeypatch):
    monkeypatch.setattr(progress, "SHORTEST_GAP", 0)
    context, told = SimpleNamespace(), []

    async def tell(seconds, news):
        told.append(news)

    async def call():
        async with progress.reporting(context, tell):
            context.on_progress("first")
            await asyncio.sleep(0.01)
            context.on_progress("last")
            for _ in range(turns):
                await asyncio.sleep(0)

    async def is_answered():
        done, _ = await asyncio.wait([asyncio.create_task(call())], timeout=3)
        return bool(done)

    assert asyncio.run(is_answered()) and told[0] == "first"
