"""Makes keys, roles and tool sets match a configuration."""

from functools import partial
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from app.admin.config.inputs import value_of
from app.admin.config.ledger import Ledger
from app.admin.config.shapes import Config, FieldChange, KeyEntry, RoleEntry, Submission
from app.core.access import ADMIN_KEY_ID, KeyRecord, digest, new_secret
from app.core.errors import invalid
from app.core.people import Role
from app.core.tool_sets import Choice, ToolSet
from app.core.wire import now
from app.state import rate_limits
from app.storage import keys, people, tool_sets

SHORTEST_KEY = 16
# The admin key, and callers who have no key yet.
TAKEN_IDS = (ADMIN_KEY_ID, "visitor")


def entry_of(record: msgspec.Struct, shape: type[Any]) -> Any:
    """Gives something stored as a file would declare it."""
    return shape(**{name: value for name, value in asdict(record).items() if name in shape.__struct_fields__})


def apply_keys(ledger: Ledger, config: Config, sent: Submission) -> None:
    # First, so that a key can be given another id and keep its secret.
    ledger.prune("key", config.keys, keys.remove)
    for key_id, entry in config.keys.items():
        with ledger.remarks.checking("keys", key_id):
            _apply_key(ledger, key_id, entry, value_of(entry.secret, sent).strip() if entry.secret else None)


def _apply_key(ledger: Ledger, key_id: str, entry: KeyEntry, secret: str | None) -> None:
    connection = ledger.connection
    _check_key(key_id, entry, secret)
    holder = keys.by_digest(connection, digest(secret)) if secret else None
    if holder and holder.id != key_id:
        raise invalid(f"This secret is already that of the key `{holder.id}`. Each key needs its own.", field="secret")
    present, wanted = keys.by_id(connection, key_id), replace(entry, owner=entry.owner or key_id, secret=None)
    fields = {name: value for name, value in asdict(wanted).items() if name != "secret"}
    first_secret = secret or new_secret()
    if present is None:
        keys.put(connection, KeyRecord(id=key_id, created_at=now(), **fields), digest(first_secret))
    change = ledger.declare("key", key_id, ("keys", key_id), present and entry_of(present, KeyEntry), wanted)
    if change and present:
        keys.change(connection, key_id, partial(replace, **fields))
        change.breaking = wanted.disabled and not present.disabled
    elif change and not secret:
        change.secret = first_secret
    if present and secret and not holder:
        change = change or ledger.note("key", key_id, "update", [])
        change.fields.append(FieldChange("secret", "change"))
        change.breaking = True
        keys.rotate(connection, key_id, digest(secret))


def _check_key(key_id: str, entry: KeyEntry, secret: str | None) -> None:
    if key_id in TAKEN_IDS:
        raise invalid(f"The id `{key_id}` belongs to the service. Choose another.")
    if entry.owner and not (entry.owner.strip() and len(entry.owner) <= 200):
        raise invalid("`owner` names who holds the key, in up to 200 characters.", field="owner")
    if secret and not (len(secret) >= SHORTEST_KEY and secret.isascii() and secret.isprintable()):
        advice = "such as the output of `openssl rand -hex 24`"
        raise invalid(
            f"A key's secret is at least {SHORTEST_KEY} printable ASCII characters, {advice}.", field="secret"
        )
    if entry.rate_limit is not None:
        rate_limits.parse(entry.rate_limit)


def apply_roles(ledger: Ledger, config: Config) -> None:
    ledger.prune("role", config.roles, people.remove_role)
    present = {name: entry_of(role, RoleEntry) for name, role in people.every_role(ledger.connection).items()}
    for name, entry in config.roles.items():
        if ledger.declare("role", name, ("roles", name), present.get(name), entry):
            people.put_role(ledger.connection, Role(name, **asdict(entry)))


def apply_tool_sets(ledger: Ledger, config: Config) -> None:
    ledger.prune("toolset", config.toolsets, tool_sets.remove)
    present = {name: entry_of(each, Choice) for name, each in tool_sets.every(ledger.connection).items()}
    for name, entry in config.toolsets.items():
        if ledger.declare("toolset", name, ("toolsets", name), present.get(name), entry):
            tool_sets.put(ledger.connection, ToolSet(name=name, **asdict(entry)))
