"""The real transport: connection pools, the address guard, proxies, TLS, and limits on time and size."""

import asyncio
import math
import socket
import ssl
import sys
from collections.abc import AsyncGenerator
from contextlib import aclosing, nullcontext
from functools import lru_cache
from importlib.metadata import version
from io import BytesIO
from ipaddress import ip_address
from typing import Any

import aiohttp
from aiohttp.client_proto import ResponseHandler
from aiohttp.client_reqrep import ConnectionKey
from aiohttp.http_exceptions import HttpProcessingError
from yarl import URL

from app.core.errors import invalid
from app.core.upstream_settings import Network
from app.settings import Settings
from app.upstream.auth.secrets import SecretReader, proxy_login, read_secret
from app.upstream.net.addresses import AllowedHosts, literal_address, origin_of, origins_of
from app.upstream.net.compression import BadCompression, Decompressor, Overflow, is_plain
from app.upstream.net.connection_errors import (
    LONGEST_HEADER,
    MOST_HEADERS,
    Blocked,
    PrivateAddress,
    TooLarge,
    Unfinished,
    explain,
)
from app.upstream.net.outgoing import Answer, Budget, Outgoing
from app.upstream.net.proxies import ProxyVariables
from app.upstream.net.sending import Sending
from app.upstream.net.shares import ConnectionShares
from app.upstream.net.tls import client_context, tls_context, without_certificate
from app.upstream.spliced import Spliced

# Connecting gives up a little before the deadline, which tells "nothing was sent" from "no answer".
_CONNECT_SHARE = 0.95
# A reply is counted against its caller in steps of this size, so a small one costs no counting.
_COUNTED_STEP = 64 * 1024
# A larger body is sent in pieces, between which other requests run.
_SENT_AT_ONCE = 1024 * 1024


class SocketTransport:
    def __init__(self, settings: Settings, secrets: SecretReader) -> None:
        self.allowed_hosts = AllowedHosts(settings.allow_hosts)
        self._shares = ConnectionShares(settings.upstream_connections)
        self._secrets = secrets
        self._variables = ProxyVariables(settings)
        # Two pools, so that a connection opened on an admin's word never carries a guarded request.
        self._sessions: dict[bool, aiohttp.ClientSession] = {}

    async def exchange(self, request: Outgoing, budget: Budget) -> Answer:
        """Sends the request once and reads the whole reply. Errors drop their cause, which quotes the URL's query."""
        origin = origin_of(request.url)
        try:
            await self._shares.take(origin, budget.caller, budget.deadline)
        except TimeoutError:
            raise explain(aiohttp.ConnectionTimeoutError(), request, budget) from None
        try:
            async with await self._open(request, budget) as response:
                if request.take:
                    head = Answer(response.status, response.headers, b"")
                    async with aclosing(_pieces(request, response, budget, sys.maxsize)) as pieces:
                        if await request.take(head, pieces):
                            return head
                return await self._read(request, response, budget)
        except (aiohttp.ClientError, HttpProcessingError, OSError) as error:
            raise explain(error, request, budget) from None
        except ValueError:
            raise invalid(
                "Not sent: the method or a header holds a character that HTTP does not allow.", "bad_header"
            ) from None
        finally:
            self._shares.give_back(origin, budget.caller)

    async def close(self) -> None:
        while self._sessions:
            await self._sessions.popitem()[1].close()

    async def _open(self, request: Outgoing, budget: Budget) -> aiohttp.ClientResponse:
        url, host = request.url, request.url.raw_host or ""
        guarded = not request.trusted and not self.allowed_hosts.names(host)
        if guarded and (address := literal_address(host)) and not self.allowed_hosts.permits(address):
            raise Blocked(request)
        options = self._network_options(request.network, url) if request.network else {}
        if "proxy" not in options and (proxy := self._variables.proxy_for(url)):
            options["proxy"] = proxy
        if "ssl" not in options and "https" in (url.scheme, options.get("proxy", url).scheme):
            options["ssl"] = tls_context(None)
        if guarded and "proxy" in options:
            url = await self._check_for_proxy(request, budget)
            guarded = False
        if request.body is None and request.method != "GET":
            options["skip_auto_headers"] = ["Content-Type"]
        if not request.repeatable:
            options["middlewares"] = [_without_retry()]
        body: bytes | Spliced | BytesIO | Sending | None = request.body
        if isinstance(body, Spliced):
            body = Sending(body, await body.size(), budget)
            budget.renew()
        elif isinstance(body, bytes) and len(body) > _SENT_AT_ONCE:
            body = BytesIO(body)
        left = round(budget.deadline - asyncio.get_running_loop().time(), 2)
        if left <= 0:
            raise aiohttp.ConnectionTimeoutError
        opening = self._session(guarded).request(
            request.method,
            url,
            headers=request.headers,
            data=body,
            allow_redirects=False,
            timeout=_client_timeout(left, is_total=not request.is_streamed),
            **options,
        )
        if isinstance(body, Sending):
            return await body.until_answered(opening)
        if request.take is None:
            return await opening
        async with asyncio.timeout(left):
            return await opening

    async def _read(self, request: Outgoing, response: aiohttp.ClientResponse, budget: Budget) -> Answer:
        stream = response.content
        if not stream.is_eof() and (response.content_length or 0) > budget.size:
            raise TooLarge(request, budget)
        is_small = stream.total_bytes < min(_COUNTED_STEP, budget.size)
        if stream.is_eof() and is_small and not stream.exception() and is_plain(response.headers):
            # Most replies come whole with their head.
            return Answer(response.status, response.headers, stream.read_nowait())
        # Unlike a bytearray, it hands over its bytes without a copy.
        content = BytesIO()
        counted = 0
        try:
            # Otherwise aiohttp's own timer holds, which is cheaper.
            timer = asyncio.timeout_at(budget.deadline) if request.is_streamed else nullcontext()
            async with timer, aclosing(_pieces(request, response, budget, budget.size)) as pieces:
                async for piece in pieces:
                    content.write(piece)
                    if content.tell() > budget.size:
                        raise TooLarge(request, budget)
                    if budget.hold and content.tell() - counted >= _COUNTED_STEP:
                        async with asyncio.timeout_at(budget.deadline):
                            await budget.hold(content.tell() - counted)
                        counted = content.tell()
        except TimeoutError as error:
            raise Unfinished(
                error, request, budget, Answer(response.status, response.headers, content.getvalue())
            ) from None
        except Unfinished as error:
            error.answer.content = content.getvalue()
            raise
        return Answer(response.status, response.headers, content.getvalue())

    def _session(self, guarded: bool) -> aiohttp.ClientSession:
        if guarded not in self._sessions:
            self._sessions[guarded] = aiohttp.ClientSession(
                connector=_Connector(
                    limit=0,
                    socket_factory=self._guarded_socket if guarded else None,
                    timeout_ceil_threshold=math.inf,
                ),
                cookie_jar=aiohttp.DummyCookieJar(),
                headers={"User-Agent": f"specbridge/{version('specbridge')}"},
                auto_decompress=False,
                max_headers=MOST_HEADERS,
                max_line_size=LONGEST_HEADER,
                max_field_size=LONGEST_HEADER,
            )
        return self._sessions[guarded]

    def _guarded_socket(self, address_info: aiohttp.AddrInfoType) -> socket.socket:
        family, kind, protocol, _, address = address_info
        if not self.allowed_hosts.permits(ip_address(address[0])):
            raise PrivateAddress
        return socket.socket(family, kind, protocol)

    async def _check_for_proxy(self, request: Outgoing, budget: Budget) -> URL:
        """A proxy dials for us, and DNS may tell it something else than it told us.

        Over TLS the certificate exposes that before a request is sent. Otherwise the proxy is given the address.
        """
        url = request.url
        try:
            async with asyncio.timeout_at(budget.deadline):
                found = await asyncio.get_running_loop().getaddrinfo(url.raw_host, url.port, type=socket.SOCK_STREAM)
        except socket.gaierror:
            raise Blocked(request) from None
        addresses = [ip_address(address[0]) for *_, address in found]
        if not all(map(self.allowed_hosts.permits, addresses)):
            raise Blocked(request)
        if url.scheme == "https":
            return url
        request.headers.setdefault("Host", url.host_port_subcomponent or "")
        return url.with_host(str(min(addresses, key=lambda address: address.version)))

    def _network_options(self, network: Network, url: URL) -> dict[str, Any]:
        options: dict[str, Any] = {}
        if network.proxy:
            options["proxy"] = proxy = URL(network.proxy.strip())
            if login := proxy_login(self._secrets, network):
                options["proxy"] = proxy.with_user(login[0]).with_password(login[1])
        if network.client_certificate and origin_of(url) in origins_of(*network.origins):
            options["ssl"] = client_context(network.ca, read_secret(self._secrets, network.client_certificate))
        elif network.ca:
            options["ssl"] = tls_context(network.ca)
        return options


