"""What must be true before a process serves: a home, a migrated database, an admin key and readable secrets."""

import logging
from pathlib import Path

from sqlalchemy import Connection, exc

from app.core import home
from app.core.access import ADMIN_KEY_ID, KeyRecord, Scope, digest, new_secret
from app.core.errors import BridgeError
from app.core.locks import locked
from app.core.wire import now
from app.people.webhook import signing_key
from app.settings import Settings, SetupError
from app.state.federation import fixed_hosts
from app.state.rate_limits import RateLimiter
from app.state.vault import Cipher
from app.storage import ciphertexts, keys
from app.storage.database import Database, database_url
from app.storage.migrate import migrate
from app.upstream.net.addresses import AllowedHosts
from app.upstream.net.proxies import ProxyVariables

log = logging.getLogger(__name__)


def prepare(settings: Settings) -> str | None:
    """Returns the admin key if it was generated just now."""
    # These would otherwise be first read, and refused, by a worker that is already expected to serve.
    AllowedHosts(settings.allow_hosts)
    ProxyVariables(settings)
    RateLimiter(settings.redis_url)
    signing_key(settings)
    fixed_hosts(settings)
    url = database_url(settings)
    database = Database(url)
    try:
        settings.home_path.mkdir(mode=0o700, parents=True, exist_ok=True)
        (settings.home_path / home.INDEX).mkdir(mode=0o700, exist_ok=True)
        with locked(settings.home_path / "setup.lock"):
            if database.is_sqlite:
                Path(str(url.database)).touch(mode=0o600)
            with database.transaction(writing=True) as connection:
                migrate(connection)
                _check_secrets(connection, settings)
                return _settle_admin_key(connection, settings)
    except OSError as error:
        where = error.filename or settings.home_path
        raise SetupError(f"Cannot write to {where}: {error.strerror}. Check SPECBRIDGE_HOME.") from error
    except (BridgeError, exc.DBAPIError) as error:
        cause = error.__cause__ if isinstance(error, BridgeError) else error
        where = url.set(query={}).render_as_string(hide_password=True)
        raise SetupError(f"Cannot open the database {where}: {getattr(cause, 'orig', cause)}") from error
    finally:
        database.close()


def _check_secrets(connection: Connection, settings: Settings) -> None:
    """Also moves secrets from an older key to the first, which is how the key is rotated."""
    if not (
        settings.secret_key or ciphertexts.any_stored(connection) or home.read(settings.home_path, home.SECRET_KEY)
    ):
        home.write(settings.home_path, home.SECRET_KEY, new_secret().removeprefix("tbk_"))
    if connection.dialect.name == "postgresql" and not settings.secret_key:
        log.warning("SPECBRIDGE_SECRET_KEY is not set, so other replicas cannot read the secrets that this one stores.")
    cipher = Cipher.of(settings)

    def under_first_key(what: str, ciphertext: str) -> str:
        if cipher.is_current(ciphertext):
            return ciphertext
        value = cipher.decrypt(ciphertext)
        if value is None:
            raise SetupError(
                f"The stored {what} cannot be decrypted. Set SPECBRIDGE_SECRET_KEY to the key that it "
                f"was stored under (a generated one is in the file {home.SECRET_KEY} in that service's home). "
                "To rotate the key, set it to `new,old`."
            )
        return cipher.encrypt(value)

    ciphertexts.rewrite(connection, under_first_key)


def _settle_admin_key(connection: Connection, settings: Settings) -> str | None:
    saved = home.read(settings.home_path, home.ADMIN_KEY)
    if not settings.admin_key and keys.by_id(connection, ADMIN_KEY_ID):
        return None
    secret = settings.admin_key or saved or new_secret()
    held_by = keys.by_digest(connection, digest(secret))
    if held_by and held_by.id != ADMIN_KEY_ID:
        raise SetupError(f"SPECBRIDGE_ADMIN_KEY is already the key of {held_by.owner!r}. Choose another.")
    if not held_by:
        everything = Scope(pattern="**", actions=["read", "write", "call", "register", "admin"])
        keys.put(connection, KeyRecord(ADMIN_KEY_ID, "admin", [everything], now()), digest(secret))
    if secret == saved:
        return None
    if settings.admin_key:
        (settings.home_path / home.ADMIN_KEY).unlink(missing_ok=True)
        return None
    home.write(settings.home_path, home.ADMIN_KEY, secret)
    return secret
