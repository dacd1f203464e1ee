"""`"ref:<path>"` in a body, which stands for a stored file.

Each ref is replaced by a mark, the body is written as any other, and it is then cut where the marks came out.
"""

import re
from base64 import b64encode
from collections.abc import Callable, Mapping
from hashlib import sha256
from typing import Any
from urllib.parse import quote

import msgspec

from app.core.errors import invalid
from app.upstream.request.media import Kind
from app.upstream.request.shapes import Shaped
from app.upstream.spliced import Coding, FileFacts, Insert, Spliced
from ingest.common import media
from ingest.model import Schema
from ingest.schemas.walk import types_of

REF = re.compile(
    r"ref:(?P<path>(?:file|reply)_\w{1,60}|node://[^\0-\x1f]{1,1600}?)"
    r"(?:;type=(?P<type>[\w.+-]+/[\w.+-]+))?(?:;name=(?P<name>[^\0-\x1f]{1,255}))?",
    re.ASCII,
)
MOST_REFS = 100
MARK_LENGTH = 48
# The media types of one of these differ only in how a server decodes them, so a document's first stands for the rest.
_FAMILIES = ("image", "audio", "video")
_SAYS_BASE64 = re.compile(r"base-?64", re.IGNORECASE)

Place = tuple[str | int, ...]


class FilesNeeded(Exception):
    """The request cannot be built until these files have been looked up."""

    @property
    def paths(self) -> list[str]:
        return list(self.args)


def is_for_files(schema: Schema) -> bool:
    """Whether it is that of bytes, or of bytes in base64. Many documents say the latter only in words."""
    is_declared = schema.get("format") in ("binary", "byte", "base64") or schema.get("contentEncoding") == "base64"
    return is_declared or ("string" in types_of(schema) and bool(_SAYS_BASE64.search(schema.get("description", ""))))


def takes_file(node: Shaped) -> bool:
    return any(map(is_for_files, node.parts))


def with_strings(node: Shaped, change: Callable[[Shaped, Place], str], place: Place = ()) -> Any:
    """Copies a value, with each string as `change` gives it."""
    if isinstance(node.value, dict):
        return {name: with_strings(member, change, (*place, name)) for name, member in node.members()}
    if isinstance(node.value, list):
        return [with_strings(item, change, (*place, index)) for index, item in enumerate(node.items())]
    return change(node, place) if isinstance(node.value, str) else node.value


class Marks:
    """The refs of one body."""

    def __init__(self, value: Any, kind: Kind, files: Mapping[str, FileFacts]) -> None:
        self._text = msgspec.json.encode(value)
        self._kind = kind
        self._files = files
        self._inserts: dict[bytes, Insert] = {}
        self._paths: list[str] = []
        self.whole: FileFacts | None = None
        """The file that is the body itself."""

    @property
    def may_have_any(self) -> bool:
        return b'"ref:' in self._text

    def put_into(self, root: Shaped) -> Any:
        # Content cannot contain its own digest, and the same arguments give the same request.
        self._text = sha256(self._text).digest()
        value = with_strings(root, self._marked)
        if len(self._paths) > MOST_REFS:
            raise invalid(f"The body has {len(self._paths)} refs, and a call takes {MOST_REFS}.", "too_many_files")
        if unknown := [path for path in dict.fromkeys(self._paths) if path not in self._files]:
            raise FilesNeeded(*unknown)
        return value

    def cut(self, content: bytes) -> bytes | Spliced:
        if not self._inserts:
            return content
        parts = re.split(b"(%b)" % b"|".join(map(re.escape, self._inserts)), content)
        return Spliced([self._inserts.get(part, part) for part in parts if part])

    def _marked(self, node: Shaped, place: Place) -> str:
        ref, is_document = REF.fullmatch(node.value), not place and self._kind not in ("json", "form", "multipart")
        if not ref or not (is_document or takes_file(node)):
            return str(node.value)
        self._paths.append(path := ref["path"])
        if path not in self._files or len(self._paths) > MOST_REFS:
            return ""
        stored = self._files[path]
        file = FileFacts(ref["name"] or stored.name, ref["type"] or stored.content_type, stored.size)
        mark = sha256(self._text + str(len(self._paths)).encode()).hexdigest()[:MARK_LENGTH].encode()
        is_bytes = self._is_written_as_bytes(node, place) or (is_document and not takes_file(node))
        codings: tuple[Coding, ...] = () if is_bytes else ("base64",)
        self._inserts[mark] = Insert(
            path, file.size, (*codings, "percent") if self._kind == "form" and place else codings
        )
        if is_bytes and not place:
            self.whole = file
        if not (is_bytes and node.is_binary):
            return mark.decode()
        # As it comes out of a part whose Content-Transfer-Encoding is base64.
        self._inserts[b64encode(mark)] = Insert(path, file.size, ("mime",))
        # With no type of its own, it takes the one that the document declares.
        label = "" if file.content_type == media.BYTES and not ref["type"] else _without_oddities(file.content_type)
        return f"data:{label};name={quote(file.name, safe='')};base64,{b64encode(mark).decode()}"

    def _is_written_as_bytes(self, node: Shaped, place: Place) -> bool:
        """A whole body, a part and a form's field can be. Inside JSON or XML, a file is its base64."""
        is_member = len(place) == 1 and self._kind in ("form", "multipart")
        is_one_of_several = len(place) == 2 and self._kind == "multipart" and list(map(type, place)) == [str, int]
        return node.is_binary and (not place or is_member or is_one_of_several)


def type_to_send(declared: str, file: FileFacts) -> str:
    """Gives a whole body's Content-Type: the file's own, unless the endpoint takes only another."""
    wanted, own = media.essence(declared), media.essence(file.content_type)
    family = wanted.partition("/")[0]
    is_kin = family in _FAMILIES and own.startswith(f"{family}/")
    return file.content_type if wanted == media.BYTES or is_kin or (own == wanted and ";" not in declared) else declared


def _without_oddities(content_type: str) -> str:
    """Keeps what a data URL can hold."""
    charset = re.search(r';\s*charset="?([\w-]+)', content_type, re.ASCII | re.IGNORECASE)
    essence = media.essence(content_type)
    return (
        essence + (f";charset={charset[1]}" if charset else "") if re.fullmatch(r"[\w.+-]+/[\w.+-]+", essence) else ""
    )
