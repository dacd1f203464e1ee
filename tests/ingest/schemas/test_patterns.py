import pytest

from app.core.errors import BridgeError
from app.schemas.check.arguments import ArgumentChecker
from ingest.schemas.ecma import respell
from tests.ingest.builders import messages, openapi, posting, read


def takes(document, value):
    try:
        ArgumentChecker(document.operations[0], document.schemas).check({"body": value})
    except BridgeError:
        return False
    return True


@pytest.mark.parametrize(
    ("pattern", "good", "bad"),
    [
        (r"^\<b\>$", "<b>", "b"),
        (r"^[\w-.]+$", "a-b.c", "a,b"),
        (r"^[+-\d]+$", "+-1", ","),
        (r"^.{0,65535}$", "é" * 65535, "a" * 65536),
        (r"^\p{L}{1,255}$", "Åsa", "a1"),
        (r"^[a-z]\p{L}{1,255}(-\d{1,9000}){0,2}$", "aÅ-12", "a" * 257),
        (r"^[^]$", "\n", "ab"),
        (r"^[^]a]$", "b", "]"),
        (r"^{[a-z]+}$", "{a}", "a"),
        (r"^\uD83D\uDE00$", "😀", "a"),
        (r"^[a\uD800\uDC00-\uDBFF\uDFFF]$", "😀", "b"),
        (r"^(?!x)\cJ\0[\b]$", "\n\0\b", "J0b"),
        (r"^(x)(?<q>['`])a\k<q>1$", "x'a'1", "x'a`1"),
        (r"^(?=.)[[a&&b~~+--]+$", "[&~,", "c"),
        (r"^(?=.)\d\W$", "3é", "٣é"),
        (r"^\p{Print}+$", "a b", "\x01"),
        (r"^[[:alpha:]]+$", "ab", "a1"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_pattern_means_what_it_does_in_ecma_262(pattern, good, bad):
    for schema, wrap in [
        ({"type": "string", "pattern": pattern}, str),
        ({"patternProperties": {pattern: {}}, "additionalProperties": False}, lambda name: {name: 1}),
    ]:
        document = read(openapi(posting(schema), "3.1.0"))
        assert (takes(document, wrap(good)), takes(document, wrap(bad)), messages(document)) == (True, False, "")
    assert respell(respell(pattern)) == respell(pattern)


@pytest.mark.parametrize("pattern", [r"^a{,3}$", r"^\h+\Z", "a)", "*a", "[a", "a\\", "[z-a]", "a{3,1}", "^a{3,1}$"])
def test_a_pattern_that_is_broken_or_of_another_dialect_is_not_checked(pattern):
    document = read(openapi(posting({"type": "string", "pattern": pattern})))
    assert takes(document, "aa") and "does not compile" in messages(document)


def test_the_ends_of_words_are_ascii_and_need_no_backtracking():
    document = read(openapi(posting({"pattern": r"\b(\w+\s?)*\b[!é]"})))
    assert [takes(document, text) for text in ("a" * 40 + "? b!", "aé", "a" * 40)] == [True, True, False]
