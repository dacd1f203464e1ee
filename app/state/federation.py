"""The hosts whose trees may be mounted: those of the settings, and those that an admin has added."""

import re
from datetime import datetime
from ipaddress import ip_address

from sqlalchemy import Connection

from app.core.access import digest
from app.settings import Settings, SetupError
from app.state.change_feed import ChangeFeed
from app.state.mirror import Mirror
from app.storage import changes, federation
from app.storage.database import Database
from app.upstream.net.addresses import literal_address

_NAME = re.compile(r"[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63}){0,15}")


def bare_host(text: str) -> str | None:
    """Gives a host's name or address in its usual spelling. None if the text has anything else, such as a port."""
    host = text.strip().lower().removesuffix(".")
    try:
        return str(ip_address(host.strip("[]")))
    except ValueError:
        return host if _NAME.fullmatch(host) else None


def fixed_hosts(settings: Settings) -> list[str]:
    given = [bare_host(entry) for entry in settings.remote_hosts.replace(",", " ").split()]
    if None in given:
        raise SetupError("SPECBRIDGE_REMOTE_HOSTS lists names or addresses, without scheme or port.")
    return sorted(set(filter(None, given)))


class Federation(Mirror[datetime]):
    def __init__(self, settings: Settings, database: Database, feed: ChangeFeed) -> None:
        super().__init__(database, feed, "remote_hosts", self._read_with_name)
        self.fixed = fixed_hosts(settings)
        self.own_name = ""
        """What all its replicas call themselves in `X-TB-Via`. It is read with the hosts, before any request."""

    def allows(self, host: str) -> bool:
        """Whether a host is on the list. A name covers its subdomains."""
        host = bare_host(host) or ""
        labels = host.split(".")
        covering = [host] if literal_address(host) else [".".join(labels[at:]) for at in range(len(labels))]
        return any(each in self.rows or each in self.fixed for each in covering)

    def _read_with_name(self, connection: Connection) -> dict[str, datetime]:
        self.own_name = digest(f"gateway {changes.installation_id(connection)}")[:16]
        return federation.every(connection)
