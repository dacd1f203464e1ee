"""Which specs and collections the files and folders on a command line stand for."""

import re
import unicodedata
from pathlib import Path

from msgspec import Struct

from app.core.wire import DOMAIN_NAME
from ingest.derive import ids
from ingest.load.files import root_documents

DOMAIN = re.compile(DOMAIN_NAME)


class LocalDocument(Struct):
    domain: str
    file: Path


def documents_at(path: Path) -> list[LocalDocument]:
    """In a folder, a document is a spec named after its file, and a subfolder is a spec of its root documents."""
    if not path.is_dir():
        return [LocalDocument(domain_for(path.stem.removesuffix(".postman_collection")), path)]
    found = [document for file in root_documents(path) for document in documents_at(file)]
    for folder in sorted(child for child in path.iterdir() if child.is_dir() and not child.name.startswith(".")):
        found += [LocalDocument(domain_for(folder.name), file) for file in root_documents(folder)]
    return found


def domain_for(name: str) -> str:
    """`Pet Store` -> `pet-store`. A name with no Latin letter or digit gets a stable domain of its own."""
    unaccented = "".join(c for c in unicodedata.normalize("NFKD", name.lower()) if not unicodedata.combining(c))
    return re.sub("[^a-z0-9_-]+", "-", unaccented).strip("-")[:60] or f"spec-{ids.spec_id(name)[:8]}"
