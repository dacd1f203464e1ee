"""Descriptions on disk, for the commands that take a path."""

import io
import os
import zipfile
from contextlib import suppress
from pathlib import Path

from ingest.common.findings import Findings
from ingest.load.bundle import may_refer_to_files
from ingest.load.dialects import looks_like_description, may_be_description
from ingest.load.document import bounded_depth, load
from ingest.load.parse import decode
from ingest.load.upload import Upload
from ingest.load.zip_names import is_zip
from ingest.rows import IngestError, Limits, Source


def pack(root: Path) -> Source:
    """A document as it is, or, if it refers to other files, a ZIP of just those. The same files give the same bytes."""
    content = root.read_bytes()
    files = _referenced(Path(os.path.abspath(root)), content)
    if len(files) < 2:
        return Source(content)
    top = os.path.commonpath([file.parent for file in files])
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for file in sorted(files):
            archive.writestr(zipfile.ZipInfo(file.relative_to(top).as_posix()), files[file], zipfile.ZIP_DEFLATED)
    return Source(buffer.getvalue(), entry=next(iter(files)).relative_to(top).as_posix())


def fitting_name(name: str, content: bytes) -> str:
    """Corrects a name's extension, since a collection keeps its name when a revision changes its format."""
    stem, extension = os.path.splitext(name)
    if extension.lower() not in (".json", ".yaml", ".yml", ".zip"):
        return name
    if is_zip(content):
        fitting = [".zip"]
    else:
        fitting = [".json"] if decode(content).lstrip().startswith("{") else [".yaml", ".yml"]
    return name if extension.lower() in fitting else stem + fitting[0]


def root_documents(folder: Path) -> list[Path]:
    """The files directly in a folder that are meant to be API descriptions, broken or not, and its ZIPs."""
    return [file for file in sorted(folder.iterdir()) if may_be_description(file.name) and _is_root(file)]


def _is_root(file: Path) -> bool:
    content = _read(file) or b""
    if is_zip(content):
        return file.suffix.lower() == ".zip"
    try:
        return looks_like_description(decode(content))
    except IngestError:
        return looks_like_description(content.decode("ascii", "replace"))


def _referenced(root: Path, content: bytes) -> dict[Path, bytes]:
    """The root first, then every file that bundling it opens."""
    files = {root: content}

    def read(name: str) -> bytes | None:
        file = Path(root.anchor, name)
        if file not in files and (found := _read(file)) is not None:
            files[file] = found
        return files.get(file)

    # Whatever is wrong with the files is reported when they are ingested.
    with suppress(IngestError), bounded_depth(limits := Limits()):
        if not is_zip(content) and may_refer_to_files(content):
            load(Upload(Source(content), limits, root.relative_to(root.anchor).as_posix(), read), Findings())
    return files


def _read(file: Path) -> bytes | None:
    try:
        return file.read_bytes() if file.is_file() else None
    except OSError:
        return None
