"""The parts that administer the catalog, wired together."""

from app.admin.config.applying import Applier
from app.admin.configuring import Configurer
from app.admin.downloads import Downloader
from app.admin.overview import Overview
from app.admin.publishing import Publisher
from app.admin.reports import Reporter
from app.admin.schedule import Schedule
from app.admin.seeding import Seeder
from app.runtime.service import Service


class Admin:
    """Admin routes are given the parts that they name."""

    def __init__(self, service: Service) -> None:
        settings, database, feed, catalog = service.settings, service.database, service.feed, service.catalog
        downloader = Downloader(settings, catalog, service.upstreams)
        reporter = Reporter(catalog, service.upstreams, service.vault)
        self.publisher = Publisher(
            database, feed, catalog, service.ingest_jobs, downloader, reporter, settings.keep_revisions
        )
        self.overview = Overview(database, reporter)
        self.configurer = Configurer(database, feed, service.vault, service.registry, self.overview, self.publisher)
        self.applier = Applier(service, self.publisher)
        self.schedule = Schedule(database, catalog, self.publisher, service.audit)
        self.seeder = Seeder(settings, database, catalog, self.publisher, self.configurer, service.audit)
