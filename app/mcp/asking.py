"""Sends an MCP client's user to the link at which a call is approved or an account connected, by URL elicitation."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from secrets import token_hex

from app.core.errors import BridgeError
from app.mcp.messages import MODERN, URL_ELICITATION_REQUIRED, Json, ProtocolError, ToolCall
from app.mcp.offer import Client
from app.runtime.approvals import REQUIRED
from app.runtime.context import RequestContext
from app.runtime.shaping import Result
from app.state.change_feed import MAX_STALE_SECONDS
from app.storage import accounts, approvals
from app.storage.database import Database

QUESTION = "link"
# Under the minute after which many clients give up on a call.
PATIENCE_SECONDS = 50
POLL_SECONDS = 0.25


class Asker:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def call(self, client: Client, params: ToolCall, call: Callable[[], Awaitable[Result]]) -> Result | Json:
        """Makes a call for a client that can open links. A script's failure is passed on, since it may have written."""
        context = client.context
        kind, _, awaited = (params.request_state or "").partition(":")
        answer = (params.input_responses or {}).get(QUESTION, {})
        if answer.get("action") == "accept" and awaited.isprintable():
            await self._wait(context, kind, awaited)
        context.approval = awaited if kind == "approval" and awaited.isprintable() else None
        try:
            return await call()
        except BridgeError as error:
            body = error.body
            if body.reason == REQUIRED and body.approval and body.details["status"] == "approved":
                # An older client repeats its call unchanged.
                context.approval = body.approval.id
                return await call()
            if body.reason == REQUIRED and body.approval and body.approval.url:
                state, url, message = f"approval:{body.approval.id}", body.approval.url, "This call needs approval."
            elif body.reason == "not_connected" and (url := body.details.get("url", "")):
                state, message = (
                    f"account:{url.rpartition('/')[2]}",
                    f"Connect your account with {body.details['domain']}.",
                )
            else:
                raise
            # The user was sent there already, and declined or is not done.
            if state.startswith(f"{kind}:"):
                raise
        return _question(client.version, state, url, message)

    async def _wait(self, context: RequestContext, kind: str, awaited: str) -> None:
        """A client answers as soon as its user agrees to open the link, which is before they have acted there."""
        with suppress(TimeoutError):
            async with context.while_wanted(), asyncio.timeout(PATIENCE_SECONDS):
                while await self._is_open(context, kind, awaited):
                    await asyncio.sleep(POLL_SECONDS)
        await context.confirm()

    async def _is_open(self, context: RequestContext, kind: str, awaited: str) -> bool:
        if kind == "approval":
            held = await self._database.read(approvals.find, awaited)
            return bool(held and held.principal == context.principal.id and held.approval.status == "pending")
        link = await self._database.read(accounts.find_link, awaited)
        if link and link.slot.owner == context.principal.owner:
            return True
        # Another replica may have stored the account just now.
        await asyncio.sleep(MAX_STALE_SECONDS)
        return False


def _question(version: str, state: str, url: str, message: str) -> Json:
    link = {"mode": "url", "message": message, "url": url}
    if version == MODERN:
        asked = {QUESTION: {"method": "elicitation/create", "params": link}}
        return {"resultType": "input_required", "inputRequests": asked, "requestState": state}
    data = {"elicitations": [link | {"elicitationId": token_hex(8)}]}
    raise ProtocolError(URL_ELICITATION_REQUIRED, f"{message} Open {url}, then repeat the call.", data)
