"""Finds an MCP server's authorization server, and registers a client there, as the MCP specification describes."""

import re
from typing import Any, Literal

import msgspec
from msgspec import Struct
from multidict import CIMultiDict
from yarl import URL

from app.core.errors import BridgeError
from app.upstream.auth.tokens import json_object
from app.upstream.client import Upstreams
from app.upstream.error_replies import one_line
from app.upstream.net.addresses import origin_of, origins_of, web_url
from app.upstream.net.outgoing import Answer, Outgoing
from app.upstream.routing import Route
from ingest.common.values import text, texts

SECONDS = 10
ANSWER_BYTES = 256 * 1024
PING = b'{"jsonrpc":"2.0","id":0,"method":"ping"}'
# Ours is a server's client, but one without a secret leaves less to keep.
CLIENT_AUTH = ("none", "client_secret_post", "client_secret_basic")


class SignIn(Struct, rename="camel", omit_defaults=True):
    """Where people sign in to one server. As JSON, it is also a secret that holds the client."""

    issuer: str
    authorization_url: str
    token_url: str
    resource: str
    scope: str = ""
    registration_url: str = ""
    auth_method: str = "none"
    redirect_uri: str = ""
    client_id: str = ""
    client_secret: str = ""

    @property
    def client_auth(self) -> Literal["basic", "body"] | None:
        """Where the client's secret is sent. None leaves it to be found out, for a client that an admin registered."""
        return ("basic" if self.auth_method == "client_secret_basic" else "body") if self.client_id else None


def trusted_beside(route: Route, *urls: str) -> frozenset[str]:
    """Adds the origins that are on a host which an admin named. A server there can reach its other ports anyway."""
    hosts = {URL(origin).host for origin in route.trusted}
    return route.trusted | {origin for origin in origins_of(*urls) if URL(origin).host in hosts}


class Discovery:
    def __init__(self, upstreams: Upstreams, url: str, route: Route) -> None:
        self._upstreams = upstreams
        self._url = URL(url, encoded=True)
        self._route = route

    async def find(self) -> SignIn:
        url, origin = self._url, origin_of(self._url)
        headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
        refusal = await self._ask("POST", url, PING, {**self._route.headers, **headers})
        challenge = dict(re.findall(r'(\w+)="([^"]*)"', " ".join(refusal.headers.getall("WWW-Authenticate", []))))
        known = f"{origin}/.well-known/oauth-protected-resource"
        about = await self._first(challenge.get("resource_metadata", ""), known + url.raw_path.rstrip("/"), known)
        resource = text(about.get("resource")) or str(url.with_query(None))
        if not _covers(web_url(resource), url):
            raise _failed(f"{origin} describes another resource, {one_line(resource)}")
        # Under the protocol of March 2025, a server was its own authorization server.
        issuer = next(iter(texts(about.get("authorization_servers"))), origin)
        server = await self._first(*_metadata_urls(self._checked(issuer, "authorization server")))
        if not server:
            raise _failed(
                f"{one_line(issuer)} has no OAuth metadata. If the server takes a token, mount it with `authRef`"
            )
        if about and text(server.get("issuer")).rstrip("/") != issuer.rstrip("/"):
            raise _failed(f"the metadata of {one_line(issuer)} is that of another issuer")
        if "S256" not in (texts(server.get("code_challenge_methods_supported")) or ["S256"]):
            raise _failed(f"{one_line(issuer)} does not support PKCE")
        methods = texts(server.get("token_endpoint_auth_methods_supported")) or ["client_secret_basic"]
        return SignIn(
            issuer=text(server.get("issuer")) or issuer,
            authorization_url=str(self._checked(server.get("authorization_endpoint"), "authorization endpoint")),
            token_url=str(self._checked(server.get("token_endpoint"), "token endpoint")),
            resource=resource,
            scope=challenge.get("scope") or " ".join(texts(about.get("scopes_supported"))),
            registration_url=text(server.get("registration_endpoint")),
            auth_method=next((each for each in CLIENT_AUTH if each in methods), CLIENT_AUTH[0]),
        )

    async def register(self, found: SignIn, redirect_uri: str) -> SignIn:
        if not found.registration_url:
            raise _failed(
                f"{one_line(found.issuer)} registers no clients. Make one there, and give it as `oauthClient`"
            )
        client = {
            "client_name": "Specbridge",
            "redirect_uris": [redirect_uri],
            "grant_types": ["authorization_code", "refresh_token"],
            "response_types": ["code"],
            "token_endpoint_auth_method": found.auth_method,
        } | ({"scope": found.scope} if found.scope else {})
        url = self._checked(found.registration_url, "registration endpoint")
        answer = await self._ask("POST", url, msgspec.json.encode(client), {"Content-Type": "application/json"})
        said = json_object(answer)
        if answer.status >= 300 or not text(said.get("client_id")):
            cause = one_line(text(said.get("error_description")) or text(said.get("error")) or "no client_id")
            raise _failed(f"{origin_of(url)} answered {answer.status} ({cause}) to the registration of a client")
        return msgspec.structs.replace(
            found,
            redirect_uri=redirect_uri,
            client_id=text(said["client_id"]),
            client_secret=text(said.get("client_secret")),
            auth_method=text(said.get("token_endpoint_auth_method")) or found.auth_method,
        )

    async def _first(self, *addresses: str) -> dict[str, Any]:
        for url in filter(None, map(web_url, dict.fromkeys(addresses))):
            answer = await self._ask("GET", url, None, {})
            if answer.status == 200 and (found := json_object(answer)):
                return found
        return {}

    async def _ask(self, method: str, url: URL, body: bytes | None, headers: dict[str, str]) -> Answer:
        request = Outgoing(method, url, CIMultiDict({"Accept": "application/json"} | headers), body)
        request.trusted, request.network = origin_of(url) in trusted_beside(self._route, str(url)), self._route.network
        return await self._upstreams.exchange(request, "discovery", SECONDS, ANSWER_BYTES)

    def _checked(self, given: Any, what: str) -> URL:
        url = web_url(text(given))
        if url is None or (self._url.scheme, url.scheme) == ("https", "http"):
            raise _failed(f"its {what} is not a usable URL")
        return url


def _covers(resource: URL | None, url: URL) -> bool:
    if resource is None or origin_of(resource) != origin_of(url):
        return False
    return f"{url.path.rstrip('/')}/".startswith(f"{resource.path.rstrip('/')}/")


def _metadata_urls(issuer: URL) -> list[str]:
    origin, path = origin_of(issuer), issuer.raw_path.rstrip("/")
    return [
        f"{origin}/.well-known/oauth-authorization-server{path}",
        f"{origin}/.well-known/openid-configuration{path}",
        f"{origin}{path}/.well-known/openid-configuration",
    ]


def _failed(fault: str) -> BridgeError:
    return BridgeError("unavailable", f"Signing in to this server cannot begin: {fault}.", reason="oauth_unusable")
