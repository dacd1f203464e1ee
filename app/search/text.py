"""Text as search terms. Endpoints and queries both pass through here, so they always agree."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import compress
from operator import ne

from msgspec import Struct
from tantivy import Filter, TextAnalyzerBuilder, Tokenizer

from ingest.common.words import part_humps

_MAX_WORD_BYTES = 64
_HIRAGANA = "\u3041-\u3096"
# Han, katakana, hiragana and hangul. A change of script is the only word boundary that Japanese shows.
_UNSPACED = re.compile(
    f"([\u3005\u3400-\u9fff\U00020000-\U000323af]+|[\u30a1-\u30fa\u30fc]+|[{_HIRAGANA}]+|[\uac00-\ud7a3]+)"
)
_PARTICLE = re.compile(f"[{_HIRAGANA}]")
_CONTRACTION = re.compile(r"['’](?:s|m|d|t|re|ve|ll)\b")
_MARKUP = re.compile(r"</?[a-zA-Z][^<>]{0,200}>|https?://[^\s)]+")
_ROUTE_NOISE = re.compile(r"\{[^{}]*\}|(?<=/)(?:api|v?\d[\w.-]*)(?=/)|\.json\b|/")
_SENTENCE_END = re.compile(r"(?<=[^\W\d_]{2})\.\s+(?=[A-Z])|。")

_WORDS = (
    TextAnalyzerBuilder(Tokenizer.simple())
    .filter(Filter.remove_long(_MAX_WORD_BYTES))
    .filter(Filter.lowercase())
    .filter(Filter.ascii_fold())
    .filter(Filter.lowercase())
    .build()
)
_STEMS = TextAnalyzerBuilder(Tokenizer.whitespace()).filter(Filter.stemmer("english")).build()


class Terms(Struct, gc=False):
    """Cached and shared, so not to be changed."""

    sequence: list[str]
    """Stems, and single characters of unspaced scripts, in order: what a phrase matches."""
    meaning: list[str]
    """What ranks: stems, pairs of unspaced characters, and compounds (`petid` beside `pet` and `id`)."""
    spellings: list[str]
    """Words before stemming, for wildcards and typos."""


_Piece = tuple[Sequence[str], Sequence[str], Sequence[str]]
"""The fields of `Terms`, for a part of a text."""


@lru_cache(maxsize=256)  # Neighbouring endpoints share their title, tags and many names.
def analyze(text: str) -> Terms:
    return Terms(*_joined(map(_analyze_chunk, text.split())))


def stems(words: str) -> frozenset[str]:
    return frozenset(_STEMS.analyze(words))


def fold(word: str) -> str:
    """A word as it is spelled in the index."""
    return "".join(_WORDS.analyze(unicodedata.normalize("NFKC", word)))


def without_markup(text: str) -> str:
    return _MARKUP.sub(" ", text)


def bare_route(path: str) -> str:
    """A path's names, without its placeholders and versions."""
    return _ROUTE_NOISE.sub(" ", path)


def first_sentence(text: str) -> str:
    return _SENTENCE_END.split(text, 1)[0] if "." in text or "。" in text else text


def _joined(pieces: Iterable[_Piece]) -> tuple[list[str], list[str], list[str]]:
    sequence: list[str] = []
    meaning: list[str] = []
    spellings: list[str] = []
    for in_sequence, in_meaning, in_spellings in pieces:
        sequence += in_sequence
        meaning += in_meaning
        spellings += in_spellings
    return sequence, meaning, spellings


@lru_cache(maxsize=16384)
def _analyze_chunk(chunk: str) -> _Piece:
    if chunk.isascii() and "'" not in chunk:
        return _spaced(chunk)
    pieces = _UNSPACED.split(_CONTRACTION.sub("", unicodedata.normalize("NFKC", chunk)))
    return _joined((_unspaced if number % 2 else _spaced)(piece) for number, piece in enumerate(pieces))


def _unspaced(piece: str) -> _Piece:
    pairs = [piece[at : at + 2] for at in range(len(piece) - 1)]
    return list(piece), pairs or ([] if _PARTICLE.match(piece) else [piece]), [piece[:_MAX_WORD_BYTES]]


def _spaced(piece: str) -> _Piece:
    words = _WORDS.analyze(part_humps(piece))
    sequence = meaning = tuple(map(_stem, words))
    if len(words) > 1 and len(compound := "".join(words)) < _MAX_WORD_BYTES:
        words.append(compound)
        meaning += (_stem(compound),)
    return sequence, meaning, tuple(compress(words, map(ne, words, meaning)))


@lru_cache(maxsize=16384)
def _stem(word: str) -> str:
    return _STEMS.analyze(word)[0]


def trigrams(text: str) -> str:
    """Every three characters of each distinct word, in order, so that a phrase of them finds any part of a word."""
    return " ".join(map(_chunk_trigrams, dict.fromkeys(text.lower().split())))


@lru_cache(maxsize=16384)
def _chunk_trigrams(chunk: str) -> str:
    # The two short ones at the end let a one- or two-letter term be found as a prefix.
    return " ".join([chunk[at : at + 3] for at in range(len(chunk))])
