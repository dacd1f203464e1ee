"""Short ways to write operations and schemas."""

import msgspec

from ingest.model import Body, Operation, Parameter, Response

STRING = {"type": "string"}
INTEGER = {"type": "integer"}
NULL = {"type": "null"}
BINARY = {"type": "string", "contentEncoding": "base64", "format": "binary"}


def ref(name):
    return {"$ref": f"#/$defs/{name}"}


def record(required=(), /, **properties):
    return {"type": "object", "properties": properties} | ({"required": list(required)} if required else {})


def array(items, **keywords):
    return {"type": "array", "items": items, **keywords}


def parameter(name, schema=STRING, location="query", argument=None, **fields):
    style = "simple" if location in ("path", "header") else "form"
    fields.setdefault("required", location == "path")
    return Parameter(name, location, argument or name, style, style == "form", schema, **fields)


def taking(*parameters, method="GET", path="/things", **fields):
    return Operation(method, path, parameters=list(parameters), **fields)


def posting(schema, *parameters, method="POST", media_type="application/json", required=True, **fields):
    return taking(*parameters, method=method, body=Body(media_type, schema, required, **fields))


def returning(schema, status="200", media_type="application/json", **fields):
    return taking(responses=[Response(status, "Fine", media_type, schema, **fields)])


def size(value):
    return len(msgspec.json.encode(value))


def nested(depth, leaf):
    for _ in range(depth):
        leaf = {"next": leaf}
    return leaf


def web(count=40, width=25):
    """Schemas that all lead to each other, far too large to show whole."""
    prose = "A field of the model. " + "It has a long story. " * 12
    return {
        f"Model{number}": record(
            ["id"],
            id=STRING,
            **{f"text{index}": STRING | {"description": prose} for index in range(width)},
            **{f"link{step}": {"anyOf": [STRING, ref(f"Model{(number + step) % count}")]} for step in (1, 2, 3)},
        )
        for number in range(count)
    }
