"""What the admin routes share: guards, dependencies, the audit, and how they appear in /admin/openapi.json."""

from typing import Any, cast
from urllib.parse import parse_qsl, urlencode

from litestar.connection import ASGIConnection
from litestar.di import NamedDependency, Provide
from litestar.handlers import BaseRouteHandler
from litestar.openapi.datastructures import ResponseSpec
from litestar.openapi.spec import Operation
from litestar.params import FromPath, QueryParameter
from litestar.types import ASGIApp, Guard, Receive, Scope, Send
from msgspec import Struct

from app.catalog.catalog import Catalog
from app.core.access import APIS
from app.core.errors import ErrorBody, not_found
from app.core.principal import Principal
from app.core.wire import check_known
from app.schemas.structs import struct_schema
from app.state.audit import AuditLog, note_failure
from app.storage.audit import Record
from app.storage.specs import Collection, Spec
from app.web.http import ERROR, context_of
from ingest.model import Effect, Schema

Connection = ASGIConnection[Any, Any, Any, Any]

RECORD = "record"
ERRORS = {
    status: ResponseSpec(ErrorBody, description=description, generate_examples=False)
    for status, description in {
        400: "The request is wrong, and the message says how.",
        401: "The key is missing or not valid.",
        403: "A URL leads to an address that is not allowed.",
        404: "It does not exist, or this key may not administer it.",
        409: "It conflicts with what is stored.",
        429: "This key has too many requests in progress.",
        503: "The database or a download failed.",
    }.items()
}


def documented(query: type[Struct] | None = None, body: dict[str, Schema] | None = None) -> dict[str, Any]:
    """Gives a route's options. It describes a body or form that the handler reads itself, within the size limits."""

    class Documented(Operation):
        def to_schema(self) -> dict[str, Any]:
            operation = super().to_schema()
            if query:
                fields = struct_schema(query)
                operation["parameters"] = operation.get("parameters", []) + [
                    {"name": name, "in": "query", "schema": schema, "required": name in fields.get("required", ())}
                    for name, schema in fields["properties"].items()
                ]
            if body:
                operation["requestBody"] = {"content": {kind: {"schema": schema} for kind, schema in body.items()}}
            return operation

    return {"operation_class": Documented, "responses": ERRORS, "status_code": 200}


def administers(principal: Principal, domain: str, effect: Effect) -> bool:
    return principal.may("admin", f"{APIS}/{domain}", effect)


def may_bind_secrets(principal: Principal) -> bool:
    return principal.may("admin", "system/secret", "write")


def spec_admin(effect: Effect) -> Guard:
    """Makes a guard that lets through those who administer the spec in the path."""

    async def guard(connection: Connection, _: BaseRouteHandler) -> None:
        if not administers(context_of(connection.scope).principal, connection.path_params["domain"].lower(), effect):
            raise not_found()

    return guard


async def known_query(connection: Connection, handler: BaseRouteHandler) -> None:
    """Refuses a query parameter that a route does not declare, since a mistyped `preview` would store a change."""
    declared = [
        field.kwarg_definition.name or name
        for name, field in handler.parsed_fn_signature.parameters.items()
        if isinstance(field.kwarg_definition, QueryParameter)
    ]
    if declared:
        check_known(connection.query_params, declared)


def without_blank_fields(app: ASGIApp) -> ASGIApp:
    """Middleware that reads `?revision=` as no revision, since forms send their empty fields."""

    async def middleware(scope: Scope, receive: Receive, send: Send) -> None:
        scope["query_string"] = urlencode(parse_qsl(scope["query_string"].decode(errors="replace"))).encode()
        await app(scope, receive, send)

    return middleware


def audited(app: ASGIApp) -> ASGIApp:
    """Middleware that records a request. It runs before the guards, so their refusals are recorded too."""

    async def middleware(scope: Scope, receive: Receive, send: Send) -> None:
        context, state = context_of(scope), scope["state"]
        log: AuditLog = scope["app"].state.service.audit
        action = f"{scope.get('method')} {scope['path']}"
        with log.recording(context.principal, context.request_id, "admin", action) as state[RECORD]:
            await app(scope, receive, send)
            if ERROR in state:
                note_failure(state[RECORD], state[ERROR])

    return middleware


async def provide_record(scope: Scope) -> Record:
    return cast("Record", scope["state"][RECORD])


async def provide_spec(domain: FromPath[str], catalog: NamedDependency[Catalog]) -> Spec:
    spec = catalog.specs.get(domain.lower())
    if spec is None:
        raise not_found()
    return spec


async def provide_collection(collection: FromPath[str], spec: NamedDependency[Spec]) -> Collection:
    """Finds a collection by its path segment, or else by its name or its id."""
    named = (each for each in spec.collections.values() if collection in (each.name, each.id))
    found = spec.collections.get(collection.lower()) or next(named, None)
    if found is None:
        raise not_found()
    return found


DEPENDENCIES = {"record": Provide(provide_record), "spec": Provide(provide_spec), "target": Provide(provide_collection)}
