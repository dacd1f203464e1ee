"""The vectors of search by meaning, by model and by the hash of their text."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from sqlalchemy import Connection, delete, insert, select

from app.core.wire import now
from app.storage.tables import vectors


def load(connection: Connection, model: str, hashes: Sequence[int]) -> dict[int, bytes]:
    query = select(vectors.c.text_hash, vectors.c.vector).where(
        vectors.c.model == model, vectors.c.text_hash.in_(hashes)
    )
    return {row.text_hash: row.vector for row in connection.execute(query)}


def store(connection: Connection, model: str, made: Mapping[int, bytes]) -> None:
    remove(connection, model, list(made))
    rows = [{"model": model, "text_hash": each, "vector": vector, "stored_at": now()} for each, vector in made.items()]
    connection.execute(insert(vectors), rows)


def stored_before(connection: Connection, model: str, limit: datetime) -> list[int]:
    query = select(vectors.c.text_hash).where(vectors.c.model == model, vectors.c.stored_at < limit)
    return list(connection.scalars(query))


def remove(connection: Connection, model: str, hashes: Sequence[int]) -> None:
    connection.execute(delete(vectors).where(vectors.c.model == model, vectors.c.text_hash.in_(hashes)))


def remove_of_other_models(connection: Connection, model: str, stored_before: datetime) -> None:
    connection.execute(delete(vectors).where(vectors.c.model != model, vectors.c.stored_at < stored_before))
