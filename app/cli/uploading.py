"""Bringing documents in: `upload`, `validate` and `refresh`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from app.cli.advice import on_error
from app.cli.failures import explained, print_error, stops_everything
from app.cli.inputs import URL
from app.cli.invocation import common, connect, show
from app.cli.output import command, counted, print_json, progress, say, suggest
from app.cli.reports import print_report
from app.cli.targets import SpecOrCollection, find_target
from app.core.errors import BridgeError, invalid

commands = typer.Typer()

Entry = Annotated[str | None, typer.Option(metavar="FILE", help="The root file in a ZIP.")]
Overlays = Annotated[
    list[Path] | None,
    typer.Option("--overlay", metavar="FILE", help="An OpenAPI Overlay, kept for later versions too. Can be repeated."),
]
Strict = Annotated[bool, typer.Option("--strict", help="Run the full check, and refuse on any problem.")]
Preview = Annotated[bool, typer.Option("--preview", help="Report what would change, and store nothing.")]
RefuseBreaking = Annotated[bool, typer.Option("--refuse-breaking", help="Refuse a change that would break callers.")]

ExpectRevision = Annotated[
    int | None, typer.Option(metavar="N", min=0, help="Refuse unless this is the current revision. 0 is none.")
]
ExpectDigest = Annotated[
    str | None, typer.Option(metavar="DIGEST", help="Refuse unless it is the document that --preview gave this for.")
]


class Batch:
    """Collects and prints the reports of several documents. One that fails never stops the rest."""

    def __init__(self, context: typer.Context) -> None:
        self._as_json = common(context).as_json
        self._results: list[dict[str, Any]] = []

    def add(self, source: object, report: dict[str, Any]) -> None:
        if not self._as_json:
            if self._results:
                say()
            print_report(report)
        self._results.append({"source": str(source), **report})

    @contextmanager
    def attempt(self, source: object) -> Iterator[None]:
        try:
            with explained():
                yield
        except BridgeError as error:
            if stops_everything(error):
                raise
            if not self._as_json:
                print_error(on_error(error.body), source)
            self._results.append({"source": str(source), "error": error.body})

    def finish(self) -> None:
        reports = [result for result in self._results if "error" not in result]
        if self._as_json:
            print_json({"results": self._results})
        elif len(self._results) > 1:
            say(f"\n{len(reports):,} of {counted(len(self._results), 'document')} accepted.")
            if reports and "preview" not in reports[0]:
                suggest(command("ls"), command("search", "what you want to do"))
        elif reports and "preview" not in reports[0]:
            suggest(command("ls", reports[0]["path"]), command("search", "what you want to do"))
        raise typer.Exit(1 if len(reports) < len(self._results) else 0)


@commands.command()
def upload(
    context: typer.Context,
    sources: Annotated[list[str], typer.Argument(help="Files, folders, ZIPs or URLs.")],
    domain: Annotated[str | None, typer.Option(help="The spec. By default, named after the file.")] = None,
    name: Annotated[str | None, typer.Option(help="The collection. By default, the file's name.")] = None,
    base_url: Annotated[str | None, typer.Option(metavar="URL", help="Where calls go.")] = None,
    mock: Annotated[bool, typer.Option("--mock", help="Answer calls from the document, sending nothing.")] = False,
    entry: Entry = None,
    overlay: Overlays = None,
    strict: Strict = False,
    preview: Preview = False,
    refuse_breaking: RefuseBreaking = False,
    expect_revision: ExpectRevision = None,
    expect_digest: ExpectDigest = None,
    remote_refs: Annotated[bool, typer.Option("--remote-refs", help="Follow references to other sites.")] = False,
    secret: Annotated[str | None, typer.Option(metavar="NAME", help="A stored secret to download a URL with.")] = None,
    secret_as: Annotated[
        str | None, typer.Option(metavar="HOW", help="bearer, basic, digest, header:NAME, query:NAME or cookie:NAME.")
    ] = None,
) -> None:
    """Add API descriptions, or replace earlier versions."""
    from app.cli.documents import documents_in, mocked, read_overlays, send

    if secret and not all(map(URL.match, sources)):
        raise invalid("--secret is for downloading a URL. For calls, use `specbridge set SPEC --secret NAME`.")
    overlays = read_overlays(overlay or [])
    client, batch, documents = connect(context), Batch(context), []
    for source in dict.fromkeys(sources):
        with batch.attempt(source):
            documents += documents_in(source)
    if name and len(documents) > 1:
        raise invalid(f"--name is for one document, and there are {len(documents)}. Upload them one by one.")
    fields: dict[str, str | int | None] = {"domain": domain, "name": name, "baseUrl": base_url}
    fields |= {"entry": entry, "remoteRefs": remote_refs}
    fields |= {"strict": strict, "preview": preview, "refuseBreaking": refuse_breaking}
    fields |= {"secret": secret, "secretAs": secret_as}
    fields |= {"expectRevision": expect_revision, "expectDigest": expect_digest}
    taken: dict[tuple[str, str], object] = {}
    for document in documents:
        with batch.attempt(document.place):
            collection = domain or document.domain, os.path.basename(document.place).lower()
            if (first := taken.setdefault(collection, document.place)) != document.place:
                raise invalid(f"It would replace {first}. Upload it on its own, with another --domain or --name.")
            report = send(client, document, fields, overlays)
            batch.add(document.place, mocked(client, report) if mock and not preview else report)
    batch.finish()


@commands.command()
def validate(
    context: typer.Context,
    paths: Annotated[list[str], typer.Argument(help="Files, folders or ZIPs.")],
    entry: Entry = None,
    overlay: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="An OpenAPI Overlay to apply first.")
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
) -> None:
    """Check documents offline. Exits with 1 on an error."""
    from app.cli.validation import check, print_verdicts

    verdicts = [verdict for path in paths for verdict in check(path, entry, strict, overlay or [])]
    is_valid = all(verdict.valid for verdict in verdicts)
    show(context, {"valid": is_valid, "documents": verdicts}, lambda _: print_verdicts(verdicts))
    raise typer.Exit(0 if is_valid else 1)


@commands.command()
def refresh(
    context: typer.Context,
    target: SpecOrCollection,
    strict: Strict = False,
    preview: Preview = False,
    refuse_breaking: RefuseBreaking = False,
    expect_revision: ExpectRevision = None,
    expect_digest: ExpectDigest = None,
) -> None:
    """Download again what was added by URL."""
    client, batch = connect(context), Batch(context)
    found = find_target(client, target)
    downloaded = [collection for collection in found.collections if "url" in collection]
    if not downloaded:
        raise invalid(f"`{found.name}` was not added by URL. Send its new version with `specbridge upload FILE`.")
    checks = {"strict": strict, "preview": preview, "refuseBreaking": refuse_breaking}
    expected = {"expectRevision": expect_revision, "expectDigest": expect_digest}
    for collection in downloaded:
        with batch.attempt(collection["url"]):
            with progress(f"Fetching {collection['url']}"):
                route = f"/admin/specs/{collection['path'].removeprefix('apis/')}/refresh"
                report = client.json("POST", route, query=checks | expected)
            batch.add(collection["url"], report)
    batch.finish()
