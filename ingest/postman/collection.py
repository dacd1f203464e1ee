"""Reads Postman collections 2.0 and 2.1. Every request is an operation. Scripts are never run."""

import re
from collections import ChainMap, Counter
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ingest.common.arguments import (
    HEADER_NAME,
    METHOD,
    RESERVED_HEADERS,
    TRANSPORT_HEADERS,
    credential_keys,
    match_placeholders,
    name_arguments,
    without_credentials,
)
from ingest.common.findings import Findings
from ingest.common.names import unique
from ingest.common.values import Path, mapping, sequence, text
from ingest.load.dialects import Dialect
from ingest.model import Document, Operation, Outline, Security, SecurityScheme
from ingest.openapi.security import aws_scheme
from ingest.postman.requests import Address, header_type, read_address, read_body, read_parameters, read_responses
from ingest.postman.values import Variables, pairs, prose, substitute, variables_of

_OAUTH_FLOWS = {"client_credentials": "clientCredentials", "password_credentials": "password"}
# By the first word of a written-out Authorization header. With any other word, the whole header is the secret.
_HEADER_KINDS = {kind: kind for kind in ("bearer", "basic", "digest", "hawk", "ntlm", "negotiate")} | {
    "aws4-hmac-sha256": "awsv4"
}
_WORD_BEFORE_KEY = re.compile(r"([A-Za-z][A-Za-z-]{1,19}) \S+")


class _Folder(Struct):
    """What a request inherits."""

    name: str
    variables: Variables
    auth: dict[str, Any]

    def enter(self, item: dict[str, Any], name: str, auth: Any) -> "_Folder":
        inherits = mapping(auth).get("type") in (None, "inherit")
        variables = ChainMap(own, self.variables) if (own := variables_of(item)) else self.variables
        return _Folder(name, variables, self.auth if inherits else auth)


def read_postman(root: dict[str, Any], dialect: Dialect, findings: Findings) -> Document:
    collection = _Collection(findings)
    collection.read_items(root, (), _Folder("", {}, {}).enter(root, "", root.get("auth")))
    operations, info = collection.operations, mapping(root.get("info"))
    uses = Counter(server for operation in operations for server in operation.servers)
    servers = [server for server, _ in uses.most_common(1)]
    # A request whose address is unknown must not be sent to the host of another.
    if not all(operation.servers for operation in operations):
        servers = []
    for operation in operations:
        operation.servers = [] if operation.servers == servers else operation.servers
    outline = Outline(
        title=text(info.get("name")).strip(),
        dialect=f"{dialect.family} {dialect.version}",
        version=text(info.get("version")),
        description=prose(info.get("description")),
        servers=servers,
        security_schemes=collection.schemes,
    )
    return Document(outline, operations, {}, collection.tag_descriptions, [])


