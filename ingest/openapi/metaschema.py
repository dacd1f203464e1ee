"""The quick check that every upload gets: openapi-spec-validator's schema for the document's version."""

import json
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path as FilePath
from typing import Any

import jsonschema_rs

from ingest.common.excerpts import listing
from ingest.common.findings import Findings
from ingest.common.values import Path

# The fields that say which alternative an object is.
_KIND_FIELDS = (["in"], ["type"], ["flow"])


def check_structure(root: Any, release: str, findings: Findings) -> None:
    try:
        errors = list(_validator(release).iter_errors(root))
    except ValueError as error:
        findings.add("warning", (), f"The document's structure could not be checked: {error}.", "not_checked")
        return
    for found in errors:
        kinds = _kinds(found)
        for cause in _causes(found):
            findings.add_from_validator(_path(cause), _unknown_kind(cause, kinds) or _message(cause))


@cache
def _validator(release: str) -> jsonschema_rs.Validator:
    # The package would compile this file with the same library, but importing it takes longer than most ingests.
    package = find_spec("openapi_spec_validator")
    assert package and package.origin
    schema = json.loads((FilePath(package.origin).parent / f"resources/schemas/v{release}/schema.json").read_bytes())
    return jsonschema_rs.validator_for(schema, validate_formats=False, offline=True, mask="The value")


def _causes(error: jsonschema_rs.ValidationError) -> Iterator[jsonschema_rs.ValidationError]:
    """For "fits none of the alternatives", the errors of the alternative that the author most likely meant."""
    alternatives = [errors for errors in getattr(error.kind, "context", ()) if errors]
    if not alternatives:
        yield error
        return
    for inner in min(alternatives, key=_distance):
        yield from _causes(inner)


def _distance(errors: list[jsonschema_rs.ValidationError]) -> tuple[bool, int, int, int]:
    wants_reference = any(getattr(error.kind, "property", None) == "$ref" for error in errors)
    wrong_kind = sum(error.instance_path[-1:] in _KIND_FIELDS for error in errors)
    return wants_reference, wrong_kind, -min(len(error.instance_path) for error in errors), len(errors)


def _kinds(error: jsonschema_rs.ValidationError) -> dict[Path, list[str]]:
    """For each kind field that an alternative refused, the values that those alternatives allow."""
    kinds: dict[Path, list[str]] = defaultdict(list)
    for inner in _with_nested(error):
        if inner.instance_path[-1:] in _KIND_FIELDS:
            kinds[_path(inner)] += getattr(inner.kind, "options", ())
    return kinds


def _with_nested(error: jsonschema_rs.ValidationError) -> Iterator[jsonschema_rs.ValidationError]:
    yield error
    for errors in getattr(error.kind, "context", ()):
        for inner in errors:
            yield from _with_nested(inner)


def _unknown_kind(cause: jsonschema_rs.ValidationError, kinds: dict[Path, list[str]]) -> str | None:
    """Each alternative names only its own kind, so a kind that none knows is told the kinds of them all."""
    value, known = cause.instance, kinds.get(_path(cause))
    if not known or value in known or not isinstance(value, str) or not hasattr(cause.kind, "options"):
        return None
    choices = listing(dict.fromkeys(known), quote='"')
    return f"{_quoted(value)} is not one of {choices}."


def _path(error: jsonschema_rs.ValidationError) -> Path:
    return tuple(map(str, error.instance_path))


def _message(error: jsonschema_rs.ValidationError) -> str:
    value = error.instance
    if type(value) in (dict, list) or not error.message.startswith("The value"):
        return f"{error.message}."
    return f"{_quoted(value)}{error.message.removeprefix('The value')}."


def _quoted(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)[:80]
