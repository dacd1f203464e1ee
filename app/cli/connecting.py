"""Which service a command talks to, and with which key."""

import os
from urllib.parse import urlsplit

from app.cli.client import Client
from app.cli.failures import Unreachable
from app.core import home
from app.core.errors import BridgeError, invalid
from app.settings import Settings

LOOPBACK = ("localhost", "127.0.0.1", "::1")


def client_for(option: str | None) -> Client:
    """Chooses the address and the key. The admin key goes only to the address that the local service recorded."""
    settings = Settings.from_environment(os.environ)
    local = home.read(settings.home_path, home.ADDRESS)
    named = _named_url(option)
    url = _checked(named) if named else local
    if url is None:
        raise Unreachable(
            f"No service has run in {settings.home_path}. Start one with `specbridge serve`, "
            "or set SPECBRIDGE_URL and SPECBRIDGE_KEY."
        )
    if key := os.environ.get("SPECBRIDGE_KEY"):
        return _client(url, key, "SPECBRIDGE_KEY")
    if local is None or not _is_same(url, local):
        reason = "The admin key is only ever sent to the local service."
        raise BridgeError("permission_denied", f"Set SPECBRIDGE_KEY to a key of the service at {url}. {reason}")
    if settings.admin_key:
        return _client(local, settings.admin_key, "SPECBRIDGE_ADMIN_KEY")
    if key := home.read(settings.home_path, home.ADMIN_KEY):
        return _client(local, key, str(settings.home_path / home.ADMIN_KEY))
    reason = "The local service was given its admin key, so none is saved."
    raise BridgeError("permission_denied", f"{reason} Set SPECBRIDGE_ADMIN_KEY or SPECBRIDGE_KEY here too.")


def is_service_expected(option: str | None) -> bool:
    """Whether a service was named, or the local one is running."""
    if _named_url(option):
        return True
    local = home.read(Settings.from_environment(os.environ).home_path, home.ADDRESS)
    try:
        return local is not None and bool(Client(local, "", "").get("/healthz"))
    except BridgeError:
        return False


def _named_url(option: str | None) -> str | None:
    return option or os.environ.get("SPECBRIDGE_URL")


def _client(url: str, key: str, source: str) -> Client:
    key = key.strip()
    if not (key.isascii() and key.isprintable()):
        raise invalid(f"The key in {source} has a character that no key has. Copy it again.")
    return Client(url, key, source)


def _checked(url: str) -> str:
    try:
        parts = urlsplit(url)
        is_usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        is_plain = url.isascii() and url.isprintable() and not any(character in url for character in " @?#")
    except ValueError:
        is_usable = is_plain = False
    if not (is_usable and is_plain):
        raise invalid("The service's address (--url or SPECBRIDGE_URL) must be like http://127.0.0.1:8787.")
    return url.rstrip("/")


def _is_same(url: str, local: str) -> bool:
    ours, theirs = urlsplit(local), urlsplit(url)
    same_host = ours.hostname == theirs.hostname or (ours.hostname in LOOPBACK and theirs.hostname == "localhost")
    return same_host and (ours.scheme, ours.port, ours.path) == (theirs.scheme, theirs.port, theirs.path)