class _Collection:
    def __init__(self, findings: Findings) -> None:
        self.operations: list[Operation] = []
        self.schemes: dict[str, SecurityScheme] = {}
        self.tag_descriptions: dict[str, str] = {}
        self._findings = findings
        self._scheme_names: dict[str, str] = {}

    def read_items(self, owner: dict[str, Any], owner_at: Path, folder: _Folder) -> None:
        for index, item in enumerate(map(mapping, sequence(owner.get("item")))):
            at, name = (*owner_at, "item", str(index)), text(item.get("name")).strip()
            if type(item.get("request")) in (dict, str):
                self.operations.append(self._operation(item, at, folder))
            elif type(item.get("item")) is list:
                self.tag_descriptions.setdefault(_tag(name), prose(item.get("description")))
                self.read_items(item, at, folder.enter(item, name, item.get("auth")))
            else:
                message = "The item has neither a `request` nor a list of items, so it is left out."
                self._findings.add("error", at, message, "invalid_operation")

    def _operation(self, item: dict[str, Any], at: Path, folder: _Folder) -> Operation:
        request = mapping(item["request"]) or {"url": item["request"]}
        name = text(item.get("name")).strip()
        scope = folder.enter(item, folder.name or name, request.get("auth"))
        method = text(request.get("method")).strip().upper() or "GET"
        if not METHOD.fullmatch(method):
            message = f"{method!r} cannot be an HTTP method. GET is used."
            self._findings.add("error", (*at, "request", "method"), message, "invalid_operation")
            method = "GET"
        if not request.get("url"):
            message = "The request has no URL, so its path is `/`."
            self._findings.add("warning", (*at, "request"), message, "invalid_operation")
        address = read_address(request.get("url"), scope.variables)
        headers = pairs(request.get("header"))
        security = self._security(scope, address, headers)
        asked: dict[str, dict[str, Any]] = {}
        for header in headers:
            if HEADER_NAME.fullmatch(header["key"]) and not (header.get("disabled") and header["key"].lower() in asked):
                asked[header["key"].lower()] = header
        own = [header for key, header in asked.items() if key not in RESERVED_HEADERS | TRANSPORT_HEADERS]
        declared = address.parameters + read_parameters(own, "header", scope.variables)
        parameters = match_placeholders(address.path, declared, self._findings, at)
        responses = read_responses(item.get("response"))
        return Operation(
            method=method,
            path=address.path,
            summary=name,
            description=prose(request.get("description")) or prose(item.get("description")),
            tags=list(filter(None, [_tag(scope.name)])),
            parameters=name_arguments(without_credentials(parameters, credential_keys(security or [], self.schemes))),
            body=read_body(request.get("body"), header_type(headers, "content-type"), scope.variables),
            responses=responses,
            accept=header_type(headers, "accept") or None,
            servers=[address.server] if address.server else [],
            security=security,
        )

    def _security(self, scope: _Folder, address: Address, headers: list[dict[str, Any]]) -> Security | None:
        kind = text(scope.auth.get("type"))
        written = [h for h in headers if h["key"].lower() == "authorization" and not h.get("disabled")]
        settings = {e["key"]: substitute(text(e.get("value")), scope.variables) for e in pairs(scope.auth.get(kind))}
        if kind in ("", "noauth"):
            if not written:
                return [] if kind else None
            settings = {"value": text(written[0].get("value"))}
            kind = _HEADER_KINDS.get(settings["value"].partition(" ")[0].lower(), "apikey")
        scheme = _scheme(kind, settings, address.server)
        key = repr(replace(scheme, description=""))
        name = self._scheme_names.get(key)
        if name is None:
            name = unique(scheme.name if scheme.type == "apiKey" and scheme.name else kind, self.schemes)
            self.schemes[name], self._scheme_names[key] = scheme, name
        return [{name: settings.get("scope", "").split()}]


def _scheme(kind: str, settings: dict[str, str], server: str | None) -> SecurityScheme:
    """Only how the credential is sent. Any value that the collection holds for it is never used."""
    match kind:
        case "jwt" if settings.get("addTokenTo") == "queryParam":
            return SecurityScheme("apiKey", "", "query", settings.get("queryParamKey") or "token")
        case "bearer" | "jwt":
            return SecurityScheme("bearer")
        case "basic":
            return SecurityScheme("basic")
        case "digest":
            return SecurityScheme("digest")
        case "apikey":
            name = settings.get("key") or "Authorization"
            word = _WORD_BEFORE_KEY.fullmatch(settings.get("value", ""))
            description = f"The collection sends `{word[1]} <key>`." if word else ""
            return SecurityScheme("apiKey", description, "query" if settings.get("in") == "query" else "header", name)
        case "oauth2":
            flow = _OAUTH_FLOWS.get(settings.get("grant_type", ""), "authorizationCode")
            url = settings.get("accessTokenUrl", "")
            token_urls = {flow: url} if url and "{{" not in url else {}
            if settings.get("addTokenTo") == "queryParams":
                return SecurityScheme("oauth2", "", "query", "access_token", token_urls)
            return SecurityScheme("oauth2", token_urls=token_urls)
    description = f"Postman's {kind} authentication."
    if kind == "awsv4":
        known = {key: value for key, value in settings.items() if value and "{{" not in value}
        return aws_scheme(description, server, known.get("region"), known.get("service"))
    return SecurityScheme("unsupported", description, declared=kind.lower())


def _tag(name: str) -> str:
    """As swag2mcp spells it, so that tag ids agree, but with letters outside ASCII kept."""
    return re.sub(r"[\x00-/:-`{-\x7f]", "-", name.lower()).strip("-")
