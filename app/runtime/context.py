"""One request by one key, whichever entrance it came through."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import Any, Literal

import msgspec

from app.catalog.visible import VisibleCatalog
from app.core.access import Key
from app.core.errors import BridgeError
from app.core.wire import now
from app.runtime.service import Service
from app.storage.audit import Record

Entrance = Literal["http", "mcp", "admin"]

RECORDED_PATH = 300
RECORDED_ARGUMENTS = 4_000


class RequestContext:
    def __init__(self, service: Service, key: Key, request_id: str) -> None:
        self.service = service
        self.key = key
        self.request_id = request_id
        self.visible = VisibleCatalog(service.catalog, key)
        self.record = Record(now(), request_id, key.id, key.record.owner, "", "", "ok", 0)
        """What the audit will say. The call path adds what only it knows."""

    @contextmanager
    def audited(self, entrance: Entrance, tool: str) -> Iterator[None]:
        record = self.record
        record.entrance, record.tool = entrance, tool[:RECORDED_PATH].replace("\0", "")
        started = perf_counter()
        try:
            yield
        except BaseException as error:
            record.outcome = error.body.code if isinstance(error, BridgeError) else "internal"
            raise
        finally:
            record.duration_ms = round((perf_counter() - started) * 1000, 2)
            self.service.audit.add(record)

    def note_subject(self, name: str) -> None:
        """What an admin change was made to, where its path does not say."""
        self.record.subject = name[:RECORDED_PATH]

    def note_arguments(self, arguments: dict[str, Any]) -> None:
        if self.service.settings.audit_arguments:
            self.record.arguments = msgspec.json.encode(arguments).decode()[:RECORDED_ARGUMENTS]
