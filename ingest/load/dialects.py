"""Which kind of description a file is."""

import re
from typing import Any, Literal

from msgspec import Struct

from ingest.common.excerpts import shorten
from ingest.common.values import mapping, text
from ingest.rows import IngestError

_ACCEPTED = "Specbridge reads Swagger 2.0, OpenAPI 3.0 to 3.2 and Postman 2.0 or 2.1 collections."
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


def detect(root: Any) -> Dialect:
    document = mapping(root)
    openapi, swagger = text(document.get("openapi")).strip(), text(document.get("swagger")).strip()
    if re.match(r"3(\.|$)", openapi):
        return Dialect("openapi", shorten(openapi, 20))
    if re.match(r"2(\.|$)", swagger):
        return Dialect("swagger", "2.0")
    if type(document.get("item")) is list and "info" in document:
        return Dialect("postman", "2.0" if "v2.0" in text(mapping(document["info"]).get("schema")) else "2.1")
    raise IngestError(f"{_what_it_is(document, openapi or swagger)} {_ACCEPTED}")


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


def _what_it_is(document: dict[str, Any], version: str) -> str:
    if "asyncapi" in document:
        return "This is an AsyncAPI document, which describes messages rather than HTTP operations."
    if "swaggerVersion" in document:
        return "This is a Swagger 1.x document. Convert it to Swagger 2.0 or later."
    if "requests" in document and ("order" in document or "id" in document):
        return "This is a Postman v1 collection. Export it again as Collection v2.1."
    if "_postman_variable_scope" in document:
        return "This is a Postman environment. Upload the collection that uses it."
    if "discoveryVersion" in document:
        return "This is a Google Discovery document. Convert it to OpenAPI."
    if version:
        return f"The document's version, {shorten(version, 20)!r}, is not supported under that key."
    if "paths" in document:
        return "The document has paths but no version. Add one at its top, such as `openapi: 3.0.3`."
    return "The file is not an API description: it has no `openapi` or `swagger` version at its top."
