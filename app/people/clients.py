"""OAuth clients: those that register, those whose id is the URL of a document, and where each may be sent back to."""

import re
from contextlib import suppress
from urllib.parse import urlsplit

import msgspec
from cachetools import TTLCache
from msgspec import Struct
from multidict import CIMultiDict

from app.core.errors import BridgeError, invalid
from app.settings import Settings
from app.storage import clients
from app.storage.clients import Client
from app.storage.database import Database
from app.upstream.client import Upstreams
from app.upstream.error_replies import one_line
from app.upstream.net.addresses import web_url
from app.upstream.net.outgoing import Outgoing
from ingest.common.excerpts import clip

DOCUMENT_BYTES = 16 * 1024
DOCUMENT_SECONDS = 5
KEPT_SECONDS = 300
CACHED_DOCUMENTS = 500
MOST_REDIRECTS = 20
LONGEST_URL = 500
LONGEST_NAME = 80
LOOPBACK = ("127.0.0.1", "::1", "localhost")
# A browser would run or show these itself, where any other scheme opens an app.
_NOT_FOR_APPS = re.compile("javascript|vbscript|data|blob|file|filesystem|about|view-source|ftp|wss?|http")
_DOCUMENT_URL = re.compile(r"https://[^/?#@]+(?!.*/\.\.?(/|$))/[^?#]+(\?[^#]*)?")


class Document(Struct):
    client_id: str
    redirect_uris: list[str]
    client_name: str | None = None
    token_endpoint_auth_method: str = "none"
    token_endpoint_auth_methods_supported: list[str] = []


class Clients:
    def __init__(self, settings: Settings, database: Database, upstreams: Upstreams) -> None:
        self._settings = settings
        self._database = database
        self._upstreams = upstreams
        self._documents: TTLCache[str, Client] = TTLCache(CACHED_DOCUMENTS, KEPT_SECONDS)

    async def store(self, client: Client) -> None:
        await self._database.write(clients.put, client, self._settings.unused_clients)

    async def stored(self, client_id: str) -> Client | None:
        return await self._database.read(clients.find, client_id) if _is_plain(client_id) else None

    async def asking(self, client_id: str) -> Client:
        """Finds the client that asks for a grant. Its document is read anew, so that a changed one counts."""
        if "://" in client_id:
            client = self._documents[client_id] = self._documents.get(client_id) or await self._read(client_id)
            return client
        if registered := await self.stored(client_id):
            return registered
        message = "This app is not registered here, or no longer. Remove this server from the app, and add it again."
        raise invalid(message, "unknown_client")

    async def _read(self, address: str) -> Client:
        url = web_url(address) if _is_plain(address) and _DOCUMENT_URL.fullmatch(address) else None
        if url is None:
            raise _bad_document("must be at an https URL that has a path")
        request = Outgoing("GET", url, CIMultiDict(Accept="application/json"))
        try:
            answer = await self._upstreams.exchange(request, "clients", DOCUMENT_SECONDS, DOCUMENT_BYTES)
        except BridgeError as error:
            if error.body.reason == "address_blocked":
                raise _bad_document("is not at a public address, nor one in SPECBRIDGE_ALLOW_HOSTS") from None
            limits = f"{DOCUMENT_SECONDS} seconds and {DOCUMENT_BYTES // 1024} KB"
            raise _bad_document(f"could not be read within {limits}") from None
        if answer.status != 200:
            raise _bad_document(f"was answered with {answer.status}")
        try:
            document = msgspec.json.decode(answer.content, type=Document)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise _bad_document(f"is not valid: {one_line(str(error))}") from None
        if document.client_id != address:
            raise _bad_document("names another `client_id` than its own URL")
        if "none" not in (document.token_endpoint_auth_method, *document.token_endpoint_auth_methods_supported):
            raise _bad_document("must allow the `token_endpoint_auth_method` `none`")
        return new_client(address, document.client_name or url.raw_host, document.redirect_uris)


def new_client(client_id: str, name: str | None, redirect_uris: list[str]) -> Client:
    if not 0 < len(redirect_uris) <= MOST_REDIRECTS:
        raise invalid(f"A client has from 1 to {MOST_REDIRECTS} redirect URIs.", "bad_redirect")
    for uri in redirect_uris:
        if not _may_receive_codes(uri):
            kinds = "https, http on loopback, or an app's own scheme, with no fragment or user"
            raise invalid(f"The redirect URI {one_line(uri)} must be {kinds}.", "bad_redirect")
    shown = clip(one_line(name or ""), LONGEST_NAME) or "An app with no name"
    return Client(id=client_id, name=shown, redirect_uris=redirect_uris)


def is_loopback(uri: str) -> bool:
    parts = urlsplit(uri)
    return parts.scheme == "http" and parts.hostname in LOOPBACK


def is_same_redirect(registered: str, given: str) -> bool:
    """Whether two redirect URIs are equal, but for the port on loopback, which a program takes wherever one is free."""
    ours, theirs = urlsplit(registered), urlsplit(given)
    if is_loopback(registered) and "@" not in theirs.netloc:
        ours, theirs = (each._replace(netloc=each.hostname or "") for each in (ours, theirs))
    return ours == theirs


def _may_receive_codes(uri: str) -> bool:
    with suppress(ValueError):
        parts = urlsplit(uri)
        if _is_plain(uri) and parts.scheme and "#" not in uri and "@" not in parts.netloc:
            if parts.scheme == "https" or is_loopback(uri):
                return web_url(uri) is not None
            return not _NOT_FOR_APPS.fullmatch(parts.scheme)
    return False


def _is_plain(text: str) -> bool:
    return len(text) <= LONGEST_URL and re.fullmatch(r"[!-\[\]-~]+", text) is not None


def _bad_document(fault: str) -> BridgeError:
    return invalid(f"The app's metadata document {fault}.", "bad_client_document")
