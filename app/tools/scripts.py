"""The catalog's tool that runs a script."""

from contextlib import AsyncExitStack
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from app.core.wire import Input
from app.runtime.arguments import Decoder
from app.runtime.call import Call
from app.runtime.pipeline import Pipeline
from app.runtime.script_workers import ScriptWorkers
from app.runtime.shaping import Shaper
from app.scripts.calls import Calls
from app.scripts.running import Ran, run_script
from app.settings import Settings
from app.state.allowances import Allowances
from app.tools.builtin import catalog
from app.upstream.messages import Reply

CODE_LENGTH = 100_000


class Run(Input):
    code: Annotated[str, Meta(max_length=CODE_LENGTH)]


@catalog.tool(action="call", effect="destructive")
async def run(
    arguments: Run,
    call: Call,
    settings: Settings,
    workers: ScriptWorkers,
    pipeline: Pipeline,
    decoder: Decoder,
    allowances: Allowances,
    shaper: Shaper,
) -> Ran:
    """Run a Python script that calls endpoints for real, to do a whole job at once. `await call(toolPath,
    {"petId": 7, "body": {...}})` returns the reply's body: give parameters by name and the request body as `body`;
    credentials are added. Add "~pages": 10 to get {items} of a paged list, "~wait": 60 to await a 202's job,
    "~select": "items[].id" (JMESPath), or "~save": True to get a download as {fileRef}; upload it as "ref:"+its path.
    A failed call raises RuntimeError, and json.loads(str(e)) is {code, message, upstream: {status, body}}.
    asyncio.gather calls in parallel. The last expression is the result: keep it small. print works. You can import
    json, re, math, datetime, collections, itertools, base64, csv and asyncio. No files, network, yield, del, exception
    classes or return_exceptions. Nothing is kept between runs. A failure lists the calls made: do not repeat writes.
    Ask the user before destructive calls."""
    async with AsyncExitStack() as held:
        async with call.context.while_wanted():
            worker = await held.enter_async_context(workers.one_for(call.principal))
        ran = await run_script(
            arguments.code, worker, Calls(call, pipeline, decoder, allowances), call.context, settings
        )
    shown = await shaper.wrapped(call, Reply(200, {}, bytes(ran.result)))
    if stored := shown.file_ref:
        reading = f"await call('/catalog/response_slice', {{'path': '{stored.path}', 'jsonPath': ...}})"
        shown.body = {"message": f"Too large to show: see `outline`. A script reads a part with {reading}."}
    return replace(ran, result=shown.body, outline=shown.outline, file_ref=stored)
