"""Makes text safe for a terminal."""

import re

# Control characters, and those that reorder or break a line.
UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def clean(text: object) -> str:
    """Escapes control characters. It uses JSON's escapes, so JSON text keeps its meaning."""
    return UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", str(text).replace("\r\n", "\n"))
