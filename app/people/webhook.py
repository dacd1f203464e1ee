"""Tells a team that a call is waiting, signed as Standard Webhooks describes."""

import asyncio
import hmac
import html
from base64 import b64decode, b64encode
from time import time

import msgspec
from multidict import CIMultiDict
from yarl import URL

from app.core import logs
from app.core.approvals import Approval, approval_url
from app.core.errors import BridgeError
from app.settings import Settings, SetupError
from app.storage import approvals
from app.storage.database import Database
from app.upstream.client import Upstreams
from app.upstream.net.outgoing import Outgoing

SECONDS = 5
# Longer than a request may take, so that two replicas do not send the same news at once.
RETRY_SECONDS = 6
AT_ONCE = 10
ANSWER_BYTES = 64 * 1024
BASE64_KEY = "whsec_"


class Webhook:
    def __init__(self, settings: Settings, database: Database, upstreams: Upstreams) -> None:
        self._settings = settings
        self._database = database
        self._upstreams = upstreams

    async def tell_news(self) -> None:
        """Announces the calls that wait. What is not answered with 2xx is sent again, for as long as the call waits."""
        if not self._settings.approval_webhook_url:
            return
        if await self._database.read(approvals.has_news):
            taken = await self._database.write(approvals.take_news, AT_ONCE, RETRY_SECONDS)
            await asyncio.gather(*(self._tell(held.approval) for held in taken))

    async def _tell(self, approval: Approval) -> None:
        url, sent_at = approval_url(self._settings.public_url, approval.id), str(int(time()))
        # A chat service shows `text`, and reads angle brackets in it as links and mentions.
        text = html.escape(f"{approval.person or approval.owner} asks to call {approval.tool}: {url}", quote=False)
        data = msgspec.to_builtins(approval) | {"url": url}
        body = msgspec.json.encode(
            {"type": "approval.pending", "timestamp": approval.created_at, "text": text, "data": data}
        )
        signed = hmac.digest(signing_key(self._settings), f"{approval.id}.{sent_at}.".encode() + body, "sha256")
        headers = {
            "Content-Type": "application/json",
            "webhook-id": approval.id,
            "webhook-timestamp": sent_at,
            "webhook-signature": f"v1,{b64encode(signed).decode()}",
        }
        request = Outgoing("POST", URL(self._settings.approval_webhook_url), CIMultiDict(headers), body, trusted=True)
        try:
            answer = await self._upstreams.exchange(request, "webhook", SECONDS, ANSWER_BYTES)
        except BridgeError as error:
            return logs.outage("The approval webhook", str(error))
        if not 200 <= answer.status < 300:
            return logs.outage("The approval webhook", f"It answered {answer.status}.")
        return await self._database.write(approvals.mark_told, approval.id)


def signing_key(settings: Settings) -> bytes:
    secret = settings.approval_webhook_secret
    try:
        return b64decode(secret[len(BASE64_KEY) :], validate=True) if secret.startswith(BASE64_KEY) else secret.encode()
    except ValueError:
        raise SetupError(
            f"SPECBRIDGE_APPROVAL_WEBHOOK_SECRET starts with {BASE64_KEY}, so the rest must be base64."
        ) from None
