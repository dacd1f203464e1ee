"""Finds the schemas that would take too long to validate with.

Forty schemas that each name the next one twice make 2^40 checks, and the validator cannot be interrupted.
"""

from ingest.model import Schema, Schemas
from ingest.schemas.graph import components
from ingest.schemas.walk import APPLICATORS, IN_PLACE, MAX_HOPS, nested, ref_name, references

UNCHECKED = "Too intricate to validate with: any value is accepted."
"""The `$comment` of such a schema."""

_MAX_CHECKS = 20_000
_OTHER_MEMBERS = ("items", "additionalProperties")

Checks = dict[str | None, int]
"""How often a value is checked (under None), and the most checks that each of its members can lead to."""


def mark_costly(schemas: Schemas) -> list[str]:
    """Changes the schemas in place, and returns the names of those marked. They must have no cycle on one value."""
    in_place = {name: references(schema, IN_PLACE) for name, schema in schemas.items()}
    everywhere = {name: references(schema) for name, schema in schemas.items()}
    meter, hops, marked = _Meter(), dict[str, int](), []
    # Each is counted after those that it reaches. Where recursion makes that impossible, the first round still
    # gets the checks on a single value right.
    first_round = [name for (name,) in components(in_place) if in_place[name]]
    for name in first_round + [name for members in components(everywhere) for name in reversed(members)]:
        hops[name] = 1 + max((hops.get(target, 0) for target in in_place[name]), default=0)
        if "$comment" in schemas[name] or hops[name] > MAX_HOPS or meter.measure(name, schemas[name]) > _MAX_CHECKS:
            schemas[name]["$comment"] = UNCHECKED
            hops[name] = meter.measure(name, {})
            marked.append(name)
    return list(dict.fromkeys(marked))


class _Meter:
    def __init__(self) -> None:
        self._checks: dict[str, Checks] = {}
        self._costs: dict[str, int] = {}

    def measure(self, name: str, schema: Schema) -> int:
        self._checks[name] = self._count(schema)
        self._costs[name] = _worst(self._checks[name])
        return self._costs[name]

    def _count(self, schema: Schema) -> Checks:
        """Alternatives multiply the work only where they describe the same member."""
        checks: Checks = {None: 0}
        for part in nested(schema, IN_PLACE):
            checks[None] += 1
            for key, count in self._checks.get(ref_name(part) or "", {}).items():
                checks[key] = checks.get(key, 0) + count
            for key, member in part.get("properties", {}).items():
                checks[key] = checks.get(key, 0) + self._cost(member)
            for keyword in _OTHER_MEMBERS:
                if keyword in part:
                    checks["*"] = checks.get("*", 0) + self._cost(part[keyword])
        return checks

    def _cost(self, schema: Schema | bool) -> int:
        if isinstance(schema, bool):
            return 1
        if APPLICATORS.isdisjoint(schema):
            return 1 + self._costs.get(ref_name(schema) or "", 0) if "$ref" in schema else 1
        return _worst(self._count(schema))


def _worst(checks: Checks) -> int:
    return checks[None] + max((checks | {None: 0}).values())
