"""Mounts a device that has said `hello`, by the rules of `~register`."""

import asyncio
from hashlib import blake2b

import msgspec
from sqlalchemy import Connection

from app.core.device_frames import Hello, Ready
from app.core.devices import DEVICE, Whereabouts
from app.core.errors import BridgeError, invalid
from app.core.mount_records import Listing, Mount, NewMount
from app.core.principal import Principal
from app.core.wire import convert, now
from app.providers.device.exposing import read_exposed
from app.providers.device.provider import DeviceConfig
from app.runtime.devices.session import Session
from app.runtime.registry import rights
from app.runtime.registry.listings import FORMAT
from app.runtime.service import Service
from app.storage import devices, mounts


async def mount_device(service: Service, session: Session, hello: Hello) -> Ready:
    """Stores a device's mount and whereabouts. If it exposes what it did before, the tree and the index stay."""
    principal, registry, most = session.principal, service.registry, service.settings.max_mount_tools
    if hello.device_id != session.device_id:
        raise invalid("`deviceId` must be the one in the URL.", "bad_frame")
    given = {"path": hello.mount_path or f"{DEVICE}/{hello.device_id}", "kind": DEVICE}
    named = convert(given | {"description": hello.description or f"The device {hello.device_id}."}, NewMount)
    path = registry.check_path(principal, named.path)
    facts = msgspec.json.encode([FORMAT, most, hello.device_id, named.description, hello.expose])
    digest = await asyncio.to_thread(lambda: blake2b(facts, digest_size=16).hexdigest())
    known, listing = registry.stored.get(path), None
    if known and known.digest == digest:
        config = convert(known.mount.config or {}, DeviceConfig)
    else:
        nodes, listing = await service.listings.read(path, read_exposed, path, bytes(hello.expose), most)
        config = DeviceConfig(kind=DEVICE, device_id=hello.device_id, nodes=nodes)
    for node in config.nodes:
        rights.check_may_register(principal, f"{path}/{node.path}")
    mount = Mount(
        path=path,
        kind=DEVICE,
        description=named.description.strip(),
        config=msgspec.to_builtins(config),
        registered_by=principal.holder,
        created_at=now(),
        updated_at=now(),
    )
    place = Whereabouts(path, hello.device_id, session.id, service.switchboard.replica, now())
    session.path, session.wants_waking = path, hello.wake
    return Ready(path, await service.feed.write(_store, service, principal, mount, digest, listing, place))


def _store(
    connection: Connection,
    service: Service,
    principal: Principal,
    mount: Mount,
    digest: str,
    listing: Listing | None,
    place: Whereabouts,
) -> list[str]:
    """Gives the warnings about its tools."""
    stored = mounts.locked(connection, mount.path)
    if (earlier := devices.path_of(connection, place.device_id)) and earlier != mount.path:
        if not rights.may_replace(principal, mounts.load(connection, [earlier])[earlier].mount):
            message = f"Another key has a device named `{place.device_id}`. Choose another id."
            raise BridgeError("conflict", message, reason="registered_by_another")
        mounts.remove(connection, earlier)
    present = devices.load(connection, [mount.path]).get(mount.path)
    # A device may give up on a slow `hello` and connect again. The socket that it left must not displace the new one.
    if present and present.device_id == place.device_id and (present.session or "") > (place.session or ""):
        raise BridgeError("conflict", "The device has a newer connection.", reason="overtaken", retryable=True)
    is_same = stored is not None and stored.digest == digest
    if listing is None and not is_same:
        raise BridgeError("conflict", f"/{mount.path} changed meanwhile.", reason="mount_changed", retryable=True)
    if not (stored and is_same and stored.mount.registered_by == principal.holder):
        # What an admin hid or renamed stays so.
        mount.virtualize = stored.mount.virtualize if stored and stored.mount.kind == DEVICE else None
        service.registry.store(connection, principal, mount, None)
        mounts.note_listing(connection, mount, digest, listing, None)
    devices.arrive(connection, place)
    return listing.warnings if listing else stored.health.warnings if stored else []
