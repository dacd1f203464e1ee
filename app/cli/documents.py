"""Sending a document, from a file or a URL, to the service."""

import io
import re
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote, urlsplit
from uuid import uuid4

from msgspec import Struct

from app.admin.folders import documents_at, domain_for
from app.cli.client import Client, Query
from app.cli.inputs import URL
from app.cli.output import progress
from app.cli.reports import SECURITY_POINTER, SERVER_POINTERS
from app.core.errors import invalid
from ingest.load.files import pack
from ingest.load.parse import decode
from ingest.rows import IngestError, Limits

# File names that say nothing of the API, for which a URL's host is the better name.
GENERIC_NAME = re.compile(
    r"|openapi\d*|swagger|api|api-docs|docs?|spec|schema|index|swagger-ui|redoc|scalar|v[\d.]+", re.IGNORECASE
)


class Document(Struct):
    domain: str
    place: Path | str
    """A file, or a URL."""


def documents_in(source: str) -> list[Document]:
    """Lists the documents that a file, a folder or a URL stands for."""
    if URL.match(source):
        return [Document(_domain_of(source), source)]
    path = Path(source)
    if not path.exists():
        raise invalid("There is no such file or folder. Give a path, or a URL that starts with https://.")
    if found := documents_at(path):
        return [Document(document.domain, document.file) for document in found]
    raise invalid("The folder holds no API description. Name the file itself to see what is wrong with it.")


def _domain_of(url: str) -> str:
    try:
        parts = urlsplit(url)
    except ValueError:
        raise invalid("That is not a whole http or https URL.") from None
    stem = PurePosixPath(unquote(parts.path)).stem
    return domain_for((parts.hostname or "") if GENERIC_NAME.fullmatch(stem) else stem)


def send(client: Client, document: Document, fields: Query, overlays: Sequence[str] = ()) -> Any:
    """Uploads a document and returns the report. A file gets the collection name that `serve` would give it."""
    given = {"domain": document.domain} | {name: value for name, value in fields.items() if value is not None}
    if isinstance(document.place, str):
        with progress(f"Fetching {document.place}"):
            return _post(client, {"url": document.place, **given}, b"", overlays, lambda _: None)
    source, name = pack(document.place), document.place.name
    query = {"name": "".join(filter(str.isprintable, name)), "entry": source.entry, **given}
    with progress(name, len(source.content)) as advance:
        return _post(client, query, source.content, overlays, advance)


def _post(client: Client, query: Query, content: bytes, overlays: Sequence[str], advance: Callable[[int], None]) -> Any:
    if not overlays:
        return client.send_file("/admin/specs", io.BytesIO(content), query, advance)
    boundary, body = uuid4().hex, io.BytesIO()
    for name, part in [*([("file", content)] if content else []), *(("overlay", each.encode()) for each in overlays)]:
        body.write(f'--{boundary}\r\nContent-Disposition: form-data; name="{name}"; filename="{name}"\r\n\r\n'.encode())
        body.writelines([part, b"\r\n"])
    body.write(f"--{boundary}--\r\n".encode())
    return client.send_file("/admin/specs", body, query, advance, f"multipart/form-data; boundary={boundary}")


def read_overlays(files: Sequence[Path]) -> list[str]:
    """Gives their texts. A mistake is found here, where the file has a name."""
    texts = []
    for file in files:
        from ingest.load.overlay_files import read_overlay

        try:
            texts.append(decode(file.read_bytes()))
            read_overlay(texts[-1], 0, Limits())
        except IngestError as error:
            line, cause = error.details.get("line", 1), error.details.get("cause", error)
            raise invalid(f"{file}:{line}: {cause}", "bad_overlay", file=str(file), line=line) from None
    return texts


def mocked(client: Client, report: dict[str, Any]) -> dict[str, Any]:
    """Puts the report's spec in mock mode, and drops the warnings about real calls that no longer hold."""
    spec = client.json("PATCH", f"/admin/specs/{report['domain']}", {"mock": True})
    collection = next(each for each in spec["collections"] if each["id"] == report["collectionId"])
    problems = [
        problem
        for problem in report["problems"]
        if problem["pointer"] not in (*SERVER_POINTERS, SECURITY_POINTER) or problem in collection["problems"]
    ]
    return report | {"problems": problems + spec.get("problems", []), "mock": collection["settings"].get("mock", True)}
