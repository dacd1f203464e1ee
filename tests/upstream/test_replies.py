import asyncio
import html
import json
import tracemalloc
from base64 import b64decode, b64encode
from urllib.parse import quote, quote_plus

import msgspec
import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from app.core.errors import BridgeError
from app.upstream.auth.masking import Mask
from app.upstream.decoding import decode, json_of
from app.upstream.error_replies import failure
from app.upstream.messages import Reply
from ingest.model import Response
from tests.seeded import seeded
from tests.upstream.lab import COMPRESSORS, answering, body_of, refusal, route_to

pytestmark = pytest.mark.anyio

JSON = "application/json"
SECRET = 'sk/live+9 "é"=&😀\\x'

values = st.recursive(
    st.none() | st.integers() | st.text('[]{}"\\a'),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('[{"\\'), inner, max_size=3),
)


def decode_body(content, content_type, mask, max_nesting):
    return json_of(decode(content, content_type, mask, max_nesting), content, max_nesting)


async def fetch(lab, handler, method="GET", **fields):
    return await lab.send(route_to(baseUrl=(await lab.serve(handler)).url, **fields), method=method)


@pytest.mark.parametrize(
    ("content_type", "content", "expected"),
    [
        (JSON, b"", ""),
        ("application/problem+json", b'{"a": 1}', {"a": 1}),
        ("Application/X-Amz-JSON-1.1", b"[1]", [1]),
        (JSON, '\ufeff["é"]'.encode(), ["é"]),
        (JSON, '["é"]'.encode("utf-16"), ["é"]),
        (f'{JSON}; charset="ISO-8859-1"', b'["\xe9"]', ["é"]),
        (JSON, b'["\xff"]', ["\ufffd"]),
        (JSON, rb'["\ud83d", "\uD83D\uDE00", "\\ud83d", "\udc00"]', ["\ufffd", "😀", r"\ud83d", "\ufffd"]),
        (JSON, b'{"a": ', '{"a": '),
        (JSON, b"[NaN]", "[NaN]"),
        ("text/plain", b"[1]", "[1]"),
        ("text/csv; charset=shift_jis", "名前".encode("shift_jis"), "名前"),
        ("text/plain; charset=Windows-31J", "①名前".encode("cp932"), "①名前"),
        ("text/plain; charset=Shift_JIS", "①".encode("cp932"), "①"),
        ("text/plain; charset=windows-874", "ไทย".encode("cp874"), "ไทย"),
        ("text/plain; charset=x-mac-cyrillic", "да".encode("mac-cyrillic"), "да"),
        ("text/plain; charset=gb2312", "镕".encode("gbk"), "镕"),
        ("text/plain; charset=iso-8859-1", b"\x80 \xe9", "€ é"),
        ("text/plain; charset=iso-8859-1", "\ufeffé".encode(), "é"),
        ("text/plain; charset=utf-16", "é".encode("utf-16-le"), "é"),
        (f"{JSON}; charset=ISO-8859-1", '["é名"]'.encode(), ["é名"]),
        (f"{JSON}; charset=utf-16be", '["a"]'.encode("utf-16-be"), ["a"]),
        ("application/xml", '<?xml encoding="koi8-r"?>да'.encode("koi8-r"), '<?xml encoding="koi8-r"?>да'),
        ("text/xml; charset=utf-8", '<?xml encoding="koi8-r"?>да'.encode(), '<?xml encoding="koi8-r"?>да'),
        ("text/xml", '<?xml encoding="utf-16"?>да'.encode(), '<?xml encoding="utf-16"?>да'),
        ("text/html", "<meta charset=koi8-r>да".encode("koi8-r"), "<meta charset=koi8-r>да"),
        ("text/plain; charset=nonsense", "é".encode(), "é"),
        ("text/plain; charset=zlib", b"a", "a"),
        ("text/plain; charset=unicode_escape", rb"\ud800", r"\ud800"),
        ("application/atom+xml", b"<a/>", "<a/>"),
        ("application/x-ndjson", b"{}\n", "{}\n"),
        (
            "application/pdf; charset=utf-8",
            b"%PDF",
            {"contentType": "application/pdf; charset=utf-8", "base64": "JVBERg=="},
        ),
        ("", b"[1]", [1]),
        ("", b"hello", "hello"),
        ("", b"\x89PNG", {"contentType": "application/octet-stream", "base64": "iVBORw=="}),
    ],
)
async def test_any_body_becomes_json(lab, content_type, content, expected):
    reply = await fetch(lab, answering(content, Content_Type=content_type))
    assert msgspec.json.decode(reply.json) == expected


