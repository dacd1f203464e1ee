"""Converts a schema that stands alone, as a tool's does, and is no part of an API description."""

from typing import Any

from ingest.common.findings import Findings
from ingest.load.references import Place, Resolver
from ingest.model import Schema
from ingest.schemas.converter import SchemaConverter
from ingest.schemas.cost import UNCHECKED
from ingest.schemas.walk import self_contained


def read_schema(given: dict[str, Any]) -> Schema:
    """Gives a self-contained schema that compiles. A reference that leads out of it means anything."""
    converter = SchemaConverter(Resolver(Place("", (), given)), Findings(), references_have_siblings=True)
    schema = converter.convert(given, ())
    named = converter.finish()
    root = converter.target(schema)
    # One that is too costly to validate with is passed over only where it is referred to.
    return self_contained(schema if root.get("$comment") == UNCHECKED else root, named.__getitem__)
