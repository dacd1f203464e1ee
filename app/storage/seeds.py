"""What the last start did with each file that it was given, so that a restart undoes no admin's change."""

from msgspec import Struct
from sqlalchemy import Connection, insert, select, update

from app.storage.tables import seeds


class Seed(Struct):
    digest: str
    mock: bool | None
    """Whether it was given with `--mock`."""


def every(connection: Connection) -> dict[str, Seed]:
    return {row.collection_id: Seed(row.digest, row.mock) for row in connection.execute(select(seeds))}


def note_digest(connection: Connection, collection_id: str, digest: str) -> None:
    if not connection.execute(
        update(seeds).where(seeds.c.collection_id == collection_id).values(digest=digest)
    ).rowcount:
        connection.execute(insert(seeds).values(collection_id=collection_id, digest=digest))


def note_mock(connection: Connection, collection_id: str, mock: bool) -> None:
    connection.execute(update(seeds).where(seeds.c.collection_id == collection_id).values(mock=mock))