@pytest.mark.parametrize(
    ("declared", "label", "content", "expected"),
    [
        (JSON, "text/plain; charset=iso-8859-1", '{"a": "é"}'.encode(), {"a": "é"}),
        (JSON, "application/octet-stream", b" [1]", [1]),
        (JSON, "text/html", b"[not JSON]", "[not JSON]"),
        (JSON, "text/plain", b"007", "007"),
        (JSON, "text/csv", b"[1]", "[1]"),
        ("text/plain", "text/plain", b"[1]", "[1]"),
    ],
)
async def test_json_under_a_default_label_is_json_if_the_document_promises_it(lab, declared, label, content, expected):
    server = await lab.serve(answering(content, Content_Type=label))
    route = route_to(baseUrl=server.url, responses=[Response("200", media_type=declared)])
    assert body_of(await lab.send(route)) == expected


@pytest.mark.parametrize(
    ("label", "expected"), [("Image/PNG; a=b", "image/png"), ("image/svg+xml", None), (JSON, None)]
)
async def test_a_binary_reply_tells_its_type(lab, label, expected):
    assert (await fetch(lab, answering(b"[1]", Content_Type=label))).binary_type == expected


@pytest.mark.parametrize(("count", "fits"), [(140, True), (1100, False)])
async def test_many_headers_are_read_up_to_a_named_limit(lab, count, fits):
    call = fetch(lab, answering(**{f"X_{number}": "a" for number in range(count)}))
    assert "x-139" in (await call).headers if fits else "more than 1024 headers" in (await refusal(call)).message


async def test_valid_json_keeps_its_bytes(lab):
    content = b'{"id": 123456789012345678901234567890, "price": 1.10, "huge": 1e999}'
    assert (await fetch(lab, answering(content, Content_Type=JSON))).json == content


async def test_headers_are_folded_joined_and_without_cookies(lab):
    async def handler(head, reader, writer):
        lines = [b"Link: <a>", b"LINK: <b>", b"Set-Cookie: s=1", b"X-Name: caf\xe9", b"X-Long: " + b"a" * 20_000]
        writer.write(b"\r\n".join([b"HTTP/1.1 200 OK", *lines, b"Content-Type: a/\xe9", b"", b"x"]))

    reply = await lab.send(route_to(baseUrl=(await lab.serve_raw(handler)).url))
    headers = json.loads(msgspec.json.encode(reply.headers))
    assert (headers["link"], set(headers)) == ("<a>, <b>", {"link", "x-name", "x-long", "content-type"})


@pytest.mark.parametrize("encoding", COMPRESSORS)
async def test_a_compressed_reply_is_decoded(lab, encoding):
    content = json.dumps(list(range(200_000))).encode()
    reply = await fetch(lab, answering(COMPRESSORS[encoding](content), Content_Type=JSON, Content_Encoding=encoding))
    assert reply.json == content
    assert not {"content-encoding", "content-length"} & set(reply.headers)


@pytest.mark.parametrize("encoding", COMPRESSORS)
async def test_a_reply_that_inflates_is_refused_before_it_has(lab, encoding):
    lab.configure(max_reply_bytes=1_000_000)
    handler = answering(COMPRESSORS[encoding](bytes(64_000_000)), Content_Encoding=encoding)
    tracemalloc.start()
    try:
        error = await refusal(fetch(lab, handler))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert "SPECBRIDGE_MAX_REPLY_BYTES is 1000000" in error.message
    assert peak < 16_000_000


