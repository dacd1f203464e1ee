"""One exchange with one server: connection pools, the address guard, proxies, TLS, and limits on time and size."""

import asyncio
import errno
import math
import os
import socket
import ssl
from functools import lru_cache
from importlib.metadata import version
from ipaddress import ip_address
from tempfile import NamedTemporaryFile
from typing import Any

import aiohttp
from aiohttp.http_exceptions import HttpProcessingError
from msgspec import Struct
from yarl import URL

from app.errors import BridgeError, invalid, over_limit
from app.settings import Settings
from app.upstream.addresses import AllowedHosts, origin_of, origins_of
from app.upstream.config import Network
from app.upstream.outgoing import Outgoing
from app.upstream.secrets import SecretReader, read_secret

# Real servers send Link and Content-Security-Policy headers beyond aiohttp's 8 KB.
_LONGEST_HEADER = 64 * 1024
# Connecting gives up a little before the deadline, which tells "nothing was sent" from "no answer".
_CONNECT_SHARE = 0.95


class Budget(Struct, frozen=True):
    """What one call may take, over all its token requests and redirects."""

    deadline: float
    """By the event loop's clock."""
    own_timeout: float | None
    """The spec's `timeout`, if that is what set the deadline."""
    size: int


class Answer(Struct):
    response: aiohttp.ClientResponse
    content: bytes


class Unfinished(BridgeError):
    """The deadline passed in the middle of the body."""

    def __init__(self, message: str, answer: Answer, *, retryable: bool) -> None:
        super().__init__("unavailable", message, retryable=retryable)
        self.answer = answer


class TooLarge(BridgeError):
    def __init__(self, origin: str, budget: Budget) -> None:
        reason = over_limit(f"The reply from {origin}", "max_reply_bytes", budget.size)
        super().__init__("unavailable", f"{reason} Ask for less, or have the limit raised.")


class Blocked(BridgeError):
    def __init__(self, url: URL) -> None:
        super().__init__("permission_denied", f"Not sent. {blocked_host(url)}")


def blocked_host(url: URL) -> str:
    return (
        f"{origin_of(url)} is not known to have a public address, and only a document or a redirect named it. "
        f"An admin can add {url.raw_host} to SPECBRIDGE_ALLOW_HOSTS, or name the server in the spec's `baseUrl`."
    )


class _PrivateAddress(OSError):
    """Always worded alike, so that the refusals of a host's several addresses merge into one of this type."""

    def __init__(self) -> None:
        super().__init__(errno.EACCES, "not a public address")


