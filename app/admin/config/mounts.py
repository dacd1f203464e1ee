"""Makes the mounts match a configuration."""

from msgspec.structs import asdict, replace

from app.admin.config.access import entry_of
from app.admin.config.ledger import Ledger
from app.admin.config.secrets import Secrets
from app.admin.config.shapes import Config, MountEntry
from app.core.errors import invalid
from app.core.mount_records import NewMount, tree_path
from app.core.principal import Principal
from app.runtime.registry.registry import Registry
from app.storage import mounts


def apply_mounts(ledger: Ledger, config: Config, registry: Registry, principal: Principal, secrets: Secrets) -> None:
    connection, paths = ledger.connection, list(map(tree_path, config.mounts))
    # First, since a mount may take the place of those that were below it.
    for mark in ledger.undeclared("mount", paths):
        if any(path.startswith(f"{mark.name}/") for path in mounts.kinds(connection)):
            ledger.remarks.warn(("mounts",), f"The directory /{mark.name} stays while it has mounts.", "has_children")
            continue
        with ledger.remarks.checking("mounts"):
            registry.remove_in(connection, principal, mark.name)
            ledger.note("mount", mark.name, "delete", [])
    stored = mounts.load(connection)
    for position, (given, entry) in enumerate(config.mounts.items()):
        with ledger.remarks.checking("mounts", given):
            path, wanted = paths[position], replace(entry, description=entry.description.strip())
            if path in paths[:position]:
                raise invalid(f"/{path} is declared twice.", "repeated_key")
            present = stored[path].mount if path in stored else None
            if change := ledger.declare(
                "mount", path, ("mounts", given), present and entry_of(present, MountEntry), wanted
            ):
                mount = registry.checked(principal, NewMount(path=given, **asdict(wanted)), present)
                known = registry.secret_names(present) if present else ()
                for name in registry.secret_names(mount):
                    secrets.check_named({} if name in known else {"config": name})
                registry.store(connection, principal, mount, present)
                # Its callers' accounts go with a change of `config`.
                change.breaking = bool(present and present.config != mount.config)
