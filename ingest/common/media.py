"""Choosing among media types."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

JSON = "application/json"
FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"
BYTES = "application/octet-stream"

Kind = Literal["json", "form", "multipart", "text", "xml", "other", "binary"]
_PREFERENCE = ("json", "form", "multipart", "text", "xml", "other", "binary")
_WELL_FORMED = re.compile(r"[\w.+*!#$&^-]+/[\w.+*!#$&^-]+( *;[ -~]*)?", re.ASCII)
_TEXTUAL = re.compile(r"^text/|yaml|ndjson|jsonl|json-seq|graphql|javascript|sql|jwt|csv")
_BINARY = re.compile(r"^(image|audio|video|font)/|octet-stream|binary|pdf|zip|[/-]tar$|protobuf|msgpack|cbor|officedoc")
_WILDCARDS = {"text/*": "text/plain", "multipart/*": MULTIPART, "application/*+xml": "application/xml"}


def essence(media_type: str) -> str:
    return media_type.partition(";")[0].strip().lower()


@lru_cache(maxsize=1024)
def is_well_formed(media_type: str) -> bool:
    return bool(_WELL_FORMED.fullmatch(media_type))


@lru_cache(maxsize=1024)
def kind(media_type: str) -> Kind:
    name = essence(media_type)
    if name in ("*/*", "application/*") or re.search(r"[/+]json$|/x-amz-json", name):
        return "json"
    if name == FORM:
        return "form"
    if name.startswith("multipart/"):
        return "multipart"
    if _BINARY.search(name):
        return "binary"
    if name.endswith(("/xml", "+xml")):
        return "xml"
    return "text" if _TEXTUAL.search(name) else "other"


def preferred(media_types: Iterable[str]) -> str | None:
    """JSON, then form, multipart, text, XML and bytes. Among equals, the first."""
    choices = list(media_types)
    return choices[0] if len(choices) == 1 else min(choices, key=_rank, default=None)


def concrete(media_type: str) -> str:
    """What to put in Content-Type when the document allows a range, or wrote something that is no media type."""
    if not is_well_formed(media_type):
        return JSON
    if "*" not in essence(media_type):
        return media_type
    return JSON if kind(media_type) == "json" else _WILDCARDS.get(essence(media_type), BYTES)


@lru_cache(maxsize=1024)
def _rank(media_type: str) -> tuple[bool, int, bool, bool, bool]:
    name = essence(media_type)
    # Where JSON Patch is one choice of several, they often share a schema that only describes the others.
    is_patch = name == "application/json-patch+json"
    return not is_well_formed(media_type), _PREFERENCE.index(kind(media_type)), "*" in name, name != JSON, is_patch
