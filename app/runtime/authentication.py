"""Turns a request of any ASGI type into who is calling."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from app.core.errors import BridgeError
from app.core.principal import Principal
from app.state.keyring import Keyring

AsgiScope = Mapping[str, Any]

BAD_KEY = "The key is missing, unknown, expired or disabled. Send `Authorization: Bearer <key>`."


class Authenticator(Protocol):
    async def authenticate(self, scope: AsgiScope) -> Principal | None:
        """Returns who is calling, or None to let the next authenticator try. Raising refuses the request."""


class KeyAuthenticator:
    """Reads `Authorization: Bearer <key>`."""

    def __init__(self, keyring: Keyring) -> None:
        self._keyring = keyring

    async def authenticate(self, scope: AsgiScope) -> Principal | None:
        return await self._keyring.principal_of(secret) if (secret := bearer(scope)) else None


async def authenticate(chain: Sequence[Authenticator], scope: AsgiScope) -> Principal:
    for authenticator in chain:
        if principal := await authenticator.authenticate(scope):
            return principal
    raise bad_key()


def bad_key(message: str = BAD_KEY, reason: str = "bad_key") -> BridgeError:
    return BridgeError("permission_denied", message, reason=reason, status=401, headers={"www-authenticate": "Bearer"})


def bearer(scope: AsgiScope) -> str:
    scheme, _, secret = header(scope, b"authorization").partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else ""


def header(scope: AsgiScope, name: bytes) -> str:
    """Reads one header without parsing the others, which on the call path is worth it."""
    for given, value in scope.get("headers", ()):
        if given == name:
            return str(value, "latin-1")
    return ""
