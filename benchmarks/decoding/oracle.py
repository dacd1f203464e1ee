"""openapi-core, reading the original document, decodes our requests."""

import json
import re
import warnings
from base64 import b64encode
from functools import reduce
from urllib.parse import parse_qsl, unquote, urlsplit

from jsonschema_path import SchemaPath
from openapi_core.datatypes import RequestParameters
from openapi_core.deserializing.media_types.util import json_loads, plain_loads
from openapi_core.validation.request.validators import V30RequestValidator, V31RequestValidator
from werkzeug.datastructures import Headers, ImmutableMultiDict


class Undecodable(Exception):
    pass


class Undeclared(Exception):
    pass


class Oracle:
    """Uses the validator's own steps one value at a time, since its public calls give all or nothing."""

    def __init__(self, document):
        self._probes = []
        self._spec = SchemaPath.from_dict(document | {"x-probes": self._probes}, handlers={})
        self._media_types = {}
        base = V30RequestValidator if document["openapi"].startswith("3.0") else V31RequestValidator

        class Decoder(base):
            def _validate_schema(self, schema, value):
                """Arguments are validated elsewhere; the question here is what arrives."""

        self._decoder = Decoder(self._spec, extra_media_type_deserializers=self._media_types)

    def parameter(self, operation, parameter, request):
        item, declared = self._find(operation)
        for owner in (declared, item):
            for node in owner.get("parameters", []):
                if (node["name"], node["in"]) == (parameter.name, parameter.location):
                    return self._run(self._decoder._get_parameter, _received(operation, request), node)
        raise Undeclared

    def body(self, operation, request):
        media_type = operation.body.media_type.partition(";")[0]
        # openapi-core knows only a few media types by name, and is told of others by its user.
        if media_type.endswith("json") and "ndjson" not in media_type:
            self._media_types[media_type] = json_loads
        elif media_type.startswith("text/"):
            self._media_types[media_type] = plain_loads
        return self._run(
            self._decoder._get_body, request.body, request.headers["Content-Type"], self._find(operation)[1]
        )

    def member(self, operation, name, request):
        """A form fails as a whole on any member that cannot be read, so it is shown one declaration at a time."""
        media_type = operation.body.media_type
        declared = self._find(operation)[1]["requestBody"]["content"][media_type]
        schema = next(_declarations(declared["schema"], name), None)
        if schema is None:
            raise Undeclared
        content = declared.read_value() | {"schema": {"type": "object", "properties": {name: schema}}}
        self._probes.append({"requestBody": {"content": {media_type: content}}})
        probe = self._spec / "x-probes" / (len(self._probes) - 1)
        return self._run(self._decoder._get_body, request.body, request.headers["Content-Type"], probe).get(name)

    def _find(self, operation):
        item = self._spec["paths"][operation.path]
        method = operation.method.lower()
        return item, item[method] if method in item else item["additionalOperations"][operation.method]

    def _run(self, step, *arguments):
        with warnings.catch_warnings(action="ignore"):
            try:
                return step(*arguments)
            except Exception as error:
                raise Undecodable(f"{error!r} from {error.__cause__!r}"[:300]) from error


def _declarations(schema, name):
    if name in schema.get("properties", {}):
        yield schema["properties"][name].read_value()
    for keyword in ("allOf", "oneOf", "anyOf"):
        for branch in schema.get(keyword, []):
            yield from _declarations(branch, name)


def _received(operation, request):
    """What a web framework does before openapi-core is called: route, split and percent-decode."""
    url = urlsplit(request.url)
    pieces = re.split(r"\{([^{}]+)\}", re.split("[?#]", operation.path)[0])
    texts = re.fullmatch("([^/]*)".join(map(re.escape, pieces[::2])), url.path).groups()
    path = {
        spelling.format(name): unquote(text)
        for name, text in zip(pieces[1::2], texts, strict=True)
        for spelling in ("{}", ".{}", ".{}*", ";{}", ";{}*")
    }
    cookies = [pair.partition("=") for pair in request.headers.get("Cookie", "").split("; ")]
    return RequestParameters(
        path=path,
        query=ImmutableMultiDict(parse_qsl(url.query, keep_blank_values=True)),
        header=Headers(request.headers),
        cookie=ImmutableMultiDict([(name, unquote(text)) for name, _, text in cookies]),
    )


def in_brackets(name, value, text):
    """A check of our own for what openapi-core cannot read: the brackets in a query or form lead to the value."""
    root = {}
    for key, leaf in parse_qsl(text, keep_blank_values=True):
        *outer, last = key.replace("]", "").split("[")
        reduce(lambda level, step: level.setdefault(step, {}), outer, root)[last] = leaf
    return _agrees(value, root.get(name))


def _agrees(value, read):
    if not isinstance(value, list | dict):
        return read == value if isinstance(value, str | None) else read is not None and json.loads(read) == value
    members = value if isinstance(value, dict) else {str(index): item for index, item in enumerate(value)}
    read = read or {}
    return read.keys() <= members.keys() and all(_agrees(member, read.get(key)) for key, member in members.items())


def same(sent, decoded):
    """Equal in value and in type. Bytes stand for their base64, or for the text of an untyped part."""
    if isinstance(sent, dict):
        return (
            isinstance(decoded, dict)
            and sent.keys() == decoded.keys()
            and all(same(sent[key], decoded[key]) for key in sent)
        )
    if isinstance(sent, list):
        return isinstance(decoded, list) and len(sent) == len(decoded) and all(map(same, sent, decoded))
    if isinstance(decoded, bytes):
        return isinstance(sent, str) and sent.encode() in (b64encode(decoded), decoded)
    return sent == decoded and isinstance(sent, bool) == isinstance(decoded, bool)
