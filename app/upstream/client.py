"""The one way out to upstream APIs."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager

from msgspec import Struct
from multidict import CIMultiDict
from yarl import URL

from app.core.errors import BridgeError, invalid, limit_error
from app.core.upstream_settings import DEFAULT_BINDING, Binding, Network
from app.settings import Settings
from app.upstream.auth.bindings import Credential, complete, unbound_origin
from app.upstream.auth.credentials import apply_masked
from app.upstream.auth.rotations import RotationHandler, Rotations, SecretLease
from app.upstream.auth.secrets import Secret, SecretReader, not_connected, proxy_login, read_secret
from app.upstream.auth.tokens import Tokens
from app.upstream.call import Call, add_fixed_values
from app.upstream.cookies import CookieStore, Jar
from app.upstream.decoding import as_binary, decode_headers, is_text
from app.upstream.error_replies import may_pass, refusal_details
from app.upstream.events import SSE
from app.upstream.messages import NOTICE_HEADER, Preview, Reply, Request
from app.upstream.net.addresses import AllowedHosts, has_login, origin_of, origins_of, web_url
from app.upstream.net.connection_errors import Blocked, TooLarge, Unfinished
from app.upstream.net.outgoing import SAFE_METHODS, Answer, Budget, Outgoing
from app.upstream.net.proxies import ProxyVariables
from app.upstream.net.sockets import SocketTransport
from app.upstream.net.traced import Traced
from app.upstream.net.transport import Transport
from app.upstream.reading import UNCOUNTED, Reading, add_what_arrived
from app.upstream.routing import Route
from app.upstream.spliced import Spliced

Accounts = Mapping[str, str]
"""The names of a caller's own accounts, by the binding that each is for."""

NONE: Accounts = {}
_DOCUMENT_TYPES = "application/json, application/yaml, */*;q=0.8"


class Download(Struct):
    content: bytes
    url: str
    """After redirects."""


class DownloadError(BridgeError):
    def __init__(self, cause: BridgeError, *, lasting: bool) -> None:
        super().__init__(cause.body.code, cause.body.message)
        self.body = cause.body
        self.lasting = lasting
        """The file is absent or forbidden, so trying again will not help."""


