"""The parts of a running process, wired together."""

from time import monotonic

from app.catalog.catalog import Catalog
from app.catalog.indexer import Indexer
from app.catalog.ingest_jobs import IngestJobs
from app.core import home
from app.settings import Settings
from app.state.audit import AuditLog
from app.state.change_feed import ChangeFeed
from app.state.feedback import Tips
from app.state.keyring import Keyring
from app.state.rate_limits import RateLimiter
from app.state.vault import Cipher, Vault
from app.storage.database import Database, database_url
from app.upstream.client import Upstreams


class Service:
    """Needs an installation that `app.runtime.installation.prepare` has set up."""

    def __init__(self, settings: Settings, *, has_siblings: bool = False) -> None:
        self.settings = settings
        self.database = Database(database_url(settings))
        self.feed = ChangeFeed(self.database, has_siblings=has_siblings)
        self.keyring = Keyring(self.database, self.feed)
        self.vault = Vault(self.database, self.feed, Cipher.of(settings))
        self.catalog = Catalog(self.database, self.feed)
        self.indexer = Indexer(settings.home_path / home.INDEX, self.database, self.feed)
        self.tips = Tips(self.database, self.feed)
        self.ingest_jobs = IngestJobs(settings)
        self.upstreams = Upstreams(settings, self.vault.get, on_rotate=self.vault.set)
        self.rate_limiter = RateLimiter(settings.redis_url)
        self.audit = AuditLog(self.database)

    async def __aenter__(self) -> "Service":
        await self.feed.catch_up(monotonic())
        await self.indexer.open()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.upstreams.close()
        self.ingest_jobs.close()
        await self.audit.close()
        self.indexer.close()
        self.database.close()
