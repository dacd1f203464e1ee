"""Makes the stored secrets match a configuration."""

from sqlalchemy import Connection

from app.admin.config.ledger import Ledger
from app.admin.config.shapes import Config, FieldChange
from app.core.access import digest
from app.core.errors import invalid
from app.runtime.registry.registry import Registry
from app.runtime.registry.secret_users import SecretUsers
from app.state.vault import Cipher
from app.storage import secrets
from app.upstream.auth.secrets import read_secret

# What the service writes into a secret when it spends its refresh token.
RENEWED = ("refreshtoken", "accesstoken", "expiresat", "issuedfor")


class Secrets:
    def __init__(self, ledger: Ledger, cipher: Cipher) -> None:
        self._ledger = ledger
        self._cipher = cipher
        self.values = {each.name: cipher.decrypt(each.ciphertext) for each in secrets.every(ledger.connection)}
        """As they are by now. One that cannot be decrypted is None."""
        self.changed: set[str] = set()
        self.awaited: set[str] = set()
        """Declared without a value, and not stored yet."""

    def apply(self, config: Config, given: dict[str, str]) -> None:
        ledger = self._ledger
        for name in config.secrets:
            at, value, is_stored = ("secrets", name), given.get(name), name in self.values
            mark = ledger.marks.get(("secret", name))
            applied = mark.fingerprint if mark else None
            if value is None:
                if is_stored:
                    ledger.declare("secret", name, at, {}, {}, applied)
                else:
                    self.awaited.add(name)
                    message = f"The secret `{name}` is not stored. Give it an `env` or a `file`, or store it by hand."
                    ledger.remarks.warn(at, message, "secret_missing")
                continue
            # A refresh token is long and random, so its hash gives nothing away.
            fingerprint = digest(value) if "refreshtoken" in _parts(value) else None
            stored = self.values.get(name)
            is_renewed = fingerprint and fingerprint == applied and stored and _lasting(stored) == _lasting(value)
            ledger.declare("secret", name, at, {} if is_stored else None, {}, fingerprint)
            if stored != value and not is_renewed:
                if is_stored:
                    ledger.note("secret", name, "update", [FieldChange("value", "change")])
                secrets.put(ledger.connection, name, self._cipher.encrypt(value))
                self.values[name] = value
                self.changed.add(name)

    def check_named(self, fields: dict[str, str]) -> None:
        """Refuses settings that name a secret which nothing provides. `fields` has each name by its field."""
        for field, name in fields.items():
            if name not in self.values and name not in self.awaited:
                message = f"There is no secret `{name}`. Declare it under `secrets`."
                raise invalid(message, "secret_missing", field=field)

    def prune(self, config: Config, registry: Registry) -> None:
        def remove(connection: Connection, name: str) -> None:
            if users := SecretUsers(connection, registry, name).named:
                message = f"The secret `{name}` cannot be pruned, since the {users[0][0]} `{users[0][1]}` uses it."
                raise invalid(message, "secret_still_bound")
            secrets.remove(connection, name)

        self._ledger.prune("secret", config.secrets, remove)


def _parts(value: str) -> dict[str, str]:
    return read_secret(lambda _: value, "").parts


def _lasting(value: str) -> dict[str, str]:
    return {name: part for name, part in _parts(value).items() if name not in RENEWED}
