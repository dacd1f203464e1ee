"""One swag2mcp spec as settings and secrets."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

import msgspec

from app.cli.swag2mcp.config import Collection, HttpClient, Level, Note, Proxy, Spec
from app.upstream.auth.masking import is_credential_name

Patch = dict[str, Any]

VARIABLE = re.compile(r"\$\((\w+)\)")
SPAN = re.compile(r"(\d+(?:\.\d*)?|\.\d+)(ms|s|m|h)")
SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
PROXY_URL = re.compile(r"(https?://)(?:(.*)@)?([^/@]+)/?", re.IGNORECASE)
LONGEST_TITLE = 200

CLIENT = ("client_id", "client_secret")
LOGIN = ("username", "password")
# swag2mcp's type: ours, and the fields that make up the secret. One field alone is stored as plain text.
AUTH_TYPES = {
    "basic": ("basic", LOGIN),
    "digest": ("digest", LOGIN),
    "bearer": ("bearer", ("token",)),
    "api-key": ("apiKey", ("value",)),
    "oauth2-cc": ("oauth2", CLIENT),
    "oauth2-pwd": ("oauth2", CLIENT + LOGIN),
    "openid-connect": ("openIdConnect", CLIENT),
    "hmac": ("hmac", ("api_key", "secret_key")),
}
BINDING_FIELDS = {
    "key": "name",
    "in": "in",
    "token_url": "tokenUrl",
    "issuer": "issuer",
    "request_format": "requestFormat",
}


class Unset(Exception):
    """A `$(NAME)` whose variable is not in the environment."""


class Translation:
    """Translates one spec's settings, and collects `secrets` and `notes` on the way."""

    def __init__(self, spec: Spec, shared: HttpClient, environment: Mapping[str, str]) -> None:
        self.secrets: dict[str, str] = {}
        self.notes: list[Note] = []
        self._spec = spec
        self._shared = shared
        self._environment = environment
        self._at = f"specs[{spec.domain}]"
        self._bound: set[str] = set()

    def spec_settings(self) -> Patch:
        """Translates the spec's own settings. Call it first: a header that is secret here must be so in collections."""
        levels = [("http_client", self._shared), (f"{self._at}.http_client", self._spec.http_client)]
        settings = _plain(self._spec) | self._client_settings(levels, "")
        if binding := self._credential():
            settings["auth"]["default"] = binding
        return _without_empty(settings)

    def collection_settings(self, collection: Collection, document_title: str) -> Patch:
        index = self._spec.collections.index(collection)
        levels = [(f"{self._at}.collections[{index}].http_client", collection.http_client)]
        settings = _plain(collection) | self._client_settings(levels, f"-{index + 1}")
        # Here a collection inherits its spec's title and replaces its instructions. swag2mcp keeps them apart.
        if self._spec.llm_title and not collection.llm_title:
            settings["llmTitle"] = document_title[:LONGEST_TITLE]
        if collection.llm_instruction:
            settings["instructions"] = f"{self._spec.llm_instruction}\n\n{collection.llm_instruction}".strip()
        return _without_empty(settings)

    def _client_settings(self, levels: list[tuple[str, HttpClient]], suffix: str) -> Patch:
        """Merges the `http_client` settings of several levels. The last level wins."""
        settings: Patch = {"headers": {}, "cookies": {}, "auth": {}}
        fixed: dict[tuple[str, str], tuple[str, str]] = {}
        for at, client in levels:
            headers = ({"User-Agent": client.user_agent} if client.user_agent else {}) | client.headers
            fixed |= {("header", name.title()): (f"{at}.headers.{name}", text) for name, text in headers.items()}
            fixed |= {("cookie", each.name): (f"{at}.cookies.{each.name}", each.value) for each in client.cookies}
            if client.timeout:
                settings["timeout"] = self._seconds(f"{at}.timeout", client.timeout)
            if client.proxy and client.proxy.url:
                settings["network"] = self._network(f"{at}.proxy", client.proxy, f"proxy{suffix}")
        for (location, name), (at, text) in fixed.items():
            label = f"{location}-{name.lower() if location == 'header' else name}"
            if text and (VARIABLE.fullmatch(text) or is_credential_name(name) or label in self._bound):
                self._bound.add(label)
                secret = self._store(at, label + suffix, {"value": text})
                settings["auth"][label] = _binding(secret, "apiKey") | {"in": location, "name": name, "always": True}
            else:
                settings[f"{location}s"][name] = text
        return settings

    def _seconds(self, at: str, text: str) -> float | None:
        seconds = sum(float(number) * SECONDS[unit] for number, unit in SPAN.findall(text))
        if seconds and not SPAN.sub("", text):
            return seconds
        self.notes.append(Note(at, "It is not a span such as 30s, so the service's own timeout applies."))
        return None

    def _network(self, at: str, proxy: Proxy, label: str) -> Patch | None:
        try:
            parts = PROXY_URL.fullmatch(self._value(proxy.url))
        except Unset as variable:
            self.notes.append(Note(at, f"{variable} is not set, so calls use no proxy. Set it and import again."))
            return None
        if parts is None:
            self.notes.append(Note(at, "Only HTTP and HTTPS proxies are supported, so calls use no proxy."))
            return None
        username, _, password = (parts[2] or "").partition(":")
        login = {"username": proxy.username or unquote(username), "password": proxy.password or unquote(password)}
        return {
            "proxy": parts[1] + parts[3],
            "proxySecret": self._store(at, label, login) if login["username"] else None,
        }

    def _credential(self) -> Patch | None:
        at, config = f"{self._at}.auth", dict(self._spec.auth.config)
        kind = self._spec.auth.type.replace("_", "-").lower()
        if kind not in AUTH_TYPES:
            if kind not in ("none", ""):
                advice = (
                    f"Store a token with `specbridge secret set`, then `specbridge set {self._spec.domain} --secret`."
                )
                self.notes.append(Note(at, f"There is no credential type `{kind}` here. {advice}"))
            return None
        our_type, secret_fields = AUTH_TYPES[kind]
        parts = {name: str(config.pop(name)) for name in secret_fields if name in config}
        try:
            details = self._details(our_type, config)
        except Unset as variable:
            self.notes.append(Note(at, f"{variable} is not set, so calls have no credential. Set it and import again."))
            return None
        self.notes += [Note(f"{at}.config.{name}", f"The type `{kind}` has no such setting here.") for name in config]
        if not any(parts.values()):
            self.notes.append(Note(at, f"It gives no {' or '.join(secret_fields)}, so calls have no credential."))
            return None
        return _binding(self._store(at, "auth", parts), our_type) | details

    def _details(self, our_type: str, config: dict[str, Any]) -> Patch:
        """Translates the fields of a binding, and removes from `config` those that it used."""
        details: Patch = {
            ours: self._value(str(config.pop(theirs))) or None
            for theirs, ours in BINDING_FIELDS.items()
            if theirs in config
        }
        if our_type in ("oauth2", "openIdConnect"):
            scopes = config.pop("scopes", [])
            details["scopes"] = (
                [self._value(str(s)) for s in scopes] if isinstance(scopes, list) else str(scopes).split()
            )
        options = config.get("options")
        if our_type == "hmac" and isinstance(options, dict):
            config |= {f"options.{name}": value for name, value in config.pop("options").items()}
            if str(config.get("options.recv_window")).isdecimal():
                details["recvWindow"] = int(config.pop("options.recv_window")) or None
        return details

    def _store(self, at: str, label: str, parts: dict[str, str]) -> str:
        """Returns the secret's name. It is bound even without a value, so that no call goes out without it."""
        name = f"{self._spec.domain}-{label}"
        try:
            values = {part: self._value(text) for part, text in parts.items()}
        except Unset as variable:
            advice = f"Set it and import again, or use `specbridge secret set {name}`."
            self.notes.append(Note(at, f"{variable} is not set, so the secret {name} was not stored. {advice}"))
        else:
            is_plain = values.keys() in ({"value"}, {"token"})
            self.secrets[name] = next(iter(values.values())) if is_plain else msgspec.json.encode(values).decode()
        return name

    def _value(self, text: str) -> str:
        variable = VARIABLE.fullmatch(text)
        if variable and not self._environment.get(variable[1]):
            raise Unset(variable[1])
        return self._environment[variable[1]] if variable else text


def _plain(level: Level) -> Patch:
    return {
        "baseUrl": level.base_url,
        "llmTitle": level.llm_title,
        "instructions": level.llm_instruction,
        "disabled": level.disable or None,
    }


def _binding(secret: str, kind: str) -> Patch:
    """A patch that leaves nothing of an earlier import's binding."""
    cleared = ("origins", "tokenOrigins", "scopes", "recvWindow", *BINDING_FIELDS.values())
    return dict.fromkeys(cleared) | {"secret": secret, "type": kind}


def _without_empty(settings: Patch) -> Patch:
    """Drops empty settings, except `disabled`, so that importing again can also enable a spec."""
    return {name: value for name, value in settings.items() if value or name == "disabled"}
