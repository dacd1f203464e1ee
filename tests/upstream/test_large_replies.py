"""A large reply is worked on in pieces, which must cost little memory and change nothing."""

import asyncio
import gzip
import json
import tracemalloc
from base64 import b64decode

import pytest

from app.upstream.auth.masking import Mask
from app.upstream.decoding import decode
from app.upstream.pieces import PIECE
from app.upstream.reading import Reading
from tests.upstream.lab import answering, body_of, refusal, route_to

pytestmark = pytest.mark.anyio

SIZE = 6_000_000
LINE = 'naïve 😀 "hunter22" \\ ' + "x" * 1000 + "\n"
TEXT = LINE * (SIZE // len(LINE))
MASKED = TEXT.replace("hunter22", "***")


def rows(text):
    return json.dumps(text.split("\n"), ensure_ascii=False)


CASES = {
    "rows": lambda: ("application/json", rows(TEXT).encode(), MASKED.split("\n")),
    "one string": lambda: ("application/json", json.dumps([TEXT]).encode(), [MASKED]),
    "broken JSON": lambda: ("application/json", b"[" + TEXT.encode(), "[" + MASKED),
    "text": lambda: ("text/csv", TEXT.encode(), MASKED),
    "other charset": lambda: ("text/csv; charset=gb18030", TEXT.encode("gb18030"), MASKED),
    "unlabelled": lambda: ("", TEXT.encode(), MASKED),
    "binary": lambda: ("image/png", TEXT.encode(), MASKED),
}


@pytest.mark.parametrize("case", CASES)
async def test_reading_masking_and_decoding_take_a_few_times_the_size(lab, case):
    content_type, content, expected = CASES[case]()

    async def handler(head, reader, writer):
        writer.write(f"HTTP/1.1 200 OK\r\nContent-Type: {content_type}\r\nConnection: close\r\n\r\n".encode())
        for at in range(0, len(content), 65536):
            writer.write(content[at : at + 65536])
            await writer.drain()

    route = route_to(baseUrl=(await lab.serve_raw(handler)).url, cookies={"sid": "hunter22"})
    tracemalloc.start()
    try:
        reply = await lab.send(route)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (b64decode(reply.base64).decode() if reply.binary_type else body_of(reply)) == expected
    assert peak < 3.8 * len(content)


@pytest.mark.parametrize("shift", range(6))
def test_an_escape_on_the_border_of_two_pieces_does_not_hide_nesting(shift):
    content = json.dumps(["a" * (PIECE - 7 + shift) + '\\\\"[[[[', [[]]]).encode()
    too_deep = [decode(content, "application/json", Mask([]), limit).too_deep for limit in (2, 3)]
    assert too_deep == [True, False]


@pytest.mark.parametrize(
    ("content", "is_binary"),
    [(b"\0\1" * 2**20, True), (b"\0\1" * 100, False), (("word " * 2**18).encode("utf-16"), False)],
    ids=["large", "small", "UTF-16"],
)
def test_much_text_of_control_characters_is_given_as_bytes(content, is_binary):
    assert decode(content, "text/plain", Mask([]), 9).is_binary == is_binary


async def test_a_reply_is_counted_as_it_is_inflated_and_waits_no_longer_than_its_call(lab):
    counted = []

    async def hold(size):
        counted.append(size)
        if sum(counted) > 1_000_000:
            await asyncio.Event().wait()

    server = await lab.serve(
        answering(gzip.compress(b"row\n" * 2**22, 1), Content_Encoding="gzip", Content_Type="text/csv")
    )
    reading = Reading(hold, asyncio.to_thread, asyncio.to_thread)
    error = await refusal(lab.send(route_to(baseUrl=server.url, timeout=1), reading=reading))
    assert error.reason == "upstream_timeout"
    assert 1_000_000 < error.details["bytesRead"] == sum(counted) < 1_500_000
