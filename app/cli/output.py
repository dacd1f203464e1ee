"""Writing to the terminal. Text from a document or a service is only ever shown, never interpreted."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import Any

import msgspec
import typer

from app.cli.text import clean

LARGEST_HIGHLIGHTED = 50_000
NARROWEST_PROSE = 24


class Styled(str):
    """Text that was made safe before it was given a colour."""


def one_line(text: object) -> str:
    return text if isinstance(text, Styled) else clean(re.sub(r"\s*[\r\n\t]\s*", " ", str(text)).strip())


def styled(text: object, **style: Any) -> Styled:
    return Styled(typer.style(one_line(text), **style))


def say(*parts: object, err: bool = False) -> None:
    text = "".join(part if isinstance(part, Styled) else clean(part) for part in parts)
    typer.echo(text, err=err, color=False if os.environ.get("NO_COLOR") else None)


def note(text: str) -> None:
    """Prints a remark on standard error, so that it stays out of a pipe."""
    say(styled(text, fg="yellow"), err=True)


def suggest(*commands: str, title: str = "Next:", err: bool = False) -> None:
    """Prints commands to run under a title, or nothing if there are none."""
    if commands:
        say("\n", styled(title, bold=True), err=err)
    for line in commands:
        say("  ", styled(line, fg="cyan"), err=err)


def command(*words: str) -> str:
    """A command line that is safe to paste into a shell."""
    return shlex.join(["specbridge", *words])


def print_json(value: Any) -> None:
    """Prints indented JSON. Pass `msgspec.Raw` to keep a reply's numbers exactly as they were written."""
    text = clean(msgspec.json.format(msgspec.json.encode(value), indent=2).decode(errors="replace"))
    if sys.stdout.isatty() and len(text) <= LARGEST_HIGHLIGHTED:
        from rich.console import Console
        from rich.highlighter import JSONHighlighter

        Console(soft_wrap=True).print(JSONHighlighter()(text))
    else:
        typer.echo(text.encode())


def table(
    rows: Iterable[Sequence[object]], heading: Sequence[str] = (), *, indent: str = "", cut: bool = False
) -> None:
    """Prints columns. No cell is wrapped, so any can be copied. `cut` shortens the last column to fit a terminal."""
    from rich.cells import cell_len, set_cell_size

    def width(cell: str) -> int:
        return cell_len(re.sub("\x1b\\[[0-9;]*m", "", cell))

    lines = [[styled(title, bold=True) for title in heading]] if heading else []
    cells: list[Sequence[str]] = [*lines, *([one_line(cell) for cell in row] for row in rows)]
    widths = [max(map(width, column)) for column in zip(*cells, strict=True)]
    room = max(shutil.get_terminal_size().columns - len(indent) - sum(w + 2 for w in widths[:-1]), NARROWEST_PROSE)
    for *leading, last in cells:
        if cut and sys.stdout.isatty() and width(last) > room:
            last = set_cell_size(last, room - 1) + "…"
        padded = [cell + " " * (size - width(cell)) for cell, size in zip(leading, widths, strict=False)]
        say(Styled((indent + "  ".join([*padded, last])).rstrip()))


def table_or(nothing: str, rows: Sequence[Sequence[object]], heading: Sequence[str]) -> None:
    """Prints a table or, if it has no rows, a sentence."""
    if rows:
        table(rows, heading)
    else:
        say(nothing)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def local_time(timestamp: str) -> str:
    return f"{datetime.fromisoformat(timestamp).astimezone():%Y-%m-%d %H:%M:%S}"


@contextmanager
def busy(label: str) -> Iterator[None]:
    """Shows on a terminal that something is under way, and for how long."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    columns = SpinnerColumn(), label, TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        bar.add_task(label, total=None)
        yield


@contextmanager
def progress(label: str, size: int | None = None) -> Iterator[Callable[[int], None]]:
    """Shows a progress bar on a terminal, and yields a function that advances it by a number of bytes."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, SpinnerColumn, TextColumn

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), BarColumn(), DownloadColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        # One byte short of the end, since a finished bar stands still.
        task = bar.add_task(one_line(label), total=size and size + 1)
        yield lambda count: bar.advance(task, count)