class Upstreams:
    def __init__(
        self,
        settings: Settings,
        secrets: SecretReader,
        on_rotate: RotationHandler | None = None,
        *,
        transport: Transport | None = None,
        cookies: CookieStore | None = None,
        lease: SecretLease | None = None,
    ) -> None:
        """`on_rotate` is given a secret's name and new value when an OAuth2 server replaces its refresh token.

        `transport` replaces the network, and with it the address guard.
        `cookies` holds the jars of specs that have `keepCookies`. `lease` makes replicas refresh in turn.
        """
        self._settings = settings
        self._secrets = secrets
        self._cookies = cookies
        self._stand_in = transport
        self._transport = Traced(transport or SocketTransport(settings, secrets))
        self._plain_proxy_login = ProxyVariables(settings).plain_login
        self.tokens = Tokens(settings, self._transport, secrets, Rotations(secrets, on_rotate, lease))
        self.allowed_hosts = AllowedHosts(settings.allow_hosts)

    async def send(
        self, request: Request, route: Route, key_id: str, reading: Reading = UNCOUNTED, accounts: Accounts = NONE
    ) -> Reply:
        """The upstream's reply, whatever its status."""
        outgoing = _outgoing(request, route)
        secrets = self._secrets_for(outgoing.url, route, key_id, accounts)
        budget = Budget.starting_now(
            self._settings, route.timeout, key_id, hold=reading.hold, call_timeout=reading.seconds
        )
        call = self._call(route, secrets, budget)
        call.jar = await self._kept_cookies(route, key_id)
        max_nesting, taken = self._settings.max_nesting, None

        async def take(head: Answer, pieces: AsyncIterator[bytes]) -> bool:
            nonlocal taken
            reader, content_type = reading.reader, head.headers.get("Content-Type", "")
            if reader and 200 <= head.status < 300 and reader.wants(head.status, content_type):
                start = Reply(head.status, decode_headers(head.headers, call.mask), b"null")
                taken = await reading.take(reader, start, pieces, call.mask, max_nesting, budget.seconds)
            return taken is not None

        call.take = take if reading.reader else None
        try:
            answer, url = await call.run(outgoing)
        except Unfinished as error:
            add_what_arrived(error, call.mask, self._settings)
            raise
        finally:
            if call.jar and call.jar.has_news and not await self._keep_cookies(route, key_id, call.jar):
                call.notice = f"{call.notice or ''} The cookies that the reply set could not be kept.".strip()
        reply = taken or await reading.reply(answer, call.mask, max_nesting, route.expects_json)
        reply.url, reply.repeatable = url, outgoing.repeatable
        reply.after_write = call.read_after_write
        if call.notice:
            reply.notice = reply.headers[NOTICE_HEADER] = call.notice
        if reply.status == 401:
            reply.sent_credential, reply.missing_prefix = call.sent_credential, call.missing_prefix(answer)
            reply.refused_account = next((each.label for each, _ in secrets if each.binding.per_user), None)
        return reply

    async def dry_run(self, request: Request, route: Route, key_id: str, accounts: Accounts = NONE) -> Preview:
        """A `preview` that also shows the caller's kept cookies, which takes a look at the database."""
        return self.preview(request, route, key_id, await self._kept_cookies(route, key_id), accounts)

    def preview(
        self, request: Request, route: Route, key_id: str, jar: Jar | None = None, accounts: Accounts = NONE
    ) -> Preview:
        outgoing = _outgoing(request, route)
        if jar:
            jar.put_into(outgoing, masked=True)
        add_fixed_values(outgoing, route, masked=True)
        for credential, _ in self._secrets_for(outgoing.url, route, key_id, accounts):
            apply_masked(outgoing, credential)
        preview = Preview(outgoing.method, str(outgoing.url), {str(n): v for n, v in outgoing.headers.items()})
        if (body := outgoing.body.shown if isinstance(outgoing.body, Spliced) else outgoing.body) is not None:
            preview.body = body.decode() if is_text(body) else as_binary(body, outgoing.headers.get("Content-Type", ""))
        return preview

    async def download(
        self,
        url: str,
        *,
        trusted_origin: str | None,
        binding: Binding | None,
        limit: int,
        network: Network | None = None,
    ) -> Download:
        target = web_url(url)
        if target is None or has_login(url):
            message = "The URL to download must be http or https, with no user or password: those go in a secret."
            raise DownloadError(invalid(message, "bad_url"), lasting=True)
        shown = target.with_query(None)
        try:
            call = self._download_call(target, trusted_origin, binding, limit, network)
            call.take = _is_stream
            answer, last_url = await call.run(Outgoing("GET", target, CIMultiDict(Accept=_DOCUMENT_TYPES)))
        except TooLarge:
            too_large = limit_error(str(shown), "max_upload_bytes", self._settings.max_upload_bytes)
            raise DownloadError(too_large, lasting=False) from None
        except BridgeError as error:
            raise DownloadError(error, lasting=isinstance(error, Blocked)) from None
        if _is_of_mcp(target, answer):
            raise _not_a_document(shown)
        if not 200 <= answer.status < 300:
            raise _refused_download(shown, answer.status, call.sent_credential)
        return Download(answer.content, str(call.without_credentials(last_url)))

    async def exchange(self, request: Outgoing, purpose: str, seconds: float, size: int) -> Answer:
        """Sends one request of the service's own, through the address guard. It follows no redirect."""
        return await self._transport.exchange(request, Budget.starting_now(self._settings, seconds, purpose, size))

    @asynccontextmanager
    async def with_secrets(self, secrets: SecretReader) -> AsyncIterator["Upstreams"]:
        """Gives another for downloads, which reads secrets that are not stored yet."""
        other = Upstreams(self._settings, secrets, transport=self._stand_in)
        try:
            yield other
        finally:
            await (other.tokens if self._stand_in else other).close()

    async def close(self) -> None:
        await self.tokens.close()
        await self._transport.close()

    def _download_call(
        self, url: URL, trusted_origin: str | None, binding: Binding | None, limit: int, network: Network | None
    ) -> Call:
        secrets = []
        trusted = origins_of(trusted_origin)
        if binding and binding.secret and origin_of(url) in origins_of(*binding.origins):
            secrets.append((complete(DEFAULT_BINDING, binding), read_secret(self._secrets, binding.secret)))
            trusted += origins_of(binding.token_url, binding.issuer)
        route = Route(base_url=None, trusted=frozenset(trusted), network=network)
        return self._call(route, secrets, Budget.starting_now(self._settings, None, "downloads", limit))

    def _secrets_for(self, url: URL, route: Route, key_id: str, accounts: Accounts) -> list[tuple[Credential, Secret]]:
        origin = origin_of(url)
        network = route.network
        if network and network.client_certificate and origin not in origins_of(*network.origins):
            raise _unbound("network", origin)
        secrets = []
        for credential in route.credentials(key_id, accounts):
            if refusal := credential.refusal:
                message = f"Nothing was sent. {refusal.message}"
                raise BridgeError(refusal.code, message, reason=refusal.reason, details=refusal.details)
            if origin not in credential.origins:
                raise _unbound(f"auth.{credential.label}", origin)
            name = accounts.get(credential.label) if credential.binding.per_user else credential.secret_name(key_id)
            if name is None:
                raise not_connected(credential.label)
            secrets.append((credential, read_secret(self._secrets, name)))
        if len(secrets) > 1:
            # A signature covers the query or the headers, so it comes after the keys that go there.
            secrets.sort(key=lambda pair: (pair[0].type == "awsSigV4", pair[0].type == "hmac"))
        return secrets

    def _call(self, route: Route, secrets: list[tuple[Credential, Secret]], budget: Budget) -> Call:
        login = proxy_login(self._secrets, route.network) or self._plain_proxy_login
        return Call(self._transport, self.tokens, route, secrets, budget, login)

    async def _kept_cookies(self, route: Route, key_id: str) -> Jar | None:
        if self._cookies is None or route.cookie_scope is None:
            return None
        return Jar(await self._cookies.load(route.cookie_scope, key_id))

    async def _keep_cookies(self, route: Route, key_id: str, jar: Jar) -> bool:
        """False if they could not be stored. That fails no call, since the upstream has answered."""
        if self._cookies is not None and route.cookie_scope:
            try:
                await self._cookies.change(route.cookie_scope, key_id, jar.applied_to)
            except BridgeError:
                return False
        return True


