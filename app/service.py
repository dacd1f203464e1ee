"""The parts of a running process, wired together."""

from time import monotonic

from app import home
from app.audit import AuditLog
from app.catalog.catalog import Catalog
from app.catalog.finder import Finder
from app.catalog.parser import Parser
from app.feedback import Tips
from app.follower import Follower
from app.keyring import Keyring
from app.rate_limits import RateLimiter
from app.settings import Settings
from app.storage.database import Database, database_url
from app.upstream.client import Upstreams
from app.vault import Cipher, Vault


class Service:
    """Needs an installation that `app.installation.prepare` has set up."""

    def __init__(self, settings: Settings, *, has_siblings: bool = False) -> None:
        self.settings = settings
        self.database = Database(database_url(settings))
        self.follower = Follower(self.database, has_siblings=has_siblings)
        self.keyring = Keyring(self.database, self.follower)
        self.vault = Vault(self.database, self.follower, Cipher.of(settings))
        self.catalog = Catalog(self.database, self.follower)
        self.finder = Finder(settings.home_path / home.INDEX, self.database, self.follower)
        self.tips = Tips(self.database, self.follower)
        self.parser = Parser(settings)
        self.upstreams = Upstreams(settings, self.vault.get, on_rotate=self.vault.set)
        self.rate_limiter = RateLimiter(settings.redis_url)
        self.audit = AuditLog(self.database)

    async def __aenter__(self) -> "Service":
        await self.follower.catch_up(monotonic())
        await self.finder.open()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.upstreams.close()
        self.parser.close()
        await self.audit.close()
        self.finder.close()
        self.database.close()
