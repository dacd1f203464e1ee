"""What a stored secret holds: one string, or a JSON object of named parts."""

import re
from base64 import b64encode
from collections.abc import Callable
from difflib import get_close_matches

import msgspec
from msgspec import Struct

from app.core.errors import BridgeError
from app.core.upstream_settings import Network
from app.upstream.auth.masking import SHORTEST_MASKED

SecretReader = Callable[[str], str | None]

ACCOUNT = "account:"
"""What the name of a caller's own account starts with. No stored secret's name has a colon."""

_BOM = "\ufeff"
_AWS_NAMES = {f"aws{name}": name for name in ("accesskeyid", "secretaccesskey", "sessiontoken")}
_PARTS = {*_AWS_NAMES.values(), "clientid", "clientsecret", "username", "password", "refreshtoken", "accesstoken"}
_QUOTE = r"\\?[\"'“”„‘’«»]"
# A quoted name and a colon, a brace and a name, or the name of an OAuth part. A key such as `{1F0E-…}` is none.
_MEANT_AS_OBJECT = re.compile(
    rf"^\W{{0,20}}(?:json\W{{1,20}})?[\w-]+{_QUOTE}\s*:|^\W{{0,20}}\{{\s*(?:{_QUOTE}|[\w-]+\s*[:=]|\}})"
    rf"|\b(?:client|refresh)[_-]?(?:secret|token){_QUOTE}\s*[:=]|[\s&,;](?:client_?secret|refresh_?token)\s*[:=]",
    re.I,
)


class Secret(Struct, frozen=True):
    name: str
    value: str
    parts: dict[str, str]
    """Empty for a plain string. Names are folded, so `client_id` and `clientId` are both `clientid`."""

    def __repr__(self) -> str:
        return f"Secret({self.name!r})"

    def token(self) -> str:
        self._refuse_broken_object()
        if not self.parts:
            return self.value.removeprefix(_BOM).strip()
        for part in ("token", "accesstoken", "apikey", "value"):
            if self.parts.get(part):
                return self.parts[part]
        raise self.unusable("a token or key as plain text, unless the binding's `type` says what else it is")

    def pair(self, first: str, second: str) -> tuple[str, str]:
        """Two named parts, which a plain string gives as `first:second`."""
        self._refuse_broken_object()
        if fold(first) in self.parts:
            return self.part(first), self.part(second)
        left, colon, right = self.value.removeprefix(_BOM).rstrip("\r\n").partition(":")
        if self.parts or not colon:
            raise self.unusable(f"`{first}:{second}`, or a JSON object with `{first}` and `{second}`")
        return left, right

    def part(self, name: str) -> str:
        """Empty if the secret has no such part. One that is there under a misspelt name is refused."""
        if fold(name) not in self.parts and get_close_matches(fold(name), self.parts.keys() - _PARTS, 1, 0.8):
            raise self.unusable(f"`{name}` under that name, which looks misspelt")
        return self.parts.get(fold(name), "")

    def _refuse_broken_object(self) -> None:
        """Taken for a token, it would be sent whole, with every password in it."""
        if not self.parts and _MEANT_AS_OBJECT.search(self.value[:2000]):
            raise self.unusable(
                "valid JSON if it has several parts: one flat object, with straight double quotes and no last comma"
            )

    def unusable(self, wanted: str) -> BridgeError:
        if self.name.startswith(ACCOUNT):
            message = f"The account must hold {wanted}. Store it again with system/account/set."
            return BridgeError("invalid_argument", message, reason="account_unusable", details={"wanted": wanted})
        return BridgeError(
            "unavailable",
            f"Nothing was sent: the secret `{self.name}` must hold {wanted}. "
            "An admin can store it again with system/secret/set.",
            reason="secret_unusable",
            details={"secret": self.name, "wanted": wanted},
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
    text = value.removeprefix(_BOM).strip()
    return Secret(name, value, _parts(text) if text.startswith("{") else {})


def not_connected(scheme: str, why: str = "") -> BridgeError:
    """Whoever knows the spec adds the link that connects one."""
    message = why or "This API is called with each person's own account, and yours is not connected."
    return BridgeError("permission_denied", message, reason="not_connected", details={"scheme": scheme})


def proxy_login(secrets: SecretReader, network: Network | None) -> tuple[str, str] | None:
    if not (network and network.proxy_secret):
        return None
    return read_secret(secrets, network.proxy_secret).pair("username", "password")


def _parts(value: str) -> dict[str, str]:
    try:
        parts = msgspec.json.decode(value)
    except (msgspec.DecodeError, RecursionError):
        return {}
    return {_part_name(name): str(part) for name, part in parts.items() if isinstance(part, str | int | float)}


def _part_name(name: str) -> str:
    folded = fold(name)
    return _AWS_NAMES.get(folded, folded)


def fold(name: str) -> str:
    return name.replace("_", "").replace("-", "").lower()


def basic_token(username: str, password: str) -> str:
    return b64encode(f"{username}:{password}".encode()).decode()


def login_values(username: str, password: str) -> list[str]:
    """What an echo must not show of a login. Beside an empty or token password, the user name is the key."""
    key = password if len(password) >= SHORTEST_MASKED else username
    token = basic_token(username, password)
    return [key, f"{username}:{password}", token, token.rstrip("=")]
