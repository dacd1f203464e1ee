"""Refusing a change when what its author was shown is no longer so."""

from collections.abc import Iterator
from typing import Any

import msgspec

from app.core.errors import BridgeError

NOT_AS_EXPECTED = "not_as_expected"
NAMED_IN_A_REFUSAL = 10


def not_as_expected(change: str, **details: Any) -> BridgeError:
    return BridgeError("conflict", f"{change}, so nothing was changed.", reason=NOT_AS_EXPECTED, details=details)


def check_revision(expected: int | None, revision: int) -> None:
    """Revision 0 is a collection that does not exist."""
    if expected not in (None, revision):
        change = f"The collection is at revision {revision}" if revision else "The collection does not exist"
        raise not_as_expected(change, revision=revision)


def check_whole(what: str, stored: object, expected: dict[str, Any] | None) -> None:
    """Compares `expected`, if it is given, with all the JSON of `stored`. `{}` stands for nothing being stored."""
    if expected not in (None, msgspec.to_builtins(stored or {})):
        change = "already exists" if not expected else "has changed" if stored else "was deleted"
        raise not_as_expected(f"{what} {change}")


def check_values(stored: object, expected: dict[str, Any]) -> None:
    """Compares the fields that `expected` names with the JSON of `stored`. A null stands for one that is not set."""
    if fields := list(_differing(msgspec.to_builtins(stored), expected, ""))[:NAMED_IN_A_REFUSAL]:
        named = ", ".join(f"`{field[:200]}`" for field in fields)
        raise not_as_expected(f"{named} {'is' if len(fields) == 1 else 'are'} not as expected", fields=fields)


def _differing(actual: Any, expected: Any, at: str) -> Iterator[str]:
    if isinstance(expected, dict) and isinstance(actual, dict | None):
        for name, value in expected.items():
            yield from _differing((actual or {}).get(name), value, f"{at}.{name}" if at else name)
    elif actual != expected:
        yield at
