"""`mcp` with no service: on the home's catalog, or on just the documents that it is given."""

import asyncio
import hashlib
import os
import shlex
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from app.admin.folders import documents_at
from app.admin.overview import CollectionInfo
from app.admin.parts import Admin
from app.admin.publishing import Conditions, Publisher
from app.catalog.catalog import Catalog
from app.cli.advice import binding_options
from app.cli.bindings import auth_patch
from app.cli.documents import documents_in
from app.cli.failures import if_not_found
from app.cli.inputs import URL
from app.cli.output import counted, note, say
from app.core import logs
from app.core.errors import BridgeError, invalid
from app.core.locks import locked
from app.mcp.offer import Mode
from app.mcp.stdio import serve_stdio
from app.runtime.installation import prepare
from app.runtime.service import Service
from app.settings import Settings
from app.storage import contents, specs
from app.storage.specs import Origin, Spec
from app.storage.uploads import Upload
from app.upstream.client import Upstreams
from ingest.derive import ids

HOMES = "standalone"


class Documents(Struct):
    """What `mcp` was asked to serve, and how."""

    sources: list[str]
    mock: bool
    base_url: str | None
    secret_env: str | None
    secret_as: str | None
    prefix: str | None

    @property
    def paths(self) -> list[Path]:
        return [Path(source) for source in self.sources if not URL.match(source)]

    @property
    def urls(self) -> list[str]:
        return [source for source in dict.fromkeys(self.sources) if URL.match(source)]

    @property
    def home_name(self) -> str:
        """Names a folder for this command alone, so that a restart finds its documents already loaded."""
        paths = sorted(os.fsencode(path.resolve()) for path in self.paths)
        options = [self.mock, self.base_url, self.secret_env, self.secret_as, self.prefix]
        return hashlib.sha256(msgspec.json.encode([paths, sorted(self.urls), *options])).hexdigest()[:16]


def serve_home(path: str, mode: Mode, set_name: str | None = None) -> None:
    async def run() -> None:
        async with Service(settings) as service:
            await _serve(service, os.environ.get("SPECBRIDGE_KEY", "").strip(), path, mode, set_name)

    settings = Settings.from_environment(os.environ)
    logs.configure(settings)
    prepare(settings)
    say(f"No service is running, so this serves the catalog in {settings.home_path} on its own.", err=True)
    asyncio.run(run())


def serve_documents(documents: Documents, path: str, mode: Mode) -> None:
    async def run() -> None:
        async with loaded(documents) as service:
            await _serve(service, None, path, mode)

    asyncio.run(run())


@asynccontextmanager
async def loaded(documents: Documents, *, has_search: bool = True) -> AsyncIterator[Service]:
    """Loads documents into a home of their own, apart from the service's catalog and other clients' documents."""
    credentials = _credentials(documents.secret_env)
    shared = Settings.from_environment(os.environ)
    shared.home_path.mkdir(mode=0o700, parents=True, exist_ok=True)
    own_home = shared.home_path / HOMES / documents.home_name
    settings = replace(shared, home=str(own_home), database_url="", redis_url="", admin_key="", secret_key="")
    settings = settings if has_search else replace(settings, embeddings="off")
    logs.configure(settings)
    prepare(settings)
    async with Service(settings) as service:
        _use_credential(service, credentials)
        with locked(settings.home_path / "seeding.lock"):
            await _load(service, documents)
        yield service


async def _serve(service: Service, secret: str | None, path: str, mode: Mode, set_name: str | None = None) -> None:
    if set_name:
        service.tool_sets.named(set_name)
    below = [f"apis/{domain}" for domain in service.catalog.specs][:3] if secret is None else []
    hint = f"Try {' or '.join(below)}." if below else "`specbridge ls` shows what there is."
    with if_not_found(f"There is nothing at --path {path}. {hint}"):
        await serve_stdio(service, secret, path, mode, set_name=set_name)


def _credentials(variable: str | None) -> dict[str, str]:
    if variable and not os.environ.get(variable):
        raise invalid("The variable that --secret-env names is not set. Set it in the MCP client's `env`.")
    return {variable: os.environ[variable]} if variable else {}


