"""How two uploads of a collection differ."""

from msgspec import Struct


class Difference(Struct):
    endpoint: str
    """`GET /path`."""
    breaking: bool
    """Whether a call that worked before can now be refused."""
    message: str


class Comparison(Struct):
    added: list[str] = []
    removed: list[str] = []
    changed: list[str] = []
    differences: list[Difference] = []
    """At least one for each endpoint in the three lists. Those that break come first."""
