"""The service as a whole: `audit`, `export`, `import` and `import-swag2mcp`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from app.cli.files import PIPE, reading, writing
from app.cli.inputs import moment, place_of
from app.cli.invocation import connect, show
from app.cli.output import counted, local_time, progress, say, table, table_or

commands = typer.Typer()


@commands.command()
def audit(
    context: typer.Context,
    path: Annotated[str | None, typer.Argument(help="Only calls to tools below this path.")] = None,
    key: Annotated[str | None, typer.Option(metavar="ID", help="Only this key's or person's.")] = None,
    outcome: Annotated[str | None, typer.Option(help="ok, dry_run, mock, or an error code.")] = None,
    since: Annotated[str | None, typer.Option(metavar="WHEN", help="A span such as 2h, or a date.")] = None,
    request: Annotated[str | None, typer.Option(metavar="ID", help="Only the request with this id.")] = None,
    spec: Annotated[str | None, typer.Option(help="Only calls to this spec, and changes to it.")] = None,
    kind: Annotated[str | None, typer.Option(help="call, change or lookup.")] = None,
    failed: Annotated[bool, typer.Option("--failed", help="Only errors.")] = False,
    summary: Annotated[bool, typer.Option("--summary", help="Count all that match, in place of listing.")] = False,
    limit: Annotated[int, typer.Option(min=1, help="How many to show.")] = 30,
) -> None:
    """List calls and admin changes, newest first."""
    wanted: dict[str, Any] = {
        "keyId": key,
        "outcome": outcome,
        "requestId": request,
        "tool": path and place_of(connect(context), path),
    }
    wanted |= {"since": since and moment(since, ago=True), "spec": spec, "kind": kind, "failed": failed or None}
    if summary:
        show(context, connect(context).post("/system/audit/summary", wanted), _print_summary)
    else:
        show(context, connect(context).items("/system/audit/list", wanted, limit), _print_records)


def _print_summary(summary: dict[str, Any]) -> None:
    latency = f"median {summary['medianMs']:.0f} ms, 95th percentile {summary['p95Ms']:.0f} ms"
    say(f"{counted(summary['calls'], 'request')}, {counted(summary['errors'], 'error')}; {latency}")
    keys = {
        f"{key['id']} {key['owner']}{' (revoked)' * key.get('revoked', False)}": key["calls"] for key in summary["keys"]
    }
    for heading, counts in (("OUTCOME", summary["outcomes"]), ("SPEC", summary["specs"]), ("KEY", keys)):
        if counts:
            say()
            table(counts.items(), (heading, "REQUESTS"))


def _print_records(records: list[dict[str, Any]]) -> None:
    rows = [
        (
            local_time(record["at"]),
            record.get("person", record["owner"]) + (f" through {record['client']}" if "client" in record else ""),
            record["entrance"],
            f"{record['outcome']} {record.get('upstreamStatus', '')}",
            f"{record['durationMs']:.0f}",
            f"{record['tool']} {record.get('subject', '')}"
            + (f" approved by {record['approvedBy']}" if "approvedBy" in record else ""),
        )
        for record in records
    ]
    table_or("Nothing matches.", rows, ("TIME", "OWNER", "VIA", "OUTCOME", "MS", "WHAT"))


@commands.command()
def export(
    context: typer.Context, file: Annotated[Path, typer.Argument(help="Where to write, or - for standard output.")]
) -> None:
    """Write the whole catalog to one file."""
    client = connect(context)
    with (
        writing(file, mode=0o600) as out,
        progress("Exporting") as advance,
        client.open("GET", "/admin/export") as response,
    ):
        size = client.copy(response, out, advance)
    if str(file) != PIPE:
        caution = "Its secrets are encrypted, so the service that imports it needs this one's secret key."
        show(context, {"file": str(file), "bytes": size}, f"Wrote {counted(size, 'byte')} to {file}.\n{caution}")


@commands.command("import")
def restore(
    context: typer.Context, file: Annotated[Path, typer.Argument(help="An export, or - for standard input.")]
) -> None:
    """Load a file that `export` wrote."""
    client = connect(context)
    with reading(file, "Importing", is_piped=str(file) == PIPE) as (source, advance):
        counts = client.send_file("/admin/import", source, {}, advance)
    show(context, counts, lambda _: table(counts.items(), ("IMPORTED", "COUNT")))


@commands.command("import-swag2mcp")
def import_swag2mcp(context: typer.Context, file: Annotated[Path, typer.Argument(help="A swag2mcp.yaml.")]) -> None:
    """Bring over a swag2mcp configuration, with the same ids."""
    from app.cli.swag2mcp.moving import move, print_outcome

    outcome = move(connect(context), file)
    show(context, outcome, print_outcome)
    raise typer.Exit(1 if outcome.failures else 0)
