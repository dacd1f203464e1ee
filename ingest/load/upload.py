"""The files that a description may refer to, and no others."""

import posixpath
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

from ingest.common.limits import OverLimit, over_limit
from ingest.common.values import Path, pointer
from ingest.load.parse import decode, is_page, parse_file
from ingest.load.references import Dangling, Place
from ingest.load.roles import EXAMPLE_FILES
from ingest.load.zip_names import is_outside, is_zip, normal_name
from ingest.model import Problem
from ingest.rows import IngestError, Limits, Source

_HAS_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:|//")
_PROSE = (".md", ".markdown", ".html", *EXAMPLE_FILES)
_DEFAULT_PORTS = {"http": 80, "https": 443}


class Upload:
    """A file's name is its path in the ZIP, or its URL. The root of an upload that is not a ZIP has the name ""."""

    def __init__(self, source: Source, limits: Limits, root: str, read: Callable[[str], bytes | None]) -> None:
        self.root = root
        self.missing: dict[str, None] = {}
        """URLs that may be followed and have not been fetched yet."""
        self.repeated_keys: list[Problem] = []
        self.size = 0
        """Of the files opened so far."""
        self.limits = limits
        self.overlays = source.overlays
        self._source = source
        self._read = read
        self._opened: dict[str, Place | str] = {}

    @classmethod
    def of(cls, source: Source, limits: Limits) -> "Upload":
        if not is_zip(source.content):
            return cls(source, limits, "", {"": source.content}.get)
        # Imported here, since most uploads are one file.
        from ingest.load.archive import find_entry, unpack

        files = unpack(source.content, limits)
        return cls(source, limits, find_entry(files, source.entry), files.get)

    @property
    def parsed(self) -> list[str]:
        """The names of the JSON and YAML files opened so far."""
        return [name for name, file in self._opened.items() if isinstance(file, Place) and type(file.value) is not str]

    def text(self, name: str) -> str:
        return decode(self._content(name) or b"")

    def open_root(self) -> tuple[Place, bytes]:
        """The parsed root file, and its content."""
        content = self._content(self.root) or b""
        try:
            place = self._opened[self.root] = Place(self.root, (), self._value(self.root, content))
        except IngestError as error:
            raise _in_file(self.root, error) from error
        self.size += len(content)
        return place, content

    def open(self, base: str, address: str) -> Place:
        name = self._name(base, address)
        if name not in self._opened:
            if self.needs_download(base, address):
                self.missing[name] = None
                raise Dangling("it has not been downloaded")
            self._opened[name] = self._parse(name)
        opened = self._opened[name]
        if isinstance(opened, str):
            raise Dangling(opened)
        return opened

    def needs_download(self, base: str, address: str) -> bool:
        try:
            name = self._name(base, address) if address else base
        except Dangling:
            return False
        return bool(_HAS_SCHEME.match(name)) and name not in self._source.remote

    def _content(self, name: str) -> bytes | None:
        return self._source.remote.get(name) if _HAS_SCHEME.match(name) else self._read(name)

    def _parse(self, name: str) -> Place | str:
        """The file, or why it cannot be had."""
        content = self._content(name)
        if content is None:
            return f"{name} could not be downloaded" if _HAS_SCHEME.match(name) else f"the ZIP has no file {name}"
        self.size += len(content)
        if self.size > self.limits.max_unpacked_bytes:
            raise over_limit("The description's files are too large together", self.limits, "max_unpacked_bytes")
        try:
            is_prose = name.lower().endswith(_PROSE)
            return Place(name, (), decode(content).replace("\x00", "") if is_prose else self._value(name, content))
        except OverLimit as error:
            raise _in_file(name, error) from error
        except IngestError as error:
            return f"{name} cannot be read. {str(error).removesuffix('.')}"

    def _value(self, name: str, content: bytes) -> Any:
        def report(at: Path, message: str) -> None:
            self.repeated_keys.append(Problem("error", name + pointer(at), message, "repeated_key"))

        return parse_file(content, self.limits, report)

    def _name(self, base: str, address: str) -> str:
        base = base or self._source.url or ""
        if _HAS_SCHEME.match(address) or _HAS_SCHEME.match(base):
            return self._url(base if _HAS_SCHEME.match(base) else "", address)
        if not base:
            cause = "it is in another file. Upload the files together as a ZIP, or give the document's URL"
            raise Dangling(cause, "other_files_needed")
        name = normal_name(posixpath.join(posixpath.dirname(base), unquote(address)))
        if is_outside(name):
            raise Dangling("it points outside the upload")
        return name

    def _url(self, base: str, address: str) -> str:
        home = self._source.url
        try:
            url = urljoin(base, address)
            origin = _origin(url)
            is_home = home is not None and origin == _origin(home)
        except ValueError as error:
            raise Dangling("it is not a valid URL") from error
        if origin[0] not in _DEFAULT_PORTS:
            raise Dangling("it points outside the upload")
        if not is_home and not self._source.remote_refs:
            cause = "references to other sites are off. Upload with `remoteRefs=1` to turn them on"
            raise Dangling(cause, "remote_refs_off")
        is_root = home is not None and not self.root and url == re.split("[?#]", home)[0]
        return "" if is_root else url


def is_absent(url: str, content: bytes | None) -> bool:
    """Whether a referenced file did not come. A server may answer 200 with nothing, or with its sign-in page."""
    if content is None:
        return True
    if urlsplit(url).path.lower().endswith(_PROSE):
        return False
    return not content.strip() or is_page(content[:1000].decode("utf-8-sig", "replace"))


def _in_file(name: str, error: IngestError) -> IngestError:
    if not name:
        return type(error)(str(error), error.reason, **error.details)
    return type(error)(f"{name}: {error}", error.reason, **error.details, file=name)


def _origin(url: str) -> tuple[str, str | None, int | None]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or _DEFAULT_PORTS.get(parts.scheme)
