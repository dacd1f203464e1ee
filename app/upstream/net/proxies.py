"""The proxies that `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` name."""

from contextlib import suppress
from ipaddress import IPv4Network, IPv6Network, ip_network
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

from yarl import URL

from app.settings import Settings, SetupError
from app.upstream.net.addresses import literal_address, web_url


class ProxyVariables:
    def __init__(self, settings: Settings) -> None:
        variables: dict[str, str] = getproxies_environment() if settings.use_proxy_variables else {}
        self._proxies: dict[str, URL] = {
            scheme: _proxy(scheme, variables[scheme]) for scheme in ("http", "https") if scheme in variables
        }
        exceptions = variables.get("no", "").replace(",", " ").split()
        self._names = {"no": "*" if "*" in exceptions else ",".join(each.removeprefix("*") for each in exceptions)}
        self._networks: list[IPv4Network | IPv6Network] = []
        for each in exceptions:
            with suppress(ValueError):
                self._networks.append(ip_network(each.strip("[]"), strict=False))

    @property
    def plain_login(self) -> tuple[str, str] | None:
        """The login that goes with plain HTTP, which the proxy's error page may quote to a caller."""
        proxy = self._proxies.get("http")
        return (proxy.user, proxy.password or "") if proxy and proxy.user else None

    def proxy_for(self, url: URL) -> URL | None:
        if (proxy := self._proxies.get(url.scheme)) is None:
            return None
        address = literal_address(url.raw_host or "")
        is_in_network = address and any(address in network for network in self._networks)
        return None if is_in_network or proxy_bypass_environment(f"{url.raw_host}:{url.port}", self._names) else proxy


def _proxy(scheme: str, text: str) -> URL:
    text = text.strip() if "://" in text else f"http://{text.strip()}"
    if web_url(text) is None:
        raise SetupError(f"{scheme.upper()}_PROXY must look like http://host:3128 or http://user:password@host:3128.")
    return URL(text)
