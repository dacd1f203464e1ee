"""Starts the service without Typer, which would add a fifth to its start and a tenth to its memory."""

import argparse
import os
import sys
from collections.abc import Sequence
from io import TextIOWrapper
from pathlib import Path
from typing import Any

import msgspec

from app.cli.text import clean
from app.core.imports import quick_imports

HOST, PORT, WORKERS = "127.0.0.1", 8787, 1
PORTS = range(65536)


def plain_options(words: Sequence[str]) -> dict[str, Any] | None:
    """Reads a `serve` command. It gives None for any other, and for help and mistakes, which Typer words."""
    if not words or words[0] != "serve" or "--" in words:
        return None
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("paths", nargs="*", type=Path)
    parser.add_argument("--host", default=HOST)
    parser.add_argument("--port", default=PORT, type=int)
    parser.add_argument("--workers", default=WORKERS, type=int)
    parser.add_argument("--mock", action="store_true")
    parser.add_argument("--prune", action="store_true")
    try:
        given, unknown = parser.parse_known_args(words[1:])
    except argparse.ArgumentError:
        return None
    is_right = given.port in PORTS and given.workers > 0 and all(os.access(path, os.R_OK) for path in given.paths)
    return vars(given) if is_right and not unknown else None


def serve(
    paths: list[Path], host: str, port: int, workers: int, mock: bool, prune: bool, as_json: bool = False
) -> None:
    with quick_imports():
        from app.settings import Settings
        from app.web import serving

    # Typer does the same for every other command. A file's name that ASCII lacks must not stop the start.
    if isinstance(sys.stdout, TextIOWrapper) and sys.stdout.encoding == "ascii":
        sys.stdout.reconfigure(encoding="utf-8")

    def tell(line: str) -> None:
        print(clean(msgspec.json.encode({"message": line}).decode() if as_json else line), flush=True)

    # Workers start as `python -c`, which would otherwise look for modules in the working directory first.
    os.environ["PYTHONSAFEPATH"] = "1"
    serving.serve(Settings.from_environment(os.environ), paths, host, port, workers, mock, tell, prune=prune)
