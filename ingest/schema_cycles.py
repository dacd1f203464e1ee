"""Breaks reference cycles that never step into a property or an item, and so would never finish validating."""

from collections.abc import Iterator

from ingest.graph import components
from ingest.model import REF_PREFIX, Schema, Schemas
from ingest.names import unique

_ALTERNATIVES = ("oneOf", "anyOf")


def break_cycles(schemas: Schemas) -> list[str]:
    """Changes the schemas in place. Returns the names of those that lost a reference."""
    for cycle in _cycles(schemas):
        _separate_parents(cycle, schemas)
    damaged = []
    for cycle in _cycles(schemas):
        for name in sorted(cycle):
            parts = list(_same_value(schemas[name]))
            for part in parts:
                if _target(part) in cycle:
                    del part["$ref"]
                # The member that now accepts anything would match beside every other.
                if "oneOf" in part and "anyOf" not in part:
                    part["anyOf"] = part.pop("oneOf")
            damaged.append(name)
    return damaged


def _separate_parents(cycle: set[str], schemas: Schemas) -> None:
    """`Pet` is one of `Cat` and `Dog`, which each extend `Pet`: let them extend only what `Pet` has of its own."""
    bases: dict[str, str] = {}
    for name in sorted(cycle):
        for part in _conjuncts(schemas[name]):
            parent = _target(part)
            if parent in cycle and any(keyword in schemas[parent] for keyword in _ALTERNATIVES):
                if parent not in bases:
                    bases[parent] = unique(f"{parent}.base", schemas)
                    schemas[bases[parent]] = {k: v for k, v in schemas[parent].items() if k not in _ALTERNATIVES}
                part["$ref"] = REF_PREFIX + bases[parent]


def _cycles(schemas: Schemas) -> list[set[str]]:
    edges = {
        name: [_target(part) for part in _same_value(schema) if "$ref" in part] for name, schema in schemas.items()
    }
    return [set(members) for members in components(edges) if len(members) > 1 or members[0] in edges[members[0]]]


def _target(schema: Schema) -> str:
    return str(schema.get("$ref", "")).removeprefix(REF_PREFIX)


def _conjuncts(schema: Schema) -> Iterator[Schema]:
    yield schema
    for member in schema.get("allOf", ()):
        yield from _conjuncts(member)


def _same_value(schema: Schema) -> Iterator[Schema]:
    """The schema, and those in it that apply to the very same value."""
    yield schema
    members = [member for keyword in ("allOf", *_ALTERNATIVES) for member in schema.get(keyword, ())]
    members += [schema[keyword] for keyword in ("not", "if", "then", "else") if keyword in schema]
    for member in (*members, *schema.get("dependentSchemas", {}).values()):
        yield from _same_value(member)
