"""The documents from which a client learns how to get a token, and which resources it may ask for."""

import re
from typing import Any
from urllib.parse import quote

from app.core.errors import not_found
from app.upstream.net.addresses import origin_of, web_url

CLIENT_METHODS = ["none", "client_secret_basic", "client_secret_post"]
_MCP_PATH = re.compile(r"(/[^/~\x00-\x1f][^/\x00-\x1f]*)*/~mcp")


def well_known(address: str, path: str) -> dict[str, Any]:
    """Answers alike for any `~mcp`, so that a stranger learns nothing of what exists."""
    name, _, rest = path.partition("/")
    # A client puts the path of the whole URL after the name, with any prefix that a proxy took off.
    prefix = url.path.rstrip("/") if (url := web_url(address)) else ""
    rest = f"/{rest}".rstrip("/")
    rest = rest.removeprefix(prefix) if f"{rest}/".startswith(f"{prefix}/") else rest
    if name == "oauth-protected-resource" and (not rest or _MCP_PATH.fullmatch(rest.lower())):
        return {
            "resource": address + quote(rest),
            "resource_name": "Specbridge",
            "authorization_servers": [address],
            "bearer_methods_supported": ["header"],
        }
    if name not in ("oauth-authorization-server", "openid-configuration") or rest:
        raise not_found()
    return {
        "issuer": address,
        "authorization_endpoint": f"{address}/~oauth/authorize",
        "token_endpoint": f"{address}/~oauth/token",
        "registration_endpoint": f"{address}/~oauth/register",
        "revocation_endpoint": f"{address}/~oauth/revoke",
        "response_types_supported": ["code"],
        "grant_types_supported": ["authorization_code", "refresh_token"],
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": CLIENT_METHODS,
        "revocation_endpoint_auth_methods_supported": CLIENT_METHODS,
        "client_id_metadata_document_supported": True,
        "authorization_response_iss_parameter_supported": True,
    }


def resource_path(address: str, resource: str | None) -> str | None:
    """Gives the path of one of our `~mcp`, nothing for the whole service, or None if it is another's resource."""
    if not resource:
        return ""
    asked, ours = web_url(resource), web_url(address)
    if not (asked and ours) or origin_of(asked) != origin_of(ours):
        return None
    prefix, path = ours.path.rstrip("/"), asked.path.rstrip("/")
    if path == prefix:
        return ""
    rest = path.removeprefix(prefix).lower()
    return rest if path.startswith(f"{prefix}/") and _MCP_PATH.fullmatch(rest) else None
