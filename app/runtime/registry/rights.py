"""Who may register what, and where."""

from collections.abc import Mapping

from app.core.errors import BridgeError
from app.core.mount_records import DIRECTORY, RESERVED, Mount, is_within, parents, tree_path
from app.core.principal import Principal

SECRETS = "system/secret"


def check_may_register(principal: Principal, path: str) -> None:
    """Refuses a path by the principal's rights alone, so the answer tells nothing of what is there."""
    check_not_reserved(path)
    if not principal.may("register", path, "write"):
        raise _denied(f"This key may not `register` at /{path}.", "may_not_register")
    if not is_in_register_paths(principal, path):
        raise _denied(f"/{path} is outside this key's `registerPaths`.", "outside_register_paths")


def check_not_reserved(path: str) -> None:
    if (top := path.partition("/")[0]) in RESERVED:
        raise _denied(f"/{top} belongs to the service itself. Mount somewhere else, such as /tools.", "reserved_path")


def is_in_register_paths(principal: Principal, path: str) -> bool:
    prefixes = principal.register_paths
    return prefixes is None or any(is_within(path, tree_path(prefix)) for prefix in prefixes)


def administers(principal: Principal, path: str) -> bool:
    return principal.may("admin", path, "write")


def may_replace(principal: Principal, mount: Mount) -> bool:
    return mount.registered_by == principal.holder or administers(principal, mount.path)


def check_may_replace(principal: Principal, mount: Mount | None) -> None:
    if mount and not may_replace(principal, mount):
        message = f"Another key registered /{mount.path}. Changing it takes `admin` on that path."
        raise BridgeError("conflict", message, reason="registered_by_another")


def check_may_use_secrets(principal: Principal) -> None:
    if not administers(principal, SECRETS):
        raise _denied(f"Naming a secret or a `network` in a mount takes `admin` on {SECRETS}.", "may_not_use_secrets")


def check_room(path: str, kind: str | None, kinds: Mapping[str, str]) -> None:
    """Refuses a change that would leave mounts below anything but a directory. No `kind` stands for removal."""
    for above in parents(path):
        if kinds.get(above, DIRECTORY) != DIRECTORY and kind:
            message = f"/{above} is a mount, and nothing can be mounted below it."
            raise BridgeError("conflict", message, reason="below_a_mount", details={"mount": above})
    if kind != DIRECTORY and any(other.startswith(f"{path}/") for other in kinds):
        raise BridgeError("conflict", f"/{path} has mounts below it. Unmount those first.", reason="has_children")


def _denied(message: str, reason: str) -> BridgeError:
    return BridgeError("permission_denied", message, reason=reason)
