"""Which service a command talks to, and with which key or login."""

import os
from urllib.parse import urlsplit

from app.cli.client import Client
from app.cli.failures import Unreachable
from app.cli.logins import Login
from app.core import home
from app.core.errors import BridgeError, invalid
from app.settings import Settings

LOOPBACK = ("localhost", "127.0.0.1", "::1")


def client_for(option: str | None) -> Client:
    """Chooses the address, and the credential: a variable's key, else a login, else the saved admin key.

    The admin key goes only to the address that the local service recorded.
    """
    settings = Settings.from_environment(os.environ)
    url, local = _address(option, settings)
    if key := os.environ.get("SPECBRIDGE_KEY"):
        return _client(url, key, "SPECBRIDGE_KEY")
    if local and settings.admin_key:
        return _client(local, settings.admin_key, "SPECBRIDGE_ADMIN_KEY")
    if (login := Login(settings.home_path, local or url)).file.exists():
        return client_with(login)
    if not local:
        reason = "The admin key is only ever sent to the local service."
        ways = f"Set SPECBRIDGE_KEY to a key of the service at {url}, or run `specbridge login`."
        raise BridgeError("permission_denied", f"{ways} {reason}")
    if key := home.read(settings.home_path, home.ADMIN_KEY):
        return _client(local, key, str(settings.home_path / home.ADMIN_KEY))
    reason = "The local service was given its admin key, so none is saved."
    raise BridgeError("permission_denied", f"{reason} Set SPECBRIDGE_ADMIN_KEY or SPECBRIDGE_KEY here too.")


def client_with(login: Login) -> Client:
    return Client(login.url, "", "specbridge login", login)


def login_for(option: str | None) -> Login:
    """The login for the chosen service, whether or not one is saved."""
    settings = Settings.from_environment(os.environ)
    url, local = _address(option, settings)
    return Login(settings.home_path, local or url)


def remarks_on(login: Login) -> list[str]:
    """Says when later commands will not use a login, or will use it in place of the admin key."""
    settings = Settings.from_environment(os.environ)
    local = home.read(settings.home_path, home.ADDRESS)
    remarks = []
    if not (chosen := client_for(login.url)).login:
        remarks.append(f"{chosen.key_source} is set, and wins over this login. Unset it to use the login.")
    elif login.url == local and home.read(settings.home_path, home.ADMIN_KEY):
        remarks.append("Until `specbridge logout`, commands use this login and not the saved admin key.")
    if not _is_same((_named_url(None) or local or "").rstrip("/"), login.url):
        remarks.append(f"For commands to go there, give them --url, or set SPECBRIDGE_URL={login.url}")
    return remarks


def _address(option: str | None, settings: Settings) -> tuple[str, str | None]:
    """Gives the chosen address and, if that is the local service, the address that it recorded."""
    local = home.read(settings.home_path, home.ADDRESS)
    named = _named_url(option)
    url = _checked(named) if named else local
    if url is None:
        raise Unreachable(
            f"No service has run in {settings.home_path}. Start one with `specbridge serve`, "
            "or set SPECBRIDGE_URL and SPECBRIDGE_KEY."
        )
    return url, local if local and _is_same(url, local) else None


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
