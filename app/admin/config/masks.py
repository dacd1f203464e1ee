"""Credentials that were written into settings. `config` prints `***` for each, which in a file keeps the value."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from app.admin.config.remarks import Remarks
from app.admin.config.shapes import Config
from app.upstream.auth.masking import MASK, is_credential_name
from app.upstream.routing import holds_key
from ingest.common.values import Path, mapping

URLS = ("source", "baseUrl", "tokenUrl", "authorizationUrl", "url", "endpoint")
NOT_STORED = (
    f"`{MASK}` stands for a stored value, and the service has none that fits here. "
    "Write the value, or keep it in a secret and bind that."
)


class _Place(NamedTuple):
    at: Path
    holder: dict[str, Any]
    shown: str

    @property
    def value(self) -> Any:
        return self.holder[self.at[-1]]


def mask(config: dict[str, Any]) -> None:
    for place in _places(config):
        place.holder[place.at[-1]] = place.shown


def has_masks(config: Config) -> bool:
    return any(map(_is_masked, _places(msgspec.to_builtins(config))))


def unmasked(config: Config, stored: dict[str, Any], remarks: Remarks) -> Config:
    """Puts back what each mask stands for, from `stored`, the configuration that the service has."""
    given, known = msgspec.to_builtins(config), {place.at: place for place in _places(stored)}
    for place in filter(_is_masked, _places(given)):
        # The rest of a URL must be the same too, so that a key never follows it to another address.
        if (earlier := known.get(place.at)) and earlier.shown == place.value:
            place.holder[place.at[-1]] = earlier.value
        else:
            remarks.refuse(place.at, NOT_STORED, "masked_value")
    return msgspec.convert(given, Config)


def _is_masked(place: _Place) -> bool:
    return isinstance(place.value, str) and (place.value == MASK or f"={MASK}&" in f"{place.value}&")


def _places(config: dict[str, Any]) -> Iterator[_Place]:
    for domain, spec in config.get("specs", {}).items():
        yield from _in_settings(spec.get("settings"), ("specs", domain, "settings"))
        for name, collection in spec.get("collections", {}).items():
            at = "specs", domain, "collections", name
            yield from _in_urls(collection, at)
            yield from _in_urls(collection.get("credential"), (*at, "credential"))
            yield from _in_settings(collection.get("settings"), (*at, "settings"))
    for path, mount in config.get("mounts", {}).items():
        own = mapping(mount.get("config"))
        yield from _in_settings(own, ("mounts", path, "config"))
        yield from _in_named(own.get("providerConfig"), ("mounts", path, "config", "providerConfig"))


def _in_settings(given: Any, at: Path) -> Iterator[_Place]:
    settings = mapping(given)
    yield from _in_urls(settings, at)
    yield from _in_named(settings.get("headers"), (*at, "headers"))
    yield from (_Place((*at, "cookies", name), settings["cookies"], MASK) for name in mapping(settings.get("cookies")))
    for label, binding in mapping(settings.get("auth")).items():
        yield from _in_urls(binding, (*at, "auth", label))


def _in_named(given: Any, at: Path) -> Iterator[_Place]:
    """Finds the values whose names look like a credential's, at any depth."""
    for index, item in enumerate(given if type(given) is list else ()):
        yield from _in_named(item, (*at, str(index)))
    yield from _in_urls(given, at)
    for name, value in mapping(given).items():
        if is_credential_name(name) and type(value) is not bool:
            yield _Place((*at, name), given, MASK)
        else:
            yield from _in_named(value, (*at, name))


def _in_urls(given: Any, at: Path) -> Iterator[_Place]:
    for name in URLS:
        if isinstance(url := mapping(given).get(name), str) and "?" in url:
            start, _, query = url.partition("?")
            pairs = (f"{pair.partition('=')[0]}={MASK}" if holds_key(pair) else pair for pair in query.split("&"))
            yield _Place((*at, name), given, f"{start}?{'&'.join(pairs)}")