async def _pieces(
    request: Outgoing, response: aiohttp.ClientResponse, budget: Budget, limit: int
) -> AsyncGenerator[bytes, None]:
    """Yields a body as it arrives, decompressed. `limit` bounds what each layer of compression holds."""
    try:
        decompressor = None
        while chunk := await response.content.readany():
            decompressor = decompressor or Decompressor.of(response.headers, limit)
            for count, piece in enumerate(decompressor.feed(chunk)):
                yield piece
                if count:
                    await asyncio.sleep(0)
        if decompressor:
            decompressor.finish()
    except Overflow:
        raise TooLarge(request, budget) from None
    except (aiohttp.ClientError, HttpProcessingError, OSError, BadCompression) as error:
        raise Unfinished(error, request, budget, Answer(response.status, response.headers, b"")) from None


def _without_retry() -> aiohttp.ClientMiddlewareType:
    """aiohttp sends a PUT, DELETE or GET again if its connection breaks, though the first may have taken effect."""
    failure: aiohttp.ClientError | None = None

    async def send(request: aiohttp.ClientRequest, handler: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
        nonlocal failure
        if failure:
            raise failure
        try:
            return await handler(request)
        except aiohttp.ClientError as error:
            failure = error
            raise

    return send


@lru_cache(maxsize=64)
def _client_timeout(seconds: float, *, is_total: bool) -> aiohttp.ClientTimeout:
    total = seconds if is_total else None
    return aiohttp.ClientTimeout(total=total, connect=seconds * _CONNECT_SHARE, ceil_threshold=math.inf)


class _Connector(aiohttp.TCPConnector):
    """Changes two things for which aiohttp has no setting. Tests notice if these private methods go."""

    def _release(self, key: ConnectionKey, protocol: ResponseHandler, *, should_close: bool = False) -> None:
        # A polite close waits for a hung peer to take the unsent body, or to answer TLS's goodbye.
        if should_close or protocol.should_close:
            protocol.abort()
        super()._release(key, protocol, should_close=should_close)

    def _update_proxy_auth_header_and_build_proxy_req(self, req: aiohttp.ClientRequest) -> aiohttp.ClientRequest:
        # An HTTPS proxy would be dialled with the server's context, and so be shown the client certificate.
        to_proxy = super()._update_proxy_auth_header_and_build_proxy_req(req)
        if isinstance(req.ssl, ssl.SSLContext):
            to_proxy._ssl = without_certificate(req.ssl)
        return to_proxy
