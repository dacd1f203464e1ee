"""Copying a whole catalog to an export file, and from one."""

from collections.abc import Callable
from pathlib import Path

import msgspec
from sqlalchemy import Connection, Table, bindparam, delete, exc, func, insert, select, update

from app.core.access import ADMIN_KEY_ID
from app.core.errors import BridgeError
from app.core.mount_records import DIRECTORY, parents
from app.core.wire import Output
from app.storage import (
    changes,
    ciphertexts,
    contents,
    entries,
    export_file,
    grants,
    keys,
    managed,
    mounts,
    people,
    plugins,
    specs,
    tables,
    tool_sets,
)
from app.storage.database import Database

# Each after the tables that it refers to.
CARRIED = (
    tables.specs,
    tables.collections,
    tables.documents,
    tables.revisions,
    tables.tags,
    tables.endpoints,
    tables.tool_paths,
    tables.keys,
    tables.secrets,
    tables.feedback,
    tables.votes,
    tables.roles,
    tables.people,
    tables.accounts,
    tables.clients,
    tables.grants,
    tables.tokens,
    tables.mounts,
    tables.mount_tools,
    tables.notes,
    tables.remote_hosts,
    tables.plugins,
    tables.tool_sets,
    tables.managed,
)
# What an import has of these takes the place of what has the same name.
REPLACED = (
    tables.collections,
    tables.keys,
    tables.secrets,
    tables.feedback,
    tables.roles,
    tables.mounts,
    tables.notes,
    tables.remote_hosts,
    tables.plugins,
    tables.tool_sets,
    tables.managed,
)
# These hold tokens that rotate, so the installation's own are the newer.
KEPT = (tables.people, tables.accounts, tables.clients, tables.grants)
# What every process reads anew after an import.
REREAD: tuple[changes.Kind, ...]
REREAD = ("keys", "secrets", "feedback", "people", "roles", "account", "notes", "remote_hosts", "plugins", "tool_sets")
# One of their rows can be as large as an upload.
BULKY = (tables.documents, tables.revisions)
BATCH_ROWS = 500
# The admin key and browsers' sessions belong to one installation.
_IS_CARRIED_GRANT = tables.grants.c.client_id.is_not(None) & (tables.grants.c.holder != ADMIN_KEY_ID)
CARRIED_PART = {
    "keys": tables.keys.c.id != ADMIN_KEY_ID,
    "clients": tables.clients.c.is_used.is_(True),
    "grants": _IS_CARRIED_GRANT,
    "tokens": tables.tokens.c.grant_id.in_(select(tables.grants.c.id).where(_IS_CARRIED_GRANT)),
}


class Imported(Output):
    specs: int
    collections: int
    endpoints: int
    revisions: int
    keys: int
    secrets: int
    feedback: int
    roles: int = 0
    people: int = 0
    accounts: int = 0
    grants: int = 0
    mounts: int = 0
    notes: int = 0
    plugins: int = 0
    entries: int = 0


def export_to(database: Database, path: Path) -> None:
    with database.transaction(writing=False) as snapshot, export_file.create(path) as file:
        for table in CARRIED:
            _copy(table, snapshot, file)
        entries.copy(snapshot, file)


def import_from(connection: Connection, path: Path, reencrypt: Callable[[str, str], str]) -> Imported:
    """The file must have passed `export_file.upgrade`. `reencrypt` gives a ciphertext for this installation."""
    changes.begin(connection)
    try:
        with export_file.connect(path) as file:
            return _import(connection, file, reencrypt)
    except (exc.IntegrityError, exc.DataError, msgspec.MsgspecError, ValueError) as error:
        raise export_file.damaged() from error


