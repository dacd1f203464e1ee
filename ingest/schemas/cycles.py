"""Breaks reference cycles that never step into a property or an item, and so would never finish validating."""

from ingest.common.names import unique
from ingest.model import REF_PREFIX, Schemas
from ingest.schemas.graph import components
from ingest.schemas.walk import IN_PLACE, UNIONS, nested, ref_name, references


def break_cycles(schemas: Schemas) -> list[str]:
    """Changes the schemas in place. Returns the names of those that lost a reference."""
    if not (cycles := _cycles(schemas)):
        return []
    for cycle in cycles:
        _separate_parents(cycle, schemas)
    damaged = []
    for cycle in _cycles(schemas):
        for name in sorted(cycle):
            parts = nested(schemas[name], IN_PLACE)
            for part in parts:
                if ref_name(part) in cycle:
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
        for part in nested(schemas[name], frozenset({"allOf"})):
            parent = ref_name(part)
            if parent and parent in cycle and any(keyword in schemas[parent] for keyword in UNIONS):
                if parent not in bases:
                    bases[parent] = unique(f"{parent}.base", schemas)
                    schemas[bases[parent]] = {k: v for k, v in schemas[parent].items() if k not in UNIONS}
                part["$ref"] = REF_PREFIX + bases[parent]


def _cycles(schemas: Schemas) -> list[set[str]]:
    edges = {name: references(schema, IN_PLACE) for name, schema in schemas.items()}
    return [set(members) for members in components(edges) if len(members) > 1 or members[0] in edges[members[0]]]
