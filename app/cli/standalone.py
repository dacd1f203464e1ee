"""`mcp` with no service: on the home's catalog, or on just the documents that it is given."""

import asyncio
import hashlib
import os
from pathlib import Path
from typing import Any

import msgspec
from filelock import FileLock
from msgspec import Struct
from msgspec.structs import replace

from app.admin.configuring import configure
from app.admin.folders import documents_at
from app.admin.overview import collection_infos
from app.admin.seeding import seed
from app.cli.bindings import auth_patch
from app.cli.failures import if_not_found
from app.cli.output import note, say
from app.cli.reports import NO_CREDENTIAL, NO_SERVER
from app.core import logs
from app.core.errors import invalid
from app.mcp.offer import Mode
from app.mcp.stdio import serve_stdio
from app.runtime.installation import prepare
from app.runtime.service import Service
from app.settings import Settings
from app.storage import contents, specs
from app.storage.specs import Spec
from app.upstream.client import Upstreams
from ingest.derive import ids

HOMES = "standalone"


class Documents(Struct):
    paths: list[Path]
    mock: bool
    base_url: str | None
    secret_env: str | None
    secret_as: str | None

    @property
    def home_name(self) -> str:
        """The same for the same command, which makes a restart quick, and different for any other."""
        paths = sorted(os.fsencode(path.resolve()) for path in self.paths)
        identity = msgspec.json.encode([paths, self.mock, self.base_url, self.secret_env, self.secret_as])
        return hashlib.sha256(identity).hexdigest()[:16]


def serve_home(path: str, mode: Mode) -> None:
    async def run() -> None:
        async with Service(settings) as service:
            await _serve(service, os.environ.get("SPECBRIDGE_KEY", "").strip(), path, mode)

    settings = Settings.from_environment(os.environ)
    logs.configure(settings)
    prepare(settings)
    say(f"No service is running, so this serves the catalog in {settings.home_path} on its own.", err=True)
    asyncio.run(run())


def serve_documents(documents: Documents, path: str, mode: Mode) -> None:
    """In a home of their own, so that they never mix with the service's catalog or another client's documents."""

    async def run() -> None:
        async with Service(settings) as service:
            _use_credential(service, credentials)
            with FileLock(settings.home_path / "seeding.lock", mode=0o600):
                await _load(service, documents)
            await _serve(service, None, path, mode)

    credentials = _credentials(documents.secret_env)
    shared = Settings.from_environment(os.environ)
    shared.home_path.mkdir(mode=0o700, parents=True, exist_ok=True)
    own_home = shared.home_path / HOMES / documents.home_name
    settings = replace(shared, home=str(own_home), database_url="", redis_url="", admin_key="", secret_key="")
    logs.configure(settings)
    prepare(settings)
    asyncio.run(run())


async def _serve(service: Service, secret: str | None, path: str, mode: Mode) -> None:
    below = [f"apis/{domain}" for domain in service.catalog.specs][:3] if secret is None else []
    hint = f"Try {' or '.join(below)}." if below else "`specbridge ls` shows what there is."
    with if_not_found(f"There is nothing at --path {path}. {hint}"):
        await serve_stdio(service, secret, path, mode)


def _credentials(variable: str | None) -> dict[str, str]:
    if variable and not os.environ.get(variable):
        raise invalid("The variable that --secret-env names is not set. Set it in the MCP client's `env`.")
    return {variable: os.environ[variable]} if variable else {}


def _use_credential(service: Service, credentials: dict[str, str]) -> None:
    """It stays in memory: clients that share a home may each have their own, and none is left on disk."""

    async def rotate(name: str, value: str) -> None:
        credentials[name] = value

    service.upstreams = Upstreams(service.settings, credentials.get, on_rotate=rotate)


async def _load(service: Service, documents: Documents) -> None:
    await service.feed.keep_up()
    async for line in seed(service, documents.paths, mock=documents.mock):
        say(line, err=True)
    await _drop_the_rest(service, documents.paths)
    loaded = list(service.catalog.specs.values())
    if not loaded:
        raise invalid("No document could be loaded. `specbridge validate PATH` shows what is wrong.")
    if documents.secret_env and not documents.base_url and len(loaded) > 1:
        raise invalid("--secret-env would send one credential to several APIs. Run one `specbridge mcp` for each.")
    if documents.base_url or documents.secret_env:
        for spec in loaded:
            await configure(service, spec, None, await _settings_of(service, spec, documents), may_bind=True)
    await _warn_of_failing_calls(service)


async def _warn_of_failing_calls(service: Service) -> None:
    for info in await collection_infos(service, list(service.catalog.collections.values())):
        messages = [problem.message for problem in info.problems or ()]
        if any(message.startswith(NO_SERVER) for message in messages):
            note(f"{info.name} names no public server. To call it, add --base-url or set SPECBRIDGE_ALLOW_HOSTS.")
        if any(message.startswith(NO_CREDENTIAL) for message in messages):
            note(f"{info.name} asks for a credential. Put it in a variable, and name that with --secret-env.")


async def _drop_the_rest(service: Service, paths: list[Path]) -> None:
    """Whatever came from a file that has since left its folder."""
    present = [document for path in paths for document in documents_at(path)]
    wanted = {ids.collection_id(ids.spec_id(document.domain), document.file.name) for document in present}
    for spec in list(service.catalog.specs.values()):
        gone = [collection for collection in spec.collections.values() if collection.id not in wanted]
        if len(gone) == len(spec.collections):
            await service.feed.write(specs.remove, spec.id, None, f"apis/{spec.domain}")
        else:
            for collection in gone:
                await service.feed.write(specs.remove, spec.id, collection.id, collection.path)


async def _settings_of(service: Service, spec: Spec, documents: Documents) -> dict[str, Any]:
    patch: dict[str, Any] = {"baseUrl": documents.base_url}
    if documents.secret_env:
        facts = [await service.database.read(contents.facts, each.id) for each in spec.collections.values()]
        types = {name: scheme.type for each in facts for name, scheme in each.outline.security_schemes.items()}
        patch["auth"] = dict.fromkeys(spec.settings.auth) | auth_patch(documents.secret_env, documents.secret_as, types)
    return patch