def _use_credential(service: Service, credentials: dict[str, str]) -> None:
    """Keeps the credential in memory, so that none is left on disk and clients that share a home can differ."""

    async def rotate(name: str, value: str) -> None:
        credentials[name] = value

    service.upstreams = Upstreams(service.settings, credentials.get, on_rotate=rotate)


async def _load(service: Service, documents: Documents) -> None:
    await service.feed.keep_up()
    admin = Admin(service)
    async for line in admin.seeder.seed(documents.paths, mock=documents.mock):
        say(line, err=True)
    downloads = _downloads(documents)
    for url, upload in downloads.items():
        say(f"{url}: {await _download(admin.publisher, service.catalog, upload, Origin(url))}", err=True)
    await _drop_the_rest(service, _ids_of(documents.paths) | {upload.collection_id for upload in downloads.values()})
    present = list(service.catalog.specs.values())
    if not present:
        raise invalid("No document could be loaded. `specbridge validate PATH` shows what is wrong.")
    if documents.secret_env and not documents.base_url and len(present) > 1:
        raise invalid("--secret-env would send one credential to several APIs. Run one `specbridge mcp` for each.")
    for spec in present:
        if patch := await _settings_of(service, spec, documents):
            await admin.configurer.configure(spec, None, patch, may_bind=True)
    for collection in list(service.catalog.collections.values()):
        _warn_of_failing_calls(await admin.overview.collection(collection))


def _downloads(documents: Documents) -> dict[str, Upload]:
    """Names each URL's collection. One whose name is taken gets a suffix."""
    taken, uploads = _ids_of(documents.paths), {}
    for url in sorted(documents.urls):
        [document] = documents_in(url)
        upload = Upload(domain=document.domain, name=document.domain, author="mcp", origin=Origin(url))
        while upload.collection_id in taken:
            upload = replace(upload, name=f"{upload.name}-2")
        taken.add(upload.collection_id)
        uploads[url] = upload
    return uploads


async def _download(publisher: Publisher, catalog: Catalog, upload: Upload, origin: Origin) -> str:
    """Loads a URL, and says how it went. After a failure, the copy from an earlier start is still served."""
    try:
        report = await publisher.publish_url(upload, origin, Conditions())
    except BridgeError as error:
        is_kept = upload.collection_id in catalog.collections
        return f"{'serving the earlier copy' if is_kept else 'not loaded'}. {error}"
    return f"{counted(report.count_methods, 'endpoint')} at /{report.path}"


def _warn_of_failing_calls(info: CollectionInfo) -> None:
    details = {problem.reason: problem.details for problem in reversed(info.problems or [])}
    if "no_server" in details or "address_blocked" in details:
        note(f"{info.name} names no public server. To call it, add --base-url or set SPECBRIDGE_ALLOW_HOSTS.")
    if "no_credential" in details:
        options = shlex.join(["--secret-env", "VARIABLE", *binding_options(details["no_credential"])])
        note(f"{info.name} asks for a credential. Put it in a variable, and add `{options}`.")


def _ids_of(paths: list[Path]) -> set[str]:
    present = [document for path in paths for document in documents_at(path)]
    return {ids.collection_id(ids.spec_id(document.domain), document.file.name) for document in present}


async def _drop_the_rest(service: Service, wanted: set[str]) -> None:
    """Removes the collections of files that have since left their folder."""
    for spec in list(service.catalog.specs.values()):
        gone = [collection for collection in spec.collections.values() if collection.id not in wanted]
        if len(gone) == len(spec.collections):
            await service.feed.write(specs.remove, spec.id, None, f"apis/{spec.domain}")
        else:
            for collection in gone:
                await service.feed.write(specs.remove, spec.id, collection.id, collection.path)


async def _settings_of(service: Service, spec: Spec, documents: Documents) -> dict[str, Any]:
    patch: dict[str, Any] = {"baseUrl": documents.base_url} if documents.base_url else {}
    if documents.mock and not spec.settings.mock:
        patch["mock"] = True
    if documents.secret_env:
        facts = [await service.database.read(contents.facts, each.id) for each in spec.collections.values()]
        types = {name: scheme.type for each in facts for name, scheme in each.outline.security_schemes.items()}
        binding = auth_patch(documents.secret_env, documents.secret_as, documents.prefix, types)
        patch["auth"] = dict.fromkeys(spec.settings.auth) | binding
    return patch
