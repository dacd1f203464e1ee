"""Small files that open, for a mock's binary reply."""

import gzip
import io
import struct
import zlib
from collections.abc import Callable

from ingest.common import media

TEXT = b"example"
SIDE = 64
GREY = 128


def sample_file(media_type: str) -> bytes:
    """Gives a file of that type where it is a common one. Always the same."""
    name = media.essence(media_type).partition("/")[2].removeprefix("x-").removesuffix("-compressed")
    return _MAKERS[name]() if name in _MAKERS else TEXT


def _png() -> bytes:
    def chunk(kind: bytes, content: bytes) -> bytes:
        return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))

    rows = (b"\0" + bytes([GREY]) * SIDE) * SIDE
    parts = (
        (b"IHDR", struct.pack(">IIBBBBB", SIDE, SIDE, 8, 0, 0, 0, 0)),
        (b"IDAT", zlib.compress(rows)),
        (b"IEND", b""),
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(chunk(*part) for part in parts)


def _jpeg() -> bytes:
    """Each block of 8 by 8 is two zero bits: no change from middle grey, and no detail."""
    one_code = b"\x01" + bytes(15) + b"\0"
    segments = (
        (0xE0, b"JFIF\0\x01\x01\0\0\x01\0\x01\0\0"),
        (0xDB, b"\0" + b"\x01" * 64),
        (0xC0, struct.pack(">BHHBBBB", 8, SIDE, SIDE, 1, 1, 0x11, 0)),
        (0xC4, b"\x00" + one_code + b"\x10" + one_code),
        (0xDA, b"\x01\x01\0\0\x3f\0"),
    )
    head = b"".join(struct.pack(">BBH", 0xFF, marker, len(content) + 2) + content for marker, content in segments)
    return b"\xff\xd8" + head + bytes((SIDE // 8) ** 2 // 4) + b"\xff\xd9"


def _gif() -> bytes:
    screen, image = struct.pack("<HHBBB", 1, 1, 0x80, 0, 0), struct.pack("<HHHHB", 0, 0, 1, 1, 0)
    return b"GIF89a" + screen + bytes([GREY] * 6) + b"," + image + b"\x02\x02\x44\x01\0;"


def _pdf() -> bytes:
    page = b"BT /F 24 Tf 72 720 Td (%b) Tj ET" % TEXT
    objects = (
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>",
        b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 595 842]/Contents 4 0 R/Resources<</Font<</F 5 0 R>>>>>>",
        b"<</Length %d>>\nstream\n%b\nendstream" % (len(page), page),
        b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    )
    content, count = b"%PDF-1.4\n", len(objects) + 1
    table = b"xref\n0 %d\n0000000000 65535 f \n" % count
    for number, each in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(content)
        content += b"%d 0 obj\n%b\nendobj\n" % (number, each)
    return content + table + b"trailer\n<</Size %d/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n" % (count, len(content))


def _zip() -> bytes:
    import zipfile

    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("example.txt"), TEXT)
    return content.getvalue()


def _wav() -> bytes:
    import wave

    with wave.open(content := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(800))
    return content.getvalue()


_MAKERS: dict[str, Callable[[], bytes]] = {
    "png": _png,
    "jpeg": _jpeg,
    "jpg": _jpeg,
    "gif": _gif,
    "pdf": _pdf,
    "zip": _zip,
    "gzip": lambda: gzip.compress(TEXT, mtime=0),
    "wav": _wav,
}
