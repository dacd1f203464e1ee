"""All that uses a stored secret, read in the transaction that would replace or delete it."""

from collections.abc import Container

from sqlalchemy import Connection

from app.catalog.secret_uses import Use, uses_by_secret
from app.core.expectations import not_as_expected
from app.runtime.registry.registry import Registry
from app.storage import mounts, plugins, specs


class SecretUsers:
    def __init__(self, connection: Connection, registry: Registry, secret: str, besides: Container[Use] = ()) -> None:
        self._secret = secret
        self._uses = [use for use in uses_by_secret(specs.load(connection).values())[secret] if use not in besides]
        mounted, registered = mounts.load(connection).items(), plugins.every(connection).values()
        self.named = [
            *(("spec", domain) for domain in dict.fromkeys(use.domain for use in self._uses)),
            *(("mount", path) for path, each in mounted if secret in registry.secret_names(each.mount)),
            *(("plugin", each.id) for each in registered if each.auth.secret_ref == secret),
        ]
        """The kind and the name of each."""

    def refuse_any(self) -> None:
        if self.named:
            kind, name = self.named[0]
            details = {"usedBy": self._uses} if kind == "spec" else {kind: name}
            raise not_as_expected(f"The {kind} `{name}` uses `{self._secret}`", **details)
