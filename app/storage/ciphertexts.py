"""Everything that is encrypted under the secret key and must outlast a change of that key."""

from collections.abc import Callable

from sqlalchemy import Connection, bindparam, select, update

from app.storage.tables import accounts, people, secrets

# Each table, the column that names a row to an admin, and how to say that.
_PLACES = (
    (secrets, "name", "secret {!r}"),
    (accounts, "owner", "account of {!r}"),
    (people, "id", "sign-in of {!r}"),
)


def any_stored(connection: Connection) -> bool:
    return any(
        connection.scalar(select(t.c.ciphertext).where(t.c.ciphertext.is_not(None)).limit(1)) for t, *_ in _PLACES
    )


def rewrite(connection: Connection, change: Callable[[str, str], str]) -> None:
    """`change` is given words that name each one, and its ciphertext. One that was set anew meanwhile is left alone."""
    for table, naming, words in _PLACES:
        [identifier] = table.primary_key
        query = select(identifier, table.c[naming], table.c.ciphertext).where(table.c.ciphertext.is_not(None))
        changed = [
            {"row": row, "old": old, "new": new}
            for row, name, old in connection.execute(query).all()
            if (new := change(words.format(name), old)) != old
        ]
        if changed:
            unchanged = (identifier == bindparam("row")) & (table.c.ciphertext == bindparam("old"))
            connection.execute(update(table).where(unchanged).values(ciphertext=bindparam("new")), changed)
