"""The name and the media type of a file, from what its sender said of it."""

import re
from email.message import Message
from email.utils import collapse_rfc2231_value
from functools import cache
from mimetypes import MimeTypes
from urllib.parse import quote, unquote, urlsplit

from ingest.common import media

LONGEST = 255
# Control characters, and those that make a name read as another.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_MORE_TYPES = {
    ".gz": "application/gzip",
    ".md": "text/markdown",
    ".ndjson": "application/x-ndjson",
    ".webp": "image/webp",
    ".yaml": "application/yaml",
    ".yml": "application/yaml",
} | {
    f".{ending}": f"application/vnd.openxmlformats-officedocument.{name}"
    for ending, name in (
        ("docx", "wordprocessingml.document"),
        ("pptx", "presentationml.presentation"),
        ("xlsx", "spreadsheetml.sheet"),
    )
}


def file_name(given: str, content_type: str, otherwise: str = "file") -> str:
    """Makes a name safe to save under: without folders or control characters. With none, the type gives the ending."""
    name = _UNSAFE.sub("", re.split(r"[/\\]", given)[-1]).strip()
    if name.strip("."):
        # The ending says more than the middle does.
        return name if len(name) <= LONGEST else name[: LONGEST - 20] + name[-20:]
    essence = media.essence(content_type)
    return otherwise + ("" if essence == media.BYTES else _table().guess_extension(essence) or "")


def file_type(given: str, name: str) -> str:
    """Takes the type from the name if none is given. curl labels whatever it posts as a form."""
    given = given.strip()
    if len(given) <= LONGEST and media.is_well_formed(given) and "*" not in given and media.kind(given) != "form":
        return given
    return _table().types_map[True].get(f".{name.rpartition('.')[2].lower()}", media.BYTES)


def named_by(disposition: str, url: str) -> str:
    """Gives the name in a Content-Disposition header, else a URL's last segment if that has an ending."""
    header = Message()
    header["Content-Disposition"] = disposition[: 8 * LONGEST]
    names = [value for key, value in header.get_params([], "Content-Disposition") if key == "filename"]
    if names:
        # The form with a charset comes last, and the other is there for older readers.
        return collapse_rfc2231_value(names[-1])
    last = unquote(urlsplit(url).path.rpartition("/")[2])
    return last if re.search(r"\.[A-Za-z]\w{0,7}$", last) else ""


def as_attachment(name: str) -> str:
    """Writes a Content-Disposition header (RFC 6266)."""
    plain = re.sub(r'[^ -~]|["\\%]', "_", name)
    return f'attachment; filename="{plain}"' + ("" if plain == name else f"; filename*=UTF-8''{quote(name, safe='')}")


@cache
def _table() -> MimeTypes:
    """Python's own table rather than the machine's, so that every replica says the same."""
    table = MimeTypes()
    for ending, name in _MORE_TYPES.items():
        table.add_type(name, ending)
    return table
