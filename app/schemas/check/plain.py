"""Checks arguments against a JSON Schema that comes from no OpenAPI operation."""

from typing import Any

from app.core.packing import unpacked
from app.schemas.check.explanations import Examiner, refusal
from app.schemas.check.validation import Judge
from ingest.common.values import json_size
from ingest.model import Schema


def check_plain(schema: Schema, arguments: dict[str, Any]) -> dict[str, Any]:
    arguments = unpacked(arguments)
    rest = {keyword: value for keyword, value in schema.items() if keyword != "$defs"}
    named = schema.get("$defs", {})
    if faults := Examiner(named, Judge(named), json_size(arguments)).faults(rest, arguments, ()):
        raise refusal(faults)
    return arguments
