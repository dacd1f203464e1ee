"""A value beside what its schema says of it, gathered through `$ref`, `allOf`, `anyOf` and `oneOf`."""

from collections.abc import Iterable, Iterator
from typing import Any

from ingest.model import Schema, Schemas
from ingest.schemas.walk import alternatives, as_schema, conjuncts, has_type, ref_names, types_of


class Shaped:
    def __init__(self, value: Any, declared: Iterable[Any], schemas: Schemas) -> None:
        self.value = value
        self._schemas = schemas
        self._seen: set[str] = set()
        self.parts = [part for schema in declared for part in self._gather(schema)]
        """Every schema that applies, the most specific first."""

    def keyword(self, name: str) -> Any:
        return next((part[name] for part in self.parts if name in part), None)

    @property
    def schema_name(self) -> str | None:
        return next(iter(ref_names(self.parts)), None)

    @property
    def is_binary(self) -> bool:
        return isinstance(self.value, str) and any(part.get("format") == "binary" for part in self.parts)

    def members(self) -> Iterator[tuple[str, "Shaped"]]:
        """An object's members, in the caller's order."""
        tables = [part["properties"] for part in self.parts if "properties" in part]
        others = [part["additionalProperties"] for part in self.parts if "additionalProperties" in part]
        for name, member in self.value.items():
            yield name, Shaped(member, [table[name] for table in tables if name in table] or others, self._schemas)

    def items(self) -> Iterator["Shaped"]:
        leading = self.keyword("prefixItems") or []
        others = [part["items"] for part in self.parts if "items" in part]
        for index, item in enumerate(self.value):
            yield Shaped(item, leading[index : index + 1] or others, self._schemas)

    def _gather(self, schema: Schema | bool) -> Iterator[Schema]:
        if isinstance(schema, bool):
            return
        parts = conjuncts(schema, self._schemas, self._seen)
        self._seen.update(ref_names(parts))
        for part in parts:
            yield part
            for branch in alternatives(part):
                if all(map(self._may_fit, conjuncts(branch, self._schemas))):
                    yield from self._gather(branch)

    def _may_fit(self, schema: Schema) -> bool:
        """Rules out alternatives by type, required members and constants. The value is known to be valid."""
        if "type" in schema and not has_type(self.value, types_of(schema)):
            return False
        if not isinstance(self.value, dict):
            return _is_listed(self.value, schema)
        return all(name in self.value for name in schema.get("required", ())) and all(
            _is_listed(self.value[name], part)
            for name, member in schema.get("properties", {}).items()
            if name in self.value
            for part in conjuncts(as_schema(member), self._schemas)
        )


def _is_listed(value: Any, schema: Schema) -> bool:
    return schema.get("const", value) == value and value in schema.get("enum", [value])
