"""From a configuration file's text to a `Config`, with every mistake in its form reported."""

import re
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import msgspec
from msgspec import Struct

from app.admin.config.remarks import Remarks
from app.admin.config.shapes import Config, Remark, SecretEntry, Value
from app.core.errors import suggestion
from app.core.wire import in_words
from ingest.common.values import Path, mapping
from ingest.load.dialects import looks_like_description
from ingest.load.lines import second_document
from ingest.load.parse import parse
from ingest.rows import IngestError, Limits

SECTIONS = Config.__struct_encode_fields__[1:]
_SECTION = rf"""["']?({"|".join(SECTIONS)})["']?[ \t]*:"""
_NO_VALUES = "A secret's value does not go in this file. Write `{env: VARIABLE}` or `{file: PATH}`."


def looks_like_config(text: str) -> bool:
    """Whether it has a section at its top. A broken one is recognised too, so that its mistake can be named."""
    if looks_like_description(text) or not re.search(_SECTION, text):
        return False
    try:
        return not mapping(parse(text, Limits())).keys().isdisjoint(SECTIONS)
    except IngestError:
        return bool(re.search(rf"^{_SECTION}|\A\s*\{{\s*{_SECTION}", text, re.MULTILINE))


def read_config(text: str, remarks: Remarks) -> Config:
    given = _parse(text, remarks)
    remarks.stop_on_mistakes()
    given = {name: value for name, value in given.items() if not _is_ignored(name)}
    checked = _checked(given, Config, (), remarks)
    remarks.stop_on_mistakes()
    return msgspec.convert(checked, Config)


def _parse(text: str, remarks: Remarks) -> Any:
    def repeated(at: Path, _: str) -> None:
        remarks.refuse(at, f"`{at[-1][:100]}` is written twice.", "repeated_key")

    try:
        given = parse(text, Limits(), repeated) if text.strip() else None
    except IngestError as error:
        remarks.mistakes.append(Remark(remarks.file, error.details.get("line", 1), str(error), error.reason))
        return None
    if looks_like_description(text):
        remarks.refuse((), "This is an API description. Name it as a `source` in a configuration file, or upload it.")
    elif type(given) is not dict or not any(map(_declares, given.items())):
        # With `--prune`, a file that came out empty would delete everything.
        remarks.refuse((), f"The file declares nothing. It takes {', '.join(SECTIONS)}. For none, write `specs: {{}}`.")
    elif line := second_document(text):
        remarks.mistakes.append(Remark(remarks.file, line, "A second YAML document starts here. Join them into one."))
    return given


def _declares(field: tuple[str, Any]) -> bool:
    """Whether a top-level field declares anything. An unknown one counts, so that it is named as the mistake."""
    name, value = field
    return value is not None if name in SECTIONS else name != "name" and not _is_ignored(name)


def _is_ignored(name: str) -> bool:
    """Whether a top-level field is an editor's schema, or a place for YAML anchors."""
    return name == "$schema" or name.startswith("x-")


def _checked(value: Any, type_: Any, at: Path, remarks: Remarks) -> Any:
    """Gives a value without the fields that were left empty. msgspec alone stops at one mistake, and hides map keys."""
    shape, known = _bare(type_), len(remarks.mistakes)
    if isinstance(shape, type) and issubclass(shape, Struct):
        if value is None or type(value) is dict:
            value = _checked_fields(value or {}, shape, at, remarks)
        elif shape in (Value, SecretEntry):
            remarks.refuse(at, _NO_VALUES)
    elif get_origin(shape) is dict and type(value) is dict:
        key_type, member_type = get_args(shape)
        for name in value:
            _convert(name, key_type, (*at, name), remarks, "As a name, ")
        value = {name: _checked(member, member_type, (*at, name), remarks) for name, member in value.items()}
    elif get_origin(shape) is list and type(value) is list:
        value = [_checked(item, get_args(shape)[0], (*at, str(index)), remarks) for index, item in enumerate(value)]
    if len(remarks.mistakes) == known:
        _convert(value, type_, at, remarks)
    return value


def _checked_fields(given: dict[str, Any], shape: type[Struct], at: Path, remarks: Remarks) -> dict[str, Any]:
    types = {field.encode_name: field.type for field in msgspec.structs.fields(shape)}
    checked = {}
    for name, value in given.items():
        if name not in types:
            advice = suggestion(name, types) or f" Known fields: {', '.join(types)}."
            remarks.refuse((*at, name), _NO_VALUES if name == "value" else f"Unknown field `{name[:100]}`.{advice}")
        elif value is not None:
            checked[name] = _checked(value, types[name], (*at, name), remarks)
    return checked


def _convert(value: Any, type_: Any, at: Path, remarks: Remarks, lead: str = "") -> None:
    try:
        msgspec.convert(value, type_)
    except msgspec.ValidationError as error:
        advice = ""
        if _bare(type_) is str and type(value) in (int, float, bool):
            advice = " Put quotes around it."
        elif get_origin(_bare(type_)) is Literal:
            advice = f" It is one of {', '.join(get_args(_bare(type_)))}."
        elif _bare(type_) is bool:
            advice = " Write `true` or `false`."
        remarks.refuse(at, f"{lead}`{'.'.join(at)[:300]}`: {in_words(error)}{advice}")


def _bare(type_: Any) -> Any:
    """Gives a type without its constraints and without `| None`."""
    if get_origin(type_) is Annotated:
        return _bare(get_args(type_)[0])
    others = [each for each in get_args(type_) if each is not NoneType]
    return _bare(others[0]) if get_origin(type_) in (Union, UnionType) and len(others) == 1 else type_
