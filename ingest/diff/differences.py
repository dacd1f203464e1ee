"""How two uploads of a collection differ."""

from msgspec import Struct

EVERY_ENDPOINT = "*"

Note = tuple[bool, str]
"""Whether a difference breaks callers, and its message."""


class Difference(Struct):
    endpoint: str
    """`GET /path`, or `*` for the servers and security schemes that the whole document shares."""
    breaking: bool
    """Whether a call that worked before can now be refused."""
    message: str


class Comparison(Struct):
    added: list[str] = []
    removed: list[str] = []
    changed: list[str] = []
    differences: list[Difference] = []
    """At least one for each endpoint in the three lists. Those that break come first."""
