"""Stored files: the `file` commands, and the files that `call` sends and saves."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Any

import msgspec
import typer
from msgspec import Raw

from app.cli.invocation import connect, show
from app.cli.output import counted, local_time, note, progress, table_or
from app.core.errors import BridgeError, invalid

if TYPE_CHECKING:
    from app.cli.client import Client

FILES = "/~files"
PIPE = "-"

commands = typer.Typer(name="file", help="Store files for calls, and get those that calls saved.", no_args_is_help=True)

StoredPath = Annotated[str, typer.Argument(metavar="PATH", help="A fileRef's path, such as file_0123….")]


@commands.command()
def put(context: typer.Context, file: Annotated[Path, typer.Argument(help="Or - for standard input.")]) -> None:
    """Store a file, for a call to send as ref:PATH."""
    stored = store(connect(context), file, is_piped=str(file) == PIPE)
    show(context, stored, f"ref:{stored['path']}")


@commands.command()
def get(
    context: typer.Context,
    path: StoredPath,
    file: Annotated[Path, typer.Argument(help="Where to write, or - for standard output.")],
) -> None:
    """Download a stored file."""
    client = connect(context)
    with writing(file) as out:
        size = download(client, path.removeprefix("ref:"), out)
    show_written(context, file, size)


@commands.command("ls")
def list_files(context: typer.Context) -> None:
    """List this key's files."""
    show(context, connect(context).get(FILES)["items"], _print_files)


@commands.command()
def rm(context: typer.Context, path: StoredPath) -> None:
    """Delete a stored file before it expires."""
    show(context, connect(context).json("DELETE", f"{FILES}/{path.removeprefix('ref:')}"), "Deleted the file.")


def _print_files(files: list[dict[str, Any]]) -> None:
    rows = [(each["path"], each["name"], f"{each['size']:,}", local_time(each["expiresAt"])) for each in files]
    table_or("This key has no files.", rows, ("PATH", "NAME", "BYTES", "EXPIRES"))


def show_written(context: typer.Context, file: Path, size: int) -> None:
    if str(file) != PIPE:
        show(context, {"file": str(file), "bytes": size}, f"Wrote {counted(size, 'byte')} to {file}.")


def store(client: "Client", file: Path, *, is_piped: bool, name: str | None = None) -> dict[str, Any]:
    with reading(file, f"Sending {file.name}", is_piped=is_piped) as (content, advance):
        query = {"name": None if is_piped else name or file.name}
        # With no type given, the service takes it from the name.
        stored: dict[str, Any] = client.send_file(FILES, content, query, advance, content_type="")
    return stored


def download(client: "Client", path: str, out: IO[bytes], route: str = FILES) -> int:
    with client.open("GET", f"{route}/{path}") as response, progress("Downloading", response.length) as advance:
        return client.copy(response, out, advance)


def forget(client: "Client", path: str) -> None:
    """Deletes a file that has served its turn. If that fails, it expires."""
    with suppress(BridgeError):
        client.json("DELETE", f"{FILES}/{path}")


@contextmanager
def with_files_stored(client: "Client", body: Raw, schema: dict[str, Any]) -> Iterator[Raw]:
    """Gives a body in which each binary `"@FILE"` is a ref to that file, stored for as long as the block lasts.

    `schema` is the tool's `inputSchema`. Elsewhere an `@` is text, so no message or name can send a file.
    """
    from app.upstream.request.refs import takes_file, with_strings
    from app.upstream.request.shapes import Shaped

    paths: dict[str, str] = {}

    def stored(node: Shaped, _: object) -> str:
        text: str = node.value
        if not text.startswith("@") or not takes_file(node):
            return text
        if text.startswith("@@"):
            return text[1:]
        if "\0" in text:
            raise invalid("A file's name cannot have a NUL character.")
        # Unlike `Path`'s, this `expanduser` leaves a name such as `~$report.docx` as it is.
        path = store(client, Path(os.path.expanduser(text[1:])), is_piped=text[1:] == PIPE)["path"]
        paths[path] = text
        return f"ref:{path}"

    # Numbers stay as they were written.
    value = msgspec.json.Decoder(float_hook=_Written).decode(body)
    root = Shaped(value, [schema.get("properties", {}).get("body", {})], schema.get("$defs", {}))
    try:
        yield Raw(msgspec.json.encode(with_strings(root, stored), enc_hook=lambda number: Raw(number.text.encode())))
    except BridgeError as error:
        # An approval is for these very files, so they stay until they expire.
        while error.body.approval and paths:
            path, text = paths.popitem()
            note(f'The file stays stored. When you repeat the call, give "ref:{path}" in place of "{text}".')
        raise
    finally:
        for path in paths:
            forget(client, path)


class _Written(float):
    def __init__(self, text: str) -> None:
        self.text = text


@contextmanager
def reading(file: Path, label: str, *, is_piped: bool) -> Iterator[tuple[IO[bytes], Callable[[int], None]]]:
    """Opens what an upload sends, and gives it with the function that shows its progress."""
    with (
        nullcontext(sys.stdin.buffer) if is_piped else file.open("rb") as content,
        progress(label, None if is_piped else file.stat().st_size) as advance,
    ):
        yield content, advance


def writing(file: Path, mode: int = 0o666) -> AbstractContextManager[IO[bytes]]:
    """Opens where a download goes. A file is replaced only at the end, so a failure leaves it as it was."""
    if str(file) != PIPE:
        return _replacing(file, mode)
    if sys.stdout.isatty():
        raise invalid("This is not for reading in a terminal. Name a file, or pipe it.")
    return nullcontext(sys.stdout.buffer)


@contextmanager
def _replacing(file: Path, mode: int) -> Iterator[IO[bytes]]:
    if file.exists() and not file.is_file():
        raise invalid(f"{file} is not a regular file. Name one, or give - for standard output.")
    if not file.parent.is_dir():
        raise invalid(f"There is no folder {file.parent}. Create it, or name a file elsewhere.")
    # The name may already be as long as the file system allows.
    draft = file.with_name(f"{file.name[:50]}.{os.getpid()}.part")
    try:
        with open(draft, "xb", opener=lambda path, flags: os.open(path, flags, mode)) as out:
            yield out
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
