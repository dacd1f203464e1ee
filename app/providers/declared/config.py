"""The parts of `config` that several kinds of mount have."""

from typing import Any, TypeVar

from app.core.errors import BridgeError, invalid
from app.core.mount_records import ACCOUNT_SCHEME, StoredMount
from app.core.secret_values import SecretName
from app.core.spec_settings import HeaderName
from app.core.upstream_settings import Binding, Network
from app.core.wire import Input, Text, convert


class Config(Input, kw_only=True):
    kind: str
    timeout: float | None = None
    rate_limit: Text | None = None
    network: Network | None = None

    @property
    def is_per_user(self) -> bool:
        return bool(self.binding and self.binding.per_user)

    @property
    def binding(self) -> Binding | None:
        """Its credential, which is yet to be tied to an origin."""
        return None

    @property
    def fixed_headers(self) -> dict[str, str]:
        return {}


class ServerConfig(Config, kw_only=True):
    headers: dict[HeaderName, Text] = {}
    auth_ref: SecretName | None = None
    auth_header: HeaderName | None = None
    auth_scheme: Text | None = None
    per_user: bool = False

    def __post_init__(self) -> None:
        if self.per_user and self.auth_ref:
            raise ValueError(
                "`perUser` sends each caller's own account and never a shared one, so it takes no `authRef`"
            )

    @property
    def binding(self) -> Binding | None:
        if not (self.auth_ref or self.per_user):
            return None
        prefix = "Bearer" if self.auth_scheme is None else self.auth_scheme
        return Binding(
            type="bearer", secret=self.auth_ref, per_user=self.per_user, name=self.auth_header, prefix=prefix
        )

    @property
    def fixed_headers(self) -> dict[str, str]:
        return self.headers


Shape = TypeVar("Shape", bound=Config)

# Checks that were written for a spec's settings name these fields.
_OWN_NAMES = {f"auth.{ACCOUNT_SCHEME}.prefix": "authScheme", f"auth.{ACCOUNT_SCHEME}.name": "authHeader"}


def config_of(stored: StoredMount, shape: type[Shape]) -> Shape:
    try:
        return convert(stored.mount.config or {}, shape)
    except BridgeError as error:
        raise invalid(f"In `config`: {error}", "bad_config") from None


def in_own_words(error: BridgeError, url_field: str) -> BridgeError:
    """Names a field of `config` where an error names the setting that it stands for."""
    field: Any = error.body.details.get("field")
    own = url_field if field == "baseUrl" else _OWN_NAMES.get(field, field)
    message = str(error).replace(f"`{field}`", f"`config.{own}`").replace("bind it in `auth`", "name that in `config`")
    return invalid(message, "bad_config", field=own)
