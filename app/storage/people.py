"""Roles, and the people who have signed in. Refresh tokens arrive here already encrypted."""

import msgspec
from sqlalchemy import Connection, delete, insert, select, update

from app.core.people import Person, Role
from app.storage import accounts, changes, cookie_jars, grants, managed
from app.storage.tables import people, roles


def every_role(connection: Connection) -> dict[str, Role]:
    stored = msgspec.convert(connection.scalars(select(roles.c.record)).all(), list[Role])
    return {role.name: role for role in sorted(stored, key=lambda role: role.name)}


def put_role(connection: Connection, role: Role) -> None:
    changes.begin(connection)
    changes.mark(connection, "roles")
    connection.execute(delete(roles).where(roles.c.name == role.name))
    connection.execute(insert(roles).values(name=role.name, record=role))


def remove_role(connection: Connection, name: str) -> bool:
    changes.begin(connection)
    changes.mark(connection, "roles")
    managed.forget(connection, "role", name)
    return connection.execute(delete(roles).where(roles.c.name == name)).rowcount == 1


def every(connection: Connection) -> list[Person]:
    return msgspec.convert(connection.scalars(select(people.c.record)).all(), list[Person])


def find(connection: Connection, person_id: str) -> tuple[Person, str | None] | None:
    """Gives a person with their refresh token."""
    row = connection.execute(select(people.c.record, people.c.ciphertext).where(people.c.id == person_id)).first()
    return (msgspec.convert(row.record, Person), row.ciphertext) if row else None


def has_role(connection: Connection, person_id: str) -> bool:
    known = find(connection, person_id)
    return known is not None and any(role.fits(known[0].claims) for role in every_role(connection).values())


def put(connection: Connection, person: Person, ciphertext: str | None, *, is_sign_in: bool) -> None:
    """Keeps the stored refresh token if there is no new one. Only a sign-in brings back someone who was removed."""
    changes.begin(connection)
    known = find(connection, person.id)
    if known:
        fresh = {"record": person, "ciphertext": ciphertext or known[1]}
        connection.execute(update(people).where(people.c.id == person.id).values(fresh))
    elif is_sign_in:
        connection.execute(insert(people).values(id=person.id, record=person, ciphertext=ciphertext))
    if known and known[0].claims != person.claims:
        changes.mark(connection, "people")


def renew(connection: Connection, person_id: str, ciphertext: str | None) -> None:
    if ciphertext:
        connection.execute(update(people).where(people.c.id == person_id).values(ciphertext=ciphertext))


def sign_out(connection: Connection, person_id: str) -> None:
    """Ends all of a person's sessions and clients. Their accounts stay."""
    changes.begin(connection)
    connection.execute(update(people).where(people.c.id == person_id).values(ciphertext=None))
    grants.remove_all_of(connection, person_id)


def remove(connection: Connection, person_id: str) -> bool:
    changes.begin(connection)
    if not connection.execute(delete(people).where(people.c.id == person_id)).rowcount:
        return False
    grants.remove_all_of(connection, person_id)
    grants.remove_belongings(connection, person_id)
    accounts.remove_all_of(connection, person_id)
    cookie_jars.remove_all_of(connection, person_id)
    changes.mark(connection, "people")
    return True
