"""`connect`, `device` and `operation`: being a device, and looking after those that have connected."""

import os
import re
from typing import Annotated, Any

import msgspec
import typer
from msgspec import Raw

from app.cli.bindings import Prefix, SecretAs
from app.cli.failures import if_not_found
from app.cli.inputs import URL
from app.cli.invocation import Yes, common, confirm, connect, show
from app.cli.output import local_time, note, print_json, say, table_or
from app.core.errors import invalid
from app.settings import Settings

commands = typer.Typer()
device = typer.Typer(name="device", help="List and remove the devices that have connected.", no_args_is_help=True)
operation = typer.Typer(name="operation", help="Follow the calls that were queued for devices.", no_args_is_help=True)
commands.add_typer(device)
commands.add_typer(operation)

NO_OPERATION = "There is no such operation, or it is another caller's. See `specbridge operation ls`."

OperationId = Annotated[str, typer.Argument(metavar="ID", help="The operationId that queuing the call gave.")]


@commands.command("connect")
def connect_device(
    context: typer.Context,
    document: Annotated[str, typer.Argument(help="The API's description: a file, a folder, a ZIP or a URL.")],
    base_url: Annotated[str, typer.Option(metavar="URL", help="Where the API is, as seen from here.")],
    device_id: Annotated[
        str | None, typer.Option("--id", metavar="ID", help="Names the device. By default, after the document.")
    ] = None,
    mount_path: Annotated[
        str | None, typer.Option(metavar="PATH", help="Where its tools appear. By default, device/ID.")
    ] = None,
    read_only: Annotated[bool, typer.Option("--read-only", help="Offer only the operations that read.")] = False,
    secret_env: Annotated[
        str | None, typer.Option(metavar="VARIABLE", help="The variable that holds the API's credential.")
    ] = None,
    secret_as: SecretAs = None,
    prefix: Prefix = None,
) -> None:
    """Offer a private API to a service that cannot reach it, by dialing out.

    The API's credential stays here. It runs until it is stopped, reconnects, and works off what was queued meanwhile.
    """
    from app.cli.documents import documents_in
    from app.core.devices import DEVICE_ID

    def tell(line: str) -> None:
        say(msgspec.json.encode({"message": line}).decode() if common(context).as_json else line)

    if (secret_as or prefix is not None) and not secret_env:
        raise invalid("--secret-as and --prefix need --secret-env, the variable that holds the credential.")
    if secret_env and not os.environ.get(secret_env):
        raise invalid("The variable that --secret-env names is not set.")
    if not URL.match(base_url):
        raise invalid("--base-url must be like http://10.0.0.5:8080/api.")
    name = documents_in(document)[0].domain if device_id is None else device_id
    if not re.match(DEVICE_ID, name):
        raise invalid("--id is up to 128 of A-Z, a-z, 0-9, `.`, `_` and `-`.")
    client = connect(context)
    if client.login:
        raise invalid("A device needs a key, since a login ends. Set SPECBRIDGE_KEY.")
    from app.cli.device.running import Device, run_device
    from app.cli.standalone import Documents

    documents = Documents([document], False, base_url, secret_env, secret_as, prefix)
    run_device(Settings.from_environment(os.environ), client, documents, Device(name, mount_path, read_only), tell)


@device.command("ls")
def list_devices(context: typer.Context) -> None:
    """List the devices, whether each is online, and how many operations wait for it."""

    def row(each: dict[str, Any]) -> tuple[object, ...]:
        state, seen = each["presence"]["state"], each["presence"].get("lastSeenAt")
        return each["deviceId"], state, local_time(seen) if seen else "", each["tools"], each["pending"], each["path"]

    found = connect(context).items("/system/device/list", {})
    heading = "ID", "STATE", "LAST SEEN", "TOOLS", "WAITING", "PATH"
    nothing = "No devices yet. Beside a private API, run `specbridge connect DOCUMENT --base-url URL`."
    show(context, found, lambda _: table_or(nothing, list(map(row, found)), heading))


@device.command("rm")
def remove_device(
    context: typer.Context, device_id: Annotated[str, typer.Argument(metavar="ID")], yes: Yes = False
) -> None:
    """Unmount a device, and close its connection. To keep it out, revoke its key too."""
    client = connect(context)
    found = next((each for each in client.items("/system/device/list", {}) if each["deviceId"] == device_id), None)
    if found is None:
        raise invalid("There is no such device, or this key may not read it. See `specbridge device ls`.")
    confirm(f"Unmount /{found['path']}?", yes)
    show(context, client.post("/system/registry/delete", {"path": found["path"]}), f"Unmounted /{found['path']}.")


@operation.command("ls")
def list_operations(
    context: typer.Context,
    device_id: Annotated[str | None, typer.Option("--device", metavar="ID", help="Only this device's.")] = None,
    state: Annotated[list[str] | None, typer.Option(help="Such as queued or result_unknown. Can be repeated.")] = None,
    limit: Annotated[int, typer.Option(min=1, max=200, help="How many of the newest.")] = 50,
) -> None:
    """List queued calls, newest first."""

    def row(each: dict[str, Any]) -> tuple[str, ...]:
        queued = local_time(each["createdAt"])
        return each["operationId"], each["state"], queued, each["caller"]["owner"], each["targetPath"]

    query = {"deviceId": device_id, "opts": {"limit": limit, "states": state or []}}
    found = connect(context).post("/system/operation/list", query)["items"]
    heading = ("ID", "STATE", "QUEUED", "BY", "TOOL")
    show(context, found, lambda _: table_or("No operations.", list(map(row, found)), heading))


@operation.command("get")
def get_operation(
    context: typer.Context,
    operation_id: OperationId,
    wait: Annotated[float | None, typer.Option(metavar="SECONDS", min=0, help="Wait for it to end.")] = None,
) -> None:
    """Print a queued call as JSON, with its result or error."""
    asked = msgspec.json.encode({"operationId": operation_id, "wait": wait})
    with if_not_found(NO_OPERATION):
        content = connect(context).fetch("POST", "/system/operation/get", asked).content
    # Its result stays as it was written, whatever numbers it has.
    print_json(Raw(content))
    if msgspec.json.decode(content, type=dict[str, Raw])["executionMayHaveOccurred"] == Raw(b"true"):
        note("It may have taken effect. Check before you repeat it.")


@operation.command("cancel")
def cancel_operation(context: typer.Context, operation_id: OperationId) -> None:
    """Cancel a queued call. If its device has claimed it, that is only asked to stop."""
    with if_not_found(NO_OPERATION):
        found = connect(context).post("/system/operation/cancel", {"operationId": operation_id})
    words = {"cancelled": "Cancelled. It never ran.", "claimed": "Its device has claimed it, and is asked to stop."}
    show(context, found, words.get(found["state"], f"It had already ended: {found['state']}."))
