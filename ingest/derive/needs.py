"""The identifiers that an operation has to be given."""

from collections.abc import Iterator
from functools import lru_cache

from msgspec import Struct

from ingest.common.arguments import PLACEHOLDER
from ingest.common.words import Words, singular_words
from ingest.derive.records import MAX_PROPERTIES, Record, Shapes
from ingest.model import Operation, Schema

OPAQUE_KEYS = ("id", "gid", "uuid", "guid", "sid", "uid")
_NAME_KEYS = ("login", "name", "slug")
_KEYS = (*OPAQUE_KEYS, *_NAME_KEYS, "key", "number", "code", "sha")
_HINT_LENGTH = 60
_MAX_PLACEHOLDERS = 32


class Need(Struct, frozen=True):
    argument: str
    words: Words
    kind: Words
    """What it identifies: `("pet",)`."""
    keys: Words
    """The fields of such a thing that may hold it, likeliest first."""
    collection: str = ""
    """For a path parameter, the route before it."""
    avoids: str = ""
    """A type of field to take only if there is no other."""

    def field_in(self, record: Record, *, by_own_name: bool = True) -> str:
        """Where the record holds the value, or nothing."""
        by_words, properties = record.shape.by_words, record.shape.properties
        spellings = [self.words] if by_own_name else []
        spellings += [(*self.kind, key) for key in self.keys] + [(key,) for key in self.keys]
        types = {by_words[words]: _type(properties[by_words[words]]) for words in spellings if words in by_words}
        scalars = [name for name in types if types[name] not in ("object", "array")]
        return record.field(min(scalars, key=lambda name: types[name] == self.avoids)) if scalars else ""

    def is_key_of(self, record: Record) -> bool:
        """Stricter than `field_in`: a `path` among popular "paths" is not the `{path}` of a file."""
        return bool(self.field_in(record, by_own_name=self.kind != self.words))


def route(path: str) -> str:
    """A path with anonymous placeholders, and without an ending that only names a format."""
    return PLACEHOLDER.sub("{}", path).rstrip("/").removesuffix(".json").removesuffix(".{}")


def needs(operation: Operation, path: str, shapes: Shapes) -> Iterator[Need]:
    """The last placeholder comes first, as the value that a caller is least likely to have."""
    in_path = [parameter for parameter in operation.parameters if parameter.location == "path"][-_MAX_PLACEHOLDERS:]
    for parameter in sorted(in_path, key=lambda parameter: -path.find(f"{{{parameter.name}}}")):
        if "enum" not in parameter.schema and singular_words(parameter.name):
            before, is_text = path.partition(f"{{{parameter.name}}}")[0], parameter.schema.get("type") == "string"
            yield _path_need(parameter.argument, parameter.name, parameter.description[:_HINT_LENGTH], is_text, before)
    named = [
        (parameter.argument, parameter.name, parameter.description)
        for parameter in operation.parameters
        if parameter.required and parameter.location == "query"
    ]
    if operation.body:
        body = shapes.of(operation.body.schema)
        required = dict.fromkeys(body.required[:MAX_PROPERTIES])
        named += [(f"body.{name}", name, _description(body.properties.get(name))) for name in required]
    for argument, name, description in named:
        words = singular_words(name)
        if len(words) > 1 and words[-1] in OPAQUE_KEYS and words[0] not in _KEYS:
            yield Need(argument, words, words[:-1], OPAQUE_KEYS)
        elif words == ("id",) and operation.method == "GET" and (kind := singular_words(path.rpartition("/")[2])):
            yield Need(argument, words, kind, OPAQUE_KEYS)
        elif words and words[-1] not in _KEYS and _hint(description) == ("id",):
            yield Need(argument, words, words, OPAQUE_KEYS)


@lru_cache(maxsize=256)  # Neighbouring paths start alike.
def _path_need(argument: str, name: str, description: str, is_text: bool, path_before: str) -> Need:
    collection = route(path_before)
    words, listed = singular_words(name), singular_words(collection.rpartition("/")[2])
    if words[-1] in _KEYS and words != listed:
        keys = OPAQUE_KEYS if words[-1] == "id" else words[-1:]
        return Need(argument, words, words[:-1] or listed or words, keys, collection)
    # `{repo}` does not say which of a repository's fields it takes, but "The name of the repository" does.
    hint = _hint(description)
    if hint == ("name",) or words[-1].endswith("name"):
        return Need(argument, words, words, _NAME_KEYS, collection)
    avoids = "integer" if is_text and not hint else ""
    return Need(argument, words, words, (*hint, *OPAQUE_KEYS, "login", "slug"), collection, avoids)


def _hint(description: str) -> Words:
    """The first kind of key that a description opens with, if any."""
    words = ("id" if word == "identifier" else word for word in singular_words(description[:_HINT_LENGTH]))
    return next(((word,) for word in words if word in _KEYS), ())


def _description(schema: Schema | None) -> str:
    return schema.get("description", "") if isinstance(schema, dict) else ""


def _type(schema: Schema) -> object:
    return schema.get("type") if isinstance(schema, dict) else None
