"""What a kind of node must do to be registered, beyond what any provider does."""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct

from app.core.errors import BridgeError, invalid
from app.core.mount_records import Mount, StoredMount
from app.core.principal import Principal
from app.people.connecting import Terms
from app.runtime import trail
from app.runtime.call import Call
from app.runtime.provider import Provider, Tool
from app.runtime.registry.reading import Declarations


class Asker(Struct, frozen=True):
    """On whose behalf a request goes. The service's own, such as a regular listing, is on nobody's."""

    principal: Principal | None = None
    call: Call | None = None
    address: Callable[[], str] = str
    """Gives the service's address, for a link that connects an account."""

    @classmethod
    def of(cls, call: Call) -> "Asker":
        return cls(call.principal, call, call.context.address)

    @classmethod
    def waiting(cls, principal: Principal) -> "Asker":
        """Stands for a caller of the present request that is not making a call."""
        return cls(principal, None, trail.present().address)

    @property
    def detached(self) -> "Asker":
        """The same caller, for work that outlives their call."""
        return Asker(self.principal, None, self.address)


class Registered(Provider[Tool]):
    """The provider of one registered mount. Every replica makes one for each, so that must cost next to nothing."""

    # The index follows its stored tools instead.
    feeds_search = False
    tells_its_tools = False
    """Whether its tools are stored when it mounts itself, so that it is never asked for them."""

    def __init__(self, stored: StoredMount) -> None:
        self.path = stored.mount.path
        self.stored = stored
        """It is replaced as the mount's health and tools change. Another `config` gets a new provider."""

    @property
    def mount(self) -> Mount:
        return self.stored.mount

    @property
    def is_listed_regularly(self) -> bool:
        return not self.is_listed_by_callers

    @property
    def is_listed_by_callers(self) -> bool:
        """Whether its server lists its tools only to someone's own account."""
        return False

    @property
    def secret_names(self) -> Sequence[str]:
        """The stored secrets that it sends."""
        return ()

    @property
    def is_guarded(self) -> bool:
        """Whether registering it takes `admin` on `system/secret`."""
        return bool(self.secret_names)

    def check(self) -> None:
        """Refuses a `config` that could never work, before it is stored. It sends nothing."""

    async def probe(self) -> None:
        """Refuses a mount whose server must be in reach when it is registered. It leaves nothing open."""

    async def declarations(self, asker: Asker) -> Declarations:
        """Asks its server for its tools."""
        return Declarations([])

    @property
    def takes_accounts(self) -> bool:
        """Whether it is called with an account: each caller's own, or one that was authorized for them all."""
        return False

    async def takes_account_of(self, principal: Principal) -> bool:
        return False

    async def terms(self, redirect_uri: str | None = None) -> Terms:
        """Says how an account with it is connected. `redirect_uri` is given when a flow is about to begin."""
        raise no_oauth(self.path)

    async def authorization_url(self, principal: Principal, redirect_uri: str | None, address: str) -> str | None:
        """Gives the page at which a person lets it use their account. None if that has been done."""
        raise no_oauth(self.path)

    async def tidy(self) -> None:
        """Lets go of what it has not used for a while."""

    async def close(self) -> None:
        """Lets go of everything. Calls in progress may still finish."""


def bad_reply(path: str, fault: str) -> BridgeError:
    return BridgeError("unavailable", f"The server of /{path} {fault}.", reason="bad_reply", details={"mount": path})


def no_oauth(path: str) -> BridgeError:
    return invalid(f'/{path} does not use OAuth. An MCP server that does is mounted with `auth: "oauth"`.', "no_oauth")


Kind = Callable[[StoredMount], Registered[Any]]
"""Makes a mount's provider, or raises `invalid_argument` for a `config` of the wrong shape."""
