"""Where a document says that its API is."""

import re
from typing import Any
from urllib.parse import urljoin, urlsplit

from ingest.common.arguments import PLACEHOLDER
from ingest.common.values import flag, mapping, sequence, text, texts
from ingest.openapi.reader import Node, Reader

PARAMETERIZED_HOST = "x-ms-parameterized-host"
_MAX_VARIABLES = 32
_OWN_MACHINE = re.compile(r"//(localhost|127\.[\d.]+)(:|/|$)")
_BARE_HOST = re.compile(r"(localhost|[\w-]+(\.[\w-]+)*\.[a-z]{2,}|\d+(\.\d+){3})(:\d+)?(/|$)", re.IGNORECASE)


def openapi_servers(value: Any, document_url: str | None) -> list[str]:
    """In the document's order, except that an address offered both ways comes first with HTTPS."""
    if not value:
        return []
    servers = [server for server in map(mapping, sequence(value)) if "url" in server]
    urls = dict.fromkeys(server_url(_with_defaults(server), document_url) for server in servers)
    best = [twin if (twin := re.sub("^http:", "https:", url)) in urls else url for url in urls]
    return list(dict.fromkeys([*best, *urls]))


def swagger_servers(root: Node, schemes: Any, document_url: str | None) -> list[str]:
    host, base_path = text(root.get("host")).strip().rstrip("/"), text(root.get("basePath")).strip()
    path = "/" + base_path.lstrip("/")
    if not host:
        return [server_url(path, document_url)] if base_path or document_url else []
    if "://" in host:
        return [server_url(host + path, document_url)]
    named = [scheme.lower() for scheme in texts(schemes)]
    prefixes = [f"{scheme}://" for scheme in ("https", "http") if scheme in named] or ["//"]
    return [server_url(prefix + host + path, document_url) for prefix in prefixes]


def parameterized_host(reader: Reader) -> list[str]:
    """The servers of Azure's host template, if the document has one and each of its variables has a default."""
    node = mapping(reader.root.get(PARAMETERIZED_HOST))
    if not (template := text(node.get("hostTemplate"))):
        return []
    at, variables = (PARAMETERIZED_HOST,), {}
    for index, item in enumerate(sequence(node.get("parameters"))):
        variable, _ = reader.follow(item, (*at, "parameters", str(index)))
        variables[text(variable.get("name"))] = {"default": variable.get("x-ms-client-default")} | variable
    host = _with_defaults({"url": template, "variables": variables})
    if "{" not in host:
        schemes = reader.root.get("schemes") if flag(node.get("useSchemePrefix", True)) else None
        return swagger_servers(reader.root | {"host": host}, schemes, reader.url)
    address = host.rstrip("/") + text(reader.root.get("basePath")).rstrip("/")
    message = f"{PARAMETERIZED_HOST} has a variable with no default, so it is not used. Set `baseUrl` to {address}."
    reader.findings.add("warning", at, message, "server_variable", template=address)
    return []


def server_url(url: str, document_url: str | None) -> str:
    url = url.strip()
    if _BARE_HOST.match(url):
        url = f"//{url}"
    url = absolute(url or "/", document_url)
    if url.startswith("//"):
        url = f"http:{url}" if _OWN_MACHINE.match(url) else f"https:{url}"
    return url.rstrip("/") or "/"


def absolute(url: str, document_url: str | None) -> str:
    """Resolve against the document's address, without any password or query that the address has."""
    if not document_url:
        return url
    try:
        base = urlsplit(document_url)
        return urljoin(base._replace(netloc=base.netloc.rpartition("@")[2], query="").geturl(), url)
    except ValueError:
        return url


def _with_defaults(server: Node) -> str:
    def default(found: re.Match[str]) -> str:
        variable = mapping(mapping(server.get("variables")).get(found[1]))
        if variable.get("default") is None:
            return next(iter(texts(variable.get("enum"))), found[0])
        return text(variable["default"])

    template = text(server["url"]).strip()
    url = PLACEHOLDER.sub(default, template, count=_MAX_VARIABLES)
    if url == template:
        return url
    # A value may repeat the scheme or the slash that the template has beside it: `/{basePath}` with `/dev`.
    url = re.sub(r"\Ahttps?://(?=https?://)", "", url)
    url = "/" + url.lstrip("/") if template.startswith("/{") else url
    return re.sub(r"(?<=[^:/])//+", "/", url)
