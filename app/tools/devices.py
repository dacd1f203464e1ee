"""`system/device` and `system/operation`: the devices, and the calls that were queued for them."""

from typing import Annotated

from msgspec import Meta

from app.core.devices import DEVICE, DeviceId, Operation, Presence, State
from app.core.errors import limit_error
from app.core.principal import Principal
from app.core.wire import Input, Output, Text
from app.runtime.context import RequestContext
from app.runtime.devices.mailbox import Mailbox
from app.runtime.devices.switchboard import Switchboard
from app.runtime.registry.registry import Registry
from app.settings import Settings
from app.storage.audit import Record
from app.tools.builtin import Module
from app.tools.paging import Options, Paged, cursor_at, page, position

device = Module("system/device", "The devices that have connected.")
operation = Module("system/operation", "Calls that were queued for a device.", is_own=True)


class Device(Output):
    device_id: str
    path: str
    description: str
    presence: Presence
    tools: int
    pending: int
    """Its operations that have not ended."""
    registered_by: str


class DevicePage(Output):
    items: list[Device]
    cursor: str | None = None


class OneOperation(Input, kw_only=True):
    operation_id: Annotated[Text, Meta(max_length=100)]
    device_id: DeviceId | None = None


class Awaited(OneOperation, kw_only=True):
    wait: Annotated[float, Meta(ge=0, description="Seconds to wait for it to end.")] = 0


class OperationOptions(Paged, kw_only=True):
    states: Annotated[list[State], Meta(max_length=20)] = []


class OperationQuery(Options):
    opts: OperationOptions | None = None
    device_id: DeviceId | None = None


class OperationPage(Output):
    items: list[Operation]
    cursor: str | None = None


@device.tool("list")
async def list_devices(
    arguments: Options, principal: Principal, registry: Registry, switchboard: Switchboard, mailbox: Mailbox
) -> DevicePage:
    """List the devices that this key can read, with their presence and the number of operations that wait."""
    seen = [each for path, each in registry.stored.items() if each.mount.kind == DEVICE and principal.may("read", path)]
    shown, cursor = page(seen, arguments.limit, arguments.cursor)
    pending, items = await mailbox.pending(), []
    for stored in shown:
        mount, tools = stored.mount, stored.health.tools
        name, presence = (mount.config or {}).get("deviceId", ""), switchboard.presence(mount.path)
        waiting = pending.get(name, 0)
        items.append(Device(name, mount.path, mount.description, presence, tools, waiting, mount.registered_by))
    return DevicePage(items, cursor)


@operation.tool("list", action="call")
async def list_operations(arguments: OperationQuery, principal: Principal, mailbox: Mailbox) -> OperationPage:
    """List queued calls, newest first and without their results: your own, and those of tools that you administer."""
    states = arguments.opts.states if arguments.opts else []
    items, before = await mailbox.page(
        principal, arguments.device_id, states, position(arguments.cursor), arguments.limit
    )
    return OperationPage(items, cursor_at(before) if before else None)


@operation.tool("get", action="call")
async def get_operation(arguments: Awaited, context: RequestContext, mailbox: Mailbox, settings: Settings) -> Operation:
    """Show a call that was queued for a device, with its result or error once it has ended. Do not repeat one whose
    executionMayHaveOccurred is true before checking what it did."""
    if arguments.wait > settings.max_call_seconds:
        raise limit_error("The time in `wait`", "max_call_seconds", settings.max_call_seconds)
    return await mailbox.get(context, arguments.operation_id, arguments.device_id, arguments.wait)


@operation.tool("cancel", action="call", effect="write")
async def cancel_operation(
    arguments: OneOperation, principal: Principal, mailbox: Mailbox, record: Record
) -> Operation:
    """Cancel a call that was queued for a device. If the device has claimed it, it is only asked to stop."""
    record.subject = arguments.operation_id
    return await mailbox.cancel(principal, arguments.operation_id, arguments.device_id)
