"""Security schemes and requirements of OpenAPI 3 and Swagger 2."""

from typing import Any, Literal

from ingest.common.values import Path, mapping, text, texts
from ingest.model import Security, SecurityScheme
from ingest.openapi.reader import Node, Reader
from ingest.openapi.servers import absolute

_HTTP_SCHEMES: dict[str, Literal["bearer", "basic", "digest"]] = {
    "bearer": "bearer",
    "basic": "basic",
    "digest": "digest",
}
_KEY_LOCATIONS: dict[str, Literal["header", "query", "cookie"]] = {
    "header": "header",
    "query": "query",
    "cookie": "cookie",
}
_SWAGGER_FLOWS = {"application": "clientCredentials", "accessCode": "authorizationCode"}


def security_schemes(reader: Reader, server: str | None) -> dict[str, SecurityScheme]:
    """Relative token URLs are resolved against `server`."""
    at: Path = ("securityDefinitions",) if reader.is_swagger else ("components", "securitySchemes")
    owner = reader.root if reader.is_swagger else mapping(reader.root.get("components"))
    base = f"{server}/" if server and "://" in server else None
    return {
        name: _scheme(reader.follow(item, (*at, name))[0], base) for name, item in mapping(owner.get(at[-1])).items()
    }


def requirements(reader: Reader, value: Any, at: Path, schemes: dict[str, SecurityScheme]) -> Security | None:
    if type(value) is not list:
        return None
    found = [{name: texts(scopes) for name, scopes in item.items()} for item in value if type(item) is dict]
    for name in sorted({name for alternative in found for name in alternative} - schemes.keys()):
        reader.findings.add("warning", (*at, "security"), f"The security scheme {name!r} is not defined.")
    return found if found or not value else None


def _scheme(node: Node, base: str | None) -> SecurityScheme:
    def url(value: Any) -> str | None:
        return absolute(text(value).strip(), base) if text(value).strip() else None

    kind, description = text(node.get("type")).lower(), text(node.get("description"))
    location = _KEY_LOCATIONS.get(text(node.get("in")).lower())
    if http_scheme := _HTTP_SCHEMES.get(text(node.get("scheme")).lower() if kind == "http" else kind):
        return SecurityScheme(http_scheme, description)
    if kind == "apikey" and location and text(node.get("name")):
        return SecurityScheme("apiKey", description, location, text(node["name"]))
    if kind == "openidconnect":
        return SecurityScheme("openIdConnect", description, discovery_url=url(node.get("openIdConnectUrl")))
    if kind != "oauth2":
        return SecurityScheme("mutualTLS" if kind == "mutualtls" else "unsupported", description)
    flow = text(node.get("flow"))
    flows = {_SWAGGER_FLOWS.get(flow, flow): node} if flow else mapping(node.get("flows"))
    token_urls = {name: found for name, item in flows.items() if (found := url(mapping(item).get("tokenUrl")))}
    refresh_url = next(filter(None, (url(mapping(item).get("refreshUrl")) for item in flows.values())), None)
    return SecurityScheme("oauth2", description, token_urls=token_urls, refresh_url=refresh_url)
