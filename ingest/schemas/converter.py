"""A document's schemas, in any dialect and any state, become valid JSON Schema 2020-12.

Only known keywords with sound values are carried over, so whatever comes out compiles.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from zlib import crc32

from ingest.common.findings import Findings
from ingest.common.names import unique
from ingest.common.values import Path, flag, mapping, pointer, sequence, text
from ingest.load.references import Dangling, Place, Resolver
from ingest.model import REF_PREFIX, Schema, Schemas
from ingest.schemas import repairs
from ingest.schemas.cost import mark_costly
from ingest.schemas.cycles import break_cycles
from ingest.schemas.dynamic import DynamicReferences, Scope, anchors_of
from ingest.schemas.ecma import respell
from ingest.schemas.intent import IntentReader
from ingest.schemas.patterns import compile_pattern
from ingest.schemas.walk import COMPOSING, ONE_SCHEMA, SCHEMA_LISTS, SCHEMA_MAPS

_MAX_INLINE_DEPTH = 32
"""Deeper schemas are named and referred to, since validators refuse very deep JSON."""
_MAX_SCOPED_COPIES = 5_000

_TEXTS = frozenset({"description", "title", "format", "contentMediaType", "contentEncoding"})
_COUNTS = [f"{end}{what}" for end in ("min", "max") for what in ("Length", "Items", "Properties", "Contains")]
_PLAIN: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(_TEXTS, repairs.string),
    **dict.fromkeys(_COUNTS, repairs.count),
    **dict.fromkeys(("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"), repairs.number),
    **dict.fromkeys(("uniqueItems", "readOnly", "writeOnly", "deprecated"), repairs.boolean),
    "type": repairs.known_types,
    "multipleOf": repairs.positive,
    "required": repairs.names,
    "dependentRequired": repairs.dependent_names,
    "enum": lambda value: sequence(value) or None,
    "xml": repairs.xml_hints,
}
"""Keywords that hold no schema, each with a function that returns its sound value, or None."""
_ONCE_BOOLEAN = frozenset({"required", "exclusiveMinimum", "exclusiveMaximum"})
_SCHEMA_OR_BOOLEAN = frozenset({"additionalProperties", "unevaluatedProperties", "unevaluatedItems"})
_BESIDE_OLD_REFERENCE = repairs.ANNOTATIONS | {"$ref", "example", "nullable", "x-nullable"}
_NEED_FINISHING = frozenset(
    {"$ref", "$dynamicRef", "enum", "discriminator", "nullable", "x-nullable", "exclusiveMinimum", "exclusiveMaximum"}
)
_PLAIN_REFERENCE = repairs.ANNOTATIONS | {"$ref"}
_JAVASCRIPT_LITERAL = re.compile(r"/(\^.*|.*\$)/([gimsu]*)")
_UNSAFE_IN_NAME = re.compile(r"[^A-Za-z0-9_.-]+")


class SchemaConverter:
    def __init__(self, resolver: Resolver, findings: Findings, references_have_siblings: bool) -> None:
        self._resolver = resolver
        self._findings = findings
        self._references_have_siblings = references_have_siblings
        self._schemas: Schemas = {}
        self._names: dict[tuple[Path, ...], str] = {}
        """By a schema's path, then those of the dynamic anchors that it was converted with."""
        self._pending: list[tuple[str, Place, Scope]] = []
        self._dynamic = DynamicReferences(resolver)
        self._scope: Scope = {}
        self._scoped_copies = 0
        self._intent = IntentReader(self._schemas)
        self._composed: list[tuple[Schema, Path]] = []

    def convert(self, node: Any, at: Path) -> Schema:
        """Convert a schema, and every named schema that it reaches."""
        self._scope = {}
        schema = self._convert(node, at, 0)
        while self._pending:
            name, place, self._scope = self._pending.pop()
            self._schemas[name] = self._convert(place.value, place.path, 0)
        while self._composed:
            composed, path = self._composed.pop()
            for note in self._intent.mend(composed):
                self._findings.add("info", (*path, note.keyword), note.message, note.reason)
        return schema

    def target(self, schema: Schema) -> Schema:
        """A converted schema with its own reference, if it has one, replaced by what that names."""
        seen = set()
        while (reference := schema.get("$ref")) and reference not in seen:
            seen.add(reference)
            beside = {key: value for key, value in schema.items() if key != "$ref"}
            schema = self._schemas[reference.removeprefix(REF_PREFIX)] | beside
        return schema

    def finish(self) -> Schemas:
        paths = {name: key[0] for key, name in self._names.items()}
        for name in break_cycles(self._schemas):
            if name in paths:
                self._findings.add("warning", paths[name], "The schema is defined as itself. That part means anything.")
        for name in mark_costly(self._schemas):
            message = "The schema's references and alternatives nest too deeply, so values are not checked against it."
            self._findings.add("warning", paths.get(name, ()), message)
        return self._schemas

    def _convert(self, node: Any, at: Path, depth: int) -> Schema:
        if type(node) is not dict:
            if type(node) is not bool:
                self._findings.add("error", at, "A schema must be an object. This one is read as anything.")
            return {"not": {}} if node is False else {}
        if depth > _MAX_INLINE_DEPTH:
            return {"$ref": self._name(Place("", at, node))}
        if "$ref" in node:
            if len(node) == 1:
                place = None if node["$ref"] is None else self._resolve(node["$ref"], at)
                return {"$ref": self._name(place)} if place else {}
            if not self._references_have_siblings:
                node = {key: value for key, value in node.items() if key in _BESIDE_OLD_REFERENCE}

        outer = self._scope
        if "$dynamicAnchor" in node or "$defs" in node:
            self._scope = anchors_of(node, at) | outer
        schema: Schema = {}
        for key, value in node.items():
            if type(value) is str and (key in _TEXTS or (key == "type" and value in repairs.TYPES)):
                schema[key] = value
            elif key in _PLAIN:
                self._plain(key, value, at, schema)
            elif key in SCHEMA_MAPS:
                self._schema_map(key, value, (*at, key), depth + 1, schema)
            elif key in SCHEMA_LISTS or (key == "items" and type(value) is list):
                self._schema_list(key, node, at, depth + 1, schema)
            elif key in _SCHEMA_OR_BOOLEAN and type(value) is bool:
                schema[key] = value
            elif key in ONE_SCHEMA:
                schema[key] = self._convert(value, (*at, key), depth + 1)
            elif key == "default" or key == "const":
                schema[key] = value
            elif key == "example" or key == "x-example":
                schema.setdefault("examples", [value])
            elif key == "examples" and type(value) is list:
                schema[key] = value
            elif key == "pattern":
                self._pattern(value, (*at, key), schema)

        if "properties" in schema:
            _gather_required(node["properties"], schema)
        if schema.get("format") == "binary" or node.get("type") == "file":
            schema = _binary(schema)
        if not _NEED_FINISHING.isdisjoint(node):
            schema = self._finish(node, at, schema)
        elif not COMPOSING.isdisjoint(schema):
            self._composed.append((schema, at))
        self._scope = outer
        return schema

    def _plain(self, key: str, value: Any, at: Path, schema: Schema) -> None:
        sound = _PLAIN[key](value)
        if sound is not None:
            schema[key] = sound
            if key == "type" and sound != value and value not in ("file", [sound]):
                self._findings.add("warning", (*at, key), f"The type {value!r} is read as {sound!r}.")
        elif key not in _ONCE_BOOLEAN or repairs.boolean(value) is None:
            self._findings.add("warning", (*at, key), f"`{key}` cannot have this value, so it is ignored.")

    def _schema_map(self, key: str, value: Any, at: Path, depth: int, schema: Schema) -> None:
        if type(value) is not dict:
            self._findings.add("warning", at, f"`{key}` must be an object, so it is ignored.")
            return
        schema[key] = {name: self._convert(item, (*at, name), depth) for name, item in value.items()}
        if key == "patternProperties":
            schema[key] = {
                respell(name): item for name, item in schema[key].items() if self._compiles(name, (*at, name))
            }

    def _schema_list(self, key: str, node: dict[str, Any], at: Path, depth: int, schema: Schema) -> None:
        members = [self._convert(item, (*at, key, str(i)), depth) for i, item in enumerate(sequence(node[key]))]
        if not members:
            self._findings.add("warning", (*at, key), f"`{key}` must be a list of schemas, so it is ignored.")
        elif key == "items" and len(members) == 1 and "additionalItems" not in node:
            # Hardly anyone means a tuple of one.
            schema["items"] = members[0]
        elif key == "items":
            schema["prefixItems"] = members
            if "additionalItems" in node:
                schema["items"] = self._convert(node["additionalItems"], (*at, "additionalItems"), depth)
        elif key == "oneOf" and "anyOf" not in node and any(repairs.ANNOTATIONS.issuperset(m) for m in members):
            # A member that means anything, such as a dangling reference, would match beside every other.
            schema["anyOf"] = members
        else:
            schema[key] = members

    def _pattern(self, value: Any, at: Path, schema: Schema) -> None:
        pattern = repairs.string(value)
        if pattern and (literal := _JAVASCRIPT_LITERAL.fullmatch(pattern)):
            self._findings.add("warning", at, "The pattern is written between slashes, which are left out.")
            pattern = f"(?i){literal[1]}" if "i" in literal[2] else literal[1]
        if self._compiles(pattern, at):
            schema["pattern"] = respell(pattern or "")

    def _compiles(self, pattern: str | None, at: Path) -> bool:
        if pattern is not None and compile_pattern(pattern):
            return True
        self._findings.add("warning", at, "The pattern does not compile, so values are not checked against it.")
        return False

    def _finish(self, node: dict[str, Any], at: Path, schema: Schema) -> Schema:
        if node.get("$ref") is not None and (place := self._resolve(node["$ref"], at)):
            schema = {"$ref": self._name(place)} | schema
        if node.get("$dynamicRef") is not None and (place := self._resolve_dynamic(node["$dynamicRef"], at)):
            dynamic = {"$ref": self._name(place)}
            schema = schema | {"allOf": [*schema.get("allOf", ()), dynamic]} if "$ref" in schema else dynamic | schema
        if "minimum" in schema or "maximum" in schema:
            repairs.apply_exclusive_flags(node, schema)
        if "enum" in schema and repairs.fit_enum(schema):
            self._findings.add("warning", (*at, "enum"), "The enum's values are not of the schema's type.")
        if "discriminator" in node and ("oneOf" in schema) != ("anyOf" in schema):
            self._discriminate(node, at, schema)
        rules = schema
        if flag(node.get("nullable")) or flag(node.get("x-nullable")):
            schema = repairs.or_null(rules)
            rules = rules if schema is rules else schema["anyOf"][0]
        if not COMPOSING.isdisjoint(rules) and not _PLAIN_REFERENCE.issuperset(rules):
            self._composed.append((rules, at))
        return schema

    def _resolve_dynamic(self, reference: Any, at: Path) -> Place | None:
        """It acts as a plain reference, unless that would lead to a dynamic anchor."""
        anchor = text(reference).partition("#")[2]
        if anchor not in self._scope:
            return self._resolve(reference, at)
        with suppress(Dangling):
            place = self._resolver.resolve(reference, "", at)
            if mapping(place.value).get("$dynamicAnchor") != anchor:
                return place
        return self._scope[anchor]

    def _resolve(self, reference: Any, at: Path) -> Place | None:
        try:
            if type(reference) is not str:
                raise Dangling("it is not text")
            return self._resolver.resolve(reference, "", at)
        except Dangling as reason:
            self._findings.dangling(at, reference, f"{reason}. It is read as anything")
            return None

    def _name(self, place: Place) -> str:
        scope = self._dynamic.scope_for(place, self._scope) if self._scoped_copies < _MAX_SCOPED_COPIES else {}
        key = (place.path, *(scope[anchor].path for anchor in sorted(scope))) if scope else (place.path,)
        if key not in self._names:
            name = self._names[key] = unique(".".join(map(_preferred_name, key[:2])), self._schemas)
            self._schemas[name] = {}
            self._pending.append((name, place, scope))
            self._scoped_copies += bool(scope)
        return REF_PREFIX + self._names[key]

    def _discriminate(self, node: dict[str, Any], at: Path, schema: Schema) -> None:
        """The API picks the member by one property, so it does not mind if a value fits several."""
        discriminator = mapping(node["discriminator"])
        name, listed = text(discriminator.get("propertyName")), mapping(discriminator.get("mapping"))
        members = schema["anyOf"] = schema.pop("oneOf", None) or schema["anyOf"]
        references = {member.get("$ref") for member in members}
        values: dict[str, list[str]] = {}
        for value, target in listed.items() if name else ():
            place = self._mapped(target, at)
            if place and (place.path,) in self._names and not _restricts(place.value, name):
                values.setdefault(self._name(place), []).append(value)
        for reference, taken in values.items():
            # A schema's own name picks it too, unless the mapping gives that name to another.
            own = reference.removeprefix(REF_PREFIX)
            if own not in listed and self._mapped(own, at):
                taken.append(own)
        rules: dict[str, Schema] = {reference: {"enum": taken} for reference, taken in values.items()}
        if name and (default := self._mapped(discriminator.get("defaultMapping"), at)):
            reference = self._name(default)
            members += [] if reference in references else [{"$ref": reference}]
            rules.pop(reference, None)
            if others := [value for rule in rules.values() for value in rule["enum"]]:
                rules[reference] = {"not": {"enum": others}}
        for index, member in enumerate(members):
            if rule := rules.get(member.get("$ref")):
                members[index] = {"allOf": [member, {"properties": {name: rule}}]}

    def _mapped(self, target: Any, at: Path) -> Place | None:
        """The schema that a discriminator names, by a reference or by its bare name."""
        written = text(target)
        with suppress(Dangling):
            reference = written if "#" in written else pointer(("components", "schemas", written))
            return self._resolver.resolve(reference, "", at)
        return None


