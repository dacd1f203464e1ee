"""One line per event on standard error, as JSON or as `name=value` text."""

import json
import logging
import sys
from datetime import UTC, datetime
from threading import Lock
from typing import Any

from cachetools import TTLCache, cached

from app.settings import Settings

OUTAGE_REPEAT_SECONDS = 5


class Formatter(logging.Formatter):
    """Pass `extra={"fields": {...}}` for more than a message. Values are quoted, so none can forge a line."""

    def __init__(self, *, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        fields: dict[str, Any] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            fields["traceback"] = self.formatException(record.exc_info)
        if self._as_json:
            return json.dumps(fields)
        return " ".join(f"{name}={json.dumps(value)}" for name, value in fields.items())


def configure(settings: Settings) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(Formatter(as_json=settings.log_format == "json"))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("app").setLevel(settings.log_level.upper())
    logging.captureWarnings(True)


@cached(TTLCache(maxsize=64, ttl=OUTAGE_REPEAT_SECONDS), lock=Lock())
def outage(what: str, cause: str) -> None:
    """Logs it now and then, instead of once for every request that it fails."""
    logging.getLogger(__name__).error("%s is unavailable: %s", what, cause)
