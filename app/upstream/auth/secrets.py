"""What a stored secret holds: one string, or a JSON object of named parts."""

from base64 import b64encode
from collections.abc import Callable

import msgspec
from msgspec import Struct

from app.core.errors import BridgeError
from app.core.upstream_settings import Network
from app.upstream.auth.masking import SHORTEST_MASKED

SecretReader = Callable[[str], str | None]


class Secret(Struct, frozen=True):
    name: str
    value: str
    parts: dict[str, str]
    """Empty for a plain string. Names are folded, so `client_id` and `clientId` are both `clientid`."""

    def __repr__(self) -> str:
        return f"Secret({self.name!r})"

    def token(self) -> str:
        if not self.parts:
            return self.value.strip()
        for part in ("token", "accesstoken", "apikey", "value"):
            if self.parts.get(part):
                return self.parts[part]
        raise self.unusable("a token or key as plain text, unless the binding's `type` says what else it is")

    def pair(self, first: str, second: str) -> tuple[str, str]:
        """Two named parts, which a plain string gives as `first:second`."""
        if fold(first) in self.parts:
            return self.parts[fold(first)], self.parts.get(fold(second), "")
        left, colon, right = self.value.rstrip("\r\n").partition(":")
        if self.parts or not colon:
            raise self.unusable(f"`{first}:{second}`, or a JSON object with `{first}` and `{second}`")
        return left, right

    def unusable(self, wanted: str) -> BridgeError:
        return BridgeError(
            "unavailable",
            f"Nothing was sent: the secret `{self.name}` must hold {wanted}. "
            "An admin can store it again with system/secret/set.",
            reason="secret_unusable",
            details={"secret": self.name},
        )


def read_secret(secrets: SecretReader, name: str) -> Secret:
    value = secrets(name)
    if value is None:
        raise BridgeError(
            "unavailable",
            f"Nothing was sent: the secret `{name}` is not stored. An admin can store it with system/secret/set.",
            reason="secret_missing",
            details={"secret": name},
        )
    return Secret(name, value, _parts(value) if value.lstrip().startswith("{") else {})


def proxy_login(secrets: SecretReader, network: Network | None) -> tuple[str, str] | None:
    if not (network and network.proxy_secret):
        return None
    return read_secret(secrets, network.proxy_secret).pair("username", "password")


def _parts(value: str) -> dict[str, str]:
    try:
        parts = msgspec.json.decode(value)
    except (msgspec.DecodeError, RecursionError):
        return {}
    return {fold(name): str(part) for name, part in parts.items() if isinstance(part, str | int | float)}


def fold(name: str) -> str:
    return name.replace("_", "").lower()


def basic_token(username: str, password: str) -> str:
    return b64encode(f"{username}:{password}".encode()).decode()


def login_values(username: str, password: str) -> list[str]:
    """What an echo must not show of a login. Beside an empty or token password, the user name is the key."""
    key = password if len(password) >= SHORTEST_MASKED else username
    token = basic_token(username, password)
    return [key, f"{username}:{password}", token, token.rstrip("=")]
