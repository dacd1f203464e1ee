"""The service inside the test's own process, on a thread and a loopback port. It starts ten times as fast."""

import io
import logging
import socket
import threading
from contextlib import contextmanager
from pathlib import Path

import uvicorn
from msgspec.structs import force_setattr

from app.core.logs import Formatter
from app.settings import Settings
from app.web.application import create_app
from app.web.sockets import uvicorn_options
from benchmarks.harness.programs import free_port
from tests.support.server import Client, environment, eventually

PARTS = ("transport", "providers", "authenticators")
# A child process has a low priority, so beside other tests it can take many seconds to start.
PATIENT = {"work_seconds": 60}


class Hosted:
    """Used like `Server`. Besides settings, it takes what `create_app` does."""

    def __init__(self, home, port=0, **options):
        self._port = port
        parts = {name: options.pop(name) for name in PARTS if name in options}
        self.home = Path(home)
        self.environment = environment(home, **PATIENT | options)
        self._settings = Settings.from_environment(self.environment)
        self.app = create_app(self._settings, **parts)
        self._handler = logging.StreamHandler(io.StringIO())
        self._handler.setFormatter(Formatter(as_json=False))

    @property
    def log(self):
        """What every service in this process has logged while this one ran."""
        return self._handler.stream.getvalue()

    @contextmanager
    def changed(self, **settings):
        """Changes settings for a while. A short time limit for a whole test would end other steps on a busy machine."""
        before = {name: getattr(self._settings, name) for name in settings}
        for name, value in settings.items():
            force_setattr(self._settings, name, value)
        try:
            yield
        finally:
            for name, value in before.items():
                force_setattr(self._settings, name, value)

    def __enter__(self):
        logging.getLogger().addHandler(self._handler)
        logging.getLogger("app").setLevel(logging.INFO)
        listener = socket.create_server(("127.0.0.1", self._port or free_port()))
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        sockets = uvicorn_options(self._settings)
        config = uvicorn.Config(
            self.app, lifespan="on", log_config=None, access_log=False, timeout_keep_alive=600, **sockets
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()
        eventually(lambda: self._server.started or not self._thread.is_alive(), seconds=120)
        assert self._server.started, self.log
        self.admin = Client(self.url, self.environment.get("SPECBRIDGE_ADMIN_KEY", "none"))
        return self

    def __exit__(self, *_):
        self.admin.close()
        self._server.should_exit = True
        self._thread.join(60)
        assert not self._thread.is_alive(), "the service did not stop"
        logging.getLogger().removeHandler(self._handler)


def shared_database_url(request, folder):
    """An empty database, of the kind in `request.param`, that several services can open."""
    is_sqlite = request.param == "sqlite"
    return f"sqlite:///{folder}/shared.db" if is_sqlite else request.getfixturevalue("postgres").new_database()
