"""What can be told of a ZIP and of its files' names without opening it."""

import posixpath
import re
import unicodedata


def is_zip(content: bytes) -> bool:
    return content.startswith((b"PK\x03\x04", b"PK\x05\x06"))


def normal_name(name: str) -> str:
    """Windows tools write backslashes, and macOS writes accents as separate characters."""
    return posixpath.normpath(unicodedata.normalize("NFC", name).replace("\\", "/"))


def is_outside(name: str) -> bool:
    return bool(re.match(r"/|\.\.(/|$)|[A-Za-z]:", name))
