"""The real transport: connection pools, the address guard, proxies, TLS, and limits on time and size."""

import asyncio
import math
import socket
import ssl
from functools import lru_cache
from importlib.metadata import version
from ipaddress import ip_address
from tempfile import NamedTemporaryFile
from typing import Any

import aiohttp
from aiohttp.http_exceptions import HttpProcessingError
from yarl import URL

from app.core.errors import invalid
from app.core.upstream_settings import Network
from app.settings import Settings
from app.upstream.auth.secrets import SecretReader, proxy_login, read_secret
from app.upstream.net.addresses import AllowedHosts, literal_address, origin_of, origins_of
from app.upstream.net.connection_errors import Blocked, PrivateAddress, TooLarge, Unfinished, explain
from app.upstream.net.outgoing import Answer, Budget, Outgoing

# Real servers send Link and Content-Security-Policy headers beyond aiohttp's 8 KB.
_LONGEST_HEADER = 64 * 1024
# Connecting gives up a little before the deadline, which tells "nothing was sent" from "no answer".
_CONNECT_SHARE = 0.95


class SocketTransport:
    def __init__(self, settings: Settings, secrets: SecretReader) -> None:
        self.allowed_hosts = AllowedHosts(settings.allow_hosts)
        self._settings = settings
        self._secrets = secrets
        # Two pools, so that a connection opened on an admin's word never carries a guarded request.
        self._sessions: dict[bool, aiohttp.ClientSession] = {}

    async def exchange(self, request: Outgoing, budget: Budget) -> Answer:
        """Sends the request once and reads the whole reply. Errors drop their cause, which quotes the URL's query."""
        try:
            async with await self._open(request, budget) as response:
                return await self._read(request, response, budget)
        except (aiohttp.ClientError, HttpProcessingError, OSError) as error:
            raise explain(error, request, budget) from None
        except ValueError:
            raise invalid(
                "Not sent: the method or a header holds a character that HTTP does not allow.", "bad_header"
            ) from None

    async def close(self) -> None:
        while self._sessions:
            await self._sessions.popitem()[1].close()

    async def _open(self, request: Outgoing, budget: Budget) -> aiohttp.ClientResponse:
        url, host = request.url, request.url.raw_host or ""
        guarded = not request.trusted and not self.allowed_hosts.names(host)
        if guarded and (address := literal_address(host)) and not self.allowed_hosts.permits(address):
            raise Blocked(request)
        options = self._network_options(request.network, url) if request.network else {}
        if guarded and "proxy" in options:
            url = await self._check_for_proxy(request, budget)
            guarded = False
        if request.body is None and request.method != "GET":
            options["skip_auto_headers"] = ["Content-Type"]
        left = round(budget.deadline - asyncio.get_running_loop().time(), 2)
        if left <= 0:
            raise aiohttp.ConnectionTimeoutError
        return await self._session(guarded).request(
            request.method,
            url,
            headers=request.headers,
            data=request.body,
            allow_redirects=False,
            timeout=_client_timeout(left),
            **options,
        )

    async def _read(self, request: Outgoing, response: aiohttp.ClientResponse, budget: Budget) -> Answer:
        stream = response.content
        if not stream.is_eof() and (response.content_length or 0) > budget.size:
            raise TooLarge(origin_of(request.url), budget)
        content = bytearray()
        try:
            # aiohttp inflates only as far as is read, so a compressed bomb stops at the limit.
            while not stream.at_eof():
                content += await stream.readany()
                if len(content) > budget.size:
                    raise TooLarge(origin_of(request.url), budget)
        except TimeoutError:
            message = f"The reply from {origin_of(request.url)} did not end in time. {budget.time_limit}."
            raise Unfinished(
                message,
                origin_of(request.url),
                Answer(response.status, response.headers, bytes(content)),
                retryable=request.repeatable,
            ) from None
        if error := stream.exception():
            raise error
        return Answer(response.status, response.headers, bytes(content))

    def _session(self, guarded: bool) -> aiohttp.ClientSession:
        if guarded not in self._sessions:
            self._sessions[guarded] = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(
                    limit=0,
                    limit_per_host=self._settings.upstream_connections,
                    socket_factory=self._guarded_socket if guarded else None,
                    timeout_ceil_threshold=math.inf,
                ),
                cookie_jar=aiohttp.DummyCookieJar(),
                headers={"User-Agent": f"specbridge/{version('specbridge')}"},
                max_line_size=_LONGEST_HEADER,
                max_field_size=_LONGEST_HEADER,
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
            secret = read_secret(self._secrets, network.client_certificate)
            try:
                options["ssl"] = _tls_context(network.ca, secret.value)
            except ssl.SSLError:
                raise secret.unusable("a certificate and its unencrypted key, as PEM") from None
        elif network.ca:
            options["ssl"] = _tls_context(network.ca, None)
        return options


@lru_cache(maxsize=64)
def _client_timeout(seconds: float) -> aiohttp.ClientTimeout:
    return aiohttp.ClientTimeout(total=seconds, connect=seconds * _CONNECT_SHARE, ceil_threshold=math.inf)


@lru_cache(maxsize=64)
def _tls_context(ca: str | None, certificate: str | None) -> ssl.SSLContext:
    """Cached also because connections are pooled by context."""
    context = ssl.create_default_context()
    if ca:
        context.load_verify_locations(cadata=ca)
    if certificate is not None:
        # The ssl module reads keys only from files. An empty password keeps OpenSSL from prompting for one.
        with NamedTemporaryFile("w", encoding="utf-8") as file:
            file.write(certificate)
            file.flush()
            context.load_cert_chain(file.name, password="")
    return context
