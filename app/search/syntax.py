"""A query taken apart. Whatever is not clearly an operator is text, so no query is an error."""

import re
from collections import defaultdict

import msgspec
from msgspec import Struct
from tantivy import Query

from app.search.documents import SCHEMA, fact
from app.search.filters import Scope, any_of, has, starts_with
from app.search.text import analyze, fold, stems

MAX_CHARACTERS = 2000
_MAX_PATTERNS = 4
_MAX_PATTERN_CHARACTERS = 40
_MAX_WILDCARDS = 4

_WHOLE_VALUES = {"method": "method", "tag": "tag", "spec_domain": "spec", "path": "path"}
_TOKEN = re.compile(
    r"""(?P<sign>[+-](?=[^\W\d_]|"))?
        (?:(?P<field>method|tag|spec_domain|path|summary|collection_title):(?=\S))?
        (?:"(?P<phrase>[^"]+)"|(?P<word>\S+))""",
    re.VERBOSE | re.IGNORECASE,
)
_FUZZY = re.compile(r"([^\W_]+)~([012]?)")
_WILDCARD = re.compile(r"[*?]*[^\W_]+(?:[*?]+[^\W_]+)*[*?]*")


class Request(Struct):
    text: str
    """The query as it was written."""
    prose: str = ""
    """The plain words, with their punctuation."""
    exact: str = ""
    """The words of phrases and of required terms, which rank but are not looked for one by one."""
    alternatives: list[Query] = []
    """Phrases and patterns. Like a plain word, each is enough for a match."""
    patterns: int = 0
    filters: Scope = msgspec.field(default_factory=Scope)
    is_open: bool = False
    """Whether passing the filters is enough for a match."""


def parse(query: str) -> Request:
    request = Request(query[:MAX_CHARACTERS].encode(errors="replace").decode())
    by_field: dict[str, list[Query]] = defaultdict(list)
    for token in _TOKEN.finditer(request.text):
        sign, field, phrase, word = token["sign"], (token["field"] or "").lower(), token["phrase"], token["word"]
        if field in _WHOLE_VALUES:
            found = _whole_value(_WHOLE_VALUES[field], phrase or word)
        elif word and request.patterns < _MAX_PATTERNS and (pattern := _pattern(field or "text", word)):
            request.patterns += 1
            found = pattern
        elif sign or field or phrase:
            found = _phrase(field or "text", phrase or word)
            request.exact += "" if sign == "-" else f" {phrase or word}"
        else:
            request.prose += f" {word}"
            continue
        if sign == "-":
            request.filters.excluded.append(found)
        elif sign:
            request.filters.required.append(found)
            request.is_open = True
        else:
            (by_field[field] if field else request.alternatives).append(found)
    request.filters.required += [any_of(values) for values in by_field.values()]
    if not request.alternatives and not analyze(request.prose).sequence:
        request.is_open = bool(request.filters.required or request.filters.excluded) or "*" in request.prose.split()
    return request


def _whole_value(name: str, value: str) -> Query:
    return starts_with("facts", fact(name, value.rstrip("*"))) if value.endswith("*") else has(name, value)


def _phrase(field: str, text: str) -> Query:
    terms = analyze(text)
    if len(terms.sequence) < 2:
        return any_of(Query.term_query(SCHEMA, field, term) for term in terms.sequence)
    phrase = Query.phrase_query(SCHEMA, field, list(terms.sequence))
    # `+GitHub` is two terms, but a document may spell it `github`.
    return any_of([phrase, *(Query.term_query(SCHEMA, field, term) for term in stems(fold(text)))])


def _pattern(field: str, word: str) -> Query | None:
    """Matches in a summary count double."""
    word = word.rstrip("?.,;!")
    if len(word) > _MAX_PATTERN_CHARACTERS:
        return None
    fields = {field, "summary"} if field == "text" else {field}
    if fuzzy := _FUZZY.fullmatch(word):
        distance = int(fuzzy[2] or 1)
        queries = [Query.fuzzy_term_query(SCHEMA, each, fold(fuzzy[1]), distance) for each in fields]
    elif _WILDCARD.fullmatch(word) and 0 < word.count("*") + word.count("?") <= _MAX_WILDCARDS:
        regex = "".join({"*": ".*", "?": "."}.get(part) or fold(part) for part in re.split(r"([*?])", word))
        try:
            queries = [Query.regex_query(SCHEMA, each, regex) for each in fields]
        except ValueError:  # Its automaton would be too large.
            return None
    else:
        return None
    return any_of(queries)
