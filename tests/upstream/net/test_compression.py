import gzip
import json
import zlib
from random import Random

import pytest
from multidict import CIMultiDict

from app.upstream.net.compression import Decompressor
from tests.upstream.lab import COMPRESSORS, answering, refusal, route_to

pytestmark = pytest.mark.anyio

ROWS = json.dumps([Random(row).random() for row in range(3000)] + [0] * 300_000).encode()


def packed(codings, content=ROWS):
    for coding in codings.split():
        content = COMPRESSORS[coding](content)
    return content


async def fetch(lab, label, content, method="GET"):
    server = await lab.serve(answering(content, Content_Type="application/json", Content_Encoding=label))
    return await lab.send(route_to(baseUrl=server.url), method=method)


CASES = {
    "x-gzip": ("x-gzip", packed("gzip")),
    "two layers": ("gzip, br", packed("gzip br")),
    "three layers": ("ZSTD,identity, Deflate,gzip", packed("zstd deflate gzip")),
    "raw deflate": ("deflate", zlib.compress(ROWS, wbits=-15)),
    "gzip members": ("gzip", gzip.compress(ROWS[:9]) + gzip.compress(ROWS[9:])),
    "zstd frames": ("zstd", packed("zstd", ROWS[:9]) + packed("zstd", ROWS[9:])),
    "padding": ("gzip", packed("gzip") + b"\r\n"),
    "no coding": ("UTF-8", ROWS),
}


@pytest.mark.parametrize("case", CASES)
async def test_any_compression_is_undone(lab, case):
    assert (await fetch(lab, *CASES[case])).json == ROWS


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("size", [1, 7, 5000])
def test_it_does_not_matter_how_the_bytes_arrive(case, size):
    label, content = CASES[case]
    decompressor = Decompressor.of(CIMultiDict({"Content-Encoding": label}), len(ROWS))
    pieces = [piece for at in range(0, len(content), size) for piece in decompressor.feed(content[at : at + size])]
    decompressor.finish()
    assert b"".join(pieces) == ROWS


@pytest.mark.parametrize("codings", [*COMPRESSORS, "gzip br"])
@pytest.mark.parametrize(("end", "method"), [(5000, "GET"), (-1, "POST")])
async def test_compressed_data_that_is_cut_short_is_no_success(lab, codings, end, method):
    error = await refusal(fetch(lab, codings.replace(" ", ", "), packed(codings)[:end], method))
    assert (error.reason, error.details["status"], error.retryable) == ("reply_broken", 200, method == "GET")
    assert "cut short" in error.message


@pytest.mark.parametrize(("label", "named"), [("compress", "compress"), ("br, br, br, br, br", "4 times")])
async def test_a_compression_that_cannot_be_undone_is_named(lab, label, named):
    assert named in (await refusal(fetch(lab, label, b"data"))).message


async def test_an_inner_layer_counts_against_the_limit_too(lab):
    lab.configure(max_reply_bytes=100_000)
    content = packed("gzip", gzip.compress(b"") * 20_000)
    assert (await refusal(fetch(lab, "gzip, gzip", content))).reason == "reply_too_large"
