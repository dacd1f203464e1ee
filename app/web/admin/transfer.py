"""Moving a whole catalog between installations."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, get_args

from litestar import get, post
from litestar.di import NamedDependency as Given
from litestar.exceptions import InternalServerException
from litestar.handlers import BaseRouteHandler
from litestar.response import Stream

from app.core import home
from app.core.access import APIS
from app.core.errors import BridgeError, invalid, limit_error, not_found
from app.runtime.authentication import header
from app.settings import Settings
from app.state.change_feed import ChangeFeed
from app.state.vault import Cipher, Vault
from app.storage import export_file, transfer
from app.storage.database import Database
from app.storage.transfer import Imported
from app.web.admin.shared import Connection, audited, documented
from app.web.admin.upload import BYTES
from app.web.framework import AnyRequest
from app.web.http import CLEANUP, context_of
from ingest.model import Effect
from ingest.rows import MEGABYTE

BINARY = "application/octet-stream"
# No pattern can spell `*`, so only one that covers every domain matches the first.
EVERYTHING = (f"{APIS}/*", "system/sk", "system/secret")
HELD_IN_SYSTEM = ("sk", "secret", "role", "person", "toolset")


async def admin_of_everything(connection: Connection, _: BaseRouteHandler) -> None:
    principal = context_of(connection.scope).principal
    granted = all(principal.may("admin", path, effect) for path in EVERYTHING for effect in get_args(Effect))
    rules = principal.node_rules("admin")
    # A deny on any part of what an export holds is in the way.
    below = [rules.below((APIS,), depth) for depth in range(1, 5)]
    below += [rules.below(("system", node), depth) for node in HELD_IN_SYSTEM for depth in range(4)]
    if not granted or any(each.deny for each in below):
        raise not_found()


GUARDED: dict[str, Any] = {"guards": [admin_of_everything], "middleware": [audited]}


@get("/export", summary="Download the whole catalog as one file", media_type=BINARY, **GUARDED, **documented())
async def export_catalog(request: AnyRequest, database: Given[Database]) -> Stream:
    with _scratch_file() as path:
        # It takes long, so it stays off the threads on which every request checks its key.
        await asyncio.to_thread(transfer.export_to, database, path)
        headers = {
            "content-length": str(path.stat().st_size),
            "content-disposition": 'attachment; filename="specbridge-export.db"',
            "cache-control": "no-store",
        }
        # The open file outlives its name, so nothing is left behind however the download ends.
        file = request.scope["state"][CLEANUP].enter_context(path.open("rb"))
        return Stream(iter(partial(file.read, MEGABYTE), b""), media_type=BINARY, headers=headers)


@post("/import", summary="Import an export", request_max_body_size=None, **GUARDED, **documented(body={BINARY: BYTES}))
async def import_catalog(
    request: AnyRequest, settings: Given[Settings], feed: Given[ChangeFeed], vault: Given[Vault]
) -> Imported:
    with _scratch_file() as path:
        await _receive(request, path, settings.max_import_bytes)
        await asyncio.to_thread(export_file.upgrade, path)
        return await feed.write(transfer.import_from, path, partial(_reencrypt, vault.cipher))


@contextmanager
def _scratch_file() -> Iterator[Path]:
    try:
        with TemporaryDirectory(prefix="specbridge-transfer-") as folder:
            yield Path(folder, "export.db")
    except OSError as error:
        message = f"A temporary file cannot be written: {error.strerror}. Make room, or set TMPDIR for the service."
        raise BridgeError("unavailable", message, retryable=True) from error


async def _receive(request: AnyRequest, path: Path, limit: int) -> None:
    too_large = limit_error("The export", "max_import_bytes", limit)
    if int(header(request.scope, b"content-length") or 0) > limit:
        raise too_large
    with path.open("wb") as file:
        try:
            async for chunk in request.stream():
                if file.tell() + len(chunk) > limit:
                    raise too_large
                await asyncio.to_thread(file.write, chunk)
        except InternalServerException:  # How Litestar reports a caller that hung up.
            raise export_file.damaged() from None


def _reencrypt(cipher: Cipher, what: str, ciphertext: str) -> str:
    value = cipher.decrypt(ciphertext)
    if value is None:
        raise invalid(
            f"Nothing was imported: the {what} is encrypted under a key that this installation lacks. "
            "Restart it with SPECBRIDGE_SECRET_KEY set to `<its own key>,<the exporter's key>`, then import again. "
            f"A generated key is in the file {home.SECRET_KEY} in that service's home."
        )
    return cipher.encrypt(value)


ROUTES = [export_catalog, import_catalog]
