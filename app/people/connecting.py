"""Connects a caller's own account to a binding, by a pasted token or an authorization-code flow."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from typing import Protocol
from urllib.parse import quote

from msgspec import Struct
from yarl import URL

from app.catalog.catalog import Catalog
from app.catalog.visible import VisibleCatalog
from app.core.access import digest
from app.core.errors import BridgeError, invalid
from app.core.mount_records import ACCOUNT_SCHEME, tree_path
from app.core.principal import Principal
from app.core.wire import now
from app.people.accounts import Accounts
from app.people.flows import Flow
from app.settings import Settings
from app.storage import accounts, contents
from app.storage.accounts import Link, Slot
from app.storage.database import Database
from app.storage.specs import Spec
from app.upstream.auth.bindings import OAUTH_TYPES, Credential
from app.upstream.auth.checks import try_out
from app.upstream.auth.grants import Grant, client_of, token_endpoint
from app.upstream.auth.secrets import ACCOUNT, read_secret
from app.upstream.auth.tokens import account_value, has_run_out
from app.upstream.client import Upstreams
from app.upstream.net.addresses import origins_of, web_url
from app.upstream.routing import Route, choose_server, plan_credential, trusted_origins


class Terms(Struct):
    """How a binding's accounts are connected, and where they then go."""

    credential: Credential
    route: Route
    origins: list[str]
    """Everywhere that an account goes, over all the collections that have the binding."""
    issuer: str | None = None

    @property
    def has_flow(self) -> bool:
        return self.credential.type in OAUTH_TYPES and bool(self.credential.binding.secret or self.credential.client_id)

    @property
    def scopes(self) -> list[str]:
        binding, scheme = self.credential.binding, self.credential.scheme
        if binding.scopes is not None:
            return binding.scopes
        return (scheme.scopes or ["openid"] * bool(scheme.discovery_url)) if scheme else []


class Taker(Protocol):
    """A mount that is called with an account."""

    async def takes_account_of(self, principal: Principal) -> bool: ...

    async def terms(self, redirect_uri: str | None = None) -> Terms: ...


