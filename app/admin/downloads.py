"""Downloading a document and the files that it refers to, through the address guard."""

import asyncio
from collections.abc import Container

from msgspec import UNSET

from app.catalog.catalog import Catalog
from app.core.errors import BridgeError, invalid, limit_error
from app.settings import Settings
from app.storage.specs import Origin
from app.storage.uploads import Upload
from app.upstream.client import Download, DownloadError, Upstreams
from app.upstream.net.addresses import origins_of
from ingest.load.pages import find_leads, is_viewer
from ingest.load.upload import is_absent
from ingest.rows import Source

PARALLEL_DOWNLOADS = 8
DOWNLOADS_FOR_A_PAGE = 8


class Downloader:
    def __init__(self, settings: Settings, catalog: Catalog, upstreams: Upstreams) -> None:
        self._settings = settings
        self._catalog = catalog
        self._upstreams = upstreams

    async def document(self, upload: Upload, origin: Origin) -> Source:
        fetched = await self._fetch(upload, origin.url)
        if is_viewer(fetched.content):
            fetched = await self._document_behind(upload, fetched)
        return Source(fetched.content, origin.entry, fetched.url, origin.remote_refs)

    async def with_files(
        self, upload: Upload, known: dict[str, bytes | None], urls: list[str], may_lack: Container[str] | None
    ) -> dict[str, bytes | None]:
        """Adds the files at `urls` to the known ones. One that is gone for good is None, if `may_lack` allows that."""

        async def content_at(url: str) -> bytes | None:
            is_needed = may_lack is not None and url not in may_lack
            try:
                content = (await self._fetch(upload, url)).content
            except DownloadError as error:
                # A passing failure must not be stored as a dangling reference.
                if error.lasting and not is_needed:
                    return None
                raise
            if is_needed and is_absent(url, content):
                raise _not_a_file(url, content)
            return content

        settings, files = self._settings, dict(known)
        if len(files) + len(urls) > settings.max_unpacked_files:
            raise limit_error("The number of referenced files", "max_unpacked_files", settings.max_unpacked_files)
        for start in range(0, len(urls), PARALLEL_DOWNLOADS):
            batch = urls[start : start + PARALLEL_DOWNLOADS]
            files.update(zip(batch, await asyncio.gather(*map(content_at, batch)), strict=True))
            if sum(len(content) for content in files.values() if content) > settings.max_unpacked_bytes:
                raise limit_error("The size of referenced files", "max_unpacked_bytes", settings.max_unpacked_bytes)
        return files

    async def _document_behind(self, upload: Upload, page: Download) -> Download:
        """Finds the document that a page such as Swagger UI shows. Without one it gives the page, which is refused."""
        leads, url = await asyncio.to_thread(find_leads, page.content, page.url), page.url
        pending, tried, failures = leads.urls, {page.url}, []
        while leads.document is None and len(tried) <= DOWNLOADS_FOR_A_PAGE:
            if (lead := next((each for each in pending if each not in tried), None)) is None:
                break
            tried.add(lead)
            try:
                fetched = await self._fetch(upload, lead)
            except DownloadError as error:
                # A passing failure must not let a worse lead win.
                if not error.lasting:
                    raise
                failures.append(error)
                continue
            leads = await asyncio.to_thread(find_leads, fetched.content, page.url)
            pending, url = leads.urls + pending, fetched.url if leads.document is fetched.content else page.url
        if leads.document is None and failures:
            raise failures[0]
        return page if leads.document is None else Download(leads.document, url)

    async def _fetch(self, upload: Upload, url: str) -> Download:
        origin = upload.origin
        configured = self._catalog.collections.get(upload.collection_id) or self._catalog.specs.get(upload.domain)
        stored_network = configured.settings.network if configured else None
        return await self._upstreams.download(
            url,
            trusted_origin=next(iter(origins_of(origin.url)), None) if origin else None,
            binding=origin.credential if origin else None,
            limit=self._settings.max_upload_bytes,
            network=stored_network if upload.network is UNSET else upload.network,
        )


def _not_a_file(url: str, content: bytes) -> BridgeError:
    shown = url.partition("?")[0]
    if content.strip():
        return invalid(f"{shown} answered with a web page. It may need a credential.", "html_page", url=shown)
    return invalid(f"{shown} answered with an empty file.", "empty_file", url=shown)