class Transport:
    def __init__(self, settings: Settings, secrets: SecretReader) -> None:
        self.allowed_hosts = AllowedHosts(settings.allow_hosts)
        self._settings = settings
        self._secrets = secrets
        # Two pools, so that a connection opened on an admin's word never carries a guarded request.
        self._sessions: dict[bool, aiohttp.ClientSession] = {}

    def budget(self, own_timeout: float | None, size: int | None = None) -> Budget:
        seconds = own_timeout or self._settings.upstream_timeout
        deadline = asyncio.get_running_loop().time() + seconds
        return Budget(deadline, own_timeout, self._settings.max_reply_bytes if size is None else size)

    async def exchange(self, request: Outgoing, trusted: bool, network: Network | None, budget: Budget) -> Answer:
        """Sends the request once and reads the whole reply. Errors drop their cause, which quotes the URL's query."""
        try:
            async with await self._open(request, trusted, network, budget) as response:
                return await self._read(request, response, budget)
        except (aiohttp.ClientError, HttpProcessingError, OSError) as error:
            raise self._explain(error, request, budget) from None
        except ValueError:
            raise invalid("Not sent: the method or a header holds a character that HTTP does not allow.") from None

    async def close(self) -> None:
        while self._sessions:
            await self._sessions.popitem()[1].close()

    async def _open(
        self, request: Outgoing, trusted: bool, network: Network | None, budget: Budget
    ) -> aiohttp.ClientResponse:
        url, host = request.url, request.url.raw_host or ""
        guarded = not trusted and not self.allowed_hosts.names(host)
        if guarded and self.allowed_hosts.blocks(host):
            raise Blocked(url)
        options = self._network_options(network, url) if network else {}
        if guarded and "proxy" in options:
            url = await self._check_for_proxy(request, budget)
            guarded = False
        if request.digest_login:
            options["middlewares"] = [aiohttp.DigestAuthMiddleware(*request.digest_login)]
        if request.body is None and request.method != "GET":
            options["skip_auto_headers"] = ["Content-Type"]
        left = budget.deadline - asyncio.get_running_loop().time()
        if left <= 0:
            raise aiohttp.ConnectionTimeoutError
        return await self._session(guarded).request(
            request.method,
            url,
            headers=request.headers,
            data=request.body,
            allow_redirects=False,
            timeout=aiohttp.ClientTimeout(total=left, connect=left * _CONNECT_SHARE, ceil_threshold=math.inf),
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
            message = f"The reply from {origin_of(request.url)} did not end in time: {self.time_limit(budget)}."
            raise Unfinished(message, Answer(response, bytes(content)), retryable=request.repeatable) from None
        if error := stream.exception():
            raise error
        return Answer(response, bytes(content))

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
            raise _PrivateAddress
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
            raise Blocked(url) from None
        addresses = [ip_address(address[0]) for *_, address in found]
        if not all(map(self.allowed_hosts.permits, addresses)):
            raise Blocked(url)
        if url.scheme == "https":
            return url
        request.headers.setdefault("Host", url.host_port_subcomponent or "")
        return url.with_host(str(min(addresses, key=lambda address: address.version)))

    def _network_options(self, network: Network, url: URL) -> dict[str, Any]:
        options: dict[str, Any] = {}
        if network.proxy:
            options["proxy"] = proxy = URL(network.proxy.strip())
            if network.proxy_secret:
                username, password = read_secret(self._secrets, network.proxy_secret).pair("username", "password")
                options["proxy"] = proxy.with_user(username).with_password(password)
        if network.client_certificate and origin_of(url) in origins_of(*network.origins):
            secret = read_secret(self._secrets, network.client_certificate)
            try:
                options["ssl"] = _tls_context(network.ca, secret.value)
            except ssl.SSLError:
                raise secret.unusable("a certificate and its unencrypted key, as PEM") from None
        elif network.ca:
            options["ssl"] = _tls_context(network.ca, None)
        return options

    def time_limit(self, budget: Budget) -> str:
        if budget.own_timeout:
            return f"the spec's `timeout` is {budget.own_timeout:g} s, in place of SPECBRIDGE_UPSTREAM_TIMEOUT"
        return f"SPECBRIDGE_UPSTREAM_TIMEOUT is {self._settings.upstream_timeout:g} s"

    def _explain(self, error: Exception, request: Outgoing, budget: Budget) -> BridgeError:
        origin = origin_of(request.url)
        # Failing to connect means that nothing was sent, unless an earlier request led here.
        harmless = request.repeatable or not request.redirected
        match error:
            case aiohttp.ClientConnectorCertificateError():
                reason = getattr(error.certificate_error, "verify_message", "not valid")
                message = f"The certificate of {origin} was refused ({reason}). A private CA goes in `network.ca`."
                return BridgeError("unavailable", message)
            case aiohttp.ClientConnectorError(os_error=_PrivateAddress()):
                return Blocked(request.url)
            case aiohttp.InvalidURL():
                return BridgeError("unavailable", f"{origin} is not a usable address. Set the spec's `baseUrl`.")
            case aiohttp.ClientHttpProxyError():
                message = f"The proxy answered {error.status} when asked for {origin}. Check the spec's `network`."
                return BridgeError("unavailable", message, retryable=harmless and error.status >= 500)
            case aiohttp.ClientConnectorError():
                peer = "the proxy" if isinstance(error, aiohttp.ClientProxyConnectionError) else origin
                return BridgeError("unavailable", f"No connection to {peer}: {_reason(error)}.", retryable=harmless)
            case aiohttp.ConnectionTimeoutError():
                message = f"No connection to {origin} in time: {self.time_limit(budget)}."
                return BridgeError("unavailable", message, retryable=harmless)
            case TimeoutError():
                message = f"{origin} did not answer in time: {self.time_limit(budget)}."
            case aiohttp.ClientPayloadError() | HttpProcessingError():
                message = f"The reply from {origin} was cut short, or is not encoded as it says."
            case aiohttp.ClientConnectionError() | OSError():
                message = f"{origin} closed the connection without an answer."
            case _:
                message = f"The reply from {origin} is not valid HTTP."
        if request.repeatable:
            return BridgeError("unavailable", message, retryable=True)
        return BridgeError("unavailable", f"{message} The request may have taken effect: check before repeating it.")


def _reason(error: aiohttp.ClientConnectorError) -> str:
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return "the name was not found"
    if isinstance(error, aiohttp.ClientSSLError):
        return "the TLS handshake failed"
    return os.strerror(error.errno).lower() if error.errno else "it could not be reached"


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
