"""The slow check, for `validate` and strict uploads: all of openapi-spec-validator, and every reference."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NoReturn

import openapi_spec_validator as library
from jsonschema_path import SchemaPath
from openapi_spec_validator.validation.exceptions import DuplicateOperationIDError

from ingest.common.excerpts import shorten
from ingest.common.findings import Findings
from ingest.common.values import Path, local_reference
from ingest.load.references import Dangling, Place, Resolver
from ingest.load.roles import references_in

_VALIDATORS = {
    "2.0": library.OpenAPIV2SpecValidator,
    "3.0": library.OpenAPIV30SpecValidator,
    "3.1": library.OpenAPIV31SpecValidator,
    "3.2": library.OpenAPIV32SpecValidator,
}


class _NoHandlers(dict[str, Any]):
    """Claims every URL scheme and refuses it. The library opens any URL whose scheme has no handler."""

    def __contains__(self, scheme: object) -> bool:
        return True

    def __missing__(self, scheme: str) -> Any:
        return self._refuse

    @staticmethod
    def _refuse(url: str) -> NoReturn:
        raise LookupError(f"{url} is not part of the document")


def check_fully(root: dict[str, Any], release: str, findings: Findings) -> None:
    resolver = Resolver(Place("", (), root))
    for at, node in references_in(root):
        try:
            resolver.follow(Place("", at, node))
        except Dangling as reason:
            findings.dangling(at, node["$ref"], str(reason))

    def report(part: SchemaPath, error: Any) -> None:
        # The reader has reported repeated ids already.
        if not isinstance(error, DuplicateOperationIDError):
            findings.add_from_validator(_place(resolver, tuple(map(str, part.parts))), _message(error))

    stock = _VALIDATORS[release]
    parts = {name: _reporting(checker, report) for name, checker in stock.keyword_validators.items()}
    validator = type(stock.__name__, (stock,), {"resolver_handlers": _NoHandlers(), "keyword_validators": parts})(root)
    list(validator.root_validator(validator.schema_path))


def _reporting(checker: Any, report: Any) -> type:
    """The library's errors do not say where they are, so the checker of each part reports those that it sees first."""

    def check(self: Any, *arguments: Any, **options: Any) -> Iterator[Any]:
        part = next((argument for argument in arguments if isinstance(argument, SchemaPath)), None)
        # The library raises all kinds of errors at malformed parts and dangling references, which are known by now.
        with suppress(Exception):
            for error in checker.__call__(self, *arguments, **options):
                if part is None:
                    yield error
                else:
                    report(part, error)

    return type(checker.__name__, (checker,), {"__call__": check})


def _place(resolver: Resolver, path: Path) -> Path:
    """The library's paths pass through references. This one is where the part is written."""
    try:
        return resolver.follow(resolver.resolve(local_reference(path), "", ())).path
    except Dangling:
        return path


def _message(error: Any) -> str:
    """The library starts with the whole offending value, which would crowd out the reason."""
    value = repr(error.instance)
    return str(error.message).replace(value, shorten(value, 60)).rstrip(".") + "."
