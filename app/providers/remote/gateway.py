"""Requests to another gateway: only to a host on the list, never in a loop, and with the mount's own key."""

import asyncio
from collections.abc import Mapping
from time import monotonic
from urllib.parse import quote

from cachetools import LRUCache
from yarl import URL

from app.core.errors import BridgeError
from app.providers.declared.errors import relayed_error
from app.providers.declared.link import Link
from app.providers.remote.pages import PAGE_BYTES, Page, read_page
from app.runtime import trail
from app.runtime.registry.kind import Asker
from app.runtime.service import Service
from app.runtime.trail import MOST_HOPS, VIA_HEADER
from app.upstream.error_replies import failure
from app.upstream.messages import Reply, Request
from app.upstream.net.addresses import url_below
from ingest.common import media

# A page up to this size is read on the event loop.
LIGHT_BYTES = 64 * 1024
PAGE_WEIGHT = 500


class Gateway:
    def __init__(self, service: Service, path: str, link: Link) -> None:
        self._service = service
        self._path = path
        self._link = link
        self._url = URL(link.url, encoded=True)
        self._pages: LRUCache[str, Page] = LRUCache(PAGE_BYTES + PAGE_WEIGHT, lambda page: page.size + PAGE_WEIGHT)

    def check_open(self) -> None:
        """Refuses a host that has left the list, and a request that is going round."""
        via = trail.present().via
        if not self._service.federation.allows(self._url.raw_host or ""):
            reason, fault = "host_not_listed", f"{self._url.raw_host} is not in system/federation's list"
        elif self._service.federation.own_name in via:
            reason, fault = "cycle", "this request has come through here already, so the mounts form a loop"
        elif len(via) >= MOST_HOPS:
            reason, fault = "hop_limit", f"this request has passed {MOST_HOPS} gateways already"
        else:
            return
        message = f"/{self._path} was not asked: {fault}."
        raise BridgeError("unavailable", message, reason=reason, details={"mount": self._path})

    def request(self, rest: str, body: bytes | None = None, more: Mapping[str, str] | None = None) -> Request:
        self.check_open()
        via = ",".join([*trail.present().via, self._service.federation.own_name])
        headers = {"Accept": media.JSON, VIA_HEADER: via, **(more or {})}
        url = url_below(self._link.url, f"/{quote(rest)}")
        if body is None:
            return Request("GET", url, headers)
        return Request("POST", url, headers | {"Content-Type": media.JSON}, body)

    async def send(self, request: Request, asker: Asker, *, only_reads: bool) -> Reply:
        """Gives a good reply, and raises any other."""
        reply = await self._link.send(request, asker, only_reads=only_reads)
        if reply.status >= 300:
            raise relayed_error(reply, self._path) or failure(reply, request.method)
        return reply

    def known(self, rest: str) -> Page | None:
        return self._pages.get(rest)

    async def page(self, rest: str, seconds: float = 0) -> Page | None:
        """Gives the help at a path, or None if nothing is there. It may be `seconds` older than the present request."""
        self.check_open()
        known = self._pages.get(rest)
        if known and known.asked_at >= trail.present().started - seconds:
            return known
        try:
            page = self._pages[rest] = await self.fetch(rest)
        except BridgeError as error:
            if error.body.code != "not_found":
                raise
            self._pages.pop(rest, None)
            return None
        return page

    async def fetch(self, rest: str) -> Page:
        asked_at = monotonic()
        content = (await self.send(self.request(f"{rest}/~help".lstrip("/")), Asker(), only_reads=True)).json
        job = content, self._path, self._url.path.rstrip("/"), rest, self._service.settings.max_mount_tools
        page = read_page(*job) if len(content) <= LIGHT_BYTES else await asyncio.to_thread(read_page, *job)
        page.asked_at = asked_at
        return page
