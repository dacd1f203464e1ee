"""OpenAPI documents in JSON, read without the product's code so that its counts can be checked."""

import json
import random
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from msgspec import Struct
from msgspec.structs import replace

METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace")
ANY_METHOD = "x-amazon-apigateway-any-method"
ANY_METHODS = ("get", "put", "post", "delete", "patch")
SEED = 1
COMPONENT = re.compile(r'"#/components/\w+/')


class Document(Struct, frozen=True):
    file: Path
    domain: str
    name: str
    size: int
    operations: int
    summaries: list[str]


def survey(directory: Path, every: int) -> list[Document]:
    """The APIs.guru directory in a shuffled order that never changes. Each provider is a spec."""
    root = next(folder for folder in (directory / "package" / "api", directory / "api", directory) if folder.is_dir())
    files = sorted(root.rglob("*.json"))
    random.Random(SEED).shuffle(files)
    return [_document(file, file.relative_to(root)) for file in files[::every]]


def copy_of(documents: list[Document], number: int) -> list[Document]:
    """The same documents under other domains."""
    return [replace(document, domain=f"{document.domain}-copy{number}") for document in documents]


def operations_of(document: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for path, item in document.get("paths", {}).items():
        if not path.startswith("x-"):
            whole = _followed(document, item)
            if ANY_METHOD in whole:
                whole = dict.fromkeys(ANY_METHODS, whole[ANY_METHOD]) | whole
            yield from (whole[method] for method in METHODS if method in whole)


def multiplied(content: bytes, times: int) -> bytes:
    """Each copy of the operations has its own paths, ids and components."""
    document = json.loads(content)
    copied = json.dumps({part: document[part] for part in ("paths", "components")})
    document["paths"], document["components"] = {}, {}
    for number in range(times):
        prefix = f"copy{number}"
        copy = json.loads(COMPONENT.sub(rf"\g<0>{prefix}-", copied))
        for operation in operations_of(copy):
            operation["operationId"] = f"{prefix}-{operation['operationId']}"
        document["paths"] |= {f"/{prefix}{path}": item for path, item in copy["paths"].items()}
        for kind, components in copy["components"].items():
            renamed = {f"{prefix}-{name}": component for name, component in components.items()}
            document["components"].setdefault(kind, {}).update(renamed)
    # Webhooks are not operations, and would still refer to the old names.
    document.pop("x-webhooks", None)
    return json.dumps(document, separators=(",", ":")).encode()


def _document(file: Path, place: Path) -> Document:
    content = file.read_bytes()
    operations = list(operations_of(json.loads(content)))
    summaries = [operation["summary"] for operation in operations if operation.get("summary")]
    domain = re.sub("[^a-z0-9]+", "-", place.parts[0].removesuffix(".json").lower())[:50]
    return Document(file, domain, "-".join(place.parts), len(content), len(operations), summaries)


def _followed(document: dict[str, Any], item: dict[str, Any]) -> dict[str, Any]:
    """A path item may be a reference to another."""
    if "$ref" not in item:
        return item
    target = document
    for step in item["$ref"].split("/")[1:]:
        target = target[unquote(step).replace("~1", "/").replace("~0", "~")]
    return _followed(document, target) | item
