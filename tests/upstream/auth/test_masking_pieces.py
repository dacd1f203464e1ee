import json
import random
from html import escape
from itertools import pairwise
from urllib.parse import quote

import pytest

from app.upstream.auth.masking import Mask, PieceMasker

VALUES = ["s3cr3t/k€y+value", "s3cr3t/k€y+value-and-more", "pin1"]


def in_pieces(content, cuts):
    masker, edges = PieceMasker(Mask(VALUES)), [0, *sorted(cuts), len(content)]
    parts = [masker.feed(content[start:end]) for start, end in pairwise(edges)]
    return b"".join([*parts, masker.feed(b"", is_last=True)])


def test_pieces_are_masked_as_the_whole_is_wherever_they_are_cut():
    chance = random.Random(1)
    spellings = [spell(value) for value in VALUES for spell in (str, quote, escape, json.dumps)]
    words = [*spellings, "s3cr3t", "x", " ", "%20", "." * 700]
    for _ in range(300):
        content = "".join(chance.choices(words, k=20)).encode()
        cuts = chance.choices(range(len(content)), k=chance.choice([1, 5, 300]))
        assert in_pieces(content, cuts) == Mask(VALUES).in_bytes(content)


@pytest.mark.parametrize("codec", ["utf-16-le", "utf-16-be"])
def test_utf_16_is_masked_and_stays_readable(codec):
    masker = PieceMasker(Mask(["long-enough"]))
    assert masker.feed("a long-enough b".encode(codec), is_last=True).decode(codec) == "a *** b"


def test_letters_that_json_has_escaped_are_seen_through():
    assert in_pieces(rb'{"a": "\u0070i\u006E1"}', [9]) == b'{"a": "***"}'
