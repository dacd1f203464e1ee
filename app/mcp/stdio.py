"""The tools of `~mcp` over standard input and output, from a service in this process."""

import asyncio
import sys
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext, suppress
from threading import Thread
from uuid import uuid4

import msgspec
from msgspec import Struct

from app.admin.chores import admin_on_demand, chores
from app.core import tracing
from app.core.access import ADMIN_KEY_ID
from app.core.errors import BridgeError, not_found
from app.core.mount_records import is_within
from app.core.principal import Principal
from app.mcp import messages
from app.mcp.messages import WITH_BATCHES, Id, Json, Message, Params, ProtocolError
from app.mcp.methods import Methods, refusal, unexpected
from app.mcp.offer import Client, Mode
from app.providers.standard import mount_standard
from app.runtime.authentication import bad_key
from app.runtime.context import RequestContext
from app.runtime.progress import reporting
from app.runtime.service import Service
from app.storage import keys

# A client closes standard input to leave, and kills the process two seconds later. An open call would go unrecorded.
GRACE_SECONDS = 1


async def serve_stdio(
    service: Service, secret: str | None, path: str, mode: Mode, strict: bool = False, set_name: str | None = None
) -> None:
    """Serves until standard input closes. With no key's `secret`, the caller is the admin, whose home it reads."""
    record = await service.database.read(keys.by_id, ADMIN_KEY_ID)
    if record is None:
        raise not_found()
    admin = Principal.of_key(record)
    segments = path.lower().split("/")[1:]

    async def identify() -> Principal:
        await service.feed.keep_up()
        principal = await service.keyring.principal_of(secret) if secret else admin
        if principal is None:
            raise bad_key()
        return principal

    @asynccontextmanager
    async def client() -> AsyncIterator[Client]:
        principal = await identify()
        async with service.allowances.for_request(principal.share) as allowance:
            context = RequestContext(principal, uuid4().hex, allowance, identify)
            context.address = lambda: service.settings.public_url
            tool_set = service.tool_sets.named(set_name) if set_name else None
            yield Client(context, await service.mounts.find(principal, segments), mode, strict, tool_set=tool_set)

    await mount_standard(service)
    # The command line puts `apis` before a path that lacks it, and cannot know that a mount was meant.
    is_spec = segments[:1] != ["apis"] or len(segments) < 2 or segments[1] in service.catalog.specs
    if not is_spec and any(is_within(each, segments[1]) for each in service.registry.stored):
        del segments[0]
    # A wrong key or path is reported at the start, where a client shows it.
    async with client():
        session = Session(Methods(service), client)
    async with tracing.exporting(), chores(service, admin_on_demand(service)):
        await session.run()


class Pending(Struct):
    """A request that is not answered yet. It has no context while it waits for its turn."""

    context: RequestContext | None = None
    is_stopped: bool = False
    is_cancelled: bool = False
    """Whether the client wants no answer."""

    def cancel(self) -> None:
        self.is_cancelled = True
        self.stop()

    def stop(self) -> None:
        self.is_stopped = True
        if self.context:
            self.context.leave()


class Session:
    """One client's messages, a line each. Requests are answered side by side."""

    def __init__(self, methods: Methods, new_client: Callable[[], AbstractAsyncContextManager[Client]]) -> None:
        self._methods, self._new_client = methods, new_client
        self._version, self._opens_links = WITH_BATCHES, False
        self._pending: dict[Id | None, Pending] = {}
        self._writer = ThreadPoolExecutor(1, "stdout")

    async def run(self) -> None:
        """Returns when standard input has closed and every request is answered or cancelled. Slow ones are stopped."""
        with self._writer:
            async with asyncio.TaskGroup() as tasks:
                async for line in _lines():
                    try:
                        message = messages.message_of(messages.decode(line))
                    except ProtocolError as error:
                        await self._write(error.answer())
                        continue
                    if message.request_id is not None:
                        pending = self._pending[message.request_id] = Pending()
                        answering = tasks.create_task(self._answer(message, pending))
                        if message.method == "initialize":
                            await answering
                    elif message.cancelled_id in self._pending:
                        self._pending[message.cancelled_id].cancel()
                for pending in self._pending.values():
                    asyncio.get_running_loop().call_later(GRACE_SECONDS, pending.stop)

    async def _answer(self, request: Message, pending: Pending) -> None:
        version = self._version
        try:
            meta = request.params_as(Params).meta
            if meta and meta.version and request.method != "initialize":
                messages.check_version(version := meta.version)
            async with self._new_client() as client, self._reporting(client.context, request.progress_token):
                client.version, client.opens_links, pending.context = version, self._opens_links, client.context
                if pending.is_stopped:
                    client.context.leave()
                answer = {} if pending.is_cancelled else await self._methods.answer(client, request)
                if request.method == "initialize":
                    self._version, self._opens_links = client.version, client.opens_links
        except (BridgeError, ProtocolError) as error:
            answer = refusal(error, request, version)
        except Exception:
            answer = unexpected(request, uuid4().hex)
        finally:
            self._pending.pop(request.request_id, None)
        if not pending.is_cancelled:
            await self._write(answer)

    def _reporting(self, context: RequestContext, token: Id | None) -> AbstractAsyncContextManager[None]:
        if token is None:
            return nullcontext()
        return reporting(context, lambda seconds, news: self._write(messages.progress(token, seconds, news)))

    async def _write(self, message: Json) -> None:
        def write() -> None:
            with suppress(BrokenPipeError):
                sys.stdout.buffer.write(msgspec.json.encode(message) + b"\n")
                sys.stdout.buffer.flush()

        await asyncio.get_running_loop().run_in_executor(self._writer, write)


async def _lines() -> AsyncIterator[bytes]:
    """Reads in a daemon thread, since one that waits for input would keep the process from ending on a signal."""
    loop, lines = asyncio.get_running_loop(), asyncio.Queue[bytes]()

    def read() -> None:
        try:
            # Python cannot end while another thread reads `sys.stdin` itself.
            with open(0, "rb", closefd=False) as stdin:
                for line in stdin:
                    loop.call_soon_threadsafe(lines.put_nowait, line)
        finally:
            loop.call_soon_threadsafe(lines.put_nowait, b"")

    Thread(target=read, daemon=True).start()
    while line := await lines.get():
        if line.strip():
            yield line
