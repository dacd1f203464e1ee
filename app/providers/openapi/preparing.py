"""Checks a costly call and builds its request. It runs in a child process, so it imports no more than that takes."""

from collections.abc import Mapping
from typing import Any

from app.core.packing import unpacked
from app.schemas.check.arguments import ArgumentChecker
from app.upstream.messages import Request
from app.upstream.request import build_request
from app.upstream.spliced import FileFacts
from ingest.model import Operation, Schemas


def check_and_build(
    operation: Operation,
    schemas: Schemas,
    base_url: str,
    arguments: dict[str, Any],
    max_nesting: int,
    files: Mapping[str, FileFacts],
) -> Request:
    checked = ArgumentChecker(operation, schemas).check(unpacked(arguments), max_nesting)
    return build_request(operation, schemas, base_url, checked, files)
