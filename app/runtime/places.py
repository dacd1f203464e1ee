"""What can be at a path of the tree: a node, or a tool."""

from functools import lru_cache
from hashlib import md5
from itertools import product

from msgspec import Struct

from app.core.access import Action
from app.core.devices import Channels, Presence
from app.core.mount_records import DIRECTORY
from app.core.principal import Need, Principal
from app.core.rules import Rules
from ingest.model import Effect


class Node(Struct, kw_only=True):
    """A `directory` or a `remote` has nodes below it. Any other kind has tools."""

    path: str
    """Without a slash at either end. The root's is empty."""
    kind: str = DIRECTORY
    description: str
    details: str | None = None
    """The whole text, where `description` is only its opening."""
    note: str | None = None
    """The admin's instructions."""
    warning: str | None = None
    """Says that what it shows may be out of date."""
    presence: Presence | None = None
    """A device's."""
    shows_schemas: bool = False
    """Whether its help gives every tool's arguments without being asked, as a node of a few small tools can."""

    @property
    def lasting_path(self) -> str:
        return self.path

    @property
    def holds_nodes(self) -> bool:
        return self.kind in (DIRECTORY, "remote")


class Target(Struct, kw_only=True, gc=False):
    """A tool, with what it takes to list it and to decide access. A provider may add fields in a subclass."""

    path: str
    """Lower-case, and without a slash at either end."""
    kind: str
    summary: str
    effect: Effect
    id: str = ""
    """What `inspect` and `invoke` find it by. By default, the MD5 of its path."""
    action: Action = "call"
    """The scope that its help names."""
    needs: tuple[Need, ...] = ("read", "call")
    """The actions that calling it takes."""
    method: str = "POST"
    family: str = ""
    """The API that it belongs to, which tells MCP tools of one name apart. By default, its first segment."""
    original_name: str = ""
    """Its name before the admin changed it."""
    other_nodes: tuple[str, ...] = ()
    """The siblings of its node that list it too."""
    delivery: Channels | None = None
    """How it can be reached, if it takes `~delivery`."""

    def __post_init__(self) -> None:
        self.id = self.id or md5(self.path.encode(), usedforsecurity=False).hexdigest()
        self.family = self.family or self.path.partition("/")[0]
        self.original_name = self.original_name or self.name

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def lasting_path(self) -> str:
        """The path under which its feedback is kept, which a rename does not change."""
        return f"{self.path.rpartition('/')[0]}/{self.original_name}"

    def is_visible_to(self, principal: Principal) -> bool:
        return self.permits(principal, "read", self.effect) or self.is_callable_by(principal)

    def is_callable_by(self, principal: Principal) -> bool:
        return all(self.permits(principal, action, self.effect) for action in self.needs)

    def is_held_for(self, principal: Principal) -> bool:
        """Whether a principal that may call it needs an approval first."""
        return principal.has_holds and not all(self._passes(principal.unheld_rules(n), self.effect) for n in self.needs)

    def permits(self, principal: Principal, action: Need, effect: Effect | None) -> bool:
        return self._passes(principal.tool_rules(action), effect)

    def _passes(self, rules: Rules, effect: Effect | None) -> bool:
        return _passes(rules, self.path, self.other_nodes, self.original_name, effect)


@lru_cache(maxsize=4096)
def _passes(rules: Rules, path: str, other_nodes: tuple[str, ...], original_name: str, effect: Effect | None) -> bool:
    """An allow counts only on a tool's own path. A deny also counts under its other nodes and its original name."""
    *above, node, name = path.split("/")
    below = rules.below(tuple(above), 2)
    return below.pass_all or below.permit((node, name), effect, product((node, *other_nodes), (name, original_name)))


Place = Node | Target
