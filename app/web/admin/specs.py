"""Listing, reading, configuring and deleting specs and collections."""

from typing import Annotated, Any

from litestar import delete, get, patch
from litestar.di import NamedDependency as Given
from litestar.params import QueryParameter

from app.admin.configuring import Configurer, Controls
from app.admin.overview import CollectionInfo, Overview, SpecInfo, SpecInfos
from app.catalog.catalog import Catalog
from app.core.access import APIS
from app.core.errors import not_found
from app.core.principal import Principal
from app.core.spec_settings import SpecSettings
from app.core.wire import Done
from app.schemas.structs import struct_schema
from app.settings import Settings
from app.state.change_feed import ChangeFeed
from app.storage import specs
from app.storage.audit import Record
from app.storage.specs import Collection, Spec
from app.web.admin.shared import administers, audited, documented, may_bind_secrets, spec_admin
from app.web.framework import AnyRequest
from app.web.http import JSON, read_object

SPEC = "/specs/{domain:str}"
COLLECTION = SPEC + "/{collection:str}"
PATCH = {
    JSON: struct_schema(SpecSettings)
    | {
        "description": "A JSON merge patch: null removes a setting.",
        "properties": struct_schema(SpecSettings)["properties"] | struct_schema(Controls)["properties"],
    }
}
EXPECT_COLLECTIONS = "Refuse unless these are the slugs of all the spec's collections, with commas between them."
ExpectedCollections = Annotated[str | None, QueryParameter(name="expectCollections", description=EXPECT_COLLECTIONS)]
READS: dict[str, Any] = {"guards": [spec_admin("read")]}
WRITES: dict[str, Any] = {"guards": [spec_admin("write")], "middleware": [audited]}
DELETES: dict[str, Any] = {"guards": [spec_admin("destructive")], "middleware": [audited]}


@get("/specs", summary="List the specs that the key administers", **documented())
async def list_specs(principal: Given[Principal], catalog: Given[Catalog], overview: Given[Overview]) -> SpecInfos:
    listed = [spec for spec in catalog.specs.values() if administers(principal, spec.domain, "read")]
    if not listed and not principal.administers_apis:
        raise not_found()
    return await overview.specs(listed)


@get(SPEC, summary="Read a spec", **READS, **documented())
async def read_spec(spec: Given[Spec], overview: Given[Overview]) -> SpecInfo:
    return await overview.spec(spec)


@get(COLLECTION, summary="Read a collection", **READS, **documented())
async def read_collection(target: Given[Collection], overview: Given[Overview]) -> CollectionInfo:
    return await overview.collection(target)


@patch(SPEC, summary="Change a spec's settings", **WRITES, **documented(body=PATCH))
async def configure_spec(
    request: AnyRequest,
    spec: Given[Spec],
    principal: Given[Principal],
    record: Given[Record],
    settings: Given[Settings],
    configurer: Given[Configurer],
) -> SpecInfo:
    changes = await read_object(request, settings)
    _check_may_store(principal, changes)
    info = await configurer.configure(spec, None, changes, may_bind=may_bind_secrets(principal))
    record.subject = _subject(changes)
    return info


@patch(COLLECTION, summary="Change a collection's settings", **WRITES, **documented(body=PATCH))
async def configure_collection(
    request: AnyRequest,
    spec: Given[Spec],
    target: Given[Collection],
    principal: Given[Principal],
    record: Given[Record],
    settings: Given[Settings],
    configurer: Given[Configurer],
) -> CollectionInfo:
    changes = await read_object(request, settings)
    _check_may_store(principal, changes)
    changed = await configurer.configure(spec, target, changes, may_bind=may_bind_secrets(principal))
    record.subject = _subject(changes)
    [info] = changed.collections
    info.problems = [*changed.problems, *(info.problems or ())]
    return info


@delete(SPEC, summary="Delete a spec with its collections", **DELETES, **documented())
async def delete_spec(spec: Given[Spec], feed: Given[ChangeFeed], expected: ExpectedCollections = None) -> Done:
    await feed.write(specs.remove, spec.id, None, f"{APIS}/{spec.domain}", expected)
    return Done(True)


@delete(COLLECTION, summary="Delete a collection with its revisions", **DELETES, **documented())
async def delete_collection(
    target: Given[Collection], feed: Given[ChangeFeed], expected: ExpectedCollections = None
) -> Done:
    await feed.write(specs.remove, target.spec_id, target.id, target.path, expected)
    return Done(True)


def _check_may_store(principal: Principal, changes: dict[str, Any]) -> None:
    """Refuses `~secrets` from a key that may not use `system/secret/set`, or only with an approval."""
    if "~secrets" in changes and not principal.unheld_rules("admin").permit(("system", "secret", "set"), "write"):
        raise not_found()


def _subject(changes: dict[str, Any]) -> str:
    stored = [f"secret {name}" for name in changes.get("~secrets", ())]
    return ", ".join([*(name for name in changes if not name.startswith("~")), *stored])


ROUTES = [list_specs, read_spec, read_collection, configure_spec, configure_collection, delete_spec, delete_collection]
