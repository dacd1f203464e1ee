"""Why openapi-core may not give a value back. Judged from the value and its declaration, never from the outcome."""

from app.upstream.request.media import kind_of
from app.upstream.request.styles import as_text, style_of
from ingest.model import Encoding
from ingest.schemas.walk import flatten, variants

# What the wire cannot tell apart.
BLANK = "null or empty, where the style has no spelling for it"
DELIMITER = "an item holds its style's delimiter"
UNTYPED = "the schema allows several types, and text has none"
# What openapi-core does not decode.
BRACKETS = "brackets other than a flat deepObject"
SPREAD = "an exploded object or delimited array"
SPACES = "spaceDelimited, which it splits on %20 after decoding"
EMPTY_TEXT = "an empty query value or body, which it refuses"
RESERVED = "allowReserved with %XX, which is meant to be decoded"
UNDECLARED = "a value that the document does not declare, which it drops"
TYPED_PART = "a number or boolean in a multipart part, which it leaves as text"
STYLED_PART = "a style on a multipart member"
NOT_VALUES = "XML and JSON Lines, which it does not turn into values"

DELIMITERS = {"label": ".,", "matrix": ";,", "spaceDelimited": " ", "pipeDelimited": "|"}


def parameter_limit(parameter, value, schemas):
    if parameter.media_type:
        return None
    if value == "" and parameter.location == "query":
        return EMPTY_TEXT
    if parameter.allow_reserved and "%41" in as_text(value):
        return RESERVED
    is_named = parameter.location in ("query", "cookie")
    return _style_limit(
        value, flatten(parameter.schema, schemas), parameter.style, parameter.explode, is_named, schemas
    )


def body_limit(body, value):
    if value == "":
        return EMPTY_TEXT
    return NOT_VALUES if kind_of(body.media_type) in ("xml", "lines", "sequence") else None


def member_limit(body, name, value, schemas):
    encoding = body.encoding.get(name, Encoding())
    schema = next(_declarations(body.schema, name, schemas), {})
    is_form = kind_of(body.media_type) == "form"
    if style := style_of(encoding):
        return _style_limit(value, schema, *style, True, schemas) if is_form else STYLED_PART
    if is_form and not encoding.content_type:
        if value and isinstance(value, dict):
            return BRACKETS
        return _style_limit(value, schema, "form", True, True, schemas)
    if value is None or value == [] or (isinstance(value, list) and None in value):
        return BLANK
    if any(isinstance(item, int | float) for item in (value if isinstance(value, list) else [value])):
        return TYPED_PART
    return UNTYPED if _is_untyped(value, schema, schemas) else None


def _declarations(schema, name, schemas):
    flat = flatten(schema, schemas)
    if name in flat.get("properties", {}):
        yield flatten(flat["properties"][name], schemas)
    for branch in variants(flat):
        yield from _declarations(branch, name, schemas)


def _style_limit(value, schema, style, explode, is_named, schemas):
    members = list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else [value]
    if not members or None in members or (style == "matrix" and "" in members):
        return BLANK
    if is_named and explode and style != "deepObject" and (isinstance(value, dict) or style in DELIMITERS):
        return SPREAD
    if any(isinstance(member, list | dict) for member in members):
        return BRACKETS if is_named else DELIMITER
    if style == "deepObject" and not (explode and isinstance(value, dict) and schema.get("type") == "object"):
        return BRACKETS
    if style == "spaceDelimited":
        return SPACES
    if isinstance(value, list | dict) and not (is_named and explode):
        delimiters = DELIMITERS.get(style, ",") + ("=" if explode and isinstance(value, dict) else "")
        if any(delimiter in as_text(member) for member in members for delimiter in delimiters):
            return DELIMITER
    return UNTYPED if _is_untyped(value, schema, schemas) else None


def _is_untyped(value, schema, schemas):
    if not isinstance(schema.get("type"), str) or variants(schema):
        return True
    if isinstance(value, list):
        return any(_is_untyped(item, flatten(schema.get("items", {}), schemas), schemas) for item in value)
    properties = schema.get("properties", {})
    return isinstance(value, dict) and any(
        _is_untyped(member, flatten(properties.get(key, {}), schemas), schemas) for key, member in value.items()
    )
