"""A tool's arguments in the plain form that every MCP client and model vendor accepts."""

import re
import unicodedata
from collections.abc import Sequence

from msgspec import Struct

from app.schemas.views.controls import ALWAYS, CONTROL_FIELDS
from app.schemas.views.cut import MORE, Cutter
from app.schemas.views.outputs import cut_arguments
from app.schemas.views.plain import USUAL, Dialect, plain_schema
from ingest.common.values import json_size
from ingest.model import Operation, Schema, Schemas
from ingest.schemas.walk import possible_types, type_keyword

PORTABLE_BYTES = 8_000

_SAFE_KEY = re.compile(r"[a-zA-Z0-9_.-]{1,64}")


class Portable(Struct):
    schema: Schema
    aliases: dict[str, str]
    """From a key of the schema to the argument or control field that it stands for, where those differ."""


def portable_schema(
    operation: Operation, schemas: Schemas, dialect: Dialect = USUAL, controls: Sequence[str] = ()
) -> Portable:
    """`controls` are listed besides those that always are. The call is still checked against the whole schema."""
    keys = _keys(operation)
    controls = [*controls, "~approval"] if dialect.needs_approval else controls
    limit = PORTABLE_BYTES - 400
    while True:
        cut = cut_arguments(Cutter(validating=True), operation, schemas, limit)
        schema = plain_schema(_root(cut, keys, controls), dialect)
        # The plain form is a little longer than the cut that it is made from.
        if (size := json_size(schema)) <= PORTABLE_BYTES or limit < 500:
            return Portable(schema, aliases_of(operation))
        limit = limit * PORTABLE_BYTES // size - 200


def aliases_of(operation: Operation) -> dict[str, str]:
    return {key: name for name, key in _keys(operation).items() if key != name}


def _keys(operation: Operation) -> dict[str, str]:
    names = [*(parameter.argument for parameter in operation.parameters), "body", *CONTROL_FIELDS]
    keys = {name: name for name in names if _SAFE_KEY.fullmatch(name)}
    taken = set(keys)
    for name in names:
        if name not in keys:
            letters = "".join(char for char in unicodedata.normalize("NFKD", name) if not unicodedata.combining(char))
            key = stem = re.sub(r"[^a-zA-Z0-9_.-]+", "_", letters).strip("_")[:58] or "arg"
            number = 1
            while key in taken:
                key = f"{stem}_{(number := number + 1)}"
            keys[name] = key
            taken.add(key)
    return keys


def _root(cut: Schema, keys: dict[str, str], controls: Sequence[str]) -> Schema:
    properties = {}
    for name, view in cut.get("properties", {}).items():
        typed = view | {"type": view.get("type") or type_keyword(possible_types(view, {}))}
        if keys[name] != name:
            typed["description"] = f"`{name}`. {view.get('description', '')}".strip()
        properties[keys[name]] = typed
    properties |= {keys[name]: CONTROL_FIELDS[name] for name in (*ALWAYS, *controls)}
    root = {key: cut[key] for key in ("type", MORE) if key in cut} | {"properties": properties}
    return root | {"required": [keys[name] for name in cut["required"]]} if "required" in cut else root
