"""Starting the service: set up, ingest the given paths, then serve."""

import asyncio
import os
import signal
import socket
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from multiprocessing import parent_process
from pathlib import Path

import uvicorn
from uvicorn.supervisors import Multiprocess

from app.core import home, logs, metrics
from app.runtime.installation import prepare
from app.settings import Settings, SetupError
from app.web.application import create_worker
from app.web.sockets import uvicorn_options

# Longer than the 60 s for which common proxies keep a connection, so that they are the ones to close it.
KEEP_ALIVE_SECONDS = 75
SHUTDOWN_MARGIN_SECONDS = 30
# A worker that is silent for this long is replaced. Uvicorn's 5 s is less than one needs to start on a busy machine.
WORKER_SILENCE_SECONDS = 30
OPEN_FILES = 65_536


def serve(
    settings: Settings,
    paths: list[Path],
    host: str,
    port: int,
    workers: int,
    mock: bool,
    say: Callable[[str], None],
    *,
    prune: bool = False,
) -> None:
    logs.configure(settings)
    seeds = None
    if paths or prune:
        from app.web.seeds import Seeds

        seeds = Seeds(paths, mock=mock, prune=prune)
    _allow_more_files()
    with _bind(host, port) as listener:
        if admin_key := prepare(settings):
            say(f"Admin key: {admin_key}\n  Shown this once, and saved in {settings.home_path / home.ADMIN_KEY}")
        if seeds:
            asyncio.run(seeds.load(settings, say))
        address = _address(host, listener.getsockname()[1])
        config = _config(settings, workers)
        with _refusing_to_listen(host, port):
            listener.listen(config.backlog)

        def announce() -> None:
            say(_about_search(settings))
            say(f"Serving at {address} (console: {address}/ui)")
            say(f"Next, in another terminal: {'specbridge tree --depth 4' if paths else 'specbridge upload FILE'}")

        with _address_saved(settings.home_path, address):
            (_run_alone if workers == 1 else _run_workers)(config, listener, announce)


def _about_search(settings: Settings) -> str:
    if settings.embeddings_are_off:
        return "Search goes by words alone, since SPECBRIDGE_EMBEDDINGS is `off`."
    return (
        f"Search by meaning uses the model {settings.embeddings_name}. Words answer until it is ready, or if it cannot "
        "be had.\n  SPECBRIDGE_EMBEDDINGS takes another hub name, a folder, an OpenAI-compatible URL, or `off`."
    )


def _allow_more_files() -> None:
    """Each waiting call holds a socket, and two callers could use up the usual soft limit of 1,024."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        # macOS refuses more than a limit of its own, whatever the hard one says.
        with suppress(ValueError, OSError):
            if 0 <= soft < OPEN_FILES:
                resource.setrlimit(resource.RLIMIT_NOFILE, (hard if 0 <= hard < OPEN_FILES else OPEN_FILES, hard))


@contextmanager
def _address_saved(folder: Path, address: str) -> Iterator[None]:
    """Only while it is ours, or the command line would send the admin key to whatever takes the port next."""
    with _refusing(f"Cannot write to {folder}", "Check SPECBRIDGE_HOME."):
        home.write(folder, home.ADDRESS, address)
    try:
        yield
    finally:
        if home.read(folder, home.ADDRESS) == address:
            (folder / home.ADDRESS).unlink(missing_ok=True)


def _config(settings: Settings, workers: int) -> uvicorn.Config:
    return uvicorn.Config(
        partial(create_worker, settings, workers > 1),
        factory=True,
        workers=workers,
        interface="asgi3",
        lifespan="on",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=int(settings.upstream_timeout) + SHUTDOWN_MARGIN_SECONDS,
        timeout_worker_healthcheck=WORKER_SILENCE_SECONDS,
        callback_notify=_leave_if_orphaned if workers > 1 else None,
        timeout_notify=0,
        **uvicorn_options(settings),
    )


def _run_alone(config: uvicorn.Config, listener: socket.socket, announce: Callable[[], None]) -> None:
    server = uvicorn.Server(config)
    # Uvicorn raises the signal again once it has stopped, which would turn a clean exit into a failure.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, server.handle_exit)
    announce()
    server.run([listener])


def _run_workers(config: uvicorn.Config, listener: socket.socket, announce: Callable[[], None]) -> None:
    with tempfile.TemporaryDirectory(prefix="specbridge-metrics-") as folder:
        os.environ[metrics.SHARED_FOLDER] = folder
        supervisor = Supervisor(config, sockets=[listener])
        announce()
        supervisor.run()


class Supervisor(Multiprocess):
    def terminate_all(self) -> None:
        # Left open, the port would take connections that no worker is going to answer.
        for listener in self.sockets:
            listener.close()
        super().terminate_all()


async def _leave_if_orphaned() -> None:
    """Workers whose supervisor was killed would keep the port from its successor."""
    if (supervisor := parent_process()) and not supervisor.is_alive():
        signal.raise_signal(signal.SIGTERM)


def _bind(host: str, port: int) -> socket.socket:
    """First of all, so that a taken port is reported before anything is changed."""
    with _refusing_to_listen(host, port):
        listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((host, port))
    return listener


def _refusing_to_listen(host: str, port: int) -> AbstractContextManager[None]:
    return _refusing(f"Cannot listen on {host}:{port}", "Try another --port or --host.")


@contextmanager
def _refusing(problem: str, advice: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SetupError(f"{problem}: {error.strerror}. {advice}") from None


def _address(host: str, port: int) -> str:
    reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{reachable}]:{port}" if ":" in reachable else f"http://{reachable}:{port}"
