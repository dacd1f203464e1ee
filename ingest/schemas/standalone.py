"""Converts a schema that stands alone, as a tool's does, and is no part of an API description."""

from typing import Any

from ingest.common.findings import Findings
from ingest.load.references import Place, Resolver
from ingest.model import Schema
from ingest.schemas.converter import SchemaConverter
from ingest.schemas.walk import self_contained


def read_schema(given: dict[str, Any]) -> Schema:
    """Gives a self-contained schema that compiles. A reference that leads out of it means anything."""
    converter = SchemaConverter(Resolver(Place("", (), given)), Findings(), references_have_siblings=True)
    schema = converter.convert(given, ())
    named = converter.finish()
    return self_contained(converter.target(schema), named.__getitem__)
