"""`connect`: sets the device up, and runs it until it is stopped or turned away."""

import asyncio
import signal
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import aclosing, closing, contextmanager, suppress
from hashlib import sha256
from pathlib import Path

from filelock import FileLock, Timeout
from msgspec import Struct

from app.admin.chores import admin_on_demand, chores
from app.cli.client import Client
from app.cli.device.dialing import Dialer
from app.cli.device.gateway import Gateway
from app.cli.device.journal import Journal
from app.cli.device.offering import Offering
from app.cli.device.working import Worker
from app.cli.standalone import Documents, loaded
from app.core.device_frames import Hello
from app.core.errors import BridgeError
from app.providers.standard import mount_standard
from app.settings import Settings

JOURNALS = "devices"
STOPS = (signal.SIGINT, signal.SIGTERM)


class Device(Struct):
    id: str
    mount_path: str | None
    read_only: bool


def run_device(
    settings: Settings, client: Client, documents: Documents, device: Device, tell: Callable[[str], None]
) -> None:
    async def run() -> None:
        async with (
            loaded(documents, has_search=False) as service,
            aclosing(Gateway(settings, client, device.id)) as gateway,
        ):
            await mount_standard(service)
            offering = await Offering.of(service, read_only=device.read_only)
            hello = Hello(device.id, await offering.expose(), device.mount_path, offering.description, wake=True)
            worker = Worker(gateway, offering, journal, tell)
            async with chores(service, admin_on_demand(service)):
                await _until_stopped(Dialer(gateway, offering, hello, worker.has_work.set, tell), worker)

    with _journal(settings.home_path, device.id) as journal:
        asyncio.run(run())


async def _until_stopped(dialer: Dialer, worker: Worker) -> None:
    """Runs until a signal or a refusal, and then finishes what is in progress. A second signal does not wait."""
    loop, stopping = asyncio.get_running_loop(), asyncio.Event()

    def stop() -> None:
        stopping.set()
        for each in STOPS:
            loop.remove_signal_handler(each)
            signal.signal(each, signal.SIG_DFL)

    with suppress(NotImplementedError):  # Windows has no such handlers.
        for each in STOPS:
            loop.add_signal_handler(each, stop)
    dialing, working = asyncio.create_task(dialer.stay_connected()), asyncio.create_task(worker.work())
    waiting = asyncio.create_task(stopping.wait())
    ended, _ = await asyncio.wait([dialing, working, waiting], return_when=asyncio.FIRST_COMPLETED)
    worker.stop()
    try:
        await asyncio.gather(dialer.finish(), working)
    finally:
        dialing.cancel()
        waiting.cancel()
        await asyncio.gather(dialing, waiting, return_exceptions=True)
    if dialing in ended:
        dialing.result()


@contextmanager
def _journal(home: Path, device_id: str) -> Iterator[Journal]:
    """Opens and locks the journal. It goes by the id alone, so it outlasts a change of document, options or address."""
    folder = home / JOURNALS
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(mode=0o700, exist_ok=True)
    file = folder / f"{sha256(device_id.encode()).hexdigest()[:16]}.db"
    try:
        with FileLock(file.with_suffix(".lock"), timeout=0, mode=0o600), closing(Journal(file)) as journal:
            yield journal
    except Timeout:
        message = f"The device `{device_id}` is already running here. Give this one another --id."
        raise BridgeError("conflict", message, reason="already_running") from None
    except sqlite3.Error as error:
        message = f"The journal {file} cannot be used: {error}. Nothing that is queued runs without it."
        raise BridgeError("unavailable", message, reason="journal_failed") from None
