"""Applying a configuration file, printing one, and saying what files manage."""

import asyncio
from typing import Annotated, Any

import msgspec
from litestar import get, post
from litestar.di import NamedDependency as Given
from litestar.params import QueryParameter

from app.admin.config.applying import Applier, Options
from app.admin.config.printing import present_config
from app.admin.config.schema import config_schema
from app.admin.config.shapes import Outcome, Submission
from app.core.access import APIS
from app.core.errors import invalid
from app.core.principal import Principal
from app.core.wire import Output, in_words
from app.schemas.structs import struct_schema
from app.settings import Settings
from app.storage import managed
from app.storage.audit import Record
from app.storage.database import Database
from app.storage.managed import Kind, Mark
from app.web.admin.shared import documented
from app.web.admin.transfer import GUARDED
from app.web.admin.upload import REFUSE_BREAKING
from app.web.framework import AnyRequest
from app.web.http import JSON, read_body

SYSTEM_NODES = {"secret": "secret", "key": "sk", "role": "role", "toolset": "toolset"}


class Managed(Output):
    kind: Kind
    name: str
    config: str
    file: str


class ManagedList(Output):
    items: list[Managed]


@post(
    "/apply",
    summary="Make the service match a configuration file",
    request_max_body_size=None,
    **GUARDED,
    **documented(body={JSON: struct_schema(Submission)}),
)
async def apply_config(
    request: AnyRequest,
    principal: Given[Principal],
    record: Given[Record],
    settings: Given[Settings],
    applier: Given[Applier],
    plan: Annotated[bool, QueryParameter(description="Say what would change, and change nothing.")] = False,
    prune: Annotated[bool, QueryParameter(description="Delete what an apply made and the file lacks.")] = False,
    refuse_breaking: Annotated[bool, QueryParameter(name="refuseBreaking", description=REFUSE_BREAKING)] = False,
) -> Outcome:
    body = await read_body(
        request, "The configuration with its files", "max_unpacked_bytes", settings.max_unpacked_bytes
    )
    try:
        sent = await asyncio.to_thread(msgspec.json.decode, body, type=Submission)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise invalid(f"The body must be a JSON object with the file's text as `config`: {in_words(error)}") from None
    record.subject, record.outcome = sent.file_name, "dry_run" if plan else "ok"
    return await applier.apply(sent, Options(plan, prune, refuse_breaking), principal, record)


@get("/config", summary="Read the configuration that the service has", **GUARDED, **documented())
async def read_config(database: Given[Database]) -> dict[str, Any]:
    return await database.read(present_config)


@get("/config/schema", summary="Read the JSON Schema of a configuration file", **documented())
async def read_config_schema() -> dict[str, Any]:
    return config_schema()


@get("/managed", summary="List what configuration files manage, of all that the key administers", **documented())
async def list_managed(principal: Given[Principal], database: Given[Database]) -> ManagedList:
    marks = [mark for mark in await database.read(managed.every) if principal.may("admin", _node_of(mark), "read")]
    return ManagedList([Managed(mark.kind, mark.name, mark.config, mark.file) for mark in marks])


def _node_of(mark: Mark) -> str:
    if mark.kind in SYSTEM_NODES:
        return f"system/{SYSTEM_NODES[mark.kind]}"
    return mark.name if mark.kind == "mount" else f"{APIS}/{mark.name.partition('/')[0]}"


ROUTES = [apply_config, read_config, read_config_schema, list_managed]
