"""The files of an uploaded ZIP. Nothing is written to disk."""

import io
import re
import zipfile
import zlib
from contextlib import suppress

from ingest.common.excerpts import listing
from ingest.common.limits import over_limit
from ingest.load.dialects import looks_like_description, may_be_description
from ingest.load.mistakes import other_format
from ingest.load.parse import decode
from ingest.load.zip_names import is_outside, normal_name
from ingest.rows import IngestError, Limits

_MAX_CANDIDATES = 100
_ENCRYPTED = 0x1
_UTF8_NAME = 0x800
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, NotImplementedError)
_HAS_OPERATIONS = re.compile(r"""^["']?paths["']?\s*:(?!\s*\{\s*\})|"paths"\s*:\s*\{\s*"|"item"\s*:""", re.MULTILINE)


def unpack(content: bytes, limits: Limits) -> dict[str, bytes]:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = [member for member in archive.infolist() if not member.filename.endswith(("/", "\\"))]
            if len(members) > limits.max_unpacked_files:
                raise over_limit("The ZIP holds too many files", limits, "max_unpacked_files")
            if sum(member.file_size for member in members) > limits.max_unpacked_bytes:
                raise over_limit("The ZIP unpacks to too many bytes", limits, "max_unpacked_bytes")
            named = {_name(member): member for member in members}
            return {name: _read(archive, member) for name, member in named.items() if "__MACOSX/" not in name}
    except _DAMAGE as error:
        raise IngestError(f"The ZIP is damaged ({error}). Pack it again.", "bad_zip") from error


def find_entry(files: dict[str, bytes], entry: str | None) -> str:
    """The root file: the one that is named, with or without a wrapping folder, or else the only one that could be."""
    if entry:
        wanted = normal_name(entry).lstrip("/")
        wrapped = [name for name in files if name.partition("/")[2] == wanted]
        if wanted in files or len(wrapped) == 1:
            return wanted if wanted in files else wrapped[0]
    roots = {name: text for name in sorted(files) if (text := _description(name, files[name]))}
    if entry:
        message = f"The ZIP has no file {entry!r}. Set `entry` to its root file (candidates: {listing(roots)})."
        raise IngestError(message, "entry_not_found", entry=entry, candidates=list(roots)[:_MAX_CANDIDATES])
    if not roots and "[Content_Types].xml" in files:
        raise other_format("office")
    if not roots and any(name.endswith(".bru") for name in files):
        raise other_format("bruno")
    if not roots:
        message = "No file in the ZIP is an API description. If one is, name it with `entry` to see its error."
        raise IngestError(message, "no_description_in_zip")
    # Files of shared components often carry an `openapi` version too.
    with_operations = [name for name, text in roots.items() if _HAS_OPERATIONS.search(text)] or list(roots)
    if len(with_operations) > 1:
        message = f"The ZIP holds several API descriptions. Set `entry` to one of them: {listing(with_operations)}."
        raise IngestError(message, "entry_needed", candidates=with_operations[:_MAX_CANDIDATES])
    return with_operations[0]


def _name(member: zipfile.ZipInfo) -> str:
    name = member.filename
    if not member.flag_bits & _UTF8_NAME:
        # Most tools write UTF-8 without saying so.
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    if is_outside(name := normal_name(name)):
        message = f"The ZIP entry {member.filename!r} points outside the archive. Pack it with relative paths."
        raise IngestError(message, "bad_zip")
    return name


def _read(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    if member.flag_bits & _ENCRYPTED:
        raise IngestError("The ZIP is encrypted. Pack it again without a password.", "bad_zip")
    # Only for these does `zipfile` stop inflating at the size that it is asked for.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        message = "The ZIP uses a compression method other than Deflate. Pack it again with default settings."
        raise IngestError(message, "bad_zip")
    with archive.open(member) as file:
        return file.read(member.file_size + 1)


def _description(name: str, content: bytes) -> str | None:
    with suppress(IngestError):
        if may_be_description(name) and looks_like_description(text := decode(content)):
            return text
    return None