def _outgoing(request: Request, route: Route) -> Outgoing:
    url, headers = URL(request.url, encoded=True), CIMultiDict(request.headers)
    repeatable = request.method in SAFE_METHODS if route.only_reads is None else route.only_reads
    return Outgoing(request.method, url, headers, request.body, repeatable)


def _unbound(field: str, origin: str) -> BridgeError:
    return BridgeError(
        "permission_denied",
        f"Nothing was sent. {unbound_origin(field, origin)}",
        reason="origin_not_bound",
        details={"field": field, "origin": origin},
    )


async def _is_stream(head: Answer, _: AsyncIterator[bytes]) -> bool:
    """Leaves unread a stream of events, which is never a document and may never end."""
    return head.headers.get("Content-Type", "").lower().startswith(SSE)


def _is_of_mcp(url: URL, answer: Answer) -> bool:
    """Tells an MCP server by how it answers a GET, since nothing else is sent to a document's URL."""
    if answer.status == 200:
        return answer.headers.get("Content-Type", "").lower().startswith(SSE)
    speaks_rpc = b'"jsonrpc"' in answer.content[:2000] or "Mcp-Session-Id" in answer.headers
    challenge = answer.headers.get("WWW-Authenticate", "")
    is_named_so = "mcp" in f"{url.host}{url.path}".lower() and not url.suffix
    wants_token = answer.status == 401 and (url.name.endswith("mcp") or "resource_metadata" in challenge)
    return 400 <= answer.status < 500 and (speaks_rpc or (is_named_so and (answer.status in (405, 406) or wants_token)))


def _not_a_document(url: URL) -> DownloadError:
    body = '{"path": "tools/<name>", "kind": "mcp", "description": "...", "config": {"kind": "mcp", "url": "..."}}'
    message = f"{url} is an MCP server, and no API description. Mount it: POST /tools/<name>/~register with {body}."
    return DownloadError(invalid(message, "mcp_server", url=str(url)), lasting=True)


def _refused_download(url: URL, status: int, sent_credential: bool) -> DownloadError:
    passing = may_pass(status)
    advice = "Try again later." if passing else "Check the URL, and whether it needs a credential."
    message = f"{url} answered {status}. {advice}"
    error = BridgeError(
        "unavailable" if passing else "invalid_argument",
        message,
        reason="upstream_refused",
        details=refusal_details(status, sent_credential) | {"url": str(url)},
        retryable=passing,
    )
    return DownloadError(error, lasting=status < 500 and not passing)
