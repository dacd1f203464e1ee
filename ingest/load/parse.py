"""One file's bytes become a JSON value."""

import gc
import json
import re
from collections.abc import Callable
from typing import Any

import msgspec

from ingest.common.limits import too_deep
from ingest.common.values import Path, mapping
from ingest.load import numbers
from ingest.load.dialects import looks_like_description
from ingest.load.mistakes import ODD_SPACES, binary_format, json_stray, stray, text_format, yaml_stray
from ingest.load.repeats import Repeats
from ingest.rows import IngestError, Limits

_HTML = re.compile(r"\s*<(!doctype html|html|head|body|script|meta|title|link|div|redoc|!--)", re.IGNORECASE)
# YAML would read much broken JSON without complaint, as something that its author did not mean.
_JSON_START = re.compile(r'\s*[{\[]\s*(["{“]|/[/*])')
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_LONE_ESCAPE_IN_JSON = re.compile(
    r"\\u(?:0000|[dD][89abAB]..(?!\\u[dD][c-fC-F])|(?<![^\\]\\u[dD][89abAB]..\\u)[dD][c-fC-F])"
)
_RISKY_ESCAPE_IN_YAML = re.compile(r"\\(?:0|x00|(?:u|U0000)(?:0000|[dD][89a-fA-F]))")
_NUL_OR_COLON_ESCAPE = re.compile(rb"\\u00(?:00|3[aA])")
_TEN_DIGITS = re.compile(rb"\d{10}")

Report = Callable[[Path, str], None]


def decode(content: bytes) -> str:
    """UTF-8, or UTF-16 or UTF-32 as told by the first bytes."""
    if mistake := binary_format(content):
        raise mistake
    try:
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise IngestError(
            f"The file is not {error.encoding.upper()} text: line {line} has the byte {error.object[error.start]:#04x}."
            " If it is in another encoding, such as Windows-1252, save it as UTF-8.",
            "bad_encoding",
            line=line,
        ) from error


def parse_file(content: bytes, limits: Limits, report: Report) -> Any:
    """As `parse` does with the decoded file, and several times faster for JSON that has nothing to mend or report."""
    value = _flawless_json(content)
    if value is None:
        return parse(decode(content), limits, report)
    check_nesting(value, limits)
    return value


def parse(text: str, limits: Limits, report: Report = lambda _at, _message: None) -> Any:
    """Read JSON or YAML, and `report` each repeated key.

    The result holds no NUL, lone surrogate or infinite number, which could not be stored.
    """
    if not text or text.isspace():
        raise IngestError("The file is empty. Upload an OpenAPI document, a Postman collection or a ZIP.", "empty_file")
    if is_page(text):
        message = "The file is an HTML page. Use the address of the raw JSON or YAML, and any sign-in it needs."
        raise IngestError(message, "html_page")
    repeats = Repeats()
    try:
        value, is_risky = _parse_json(text, repeats), _is_risky_json(text)
    except RecursionError as error:
        raise too_deep(limits) from error
    except json.JSONDecodeError as error:
        if _JSON_START.match(text):
            raise broken_json(error) from error
        value, is_risky = _parse_yaml(text, limits, repeats), bool(_RISKY_ESCAPE_IN_YAML.search(text))
    for at, message in repeats.settle(value):
        report(tuple(map(_scrubbed, at)), message)
    check_nesting(value, limits)
    return _scrubbed(value) if is_risky else value


def broken_json(error: json.JSONDecodeError) -> IngestError:
    problem = error.msg.removesuffix(" at")
    return json_stray(error.doc, error.pos) or _broken("JSON", error.lineno, error.colno, problem)


def is_page(text: str) -> bool:
    return bool(_HTML.match(text))


def parse_json(text: str) -> Any:
    value = _parse_json(text, Repeats())
    return _scrubbed(value) if _is_risky_json(text) else value


def check_nesting(value: Any, limits: Limits) -> None:
    level = [value]
    for _ in range(limits.max_nesting):
        # All the members of these lists and objects, several times faster than a loop gives them.
        level = gc.get_referents(*level)
        if not level:
            return
    if any(type(member) in (dict, list) for member in level):
        raise too_deep(limits)


def _flawless_json(content: bytes) -> Any:
    """None if there is any doubt. The decoder itself refuses lone surrogates, infinite numbers and other encodings."""
    try:
        value = msgspec.json.decode(content)
        written = msgspec.json.encode(value)
    except (ValueError, RecursionError):
        return None
    # Where a key is repeated a member is lost, and its colon with it.
    has_all_members = written.count(b":") == content.count(b":")
    # An integer that is too long shows in ten samples in a row.
    may_have_long_integer = _TEN_DIGITS.search(written[:: numbers.MAX_DIGITS // 10])
    return value if has_all_members and not may_have_long_integer and not _NUL_OR_COLON_ESCAPE.search(content) else None


def _parse_json(text: str, repeats: Repeats) -> Any:
    return json.loads(
        text,
        strict=False,
        object_pairs_hook=repeats.object_of,
        parse_int=numbers.integer,
        parse_float=numbers.decimal,
        parse_constant=str,
    )


def _is_risky_json(text: str) -> bool:
    return "\x00" in text or bool(_LONE_ESCAPE_IN_JSON.search(text))


def _parse_yaml(text: str, limits: Limits, repeats: Repeats) -> Any:
    # Imported here, since it takes longer than most JSON documents do.
    import yaml

    from ingest.load import yaml_values

    try:
        value = yaml_values.load(text, limits, repeats)
    except yaml.MarkedYAMLError as error:
        mark, start = error.problem_mark, error.context_mark
        line, column = (mark.line + 1, mark.column + 1) if mark else (1, 1)
        context = f" ({error.context} that starts at line {start.line + 1})" if start else ""
        if (error.problem or "").startswith("mapping values are not allowed"):
            context += ". Check the indentation, and put quotes around a value that holds `: `"
        # A description may quote a request or a schema, which does not make the document one.
        mistake = (None if looks_like_description(text) else text_format(text)) or yaml_stray(text, line)
        raise mistake or _broken("YAML", line, column, f"{error.problem}{context}") from error
    # To YAML a no-break space is a letter, so lines indented with them become keys of the top level or near it.
    keys = (key for owner in (value, *mapping(value).values()) for key in mapping(owner))
    is_misread = not text.isascii() and any(key.startswith(tuple(ODD_SPACES)) for key in keys)
    if is_misread and (mistake := stray(text, range(1, text.count("\n") + 2), ("no_break_space",))):
        raise mistake
    return value


def _broken(syntax: str, line: int, column: int, problem: str) -> IngestError:
    message = f"Broken {syntax} at line {line}, column {column}: {problem}."
    return IngestError(message, "broken_syntax", line=line, column=column)


def _scrubbed(value: Any, key: str = "") -> Any:
    if type(value) is dict:
        return {_scrubbed(name): _scrubbed(item, name) for name, item in value.items()}
    if type(value) is list:
        return [_scrubbed(item) for item in value]
    if type(value) is not str or not _UNSTORABLE.search(value):
        return value
    paired = value.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    # In a pattern such a character is often the end of a range, which an escape keeps intact.
    return _UNSTORABLE.sub(lambda found: f"\\u{ord(found[0]):04x}" if key == "pattern" else "\ufffd", paired)
