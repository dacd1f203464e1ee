"""Choosing harmless calls that show whether an API accepts a credential."""

import re

from app.catalog.catalog import Catalog
from app.catalog.tool import Tool
from app.catalog.view import Endpoint, rules_in
from app.core.principal import Principal
from app.core.wire import Output
from app.storage.specs import Collection

MOST_OFFERED = 8
MOST_READ = 200
# What asks about the caller is closed to strangers, even where the document does not say so.
ABOUT_THE_CALLER = re.compile(r"[/.@](me|myself|self|whoami|user|userinfo|account|profile)(\.json)?/?$", re.IGNORECASE)
# Some APIs end a session, or a token, on a GET.
ENDS_A_SESSION = re.compile(r"(log|sign)[_-]?(out|off)|revoke", re.IGNORECASE)


class Probe(Output):
    tool_path: str
    endpoint: str
    protected: bool
    """The document says that it needs a credential. Otherwise it may pass with a wrong one."""
    base_url: str


async def find_probes(catalog: Catalog, principal: Principal, collection: Collection, credential: str) -> list[Probe]:
    """Lists reads that need no argument, and that would carry the credential for this caller. The best come first."""
    if collection.settings.disabled:
        return []
    view = (await catalog.view(collection)).restricted(rules_in(collection, principal.tool_rules("call")))
    probes = []
    for endpoint in sorted(filter(_is_plain_read, view.endpoints), key=_promise)[:MOST_READ]:
        tool = await catalog.tool(endpoint)
        carried = [each.label for each in tool.route.credentials(principal.holder)]
        if credential in carried and tool.route.base_url and not _needs_arguments(tool):
            security, label = tool.operation.security, f"{endpoint.method} {endpoint.path}"
            probes.append(Probe(endpoint.tool_path, label, bool(security and all(security)), tool.route.base_url))
        if sum(probe.protected for probe in probes) == MOST_OFFERED:
            break
    return sorted(probes, key=lambda probe: not probe.protected)[:MOST_OFFERED]


def _is_plain_read(endpoint: Endpoint) -> bool:
    return endpoint.effect == "read" and "{" not in endpoint.path and not ENDS_A_SESSION.search(endpoint.path)


def _promise(endpoint: Endpoint) -> tuple[bool, int]:
    return not ABOUT_THE_CALLER.search(endpoint.path), endpoint.path.count("/")


def _needs_arguments(tool: Tool) -> bool:
    body = tool.operation.body
    return bool(body and body.required) or any(parameter.required for parameter in tool.operation.parameters)