def _restricts(node: Any, name: str) -> bool:
    """Whether a schema already says which values its discriminating property takes, or that they are not text."""
    own = mapping(mapping(mapping(node).get("properties")).get(name))
    return "enum" in own or "const" in own or own.get("type", "string") != "string"


def _gather_required(properties: dict[str, Any], schema: Schema) -> None:
    """Draft 3, and many authors since, put `required: true` on the property itself."""
    marked = [name for name, item in properties.items() if type(item) is dict and item.get("required") is True]
    if marked:
        schema["required"] = list(dict.fromkeys([*schema.get("required", ()), *marked]))


def _binary(schema: Schema) -> Schema:
    if schema.get("type") == "array":
        return {key: value for key, value in schema.items() if key != "format"} | {"items": dict(repairs.BINARY)}
    return schema if "properties" in schema else repairs.as_binary(schema)


def _preferred_name(path: Path) -> str:
    """A component keeps its name. Any other name gets a checksum, which is the same at every upload."""
    is_component = path[:-1] in (("components", "schemas"), ("definitions",))
    written = path[-1] if path else "document"
    name = _UNSAFE_IN_NAME.sub("_", written)
    if is_component and name and name == written:
        return name
    return f"{name.strip('_')[:60] or 'schema'}-{crc32(pointer(path).encode()):08x}"
