"""What the admin routes share: who may use them, the audit, and how they appear in /admin/openapi.json."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from litestar.openapi.datastructures import ResponseSpec
from litestar.openapi.spec import Operation
from msgspec import Struct

from app.core.access import APIS, Key
from app.core.errors import ErrorBody, not_found
from app.core.wire import Shape, convert
from app.runtime.context import RequestContext
from app.schemas.structs import struct_schema
from app.storage.specs import Collection, Spec
from app.web.http import AnyRequest, context_of
from ingest.model import Effect, Schema

ERRORS = {
    status: ResponseSpec(ErrorBody, description=description, generate_examples=False)
    for status, description in {
        400: "The request is wrong, and the message says how.",
        401: "The key is missing or not valid.",
        403: "A URL leads to an address that is not allowed.",
        404: "It does not exist, or this key may not administer it.",
        409: "It conflicts with what is stored.",
        503: "The database or a download failed.",
    }.items()
}


def documented(query: type[Struct] | None = None, body: dict[str, Schema] | None = None) -> dict[str, Any]:
    """Route options for a handler that reads its own query and body, so that its errors are worded like the tree's."""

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


def query_of(request: AnyRequest, shape: type[Shape]) -> Shape:
    return convert({name: value for name, value in request.query_params.items() if value}, shape, strict=False)


@contextmanager
def audited(request: AnyRequest) -> Iterator[RequestContext]:
    context = context_of(request.scope)
    with context.audited("admin", f"{request.method} {request.scope['path']}"):
        yield context


def administers(key: Key, domain: str, effect: Effect) -> bool:
    return key.may("admin", f"{APIS}/{domain}", effect=effect)


def may_bind_secrets(key: Key) -> bool:
    return key.may("admin", "system/secret", effect="write")


def spec_for(context: RequestContext, domain: str, effect: Effect) -> Spec:
    spec = context.service.catalog.specs.get(domain.lower())
    if spec is None or not administers(context.key, spec.domain, effect):
        raise not_found()
    return spec


def collection_for(context: RequestContext, domain: str, name: str, effect: Effect) -> Collection:
    """By its path segment, or else by its name or its id."""
    collections = spec_for(context, domain, effect).collections
    found = collections.get(name.lower()) or next((c for c in collections.values() if name in (c.name, c.id)), None)
    if found is None:
        raise not_found()
    return found
