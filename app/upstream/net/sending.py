"""Sends a body that has stored files in it. It may take long, as long as the server keeps taking it."""

import asyncio
from collections.abc import Awaitable
from contextlib import aclosing

import aiohttp
from aiohttp.abc import AbstractStreamWriter

from app.core.errors import BridgeError
from app.upstream.net.connection_errors import MAY_HAVE_ACTED
from app.upstream.net.outgoing import Budget
from app.upstream.spliced import Spliced


class Sending(aiohttp.Payload):
    """Unlike an iterator, it starts anew when aiohttp tries again on a fresh connection."""

    _autoclose = True

    def __init__(self, body: Spliced, size: int, budget: Budget) -> None:
        super().__init__(body)
        self._size, self._body, self._budget = size, body, budget
        self._timer: asyncio.Timeout | None = None
        self._failure: BridgeError | None = None

    async def until_answered(self, opening: Awaitable[aiohttp.ClientResponse]) -> aiohttp.ClientResponse:
        try:
            async with asyncio.timeout_at(self._budget.deadline) as self._timer:
                return await opening
        except aiohttp.ClientError:
            if self._failure is None:
                raise
            cause = self._failure.body
            message = f"The request was broken off. {cause.message} {MAY_HAVE_ACTED}"
            raise BridgeError(cause.code, message, reason=cause.reason, details=cause.details) from None
        finally:
            self._timer = None

    async def write(self, writer: AbstractStreamWriter) -> None:
        try:
            async with aclosing(self._body.pieces()) as pieces:
                async for piece in pieces:
                    await writer.write(piece)
                    self._budget.renew()
                    if self._timer and not self._timer.expired():
                        self._timer.reschedule(self._budget.deadline)
        except BridgeError as error:
            # aiohttp would report it as a lost connection.
            self._failure = error
            raise

    def decode(self, encoding: str = "utf-8", errors: str = "strict") -> str:
        return self._body.shown.decode(encoding, errors)
