"""Which charset a reply's text is in."""

import codecs
import re
from functools import lru_cache

from app.upstream.pieces import decoded, joined

_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
# Registered or common labels that Python does not know.
_LABELS = {
    "windows-31j": "cp932",
    "cswindows31j": "cp932",
    "ks_c_5601-1989": "cp949",
    "iso-8859-8-i": "iso8859-8",
    "koi8-ru": "koi8-u",
    "gb_2312-80": "gb18030",
    "cn-big5": "cp950",
    "mac": "mac-roman",
}
# Servers that name the first send the second, which adds characters to it. Browsers read them so too.
_SUPERSETS = {
    "iso8859-1": "cp1252",
    "ascii": "cp1252",
    "iso8859-9": "cp1254",
    "iso8859-11": "cp874",
    "tis-620": "cp874",
    "shift_jis": "cp932",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "euc_kr": "cp949",
    "big5": "cp950",
    "utf-16": "utf-16-le",
    "utf-32": "utf-32-le",
}
# Codecs that Python knows and no server means. Some are very slow, or yield text that cannot be encoded again.
_NOT_CHARSETS = frozenset({"idna", "punycode", "unicode-escape", "raw-unicode-escape", "utf-7", "undefined"})
_WIDE = ("utf-16", "utf-32")
_DECLARATION = re.compile(rb"""(?:^\s*<\?xml\s[^>]*?encoding|<meta\s[^>]*?charset)\s*=\s*["']?([\w.:-]+)""", re.I)
_DECLARED_WITHIN = 1024


@lru_cache(maxsize=256)
def codec_for(label: str) -> str | None:
    label = label.strip("\"' ").lower().removeprefix("x-")
    try:
        name = codecs.lookup(_LABELS.get(label) or re.sub(r"^(windows|dos|ms)-?(?=\d+$)", "cp", label)).name
        "".encode(name)  # Refuses codecs that are not for text, such as zlib.
    except (LookupError, ValueError):
        return None
    return None if name in _NOT_CHARSETS else _SUPERSETS.get(name, name)


def as_utf8(content: bytes, labelled: str | None, *, is_json: bool) -> bytes:
    """A byte order mark decides, then the header's charset, then what XML or HTML declares, then UTF-8.

    JSON that is valid UTF-8 is taken as such, since servers add their default charset to it unasked.
    """
    mark = _mark(content)
    charset = _MARKS.get(mark) or labelled or (None if is_json else _declared(content)) or "utf-8"
    may_be_utf8 = charset == "utf-8" or (is_json and not charset.startswith((*_WIDE, "iso2022")))
    if not mark and may_be_utf8 and is_utf8(content):
        return content
    return joined(piece.encode() for piece in decoded(content, charset, start=len(mark)))


def marked_charset(content: bytes) -> str | None:
    return _MARKS.get(_mark(content))


def _mark(content: bytes) -> bytes:
    return next((mark for mark in _MARKS if content.startswith(mark)), b"") if content[0] not in b'{["' else b""


def is_utf8(content: bytes) -> bool:
    if content.isascii():
        return True
    try:
        for _ in decoded(content, errors="strict"):
            pass
    except UnicodeDecodeError:
        return False
    return True


def _declared(content: bytes) -> str | None:
    match = _DECLARATION.search(content, 0, _DECLARED_WITHIN) if content[:64].lstrip().startswith(b"<") else None
    charset = codec_for(match[1].decode()) if match else None
    # A declaration that could be read as ASCII is not in UTF-16, whatever it says.
    return None if charset is None or charset.startswith(_WIDE) else charset
