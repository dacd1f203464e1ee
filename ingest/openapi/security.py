"""Security schemes and requirements of OpenAPI 3 and Swagger 2."""

import re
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
_SIGV4 = re.compile(r"aws[-_ ]?(sig(nature)?)?[-_ ]?v?4(-hmac-sha256)?|sigv4|aws_iam", re.IGNORECASE)
_OAUTH_1 = re.compile(r"oauth([-_ ]?1(\.0a?)?)?")
_AWS_HOST = re.compile(r"[/.](?P<service>[a-z0-9-]+)\.(?P<region>[a-z]{2}(-[a-z]+)+-\d+)\.amazonaws\.com\b")


def security_schemes(reader: Reader, server: str | None) -> dict[str, SecurityScheme]:
    """Relative token URLs are resolved against `server`."""
    at: Path = ("securityDefinitions",) if reader.is_swagger else ("components", "securitySchemes")
    owner = reader.root if reader.is_swagger else mapping(reader.root.get("components"))
    base = f"{server}/" if server and "://" in server else None
    nodes = {name: reader.follow(item, (*at, name))[0] for name, item in mapping(owner.get(at[-1])).items()}
    return {name: _scheme(node, base) for name, node in nodes.items()}


def aws_scheme(description: str, server: str | None, region: str | None, service: str | None) -> SecurityScheme:
    """A SigV4 scheme. A host such as `x.execute-api.eu-west-1.amazonaws.com` gives what is not named."""
    if host := _AWS_HOST.search(server or ""):
        region, service = region or host["region"], service or host["service"]
    return SecurityScheme("unsupported", description, declared="awsSigV4", region=region, service=service)


def requirements(reader: Reader, value: Any, at: Path, schemes: dict[str, SecurityScheme]) -> Security | None:
    if type(value) is not list:
        return None
    found = [{name: texts(scopes) for name, scopes in item.items()} for item in value if type(item) is dict]
    for name in sorted({name for alternative in found for name in alternative if name not in schemes}):
        message = f"The security scheme {name!r} is not defined."
        reader.findings.add("warning", (*at, "security"), message, "undefined_security_scheme", scheme=name)
    return found if found or not value else None


def _scheme(node: Node, base: str | None) -> SecurityScheme:
    def url(value: Any) -> str | None:
        return absolute(text(value).strip(), base) if text(value).strip() else None

    kind, description = text(node.get("type")).lower(), text(node.get("description"))
    location = _KEY_LOCATIONS.get(text(node.get("in")).lower())
    declared = text(node.get("scheme")).strip().lower() if kind == "http" else kind
    # API Gateway writes SigV4 as an API key in the Authorization header.
    if _SIGV4.fullmatch(declared) or _SIGV4.fullmatch(text(node.get("x-amazon-apigateway-authtype"))):
        return aws_scheme(description, base, None, None)
    if http_scheme := _HTTP_SCHEMES.get(declared):
        return SecurityScheme(http_scheme, description)
    if kind == "apikey" and location and text(node.get("name")):
        return SecurityScheme("apiKey", description, location, text(node["name"]))
    if kind == "openidconnect":
        return SecurityScheme("openIdConnect", description, discovery_url=url(node.get("openIdConnectUrl")))
    if kind == "mutualtls":
        return SecurityScheme("mutualTLS", description)
    if kind != "oauth2":
        declared = "oauth1" if _OAUTH_1.fullmatch(declared) else declared or kind
        return SecurityScheme("unsupported", description, declared=declared or None)
    flow = text(node.get("flow"))
    flows = {_SWAGGER_FLOWS.get(flow, flow): node} if flow else mapping(node.get("flows"))
    token_urls = {name: found for name, item in flows.items() if (found := url(mapping(item).get("tokenUrl")))}
    refresh_url = next(filter(None, (url(mapping(item).get("refreshUrl")) for item in flows.values())), None)
    by_code = mapping(flows.get("authorizationCode"))
    return SecurityScheme(
        "oauth2",
        description,
        token_urls=token_urls,
        refresh_url=refresh_url,
        authorization_url=url(by_code.get("authorizationUrl")),
        scopes=list(mapping(by_code.get("scopes"))),
    )
