"""The parts of a running process, wired together."""

from time import monotonic

from app.catalog.catalog import Catalog
from app.catalog.indexer import Indexer
from app.catalog.ingest_jobs import IngestJobs
from app.catalog.meaning import Meaning
from app.core import home
from app.people.accounts import Accounts
from app.people.clients import Clients
from app.people.connecting import Connector
from app.people.directory import Directory
from app.people.grants import Grants
from app.people.identity import IdentityProvider
from app.people.sharing import SharedAccounts
from app.people.webhook import Webhook
from app.runtime.approvals import Approvals
from app.runtime.arguments import Decoder
from app.runtime.devices.mailbox import Mailbox
from app.runtime.devices.switchboard import Switchboard
from app.runtime.files.entries import EntryOpener
from app.runtime.files.entry_links import EntryLinks
from app.runtime.files.links import Links
from app.runtime.files.opening import Opener
from app.runtime.files.store import StoredFiles
from app.runtime.heavy_work import HeavyWork
from app.runtime.jobs.bookmarks import Bookmarks
from app.runtime.jobs.runner import Jobs
from app.runtime.mounts import Mounts
from app.runtime.pipeline import Pipeline
from app.runtime.registry.listings import Listings
from app.runtime.registry.plugins import Plugins
from app.runtime.registry.registry import Registry
from app.runtime.script_workers import ScriptWorkers
from app.runtime.shaping import Shaper
from app.runtime.stored_replies import StoredReplies
from app.runtime.tool_sets import ToolSets
from app.settings import Settings
from app.state.allowances import Allowances
from app.state.audit import AuditLog
from app.state.blobs import Blobs
from app.state.change_feed import ChangeFeed
from app.state.cookie_jars import CookieJars
from app.state.federation import Federation
from app.state.feedback import Tips
from app.state.keyring import Keyring
from app.state.notes import Notes
from app.state.rate_limits import RateLimiter
from app.state.vault import Cipher, Vault
from app.storage.database import Database, database_url
from app.upstream.client import Upstreams
from app.upstream.net.transport import Transport


class Service:
    """Needs an installation that `app.runtime.installation.prepare` has set up.

    Builtin tools and admin routes are given the parts that they name, so each attribute has a type of its own.
    """

    def __init__(self, settings: Settings, *, has_siblings: bool = False, transport: Transport | None = None) -> None:
        self.settings = settings
        self.database = Database(database_url(settings))
        self.feed = ChangeFeed(self.database, has_siblings=has_siblings)
        self.keyring = Keyring(self.database, self.feed)
        self.vault = Vault(self.database, self.feed, Cipher.of(settings))
        self.catalog = Catalog(self.database, self.feed)
        self.ingest_jobs = IngestJobs(settings)
        self.indexer = Indexer(settings.home_path / home.INDEX, self.database, self.feed, self.ingest_jobs.children)
        self.meaning = Meaning(settings, self.database, self.indexer)
        self.tips = Tips(self.database, self.feed)
        self.accounts = Accounts(self.database, self.feed, self.vault)
        self.upstreams = Upstreams(
            settings,
            self.accounts.secret,
            self.accounts.rotate,
            transport=transport,
            cookies=CookieJars(self.database, self.vault.cipher),
            lease=self.accounts.lease,
        )
        self.connector = Connector(settings, self.database, self.catalog, self.upstreams, self.accounts)
        self.identity = IdentityProvider(settings, self.upstreams)
        self.directory = Directory(settings, self.database, self.feed, self.vault.cipher, self.identity)
        self.grants = Grants(settings, self.database, self.feed, self.keyring, self.directory)
        self.clients = Clients(settings, self.database, self.upstreams)
        self.webhook = Webhook(settings, self.database, self.upstreams)
        self.audit = AuditLog(self.database)
        self.allowances = Allowances(settings)
        self.work = HeavyWork(settings)
        self.script_workers = ScriptWorkers(settings)
        self.decoder = Decoder(self.work, settings.max_nesting)
        self.blobs = Blobs(self.database)
        self.links = Links(settings, self.database)
        self.files = StoredFiles(settings, self.database, self.blobs, self.links)
        self.stored_replies = StoredReplies(settings, self.database, self.work, self.files, self.links)
        self.entry_links = EntryLinks(settings, self.database, self.vault.cipher)
        self.notes = Notes(self.database, self.feed)
        self.mounts = Mounts(self.indexer, self.database, self.notes)
        self.tool_sets = ToolSets(self.database, self.feed, self.mounts)
        self.federation = Federation(settings, self.database, self.feed)
        self.plugins = Plugins(self.database, self.feed, self.vault, self.upstreams)
        self.listings = Listings(settings, self.database, self.feed)
        self.registry = Registry(settings, self.database, self.feed, self.mounts, self.listings, self.connector)
        self.switchboard = Switchboard(settings, self.database, self.feed, self.registry)
        self.mailbox = Mailbox(settings, self.database)
        self.opener = Opener(settings, self.files, self.stored_replies, EntryOpener(self.registry, self.audit))
        self.shared_accounts = SharedAccounts(self.database, self.vault, self.connector)
        shaper = self.shaper = Shaper(self.stored_replies, settings.inline_reply_bytes)
        jobs = Jobs(settings, Bookmarks(settings, self.database))
        self.limiter = RateLimiter(settings.redis_url)
        approvals = Approvals(settings, self.database)
        self.pipeline = Pipeline(
            settings, self.mounts, approvals, self.limiter, shaper, jobs, self.files, self.work, self.audit
        )

    async def __aenter__(self) -> "Service":
        await self.feed.catch_up(monotonic())
        await self.indexer.open()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.directory.close()
        await self.switchboard.close()
        await self.registry.close()
        await self.upstreams.close()
        await self.limiter.close()
        self.ingest_jobs.close()
        self.work.close()
        self.script_workers.close()
        await self.blobs.close()
        await self.audit.close()
        await self.meaning.close()
        self.indexer.close()
        self.database.close()
