"""An MCP mount that signs in with OAuth: with one account for everyone, or with each caller's own."""

from typing import Annotated

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from app.core.errors import invalid
from app.core.mount_records import Mount
from app.core.secret_values import SecretName
from app.core.upstream_settings import Binding
from app.core.wire import ONE_LINE, Input
from app.people.connecting import Terms
from app.people.discovering import Discovery, SignIn, trusted_beside
from app.providers.declared.config import ServerConfig
from app.providers.declared.errors import advising_for_mount
from app.providers.declared.link import Link, route_of, settings_of
from app.runtime.service import Service
from app.storage import mounts
from app.upstream.net.addresses import literal_address, origins_of, web_url


class OAuthClient(Input):
    client_id: Annotated[str, Meta(pattern=ONE_LINE, min_length=1, max_length=2000)]
    client_secret_ref: SecretName | None = None


class OAuthWay:
    """Makes a mount's link from what was found out about its server. That is a secret, so every replica has it."""

    def __init__(
        self, service: Service, mount: Mount, url: str, config: ServerConfig, client: OAuthClient | None
    ) -> None:
        self._service, self._mount, self._url = service, mount, url
        self._config, self._client = config, client
        self._secret = mounts.secret_of(mount.path)
        self._made: tuple[str | None, Link] | None = None

    @property
    def link(self) -> Link:
        stored = self._service.vault.get(self._secret)
        if self._made is None or self._made[0] != stored:
            self._made = stored, self._link(self._known)
        return self._made[1]

    async def terms(self, redirect_uri: str | None = None, *, anew: bool = False) -> Terms:
        """Finds out what is not known yet. With `redirect_uri`, it makes sure of a client that may use that."""
        if anew or not self._serves(self._known, redirect_uri):
            async with self._service.accounts.lease(self._secret):
                with advising_for_mount(self._mount.path):
                    await self._find_out(redirect_uri, anew)
        known, route = self._known, self.link.route
        origins = sorted(origins_of(self._url, known.token_url if known else None))
        return Terms(route.per_user[0], route, origins, known.issuer if known else None)

    @property
    def _known(self) -> SignIn | None:
        stored = self._service.vault.get(self._secret)
        return msgspec.json.decode(stored, type=SignIn) if stored else None

    def _serves(self, known: SignIn | None, redirect_uri: str | None) -> bool:
        if known is None or redirect_uri is None or self._client or known.redirect_uri == redirect_uri:
            return known is not None
        # A new client ends everyone's accounts, so an address that a request merely names does not get one.
        public_url = self._service.settings.public_url
        is_ours = bool(public_url) and redirect_uri.startswith(f"{public_url}/")
        return bool(known.client_id) and self._config.per_user and not is_ours

    async def _find_out(self, redirect_uri: str | None, anew: bool) -> None:
        known = found = self._known
        discovery = Discovery(self._service.upstreams, self.link.url, self._link(None).route)
        # An admin's own client is for the server that was found first, and its secret goes to no other.
        if found is None or (anew and not self._client):
            found = await discovery.find()
        if redirect_uri and not self._serves(found, redirect_uri):
            found = await discovery.register(found, redirect_uri)
        if found != known:
            ciphertext = self._service.vault.cipher.encrypt(msgspec.json.encode(found).decode())
            await self._service.feed.write(mounts.put_secret, self._mount, ciphertext)

    def _link(self, known: SignIn | None) -> Link:
        client = self._client
        binding = Binding(type="oauth2", per_user=True, secret=client.client_secret_ref if client else self._secret)
        if known:
            binding = replace(
                binding,
                authorization_url=known.authorization_url,
                token_url=known.token_url,
                scopes=known.scope.split(),
                resource=known.resource,
                client_auth=known.client_auth,
            )
        route = route_of(settings_of(self._url, self._config, binding), is_trusted=self._mount.is_trusted)
        credentials = (replace(route.per_user[0], client_id=client.client_id if client else None),)
        trusted = trusted_beside(route, known.token_url) if known else route.trusted
        route = replace(route, always=credentials, per_user=credentials, trusted=trusted)
        return Link(self._service, self._mount, self._url, route, is_shared=not self._config.per_user)


def checked_redirect(given: str) -> str:
    """Refuses a `redirectUri` that would send a code anywhere but to the admin's own machine."""
    url = web_url(given)
    address = literal_address(url.raw_host or "") if url else None
    if not (url and (url.raw_host == "localhost" or (address and address.is_loopback))) or set(given) & set("@#\\"):
        raise invalid("`redirectUri` must be on loopback, such as http://127.0.0.1:8123/callback.", "bad_redirect")
    return given.strip()
