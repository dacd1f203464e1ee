"""The one way out to upstream APIs."""

import asyncio

from msgspec import Struct
from multidict import CIMultiDict
from yarl import URL

from app.core.errors import BridgeError, over_limit
from app.core.upstream_settings import DEFAULT_BINDING, Binding, Network
from app.settings import Settings
from app.upstream.auth.bindings import Credential, complete, unbound_origin
from app.upstream.auth.credentials import apply_masked
from app.upstream.auth.masking import Mask
from app.upstream.auth.secrets import Secret, SecretReader, read_secret
from app.upstream.auth.tokens import RotationHandler, Tokens
from app.upstream.call import Call, add_fixed_values
from app.upstream.decoding import as_binary, classify, decode_body, decode_headers, is_text
from app.upstream.error_replies import upstream_answer
from app.upstream.messages import Preview, Reply, Request
from app.upstream.net.addresses import has_login, origin_of, origins_of, web_url
from app.upstream.net.connection_errors import Blocked, TooLarge, Unfinished
from app.upstream.net.outgoing import IDEMPOTENT_METHODS, Answer, Outgoing
from app.upstream.net.transport import Transport
from app.upstream.routing import Route

_DOCUMENT_TYPES = "application/json, application/yaml, */*;q=0.8"
# Masking a large reply can take seconds, during which other calls must go on.
_LARGEST_DECODED_INLINE = 1024 * 1024


class Download(Struct):
    content: bytes
    url: str
    """After redirects."""


class DownloadError(BridgeError):
    def __init__(self, cause: BridgeError, *, lasting: bool) -> None:
        super().__init__(cause.body.code, cause.body.message, retryable=cause.body.retryable)
        self.lasting = lasting
        """The file is absent or forbidden, so trying again will not help."""


class Upstreams:
    def __init__(self, settings: Settings, secrets: SecretReader, on_rotate: RotationHandler | None = None) -> None:
        """`on_rotate` is given a secret's name and new value when an OAuth2 server replaces its refresh token."""
        self._settings = settings
        self._secrets = secrets
        self._transport = Transport(settings, secrets)
        self._tokens = Tokens(self._transport, secrets, on_rotate)
        self.allowed_hosts = self._transport.allowed_hosts

    async def send(self, request: Request, route: Route, key_id: str) -> Reply:
        """The upstream's reply, whatever its status."""
        outgoing = _outgoing(request)
        secrets = self._secrets_for(outgoing.url, route, key_id)
        call = Call(self._transport, self._tokens, route, secrets, self._transport.budget(route.timeout))
        try:
            answer, _ = await call.run(outgoing)
        except Unfinished as error:
            self._add_what_arrived(error, call.mask)
            raise
        if len(answer.content) > _LARGEST_DECODED_INLINE:
            return await asyncio.to_thread(self._reply, answer, call.mask)
        return self._reply(answer, call.mask)

    def preview(self, request: Request, route: Route, key_id: str) -> Preview:
        outgoing = _outgoing(request)
        add_fixed_values(outgoing, route, masked=True)
        for credential, _ in self._secrets_for(outgoing.url, route, key_id):
            apply_masked(outgoing, credential)
        preview = Preview(outgoing.method, str(outgoing.url), {str(n): v for n, v in outgoing.headers.items()})
        if (body := outgoing.body) is not None:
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
            raise DownloadError(BridgeError("invalid_argument", message), lasting=True)
        shown = target.with_query(None)
        try:
            call = self._download_call(target, trusted_origin, binding, limit, network)
            answer, last_url = await call.run(Outgoing("GET", target, CIMultiDict(Accept=_DOCUMENT_TYPES)))
        except TooLarge:
            message = over_limit(str(shown), "max_upload_bytes", self._settings.max_upload_bytes)
            raise DownloadError(BridgeError("invalid_argument", message), lasting=False) from None
        except BridgeError as error:
            raise DownloadError(error, lasting=isinstance(error, Blocked)) from None
        if not 200 <= answer.response.status < 300:
            raise _refused_download(shown, answer.response.status)
        return Download(answer.content, str(call.without_credentials(last_url)))

    async def close(self) -> None:
        await self._tokens.close()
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
        return Call(self._transport, self._tokens, route, secrets, self._transport.budget(None, limit))

    def _secrets_for(self, url: URL, route: Route, key_id: str) -> list[tuple[Credential, Secret]]:
        origin = origin_of(url)
        network = route.network
        if network and network.client_certificate and origin not in origins_of(*network.origins):
            raise _unbound("network", origin)
        secrets = []
        for credential in route.credentials(key_id):
            if origin not in credential.origins:
                raise _unbound(f"auth.{credential.label}", origin)
            secrets.append((credential, read_secret(self._secrets, credential.secret_name(key_id) or "")))
        if len(secrets) > 1:
            # A signature covers the query, so it comes after the keys that go there.
            secrets.sort(key=lambda pair: pair[0].type == "hmac")
        return secrets

    def _reply(self, answer: Answer, mask: Mask) -> Reply:
        headers = decode_headers(answer.response.headers, mask)
        body = decode_body(
            answer.content, answer.response.headers.get("Content-Type", ""), mask, self._settings.max_nesting
        )
        return Reply(answer.response.status, headers, body)

    def _add_what_arrived(self, error: Unfinished, mask: Mask) -> None:
        """The whole lines of an event stream are of use even though it never ended."""
        response = error.answer.response
        if classify(response.headers.get("Content-Type", ""))[0] == "stream":
            lines = error.answer.content[: error.answer.content.rfind(b"\n") + 1]
            error.body.upstream = upstream_answer(self._reply(Answer(response, lines), mask))


def _outgoing(request: Request) -> Outgoing:
    url, headers = URL(request.url, encoded=True), CIMultiDict(request.headers)
    return Outgoing(request.method, url, headers, request.body, repeatable=request.method in IDEMPOTENT_METHODS)


def _unbound(field: str, origin: str) -> BridgeError:
    return BridgeError("permission_denied", f"Nothing was sent. {unbound_origin(field, origin)}")


def _refused_download(url: URL, status: int) -> DownloadError:
    passing = status >= 500 or status in (408, 429)
    advice = "Try again later." if passing else "Check the URL, and whether it needs a credential."
    message = f"{url} answered {status}. {advice}"
    error = BridgeError("unavailable" if passing else "invalid_argument", message, retryable=passing)
    return DownloadError(error, lasting=not passing)
