"""swag2mcp.yaml: the settings that have a counterpart here, and the names of those that have none."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import yaml
from msgspec import Struct

from app.core.errors import invalid
from ingest.load.mistakes import yaml_stray

RATE_LIMIT = "Calls are not limited unless you set `rateLimit` on a spec or a key."
MOCK = "For mock replies, use `specbridge set SPEC --mock`."
COOKIE = "A cookie goes with every call to its spec."
REDIRECTS = "Up to five redirects are followed."
ADVICE = {
    "mcp": "MCP is at /~mcp and in `specbridge mcp`, with keys from `specbridge key create`.",
    "disable_ratelimiter": RATE_LIMIT,
    "rate_limit_interval": RATE_LIMIT,
    "global_rate_limit": RATE_LIMIT,
    "mock_enabled": MOCK,
    "mock_auth": MOCK,
    "base_mock_url": MOCK,
    "tags": "To show a caller only some specs, use `specbridge key create --spec`.",
    "title": "The title is the document's own, or `llm_title`.",
    "follow_redirects": REDIRECTS,
    "max_redirects": REDIRECTS,
    "max_response_size": "Use SPECBRIDGE_INLINE_REPLY_BYTES.",
    "random": "Requests do not imitate a browser.",
    "bypass": "Remove `network` from a spec that needs no proxy.",
    **dict.fromkeys(("domain", "path", "secure", "http_only"), COOKIE),
}


class Cookie(Struct):
    name: str
    value: str = ""


class Proxy(Struct):
    url: str = ""
    username: str = ""
    password: str = ""


class HttpClient(Struct):
    headers: dict[str, str] = {}
    cookies: list[Cookie] = []
    user_agent: str = ""
    timeout: str = ""
    proxy: Proxy | None = None


class Auth(Struct):
    type: str = "none"
    config: dict[str, Any] = {}


class Level(Struct, kw_only=True):
    """What a spec and a collection both have."""

    llm_title: str = ""
    llm_instruction: str = ""
    base_url: str = ""
    disable: bool = False
    http_client: HttpClient = msgspec.field(default_factory=HttpClient)


class Collection(Level, kw_only=True):
    location: str


class Spec(Level, kw_only=True):
    domain: str
    collections: list[Collection] = []
    auth: Auth = msgspec.field(default_factory=Auth)


class Config(Struct):
    specs: list[Spec]
    http_client: HttpClient = msgspec.field(default_factory=HttpClient)


class Note(Struct, frozen=True):
    setting: str
    message: str


class TextLoader(yaml.SafeLoader):
    """Keeps scalars as they are written, so that the password 0123 is not the number 83."""

    yaml_implicit_resolvers = {
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


def read_config(file: Path) -> tuple[Config, list[Note]]:
    """Reads the file, and returns it with a note for each setting that has no counterpart here."""
    content = file.read_bytes()
    try:
        written = _tidied(yaml.load(content, TextLoader))
        config = msgspec.convert(written, Config, strict=False)
    except yaml.MarkedYAMLError as error:
        # Without the line itself, which may hold a credential.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        stray = yaml_stray(content.decode(json.detect_encoding(content), "replace"), line)
        raise invalid(f"{file}: {stray}" if stray else f"{file}:{line}: broken YAML: {error.problem}.") from None
    except (yaml.YAMLError, msgspec.ValidationError, RecursionError) as error:
        raise invalid(f"{file} is not a swag2mcp configuration: {error}.") from None
    return config, list(_left_behind(written, config, ""))


def _tidied(value: Any, key: object = None) -> Any:
    """Tidies the settings: an empty one counts as absent, and a flag may be written in any of YAML's ways."""
    if isinstance(value, dict):
        return {name: _tidied(item, name) for name, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_tidied(item) for item in value]
    return (
        yaml.SafeLoader.bool_values.get(value.lower(), value) if key == "disable" and isinstance(value, str) else value
    )


def _left_behind(written: Any, read: Any, at: str) -> Iterator[Note]:
    if isinstance(read, list):
        for index, (given, item) in enumerate(zip(written, read, strict=True)):
            yield from _left_behind(given, item, f"{at}[{item.domain if isinstance(item, Spec) else index}]")
    elif isinstance(read, Struct):
        for name, given in written.items():
            setting = f"{at}.{name}".removeprefix(".")
            if name in read.__struct_fields__:
                yield from _left_behind(given, getattr(read, name), setting)
            else:
                yield Note(setting, ADVICE.get(name, "There is no such setting here."))