async def test_the_size_limit_is_exact_and_spares_head(lab):
    lab.configure(max_reply_bytes=10)
    assert (await fetch(lab, answering(bytes(10)))).status == 200
    assert not (await refusal(fetch(lab, answering(bytes(11))))).retryable
    assert (await fetch(lab, answering(bytes(11)), "HEAD")).headers["content-length"] == "11"


def streaming(content_type, chunk, *, forever):
    async def handler(request):
        response = web.StreamResponse(headers={"Content-Type": content_type})
        await response.prepare(request)
        await response.write(chunk)
        while forever:
            await response.write(chunk)
        await asyncio.Event().wait()

    return handler


async def test_an_endless_reply_stops_at_the_size_limit(lab):
    lab.configure(max_reply_bytes=1_000_000)
    error = await refusal(fetch(lab, streaming(JSON, bytes(65536), forever=True)))
    assert "SPECBRIDGE_MAX_REPLY_BYTES" in error.message


async def test_an_event_stream_that_never_ends_is_an_error_with_its_whole_lines(lab):
    lab.configure(upstream_timeout=0.3)
    handler = streaming("text/event-stream", b"data: hunter22\n\ndata: hunt", forever=False)
    error = await refusal(fetch(lab, handler, cookies={"sid": "hunter22"}))
    assert (error.code, error.upstream.body) == ("unavailable", "data: ***\n\n")
    assert "SPECBRIDGE_UPSTREAM_TIMEOUT is 0.3 s" in error.message


@pytest.mark.parametrize(
    ("chunk", "kept"),
    [(b'{"a": 1}\n{"a": 2}\n{"a": "hunt', '{"a": 1}\n{"a": 2}\n'), (b'{"a": "hunter22"}{"a', {"a": "***"})],
)
async def test_a_timeout_keeps_the_json_values_already_read(lab, chunk, kept):
    handler = streaming(JSON, chunk, forever=False)
    error = await refusal(fetch(lab, handler, "POST", cookies={"sid": "hunter22"}, timeout=0.3))
    assert (error.reason, error.retryable, error.upstream.body) == ("upstream_timeout", False, kept)


@pytest.mark.parametrize("depth", [257, 100_000])
async def test_deep_nesting_is_refused(lab, depth):
    error = await refusal(fetch(lab, answering(b"[" * depth + b"]" * depth, Content_Type=JSON)))
    assert "SPECBRIDGE_MAX_NESTING is 256" in error.message


def test_nesting_is_measured_across_a_long_reply():
    content = json.dumps([["[" * 200_000, [[]] * 50_000, [[[]]]]]).encode()
    assert decode_body(content, JSON, Mask([]), 5) == content
    with pytest.raises(BridgeError):
        decode_body(content, JSON, Mask([]), 4)


def depth_of(value):
    if isinstance(value, dict):
        value = list(value.values())
    return 1 + max(map(depth_of, value), default=0) if isinstance(value, list) else 0


@seeded
@given(values)
def test_nesting_is_measured_exactly_whatever_the_strings_hold(value):
    content = json.dumps([value]).encode()
    assert decode_body(content, JSON, Mask([]), depth_of([value])) == content
    with pytest.raises(BridgeError):
        decode_body(content, JSON, Mask([]), depth_of(value))


@seeded
@given(st.binary() | st.text('[]{}",:\\ud80e1').map(str.encode), st.sampled_from([JSON, "", "text/x; charset=utf-16"]))
def test_any_bytes_give_json_that_parses(content, content_type):
    assert json.loads(decode_body(content, content_type, Mask(["ud80"]), 256)) is not None


