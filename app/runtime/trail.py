"""Where the present request came from, for the providers that pass it on to another gateway."""

from collections.abc import Callable
from contextvars import ContextVar
from time import monotonic

from msgspec import Struct, field

VIA_HEADER = "x-tb-via"
MOST_HOPS = 4


class Trail(Struct, frozen=True):
    via: tuple[str, ...] = ()
    """The gateways that it has passed."""
    address: Callable[[], str] = str
    """Gives the service's address for links."""
    started: float = field(default_factory=monotonic)


_present: ContextVar[Trail] = ContextVar("trail")


def follow(via: str, address: Callable[[], str]) -> Trail:
    """Notes a request's trail, for whatever its task goes on to do."""
    names = filter(None, (name.strip()[:100] for name in via.split(",", MOST_HOPS))) if via else ()
    _present.set(trail := Trail(tuple(names), address))
    return trail


def present() -> Trail:
    """Work that no request started has an empty one."""
    return _present.get(None) or Trail()
