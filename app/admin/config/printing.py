"""The configuration that the service has now."""

from typing import Any

import msgspec
from msgspec.structs import replace
from sqlalchemy import Connection

from app.admin.config.access import entry_of
from app.admin.config.masks import mask
from app.admin.config.shapes import CollectionEntry, Config, KeyEntry, MountEntry, RoleEntry, SecretEntry, SpecEntry
from app.core.access import ADMIN_KEY_ID
from app.core.devices import DEVICE
from app.core.tool_sets import Choice
from app.storage import keys, managed, mounts, people, secrets, specs, tool_sets
from app.storage.specs import Collection


def present_config(connection: Connection) -> dict[str, Any]:
    """Gives a file that changes nothing if applied. It has no secret's value, and no `source` for what was uploaded."""
    config = stored_config(connection)
    mask(config)
    # Under another name, applying it would take everything over from the file that manages it.
    names = {mark.config for mark in managed.every(connection)}
    return (msgspec.to_builtins(Config(name=names.pop())) if len(names) == 1 else {}) | config


def stored_config(connection: Connection) -> dict[str, Any]:
    """Gives its sections, with any credentials that were written into settings."""
    config = Config(
        # One with a colon is the service's own.
        secrets={each.name: SecretEntry() for each in secrets.every(connection) if ":" not in each.name},
        specs={
            # In this order a new service gives them the same path segments.
            spec.domain: SpecEntry(
                settings=spec.settings,
                collections={each.name: _entry(each) for _, each in sorted(spec.collections.items())},
            )
            for spec in specs.load(connection).values()
        },
        # A device mounts itself.
        mounts={
            path: entry_of(each.mount, MountEntry)
            for path, each in mounts.load(connection).items()
            if each.mount.kind != DEVICE
        },
        roles={name: entry_of(role, RoleEntry) for name, role in people.every_role(connection).items()},
        keys={key.id: entry_of(key, KeyEntry) for key in keys.every(connection) if key.id != ADMIN_KEY_ID},
        toolsets={name: entry_of(each, Choice) for name, each in tool_sets.every(connection).items()},
    )
    printed = {section: dict(sorted(entries.items())) for section, entries in msgspec.to_builtins(config).items()}
    for spec in printed.setdefault("specs", {}).values():
        for level in (spec, *spec["collections"].values()):
            if not level.get("settings"):
                level.pop("settings", None)
    return printed


def _entry(collection: Collection) -> CollectionEntry:
    entry = CollectionEntry(settings=collection.own_settings)
    if origin := collection.origin:
        return replace(
            entry, source=origin.url, entry=origin.entry, remote_refs=origin.remote_refs, credential=origin.credential
        )
    return entry
