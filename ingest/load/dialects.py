"""Which kind of description a file is."""

import re
from collections.abc import Callable
from typing import Any, Literal

from msgspec import Struct

from ingest.common.excerpts import listing, shorten
from ingest.common.values import mapping, sequence, text
from ingest.load.mistakes import misread, not_readable, other_format
from ingest.rows import IngestError

_TELLING_KEYS = {
    "asyncapi": "asyncapi",
    "swaggerVersion": "swagger_1",
    "_postman_variable_scope": "postman_environment",
    "discoveryVersion": "google_discovery",
    "__export_format": "insomnia",
}
_JSON_MARKERS = [
    re.compile(r'"openapi"\s*:\s*"?3'),
    re.compile(r'"swagger"\s*:\s*"?2'),
    re.compile(r'"_postman_id"|postman\.com/(json/collection|collection/json)/v2'),
]
_YAML_MARKER = re.compile(r"""^["']?(openapi|swagger)["']?[ \t]*:[ \t]*["']?\d""", re.MULTILINE)
_PROSE_AND_CODE = re.compile(r"\.(md|mdx|markdown|rst|adoc|html?|py|js|ts|sh|bak|orig|swp)$|~$", re.IGNORECASE)


class Dialect(Struct, frozen=True):
    family: Literal["swagger", "openapi", "postman"]
    version: str
    """As the document gives it: `3.0.3`."""

    @property
    def release(self) -> str:
        """The newest known minor version that is not newer than the document's: `3.0`."""
        if self.family != "openapi":
            return "2.0"
        minor = re.match(r"3\.(\d)", self.version)
        return f"3.{min(int(minor[1]), 2)}" if minor else "3.0"


def detect(root: Any, content: Callable[[], str] = str) -> Dialect:
    """`content` gives the text that `root` was parsed from, which may show why it is no description."""
    document = mapping(root)
    openapi, swagger = text(document.get("openapi")).strip(), text(document.get("swagger")).strip()
    if re.match(r"3(\.|$)", openapi):
        return Dialect("openapi", shorten(openapi, 20))
    if re.match(r"2(\.|$)", swagger):
        return Dialect("swagger", "2.0")
    if type(document.get("item")) is list and "info" in document:
        return Dialect("postman", "2.0" if "v2.0" in text(mapping(document["info"]).get("schema")) else "2.1")
    raise _refusal(root, openapi or swagger, content())


def unwrapped(root: Any) -> Any:
    """Postman's own API serves a collection inside `{"collection": ...}`."""
    inner = mapping(mapping(root).get("collection"))
    return inner if "item" in inner and "info" in inner else root


def may_be_description(name: str) -> bool:
    base = name.rpartition("/")[2]
    return not base.startswith(".") and not _PROSE_AND_CODE.search(base)


def looks_like_description(content: str) -> bool:
    """Judged without parsing, which is quick and also recognises a broken one."""
    if re.match(r"\s*\{", content):
        return any(marker.search(content) for marker in _JSON_MARKERS)
    return bool(_YAML_MARKER.search(content))


def _refusal(root: Any, version: str, content: str) -> IngestError:
    document = mapping(root)
    if name := _format_of(document):
        return other_format(name)
    if version:
        shown = shorten(version, 20)
        what = f"The document's version, {shown!r}, is not supported under that key."
        return not_readable(what, "unsupported_version", version=shown)
    if mistake := misread(content):
        return mistake
    if "paths" in document:
        what = "The document has paths but no version. Add one at its top, such as `openapi: 3.0.3`."
    elif type(root) is str and looks_like_description(root):
        what = "The whole document is inside one quoted string. Save it without encoding it a second time."
    elif any(map(_has_version, [*document.values(), *sequence(root)])):
        what = "The document is wrapped in another object or list. Upload just the part that has the version."
    else:
        keys = f", which has {listing(document)}" if document else ""
        what = f"The file is not an API description: there is no `openapi` or `swagger` version at its top{keys}."
    return not_readable(what, "not_a_description")


def _has_version(value: Any) -> bool:
    return any(text(mapping(value).get(key))[:1].isdigit() for key in ("openapi", "swagger"))


def _format_of(document: dict[str, Any]) -> str | None:
    if "requests" in document and ("order" in document or "id" in document):
        return "postman_1"
    if "entries" in mapping(document.get("log")):
        return "har"
    if "insomnia.rest" in text(document.get("type")):
        return "insomnia"
    if document.get("type") == "collection" or "brunoConfig" in document:
        return "bruno"
    return next((name for key, name in _TELLING_KEYS.items() if key in document), None)