@pytest.mark.parametrize(
    "spell", [str, quote, quote_plus, html.escape, lambda text: quote(quote(text)), lambda text: json.dumps(text)[1:-1]]
)
@pytest.mark.parametrize("ascii_only", [True, False])
def test_an_echo_is_masked_in_any_spelling(spell, ascii_only):
    content = json.dumps({"said": f"<{spell(SECRET)}>", "n": 10**30}, ensure_ascii=ascii_only).replace("/", "\\/")
    assert json.loads(Mask([SECRET]).in_json(content.encode())) == {"said": "<***>", "n": 10**30}


@seeded
@given(st.text(min_size=8).filter(lambda secret: "*" not in secret), st.booleans())
def test_masking_hides_any_secret_and_keeps_json_valid(secret, ascii_only):
    content = json.dumps([secret, {secret: 1.5}], ensure_ascii=ascii_only).encode()
    assert json.loads(Mask([secret]).in_json(content)) == ["***", {"***": 1.5}]


@pytest.mark.parametrize(
    ("secret", "content", "expected"),
    [
        ("12345678", b'{"pin": 12345678, "n": 1.50}', b'{"pin": "***", "n": 1.50}'),
        ("true", b'[true, "true"]', b'[true, "***"]'),
        ("nabcdefg", rb'["\nabcdefg"]', rb'["\nabcdefg"]'),
        ("hunter22", rb'["\u0068unter22"]', b'["***"]'),
        ("pass", b'["passenger", "a%3Dpass"]', b'["passenger", "a%3D***"]'),
        ("en", b'["en"]', b'["en"]'),
    ],
)
def test_masking_spares_what_only_looks_like_the_secret(secret, content, expected):
    assert Mask([secret]).in_json(content) == expected


@pytest.mark.parametrize("content_type", ["text/html; charset=utf-16", "application/octet-stream"])
async def test_headers_text_and_bytes_are_masked_too(lab, content_type):
    lab.secrets["s"] = "sk_live_key:"
    said = f"sk_live_key {b64encode(b'sk_live_key:').decode()}"
    handler = answering(
        said.encode("utf-16" if "text" in content_type else "ascii"), Content_Type=content_type, X_Said=said
    )
    reply = await fetch(lab, handler, auth={"default": {"secret": "s", "type": "basic"}})
    body = body_of(reply)
    assert (body if isinstance(body, str) else b64decode(body["base64"]).decode()) == "*** ***"
    assert reply.headers["x-said"] == "*** ***"


@pytest.mark.parametrize(
    ("status", "method", "code", "retryable"),
    [
        (300, "GET", "unavailable", False),
        (401, "GET", "permission_denied", False),
        (403, "GET", "permission_denied", False),
        (404, "GET", "not_found", False),
        (410, "GET", "not_found", False),
        (409, "PUT", "conflict", False),
        (412, "PUT", "conflict", False),
        (422, "POST", "invalid_argument", False),
        (429, "POST", "rate_limited", True),
        (408, "POST", "unavailable", True),
        (500, "GET", "unavailable", True),
        (500, "DELETE", "unavailable", False),
        (501, "GET", "unavailable", False),
        (503, "POST", "unavailable", False),
    ],
)
def test_a_status_becomes_an_error_that_quotes_the_body(status, method, code, retryable):
    error = failure(Reply(status, {"retry-after": "7"}, b'{"id": 123456789012345678901234567890}'), method)
    assert (error.body.code, error.body.retryable, error.headers) == (code, retryable, {"Retry-After": "7"})
    assert (error.body.upstream.status, error.body.upstream.body) == (status, {"id": 123456789012345678901234567890})
    assert str(status) in error.body.message
    assert '{"id": 123456789012345678901234567890}' in error.body.message


@pytest.mark.parametrize("body", [json.dumps("a\n\x1b[0m" * 50_000), json.dumps(["é"] * 50_000, indent=1), "[1e999]"])
def test_an_error_stays_short_and_on_one_line(body):
    error = failure(Reply(500, {}, body.encode()), "GET").body
    assert len(error.message) < 400
    assert error.message.isprintable()
    assert 0 < len(error.upstream.body) < 9000