class Connector:
    def __init__(
        self, settings: Settings, database: Database, catalog: Catalog, upstreams: Upstreams, stored: Accounts
    ) -> None:
        self._settings = settings
        self._database = database
        self._catalog = catalog
        self._upstreams = upstreams
        self._accounts = stored
        self.mounts: Mapping[str, Taker] = {}
        """By path. The registry keeps it up to date."""

    async def accounts_for(self, owner: str, domain: str, route: Route, url: str) -> dict[str, str]:
        """Names the owner's accounts that a call to this URL may carry, by binding."""
        found = {}
        for credential in route.per_user:
            account_id = Slot(owner, domain, credential.label).id
            account, name = await self._accounts.load(account_id), ACCOUNT + account_id
            # A person agreed to these origins, so no later setting sends their account to another.
            is_agreed = account and account.origins.issuperset([*origins_of(url), *credential.token_servers])
            if is_agreed and not has_run_out(read_secret(self._accounts.secret, name)):
                found[credential.label] = name
        return found

    @asynccontextmanager
    async def offering_link(self, owner: str, domain: str, address: str) -> AsyncIterator[None]:
        """Adds the link that connects an account to the error that says there is none."""
        try:
            yield
        except BridgeError as error:
            if error.body.reason != "not_connected":
                raise
            details = error.body.details | {"domain": domain}
            if url := await self.url_for(Slot(owner, domain, details["scheme"]), address):
                details["url"] = url
            advice = "Ask the user to open `details.url`" if url else "Connect it with system/account/set"
            message = f"Nothing was sent. {error} {advice}, then call again."
            raise BridgeError("permission_denied", message, reason="not_connected", details=details) from None

    async def url_for(self, slot: Slot, address: str) -> str | None:
        """Gives a link's address, unless the service has none or the database cannot be written."""
        with suppress(BridgeError):
            return link_url(address, await self.link(slot)) if address else None
        return None

    async def link(self, slot: Slot) -> Link:
        """Gives a link that connects an account: a recent one, so that an agent which keeps calling stores no more."""
        lifetime = timedelta(seconds=self._settings.sign_in_seconds)
        recent = await self._database.read(accounts.link_for, slot, now() + lifetime / 2)
        return recent or await self._database.write(accounts.add_link, slot, now() + lifetime)

    async def open_link(self, principal: Principal, link_id: str) -> tuple[Link, Terms]:
        link = await self._database.read(accounts.find_link, link_id) if link_id.isprintable() else None
        if link is None:
            raise _link_gone()
        if link.slot.owner != principal.owner:
            message = (
                f"This link was made for someone else. You are signed in as {principal.person or principal.owner}."
            )
            raise BridgeError("permission_denied", message, reason="foreign_link")
        return link, await self.terms(await self.slot(principal, link.slot.domain, link.slot.scheme))

    async def open_to(self, principal: Principal) -> list[Slot]:
        """Lists the accounts that a principal has a use for."""
        visible = VisibleCatalog(self._catalog, principal)
        return [
            Slot(principal.owner, spec.domain, scheme)
            for spec in list(self._catalog.specs.values())
            for scheme in _schemes(spec)
            if await visible.shows(spec)
        ] + [
            Slot(principal.owner, path, ACCOUNT_SCHEME)
            for path, mount in self.mounts.items()
            if await mount.takes_account_of(principal)
        ]

    async def slot(self, principal: Principal, domain: str, scheme: str | None) -> Slot:
        mount, namesake = self.mounts.get(tree_path(domain)), self._catalog.specs.get(domain.lower())
        is_meant = scheme == ACCOUNT_SCHEME or not (scheme or (namesake and _schemes(namesake)))
        if mount and is_meant and await mount.takes_account_of(principal):
            return Slot(principal.owner, tree_path(domain), ACCOUNT_SCHEME)
        spec = await VisibleCatalog(self._catalog, principal).spec(namesake)
        schemes = _schemes(spec)
        if not schemes:
            raise _takes_none(spec.domain)
        if scheme not in schemes and (scheme or len(schemes) > 1):
            raise unknown_scheme(schemes)
        return Slot(principal.owner, spec.domain, scheme or schemes[0])

    async def terms(self, slot: Slot) -> Terms:
        if mount := self._mount_of(slot):
            return await mount.terms()
        spec, planned = self._catalog.specs.get(slot.domain), []
        for collection in spec.collections.values() if spec else ():
            settings, source = collection.settings, collection.source_url
            if (binding := settings.auth.get(slot.scheme)) and binding.per_user:
                outline = (await self._database.read(contents.facts, collection.id)).outline
                server, scheme = choose_server([], outline, settings, source), outline.security_schemes.get(slot.scheme)
                route = Route(base_url=None, trusted=trusted_origins(settings, source), network=settings.network)
                planned.append((plan_credential(slot.scheme, scheme, settings, server), route))
        if not planned:
            raise _takes_none(slot.domain)
        origins = {origin for each, _ in planned for origin in (*each.origins, *each.token_servers)}
        # Only some of a spec's documents may have the scheme.
        return Terms(*max(planned, key=lambda pair: pair[0].scheme is not None), sorted(origins))

    async def paste(self, slot: Slot, value: str) -> None:
        terms = await self.terms(slot)
        try_out(terms.credential, read_secret(lambda _: value, ACCOUNT + slot.id))
        await self._accounts.set(slot, terms.origins, value)

    async def authorization_endpoint(self, terms: Terms) -> URL:
        credential = terms.credential
        if url := web_url(credential.binding.authorization_url or ""):
            return url
        token_url, is_configuration = token_endpoint(credential, "authorization_code")
        if is_configuration:
            return await self._upstreams.tokens.discover(token_url, terms.route, "authorization_endpoint")
        if url := web_url(credential.authorization_url or ""):
            return url
        field = f"auth.{credential.label}.authorizationUrl"
        message = f"It is not known where to sign in to this API. An admin can set `{field}`."
        raise BridgeError("unavailable", message, reason="no_authorization_url", details={"field": field})

    async def start(self, link: Link, terms: Terms, flow: Flow, address: str) -> str:
        """Gives the URL at which the person signs in to the API."""
        way_back = redirect_uri(address, link.slot.domain)
        if mount := self._mount_of(link.slot):
            terms = await mount.terms(way_back)
        return await self.start_flow(link, terms, flow, way_back)

    async def start_flow(self, link: Link, terms: Terms, flow: Flow, way_back: str) -> str:
        if not terms.has_flow:
            raise invalid("This API has no sign-in set up. Paste a token instead.", "no_flow")
        endpoint, binding = await self.authorization_endpoint(terms), terms.credential.binding
        asked = {"scope": " ".join(terms.scopes), "audience": binding.audience, "resource": binding.resource}
        url = flow.start_url(endpoint, self._client(terms)[0], way_back, **asked)
        await self._database.write(accounts.start_link, link.id, digest(flow.state))
        return url

    async def finish(self, flow: Flow, domain: str, code: str, address: str) -> Slot:
        link = await self._database.write(accounts.finish_link, digest(flow.state))
        # Each API has its own way back, so that one cannot have another's code sent to it.
        if link is None or link.slot.domain != domain:
            raise _link_gone()
        await self.redeem(link.slot, await self.terms(link.slot), flow, code, redirect_uri(address, domain))
        return link.slot

    async def redeem(self, slot: Slot, terms: Terms, flow: Flow, code: str, way_back: str) -> None:
        """Turns a flow's code into an account."""
        binding = terms.credential.binding
        grant = Grant(
            "authorization_code",
            *token_endpoint(terms.credential, "authorization_code"),
            *self._client(terms),
            audience=binding.audience or "",
            resource=binding.resource or "",
            code=code,
            code_verifier=flow.verifier,
            redirect_uri=way_back,
        )
        issued = await self._upstreams.tokens.fetch(grant, terms.credential, terms.route)
        await self._accounts.set(slot, terms.origins, account_value(issued, grant))

    def _mount_of(self, slot: Slot) -> Taker | None:
        return self.mounts.get(slot.domain) if slot.scheme == ACCOUNT_SCHEME else None

    def _client(self, terms: Terms) -> tuple[str, str]:
        return client_of(terms.credential, self._accounts.secret)


def link_url(address: str, link: Link) -> str:
    return f"{address}/ui#/connect/{link.id}"


def redirect_uri(address: str, domain: str) -> str:
    return f"{address}/~oauth/connected/{quote(domain)}"


def unknown_scheme(schemes: list[str]) -> BridgeError:
    return invalid(f"`scheme` must be one of: {', '.join(schemes)}.", "unknown_scheme", schemes=schemes)


def _link_gone() -> BridgeError:
    return invalid("This link has expired or was used. Ask for a new one.", "link_gone")


def _schemes(spec: Spec) -> list[str]:
    bindings = (each for collection in spec.collections.values() for each in collection.settings.auth.items())
    return sorted({label for label, binding in bindings if binding.per_user})


def _takes_none(domain: str) -> BridgeError:
    return invalid(f"`{domain}` takes no personal accounts. An admin can set `perUser` on its binding.", "not_per_user")
