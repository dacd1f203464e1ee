"""Starting the service: set up, ingest the given paths, then serve."""

import asyncio
import os
import socket
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import uvicorn
from uvicorn.supervisors import Multiprocess

from app import home, logs, metrics
from app.admin.seeding import seed
from app.installation import prepare
from app.service import Service
from app.settings import Settings, SetupError
from app.web.application import create_worker

# Longer than the 60 s for which common proxies keep a connection, so that they are the ones to close it.
KEEP_ALIVE_SECONDS = 75
SHUTDOWN_MARGIN_SECONDS = 30


def serve(
    settings: Settings, paths: list[Path], host: str, port: int, workers: int, mock: bool, say: Callable[[str], None]
) -> None:
    logs.configure(settings)
    with _bind(host, port) as listener:
        if admin_key := prepare(settings):
            say(f"Admin key: {admin_key}\n  Shown this once, and saved in {settings.home_path / home.ADMIN_KEY}")
        if paths:
            asyncio.run(_seed(settings, paths, mock, say))
        address = _address(host, listener.getsockname()[1])
        home.write(settings.home_path, home.ADDRESS, address)
        config = uvicorn.Config(
            partial(create_worker, settings, workers > 1),
            factory=True,
            workers=workers,
            interface="asgi3",
            lifespan="on",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=int(settings.upstream_timeout) + SHUTDOWN_MARGIN_SECONDS,
        )
        listener.listen(config.backlog)
        say(f"Serving at {address} (console: {address}/ui)")
        say(f"Next, in another terminal: {'specbridge tree --depth 4' if paths else 'specbridge upload FILE'}")
        if workers == 1:
            uvicorn.Server(config).run([listener])
        else:
            with tempfile.TemporaryDirectory(prefix="specbridge-metrics-") as folder:
                os.environ[metrics.SHARED_FOLDER] = folder
                Multiprocess(config, sockets=[listener]).run()


def _bind(host: str, port: int) -> socket.socket:
    """First of all, so that a taken port is reported before anything is changed."""
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise SetupError(f"Cannot listen on {host}:{port}: {error.strerror}. Try another --port or --host.") from None
    return listener


def _address(host: str, port: int) -> str:
    reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{reachable}]:{port}" if ":" in reachable else f"http://{reachable}:{port}"


async def _seed(settings: Settings, paths: list[Path], mock: bool, say: Callable[[str], None]) -> None:
    async with Service(settings) as service:
        async for line in seed(service, paths, mock=mock):
            say(line)
