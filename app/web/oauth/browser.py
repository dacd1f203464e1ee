"""The routes by which a browser signs in at the identity provider, and connects an account with an API."""

import json
from urllib.parse import urlencode

from litestar import get, post
from litestar.params import FromPath
from litestar.types import ASGIApp

from app.core.errors import BridgeError, not_found
from app.core.principal import Principal
from app.core.wire import Done, Output
from app.people.flows import Flow
from app.upstream.error_replies import one_line
from app.upstream.net.addresses import origin_of
from app.web.framework import AnyRequest
from app.web.http import context_of, json_reply
from app.web.oauth.cookies import Cookies
from app.web.oauth.mounts import callback
from app.web.oauth.pages import code_in, notice, redirect
from app.web.oauth.server import NO_STORE, Onward, service_of

SIGNED_IN = "/~oauth/signed-in"
NO_ROLE = "You signed in as {}, but no role here matches you. Ask an admin for one. A role can match any of these:"


class Options(Output):
    address: str
    sign_in_url: str | None = None


class Invitation(Output):
    """What the page of a connect link shows."""

    domain: str
    scheme: str
    type: str
    origins: list[str]
    description: str | None = None
    sign_in_at: str | None = None
    """Absent if the account can only be pasted."""
    scopes: list[str] = []


@get("/~oauth/options", include_in_schema=False)
async def options(request: AnyRequest) -> Options:
    address = context_of(request.scope).address()
    return Options(address, f"{address}/~oauth/sign-in" if service_of(request).settings.oidc_issuer else None)


@get("/~oauth/sign-in", include_in_schema=False)
async def sign_in(request: AnyRequest) -> ASGIApp:
    service, address, flow = service_of(request), context_of(request.scope).address(), Flow()
    if not service.settings.oidc_issuer:
        raise not_found()
    try:
        url = await service.identity.start_url(flow, address + SIGNED_IN)
    except BridgeError as error:
        return notice(address, error.status, "You cannot sign in now", str(error))
    # Someone who has just signed out may want to be someone else, so the provider must ask.
    return redirect(url + "&prompt=login" * ("again" in request.query_params), [_cookies(request).of_flow(flow)])


@get(SIGNED_IN, include_in_schema=False)
async def signed_in(request: AnyRequest) -> ASGIApp:
    service, context, cookies = service_of(request), context_of(request.scope), _cookies(request)
    if not service.settings.oidc_issuer:
        raise not_found()
    try:
        flow, code = _returned(request)
        issued = await service.identity.redeem(
            flow, code, context.address() + SIGNED_IN, request.query_params.get("iss")
        )
        person = service.directory.person_with(await service.identity.claims_in(issued, flow.nonce))
        await service.feed.keep_up()
        who = Principal(person.id, person.id, (), person=person.name)
        with service.audit.recording(who, context.request_id, "admin", f"GET {SIGNED_IN}") as record:
            # Anyone may have an account at the provider, so nothing is kept of a stranger who has no role.
            if not service.directory.roles_of(person):
                await service.directory.turn_away(person, issued)
                record.outcome, record.reason = "permission_denied", "no_role"
                claims = json.dumps(person.claims, indent=2, ensure_ascii=False)
                return notice(context.address(), 403, "You have no role yet", NO_ROLE.format(person.name), facts=claims)
            await service.directory.admit(person, issued)
            await _end_session(request)
            session = await service.grants.open_session(person.id)
    except BridgeError as error:
        return notice(context.address(), error.status, "You are not signed in", str(error))
    return redirect(f"{context.address()}/ui", [cookies.of_session(session), cookies.of_flow(flow, is_over=True)])


@post("/~oauth/sign-out", include_in_schema=False)
async def sign_out(request: AnyRequest) -> ASGIApp:
    if not _cookies(request).proven_session_in(request.scope):
        return json_reply(Done(False))
    await _end_session(request)
    return json_reply(Done(True), cookies=[_cookies(request).of_session("")])


@get("/~oauth/connect/{link_id:str}", include_in_schema=False)
async def invitation(request: AnyRequest, link_id: FromPath[str]) -> Invitation:
    connector = service_of(request).connector
    link, terms = await connector.open_link(_connecting(request), link_id)
    credential = terms.credential
    shown = Invitation(link.slot.domain, link.slot.scheme, credential.type, terms.origins)
    shown.description = (credential.scheme and one_line(credential.scheme.description)) or None
    if terms.has_flow:
        shown.sign_in_at, shown.scopes = origin_of(await connector.authorization_endpoint(terms)), terms.scopes
    return shown


@post("/~oauth/connect/{link_id:str}", include_in_schema=False)
async def connect(request: AnyRequest, link_id: FromPath[str]) -> ASGIApp:
    connector, flow = service_of(request).connector, Flow()
    link, terms = await connector.open_link(_connecting(request), link_id)
    url = await connector.start(link, terms, flow, context_of(request.scope).address())
    return json_reply(Onward(url), headers=NO_STORE, cookies=[_cookies(request).of_flow(flow)])


@get("/~oauth/connected/{domain:path}", include_in_schema=False)
async def connected(request: AnyRequest, domain: FromPath[str]) -> ASGIApp:
    service, context = service_of(request), context_of(request.scope)
    try:
        flow, code = _returned(request)
        slot = await service.connector.finish(flow, domain.lstrip("/"), code, context.address())
    except BridgeError as error:
        return notice(context.address(), error.status, "The account is not connected", str(error))
    who = Principal(slot.owner, slot.owner, ())
    with service.audit.recording(who, context.request_id, "admin", "GET /~oauth/connected") as record:
        record.subject = slot.domain
    await service.registry.note_connected(who, slot)
    onward = f"{context.address()}/ui#/accounts?{urlencode({'connected': slot.domain})}"
    return redirect(onward, [_cookies(request).of_flow(flow, is_over=True)])


def _cookies(request: AnyRequest) -> Cookies:
    return Cookies(service_of(request).settings)


def _connecting(request: AnyRequest) -> Principal:
    """Gives the caller, unless they may not store an account."""
    principal = context_of(request.scope).principal
    if not principal.tool_rules("own").permit(("system", "account", "set"), "write"):
        raise not_found()
    return principal


def _returned(request: AnyRequest) -> tuple[Flow, str]:
    """Gives the flow that a browser has come back from, and its code."""
    given = request.query_params
    return _cookies(request).flow_in(request.scope, given.get("state", "")), code_in(given)


async def _end_session(request: AnyRequest) -> None:
    grants, secret = service_of(request).grants, _cookies(request).session_in(request.scope)
    if secret and (found := await grants.find(secret, "session")):
        await grants.end(found.grant)


ROUTES = [options, sign_in, signed_in, sign_out, invitation, connect, connected, callback]
