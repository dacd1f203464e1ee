"""Origins, and the rule on which addresses a document or a redirect may lead to."""

import re
import socket
from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_network

from yarl import URL

from app.settings import SetupError

Address = IPv4Address | IPv6Address

_HOST_NAME = re.compile(r"[\w-]{1,63}(\.[\w-]{1,63})*\.?", re.ASCII)
_LOOPBACK: tuple[Address, ...] = (IPv4Address("127.0.0.1"), IPv6Address("::1"))
_NAT64 = IPv6Network("64:ff9b::/96")
_GLOBAL_UNICAST = IPv6Network("2000::/3")
# Not public, though some or all Python releases call them global. The last is Azure's host agent.
_RESERVED = tuple(map(ip_network, ("192.0.0.0/24", "192.88.99.0/24", "3fff::/20", "168.63.129.16/32")))


def web_url(text: str, base: str | URL | None = None, *, encoded: bool = False) -> URL | None:
    """The text as an absolute http(s) URL without user or fragment, or None if it is not one."""
    try:
        url = URL(text.strip(), encoded=encoded)
        if base:
            url = URL(base).join(url)
        host = url.raw_host
        if url.scheme not in ("http", "https") or not host or not url.port:
            return None
        return url.with_user(None).with_fragment(None) if _HOST_NAME.fullmatch(host) or literal_address(host) else None
    except ValueError:
        return None


def url_below(url: str, path: str) -> str:
    """Adds a path, which begins with a slash, to that of a URL. The query stays."""
    base, mark, query = url.partition("?")
    return f"{base.rstrip('/')}{path}{mark}{query}"


def has_login(text: str) -> bool:
    return "@" in URL(text.strip()).raw_authority


def origin_of(url: URL) -> str:
    return f"{url.scheme}://{url.host_port_subcomponent}".lower()


def origins_of(*texts: str | None) -> list[str]:
    """The distinct origins of those texts that are URLs."""
    return list(dict.fromkeys(origin_of(url) for text in texts if text and (url := web_url(text))))


@lru_cache(maxsize=1024)
def literal_address(host: str) -> Address | None:
    """The address that a host spells out, also in the old forms that resolvers accept: `127.1`, `0x7f000001`."""
    try:
        return IPv6Address(host) if ":" in host else IPv4Address(socket.inet_aton(host.rstrip(".")))
    except (OSError, ValueError):
        return None


def is_public(address: Address) -> bool:
    address = _destination(address)
    if address.version == 6 and address not in _GLOBAL_UNICAST:
        return False
    return address.is_global and not address.is_multicast and not any(address in network for network in _RESERVED)


def _destination(address: Address) -> Address:
    """The IPv4 address that an IPv6 one stands for, if any."""
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or address


class AllowedHosts:
    """SPECBRIDGE_ALLOW_HOSTS: names, `*.suffix` patterns, addresses and CIDRs that need not be public."""

    def __init__(self, setting: str = "") -> None:
        self._names: set[str] = set()
        self._suffixes: tuple[str, ...] = ()
        self._networks: list[IPv4Network | IPv6Network] = []
        for entry in setting.lower().replace(",", " ").split():
            try:
                self._networks.append(ip_network(entry.strip("[]"), strict=False))
            except ValueError:
                self._add_name(entry.rstrip("."))

    def _add_name(self, entry: str) -> None:
        if not _HOST_NAME.fullmatch(entry.removeprefix("*.")):
            raise SetupError(
                f"SPECBRIDGE_ALLOW_HOSTS has {entry!r}. List names, addresses or CIDRs, without scheme or port: "
                "`api.internal, *.corp.example, 10.0.0.0/8`."
            )
        if entry.startswith("*."):
            self._suffixes += (entry[1:],)
        else:
            self._names.add(entry)

    def names(self, host: str) -> bool:
        """Whether the host is allowed by name, whatever its address."""
        host = host.lower().rstrip(".")
        return host in self._names or host.endswith(self._suffixes)

    def permits(self, address: Address) -> bool:
        destination = _destination(address)
        return any(address in network or destination in network for network in self._networks) or is_public(address)

    def blocks(self, host: str) -> bool:
        """Whether the host is sure to be refused, as far as can be told without DNS."""
        if self.names(host):
            return False
        if f".{host}".lower().rstrip(".").endswith(".localhost"):
            return not any(map(self.permits, _LOOPBACK))
        address = literal_address(host)
        return address is not None and not self.permits(address)
