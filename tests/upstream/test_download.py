import pytest
from aiohttp import web

from app.core.upstream_settings import Binding
from app.upstream.client import DownloadError
from tests.upstream.lab import answering

pytestmark = pytest.mark.anyio


def download(lab, url, trusted=None, binding=None, limit=1000):
    return lab.upstreams.download(url, trusted_origin=trusted, binding=binding, limit=limit)


async def failed(call):
    with pytest.raises(DownloadError) as caught:
        await call
    return caught.value


async def test_a_download_gives_the_bytes_and_the_last_url_without_its_credential(lab):
    async def handler(request):
        if request.query.get("key") != "hunter2":
            return web.Response(status=401)
        if request.path == "/old docs":
            raise web.HTTPFound(f"/v3/api-docs?{request.query_string}")
        return web.Response(body=b"\xff\xfe{}")

    server = await lab.serve(handler)
    lab.secrets["s"] = "hunter2"
    binding = Binding(secret="s", location="query", name="key", origins=[server.url])
    got = await download(lab, f"{server.url}/old docs?group=a#top", server.url, binding)
    assert (got.content, got.url) == (b"\xff\xfe{}", f"{server.url}/v3/api-docs?group=a")


async def test_a_reference_elsewhere_is_guarded_and_gets_no_credential(lab):
    home, other = await lab.serve(), await lab.serve()
    lab.secrets["s"] = "hunter2"
    binding = Binding(secret="s", origins=[home.url])
    error = await failed(download(lab, other.url, home.url, binding))
    assert (error.body.code, error.lasting, other.seen) == ("permission_denied", True, [])
    lab.configure(allow_hosts="127.0.0.1")
    await download(lab, other.url, home.url, binding)
    assert "Authorization" not in other.seen[0].headers


@pytest.mark.parametrize(("status", "lasting"), [(404, True), (401, True), (429, False), (503, False)])
async def test_a_refusal_says_whether_it_will_last(lab, status, lasting):
    server = await lab.serve(answering(status=status))
    error = await failed(download(lab, f"{server.url}/a?token=hunter2", server.url))
    assert error.lasting == lasting
    assert f"{server.url}/a answered {status}" in str(error)


async def test_no_connection_does_not_last(lab):
    closed = lab.closed_port()
    assert not (await failed(download(lab, closed, closed))).lasting


async def test_a_large_file_names_the_upload_limit(lab):
    server = await lab.serve(answering(bytes(1001)))
    error = await failed(download(lab, server.url, server.url))
    assert error.body.code == "invalid_argument"
    assert "SPECBRIDGE_MAX_UPLOAD_BYTES" in str(error)


@pytest.mark.parametrize("url", ["file:///{host}", "{host}/openapi.json", "http://me:hunter2@{host}/", "http://["])
async def test_only_a_plain_web_url_is_downloaded(lab, url):
    server = await lab.serve()
    error = await failed(download(lab, url.format(host=f"127.0.0.1:{server.port}"), server.url))
    assert (error.body.code, server.seen) == ("invalid_argument", [])
    assert "hunter2" not in str(error)
