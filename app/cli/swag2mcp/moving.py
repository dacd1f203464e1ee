"""Carrying a swag2mcp configuration into the service."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.request import url2pathname

from app.cli.advice import Advice, on_error
from app.cli.client import Client
from app.cli.documents import Document, send
from app.cli.failures import explained, print_error, stops_everything
from app.cli.inputs import URL
from app.cli.output import counted, say, styled, suggest, table
from app.cli.swag2mcp.config import Note, Spec, read_config
from app.cli.swag2mcp.translation import Translation
from app.core.errors import BridgeError
from app.core.wire import Output


class Moved(Output):
    path: str
    location: str
    spec_id: str
    collection_id: str
    count_methods: int
    disabled: bool


class Outcome(Output):
    collections: list[Moved]
    secrets: list[str]
    not_carried_over: list[Note]
    failures: list[Note]


def move(client: Client, file: Path) -> Outcome:
    config, notes = read_config(file)
    outcome = Outcome([], [], notes, [])
    seen = set()
    # Several specs may share a domain if all but one are disabled.
    for spec in sorted(config.specs, key=lambda spec: spec.disable):
        at = f"specs[{spec.domain}]"
        if spec.domain in seen or not spec.collections:
            notes.append(Note(at, "Another spec has its domain." if spec.collections else "It has no collections."))
            continue
        seen.add(spec.domain)
        translation = Translation(spec, config.http_client, os.environ)
        with _attempt(outcome.failures, at):
            _move_spec(client, spec, translation, file.parent, outcome)
        notes += translation.notes
    outcome.not_carried_over = list(dict.fromkeys(notes))
    return outcome


def _move_spec(client: Client, spec: Spec, translation: Translation, folder: Path, outcome: Outcome) -> None:
    settings = translation.spec_settings()
    own_settings = {}
    for collection in spec.collections:
        is_off = spec.disable or collection.disable
        with _attempt(outcome.not_carried_over if is_off else outcome.failures, collection.location):
            # swag2mcp's ids come from the location as it is written, and ours from the name.
            document = Document(spec.domain, _place(collection.location, folder))
            report = send(client, document, {"name": collection.location})
            name = report["path"].removeprefix("apis/")
            own_settings[name] = translation.collection_settings(collection, report["title"])
            ids = report["specId"], report["collectionId"]
            outcome.collections.append(Moved(report["path"], collection.location, *ids, report["countMethods"], is_off))
    if not own_settings:
        return
    # A credential is tied to the addresses in use when it is bound, so every base URL must be in place by then.
    bindings = {"auth": settings.pop("auth")} if "auth" in settings else {}
    for name, patch in [(spec.domain, settings), *own_settings.items(), (spec.domain, bindings)]:
        client.json("PATCH", f"/admin/specs/{name}", patch)
    for name, value in translation.secrets.items():
        client.post("/system/secret/set", {"name": name, "value": value})
        outcome.secrets.append(name)


def _place(location: str, folder: Path) -> Path | str:
    """Finds a document. A relative path is looked for beside the configuration, then in the working directory."""
    if URL.match(location):
        return location
    is_url = location.startswith("file://")
    path = Path(url2pathname(location.removeprefix("file://")) if is_url else os.path.expanduser(location))
    return path if path.exists() and not (folder / path).exists() else folder / path


@contextmanager
def _attempt(failures: list[Note], subject: str) -> Iterator[None]:
    try:
        with explained():
            yield
    except BridgeError as error:
        if stops_everything(error):
            raise
        failures.append(Note(subject, on_error(error.body).text))


def print_outcome(outcome: Outcome) -> None:
    rows = [
        (each.path, counted(each.count_methods, "endpoint") + ", disabled" * each.disabled, each.location)
        for each in outcome.collections
    ]
    say(styled(f"Imported {counted(len(rows), 'collection')}", bold=True))
    table(rows, indent="  ")
    if outcome.secrets:
        say("\n", styled(f"Stored {counted(len(outcome.secrets), 'secret')}", bold=True))
        table([[name] for name in outcome.secrets], indent="  ")
    if outcome.not_carried_over:
        say("\n", styled("Not carried over", bold=True))
        table([(note.setting, note.message) for note in outcome.not_carried_over], indent="  ")
    for failure in outcome.failures:
        print_error(Advice(failure.message), failure.setting)
    if rows:
        suggest("specbridge ls", "specbridge key create")
