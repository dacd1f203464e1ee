"""Seeded arguments for a tool, from its `inputSchema` alone. Most are valid; the caller checks."""

from base64 import b64encode
from random import Random

from app.schemas.check.validation import Judge
from app.schemas.examples.scalars import numbers, strings
from ingest.schemas.walk import flatten, merge, possible_types, variants

WORDS = [
    "oak",
    "two words",
    "a&b=c",
    "1+1",
    "50%",
    "%41",
    "a/b?c#d",
    "é日本😀",
    'say "hi"',
    "<a>",
    "x;y",
    "a,b",
    "a.b",
    "",
]
NUMBERS = [0, -7, 42, 2**53 + 1]
FRACTIONS = [0.5, -2.25, 1e-7, 1e21]
OPTIONAL_DEPTH = 4
MAX_DEPTH = 12


class Generator:
    def __init__(self, input_schema, seed):
        self._root = input_schema
        self._schemas = input_schema.get("$defs", {})
        self._judge = Judge(self._schemas)
        self._random = Random(seed)

    def arguments(self):
        return self._value(self._root, 0)

    def _value(self, schema, depth):
        if depth > MAX_DEPTH:
            return None
        flat = flatten(schema, self._schemas)
        if branches := variants(flat):
            rest = {keyword: value for keyword, value in flat.items() if keyword not in ("oneOf", "anyOf")}
            return self._value(merge([flatten(self._random.choice(branches), self._schemas), rest]), depth + 1)
        if "const" in flat or flat.get("enum"):
            return self._random.choice(flat.get("enum") or [flat["const"]])
        types = sorted(possible_types(flat, self._schemas, implied=True))
        match self._random.choice([name for name in types if name != "null"] * 4 + types):
            case "object":
                return self._object(flat, depth)
            case "array":
                return self._array(flat, depth)
            case "boolean":
                return self._random.random() < 0.5
            case "integer" if "number" not in types:
                return self._fitting(flat, NUMBERS, numbers(flat, 0, whole=True))
            case "integer" | "number":
                return self._fitting(flat, [*NUMBERS[:3], *FRACTIONS], numbers(flat, 0, whole=False))
            case "string" if flat.get("format") == "binary":
                return b64encode(b"\r\n--\r\n" + self._random.randbytes(24)).decode()
            case "string":
                return self._fitting(flat, WORDS, strings(flat, self._random.randrange(99)))
        return None

    def _object(self, flat, depth):
        properties, required = flat.get("properties", {}), flat.get("required", [])
        others = flat.get("additionalProperties", {})
        chance = 0 if depth > OPTIONAL_DEPTH else min(0.7, 8 / (len(properties) or 1))
        optional = [name for name in properties if name not in required and self._random.random() < chance]
        if not properties and others is not False and chance:
            optional.append("key")
        return {name: self._value(properties.get(name, others), depth + 1) for name in [*required, *optional]}

    def _array(self, flat, depth):
        wanted = 0 if depth > OPTIONAL_DEPTH else self._random.choice([0, 1, 1, 2, 2, 3])
        length = min(max(wanted, flat.get("minItems", 0)), flat.get("maxItems", 100))
        leading = flat.get("prefixItems", [])
        schemas = [*leading, *[flat.get("items", {})] * (length - len(leading))]
        return [self._value(schema, depth + 1) for schema in schemas]

    def _fitting(self, flat, awkward, plain):
        candidates = self._random.sample(awkward, 3)
        fits = self._judge.validator(flat).is_valid
        return next((value for values in (candidates, plain) for value in values if fits(value)), None)