def _import(connection: Connection, file: Connection, reencrypt: Callable[[str, str], str]) -> Imported:
    ciphertexts.rewrite(file, reencrypt)
    arriving = specs.load(file)
    collections = [collection for spec in arriving.values() for collection in spec.collections.values()]
    _check_readable(file, collections)
    _refuse_taken_paths(specs.load(connection), collections)
    _refuse_nested_mounts(mounts.kinds(connection) | mounts.kinds(file))
    _refuse_admin_secret(connection, file)
    _refuse_other_people(connection, file)
    _merge_specs(connection, file)
    for table in REPLACED:
        _remove_namesakes(table, connection, file)
    for table in KEPT:
        _remove_namesakes(table, file, connection)
    file.execute(delete(tables.tokens).where(tables.tokens.c.grant_id.not_in(select(tables.grants.c.id))))
    for table in CARRIED[1:]:
        _copy(table, file, connection)
    entries.copy(file, connection)
    for spec_id in arriving:
        # Its settings also reach the collections that the export lacks.
        changes.mark(connection, "collection", *specs.collection_ids(connection, spec_id))
    for kind in REREAD:
        changes.mark(connection, kind)
    for path in mounts.kinds(file):
        changes.mark(connection, "mount", path)
    counts = (select(func.count()).select_from(tables.metadata.tables[name]) for name in Imported.__struct_fields__)
    return Imported(*(file.execute(count).scalar_one() for count in counts))


def _check_readable(file: Connection, collections: list[specs.Collection]) -> None:
    """One row that cannot be decoded would stop the key list or the search index for everyone."""
    keys.every(file)
    mounts.load(file)
    plugins.every(file)
    tool_sets.every(file)
    managed.every(file)
    people.every_role(file)
    people.every(file)
    grants.of_clients(file, None)
    for collection in collections:
        contents.search_terms(file, collection.id)


def _refuse_taken_paths(present: dict[str, specs.Spec], arriving: list[specs.Collection]) -> None:
    for collection in arriving:
        holder = present[collection.spec_id].collections.get(collection.slug) if collection.spec_id in present else None
        if holder and holder.id != collection.id:
            raise BridgeError(
                "conflict",
                f"Nothing was imported: /{collection.path} is {holder.name!r} here and {collection.name!r} in the "
                "export. Delete the one that is here, then import again.",
            )


def _refuse_nested_mounts(kinds: dict[str, str]) -> None:
    for path in kinds:
        if above := next((each for each in parents(path) if kinds.get(each, DIRECTORY) != DIRECTORY), None):
            message = f"Nothing was imported: /{path} would be below the mount /{above}. Unmount the one that is here."
            raise BridgeError("conflict", message, reason="below_a_mount", details={"mount": above})


def _refuse_admin_secret(connection: Connection, file: Connection) -> None:
    digest = connection.scalar(select(tables.keys.c.digest).where(tables.keys.c.id == ADMIN_KEY_ID))
    if digest and (twin := keys.by_digest(file, digest)):
        raise BridgeError(
            "conflict",
            f"Nothing was imported: this installation's admin key is the key of {twin.owner!r} in the export. "
            "Restart with another SPECBRIDGE_ADMIN_KEY, then import again.",
        )


def _refuse_other_people(connection: Connection, file: Connection) -> None:
    """Two providers can give one subject to two people, and each would get the other's accounts and rights."""
    issuers = {person.id: person.issuer for person in people.every(connection)}
    for person in people.every(file):
        if issuers.get(person.id, person.issuer) != person.issuer:
            message = (
                f"Nothing was imported: {person.id} is from another identity provider in the export than here. "
                "Delete that person in one of the two, then import again."
            )
            raise BridgeError("conflict", message, reason="another_person", details={"id": person.id})


def _merge_specs(connection: Connection, file: Connection) -> None:
    """In place, since deleting a spec would take along its collections that the export lacks."""
    for row in file.execute(select(tables.specs)).mappings():
        if not connection.execute(update(tables.specs).where(tables.specs.c.id == row["id"]).values(**row)).rowcount:
            connection.execute(insert(tables.specs).values(**row))


def _remove_namesakes(table: Table, loser: Connection, winner: Connection) -> None:
    [identifier] = table.primary_key
    if taken := [{"taken": value} for value in winner.scalars(select(identifier))]:
        loser.execute(delete(table).where(identifier == bindparam("taken")), taken)


def _copy(table: Table, source: Connection, target: Connection) -> None:
    query = select(table).execution_options(yield_per=1 if table in BULKY else BATCH_ROWS)
    if table.name in CARRIED_PART:
        query = query.where(CARRIED_PART[table.name])
    with source.execute(query) as rows:
        for batch in rows.mappings().partitions():
            target.execute(insert(table), [dict(row) for row in batch])
