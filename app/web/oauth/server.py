"""The routes of the OAuth server: discovery, a client's request, its person's consent, and tokens."""

import asyncio
from typing import Any, cast
from urllib.parse import parse_qsl, urlencode, urlsplit

from litestar import get, post
from litestar.params import FromPath
from litestar.types import ASGIApp

from app.core.errors import BridgeError, invalid
from app.core.on_demand import imported
from app.core.people import Narrowing
from app.core.principal import Principal
from app.core.wire import Input, Output, convert
from app.people.clients import is_loopback
from app.runtime.authentication import bearer
from app.runtime.service import Service
from app.web.framework import AnyRequest
from app.web.http import context_of, json_reply, read_object
from app.web.oauth.asking import Asked, SentBack
from app.web.oauth.discovery import well_known
from app.web.oauth.pages import notice, redirect

PROTOCOL = "app.web.oauth.protocol"
NO_STORE = {"cache-control": "no-store"}
QUERY_BYTES = 8 * 1024
BODY_BYTES = 16 * 1024
BODY_SECONDS = 10


class Question(Output, kw_only=True):
    """What the consent page shows."""

    client_name: str
    client_host: str | None = None
    """The host of its metadata document, which is the only thing known for sure about a client."""
    returns_to: str
    is_local: bool
    """Whether the answer goes to a program on the person's own computer, which could be any."""
    resource: str
    wants_admin: bool


class Consent(Input):
    allow: bool
    narrowing: Narrowing | None = None


class Onward(Output):
    url: str


@get("/.well-known/{path:path}", include_in_schema=False)
async def discover(request: AnyRequest, path: FromPath[str]) -> ASGIApp:
    return json_reply(well_known(context_of(request.scope).address(), path.lstrip("/")), headers=NO_STORE)


@get("/~oauth/authorize", include_in_schema=False)
async def authorize(request: AnyRequest) -> ASGIApp:
    """Checks a client's request, and hands it to the console. It is not stored, but checked again at the consent."""
    address = context_of(request.scope).address()
    try:
        await _asked(request)
    except SentBack as error:
        # Anyone can register an address, so going there unasked would lend our name to their link.
        if is_loopback(error.location):
            return redirect(error.location)
        back = f"Return to {_place(error.location)}", error.location
        return notice(address, 400, "The app's request is not valid", str(error), link=back)
    except BridgeError as error:
        return notice(address, error.status, "The app cannot be connected", str(error))
    query = urlencode(parse_qsl(request.scope["query_string"].decode("latin-1"), keep_blank_values=True))
    return redirect(f"{address}/ui#/consent?{query}")


@get("/~oauth/consent", include_in_schema=False)
async def question(request: AnyRequest) -> Question:
    _giver(request)
    asked = await _asked(request)
    return Question(
        client_name=asked.client.name,
        client_host=urlsplit(asked.client.id).hostname,
        returns_to=_place(asked.redirect_uri),
        is_local=urlsplit(asked.redirect_uri).scheme != "https",
        resource=asked.resource,
        wants_admin="admin" in asked.terms["scopes"],
    )


@post("/~oauth/consent", include_in_schema=False, status_code=200)
async def consent(request: AnyRequest) -> Onward:
    service, context = service_of(request), context_of(request.scope)
    with service.audit.recording(context.principal, context.request_id, "admin", "POST /~oauth/consent") as record:
        giver, given = _giver(request), convert(await read_object(request, service.settings), Consent)
        asked = await _asked(request)
        record.client = asked.client.name
        if not given.allow:
            record.subject = "declined"
            return Onward(asked.answer(context.address(), error="access_denied"))
        # The token endpoint reads no document, so a client's server that is down ends no grant.
        await service.clients.store(asked.client)
        narrowing = given.narrowing or Narrowing()
        grant, code = await service.grants.allow(
            giver, bearer(request.scope), asked.client, asked.resource, narrowing, asked.terms
        )
        record.subject = grant.id
        return Onward(asked.answer(context.address(), code=code))


@post(["/~oauth/register", "/~oauth/token", "/~oauth/revoke"], include_in_schema=False)
async def exchange(request: AnyRequest) -> ASGIApp:
    name = request.scope["path"].rpartition("/")[2]
    try:
        body = await _small_body(request)
        handler = (await imported(PROTOCOL)).Exchanging(service_of(request), context_of(request.scope))
        answer = await handler.answer(name, request.scope, body, request.receive)
    except BridgeError as error:
        kind = "invalid_request" if error.status < 500 else "temporarily_unavailable"
        return json_reply({"error": kind, "error_description": str(error)}, error.status, NO_STORE)
    answer.headers.update(NO_STORE)
    return cast("ASGIApp", answer.__call__)


def service_of(request: AnyRequest) -> Service:
    return cast("Service", request.app.state.service)


def _giver(request: AnyRequest) -> Principal:
    """Gives the caller, if they may consent. A client must not make itself another, or widen its own grant."""
    principal = context_of(request.scope).principal
    if service_of(request).settings.oidc_issuer and not principal.is_session:
        raise BridgeError("permission_denied", "Sign in as yourself to connect an app.", reason="sign_in_required")
    if principal.client:
        raise BridgeError("permission_denied", "An app cannot connect another app.", reason="key_required")
    return principal


async def _asked(request: AnyRequest) -> Asked:
    query = request.scope["query_string"]
    if len(query) > QUERY_BYTES:
        raise invalid(f"The app's request is over {QUERY_BYTES // 1024} KB.")
    address = context_of(request.scope).address()
    return cast("Asked", await (await imported(PROTOCOL)).read_request(service_of(request), query, address))


async def _small_body(request: AnyRequest) -> bytes:
    """Reads a body within tight bounds. Strangers share one allowance, so none may keep a place in it for long."""
    body, has_more = b"", True
    try:
        async with asyncio.timeout(BODY_SECONDS):
            while has_more and len(body) <= BODY_BYTES:
                message: Any = await request.receive()
                body, has_more = body + message.get("body", b""), message.get("more_body")
    except TimeoutError:
        raise invalid(f"The body took over {BODY_SECONDS} seconds.") from None
    if len(body) > BODY_BYTES:
        raise invalid(f"The body is over {BODY_BYTES // 1024} KB.")
    return body


def _place(uri: str) -> str:
    parts = urlsplit(uri)
    return parts.netloc if parts.scheme in ("http", "https") else f"{parts.scheme}://{parts.netloc}"


ROUTES = [discover, authorize, question, consent, exchange]
