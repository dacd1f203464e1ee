"""The YAML reader against PyYAML's writer, and against any text."""

import json
import re

import msgspec
import yaml
from hypothesis import example, given
from hypothesis import strategies as st

from ingest.load.mistakes import ODD_SPACES
from ingest.load.parse import parse
from ingest.rows import IngestError, Limits
from tests.seeded import examples

# No NUL, control character or half of a surrogate pair: the reader replaces those.
TEXTS = st.text(st.characters(exclude_categories=["Cs", "Cc"], include_characters="\t\n"), max_size=12)
WORDS = st.sampled_from(["on", "No", "null", "~", "007", "1e3", "0x1F", "1_000", "12:30", "2024-02-29", "<<", "", "-"])
# A key that starts with an unusual space is taken for a mistake in the indentation.
KEYS = TEXTS.filter(lambda key: not key.startswith(tuple(ODD_SPACES))) | WORDS
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXTS | WORDS
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=12,
)
PIECES = [
    *"{}[]:,-?|>'\"#\n\t \xa0\\",
    ": ",
    "- ",
    "\n  ",
    "&a ",
    "*a ",
    "<<: ",
    "!!int ",
    "!x ",
    "---\n",
    "%YAML",
    "a",
    "0x",
    "1",
]
PIECES += ["\\0", "\\ud800", "\\U", "FFFFFFFF", "\x00", "\x85", "\ufeff", "1e999", "```", "//"]


class Writer(yaml.SafeDumper):
    """Quotes the text that is a number only in YAML 1.2."""


Writer.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?[.\d][\d.eE+-]*$|0o[0-7]+$"), list("+-.0123456789")
)


@examples(200)
@example({"<<": {"type": "string"}}, False, False)
@given(VALUES, st.sampled_from([None, True, False]), st.booleans())
def test_what_is_written_as_yaml_is_read_back(value, is_flow, is_unicode):
    # The second use of the value is written as an alias.
    document = {"a": value, "b": [value]}
    text = yaml.dump(document, Dumper=Writer, default_flow_style=is_flow, allow_unicode=is_unicode, sort_keys=False)
    assert json.dumps(parse(f"# YAML\n{text}", Limits())) == json.dumps(document)


@examples(200)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_any_text_gives_a_value_that_can_be_stored_or_a_reason(text):
    try:
        value = parse(text, Limits())
    except IngestError as error:
        assert error.reason in ("broken_syntax", "empty_file", "unsupported_format", "over_limit")
        str(error).encode()
    else:
        assert msgspec.json.decode(msgspec.json.encode(value)) == value
        assert "\\x00" not in repr(value).replace("\\\\", "")
