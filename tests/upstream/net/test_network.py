"""The guard, redirects, proxies, TLS and faults. Every address here is a loopback server of the test's own."""

import asyncio
import ssl
import traceback
from base64 import b64encode

import psutil
import pytest
import trustme
from aiohttp import web

from app.core.errors import BridgeError
from app.settings import SetupError
from app.upstream.error_replies import failure
from tests.upstream.lab import answering, body_of, hang, ok, refusal, route_to

pytestmark = pytest.mark.anyio

QUERY_KEY = {"default": {"secret": "s", "in": "query", "name": "key"}}
PROXY_LOGIN = b64encode(b"me:p@ss/word")


def redirecting(status, location):
    async def handler(request):
        if request.path != "/":
            return await ok(request)
        return web.Response(status=status, headers={"Location": f"{location}?{request.rel_url.raw_query_string}"})

    return handler


async def test_a_request_goes_out_as_it_was_built(lab):
    server = await lab.serve(answering(Set_Cookie="sid=1"))
    for _ in range(2):
        await lab.send(route_to(baseUrl=server.url), "/a%2Fb/%7e;x?q=%2C,[]&e=", "POST")
    assert server.seen[1].target == "/a%2Fb/%7e;x?q=%2C,[]&e="
    assert set(server.seen[1].headers) == {"Host", "User-Agent", "Accept", "Accept-Encoding", "Content-Length"}


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "2130706433", "0x7f.0.0.1", "[::ffff:127.0.0.1]"])
async def test_a_private_server_that_only_the_document_names_is_not_dialled(lab, host):
    server = await lab.serve()
    error = await refusal(lab.send(route_to(f"http://{host}:{server.port}")))
    assert (error.code, error.retryable, server.seen) == ("permission_denied", False, [])
    assert "SPECBRIDGE_ALLOW_HOSTS" in error.message
    assert "baseUrl" in error.message


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
async def test_an_allowed_address_is_dialled(lab, host):
    server = await lab.serve()
    lab.configure(allow_hosts="127.0.0.1/32")
    assert (await lab.send(route_to(f"http://{host}:{server.port}"))).status == 200


async def test_a_trusted_connection_does_not_open_its_server_to_documents(lab):
    server = await lab.serve()
    await lab.send(route_to(baseUrl=server.url))
    assert (await refusal(lab.send(route_to(server.url)))).code == "permission_denied"


async def test_a_redirect_from_a_trusted_server_is_guarded(lab):
    inner = await lab.serve()
    outer = await lab.serve(redirecting(302, inner.url))
    assert ((await refusal(lab.send(route_to(baseUrl=outer.url)))).code, inner.seen) == ("permission_denied", [])


async def test_a_redirect_elsewhere_carries_no_credential_fixed_header_or_cookie(lab):
    other = await lab.serve()
    home = await lab.serve(redirecting(307, f"{other.url}/there"))
    lab.configure(allow_hosts="127.0.0.1")
    lab.secrets["s"] = "hunter2/+"
    auth = {**QUERY_KEY, "gate": {"secret": "s", "always": True, "name": "X-Gate"}}
    route = route_to(baseUrl=home.url, auth=auth, headers={"X-Tenant": "acme"}, cookies={"sid": "1"})
    await lab.send(route, "/?sig=a%2Fb%7E", headers={"Accept": "a/b", "Cookie": "own=1", "Authorization": "own"})
    [seen] = other.seen
    assert seen.target == "/there?sig=a%2Fb%7E"
    assert set(seen.headers) == {"Host", "User-Agent", "Accept", "Accept-Encoding"}
    assert seen.headers["Accept"] == "a/b"


async def test_a_redirect_elsewhere_with_a_credential_in_its_path_is_not_followed(lab):
    other = await lab.serve()
    home = await lab.serve(answering(status=302, Location=f"{other.url}/hunter2"))
    lab.configure(allow_hosts="127.0.0.1")
    lab.secrets["s"] = "hunter2"
    reply = await lab.send(route_to(baseUrl=home.url, auth=QUERY_KEY))
    assert (reply.status, reply.headers["location"], other.seen) == (302, f"{other.url}/***", [])


@pytest.mark.parametrize(
    ("status", "method", "then"),
    [(302, "POST", "GET"), (302, "PUT", "PUT"), (303, "PUT", "GET"), (307, "POST", "POST"), (308, "PATCH", "PATCH")],
)
async def test_a_redirect_at_home_keeps_the_credential_and_changes_method_as_browsers_do(lab, status, method, then):
    server = await lab.serve(redirecting(status, "next page"))
    lab.secrets["s"] = "hunter2"
    await lab.send(route_to(baseUrl=server.url, auth=QUERY_KEY), "/", method, {"Content-Type": "a/b"}, b"data")
    seen = server.seen[1]
    assert (seen.method, seen.target) == (then, "/next%20page?key=hunter2")
    assert (seen.body, seen.headers.get("Content-Type")) == ((b"", None) if then == "GET" else (b"data", "a/b"))


@pytest.mark.parametrize(("status", "location"), [(301, "/new"), (301, "/orders/"), (302, "/orders/")])
async def test_a_post_whose_address_has_moved_is_not_turned_into_a_get(lab, status, location):
    server = await lab.serve(answering(status=status, Location=location))
    reply = await lab.send(route_to(baseUrl=server.url), "/orders", "POST", body=b"data")
    error = failure(reply, "POST").body
    assert (error.details, len(server.seen)) == ({"status": status, "location": location}, 1)
    assert "drop its body" in error.message


@pytest.mark.parametrize(("status", "method"), [(302, "POST"), (303, "POST"), (303, "DELETE")])
async def test_the_get_that_follows_a_write_says_so_and_is_never_retryable(lab, status, method):
    async def handler(request):
        return web.Response(status=429 if request.method == "GET" else status, headers={"Location": "/result"})

    reply = await lab.send(route_to(baseUrl=(await lab.serve(handler)).url), method=method)
    assert f"The {method} was answered {status}" in reply.notice
    assert reply.headers["x-specbridge-notice"] == reply.notice
    assert not failure(reply, method).body.retryable


@pytest.mark.parametrize(("method", "effect"), [("GET", "write"), ("POST", "read"), ("PUT", None)])
async def test_only_a_tool_that_reads_is_retryable_once_it_has_reached_the_server(lab, method, effect):
    failing, hung = await lab.serve(answering(status=502)), await lab.serve(hang)
    refused = failure(await lab.send(route_to(baseUrl=failing.url, effect=effect), method=method), method).body
    late = await refusal(lab.send(route_to(baseUrl=hung.url, effect=effect, timeout=0.2), method=method))
    assert refused.retryable == late.retryable == (effect == "read")


async def test_a_redirect_loop_ends_after_five(lab):
    server = await lab.serve(answering(status=302, Location="/again"))
    assert "more than 5" in (await refusal(lab.send(route_to(baseUrl=server.url)))).message
    assert len(server.seen) == 6


@pytest.mark.parametrize("location", ["app://home", "http://[bad", "https://a:b/", ""])
async def test_a_redirect_to_no_web_address_is_the_reply(lab, location):
    server = await lab.serve(answering(status=302, Location=location))
    assert (await lab.send(route_to(baseUrl=server.url))).status == 302


async def test_a_refused_connection_is_retryable_unless_a_post_came_before(lab):
    lab.configure(allow_hosts="127.0.0.1")
    closed = lab.closed_port()
    error = await refusal(lab.send(route_to(closed), method="POST"))
    assert (error.code, error.retryable) == ("unavailable", True)
    assert "refused" in error.message
    server = await lab.serve(redirecting(303, closed))
    assert not (await refusal(lab.send(route_to(server.url), method="POST"))).retryable


@pytest.mark.parametrize(("method", "retryable"), [("GET", True), ("POST", False)])
async def test_a_timeout_names_its_setting(lab, method, retryable):
    server = await lab.serve(hang)
    error = await refusal(lab.send(route_to(baseUrl=server.url, timeout=0.1), method=method))
    assert (error.code, error.retryable) == ("unavailable", retryable)
    assert "`timeout`" in error.message
    assert "0.1 s" in error.message


@pytest.mark.parametrize(
    "sent",
    [
        b"",
        b"nonsense hunter2\r\n\r\n",
        b"HTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\nshort",
        b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\nhunter2\r\n",
        b"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\nContent-Length: 7\r\n\r\nhunter2",
    ],
)
async def test_a_post_that_gets_a_broken_reply_is_sent_once_and_leaks_nothing(lab, sent):
    async def handler(head, reader, writer):
        writer.write(sent)

    server = await lab.serve_raw(handler)
    lab.secrets["s"] = "hunter2"
    with pytest.raises(BridgeError) as caught:
        await lab.send(route_to(baseUrl=server.url, auth=QUERY_KEY), method="POST")
    assert (caught.value.body.code, caught.value.body.retryable, len(server.seen)) == ("unavailable", False, 1)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    ("method", "effect", "times"), [("PUT", None, 1), ("DELETE", None, 1), ("GET", "write", 1), ("GET", None, 2)]
)
async def test_only_a_read_is_sent_again_when_its_connection_breaks(lab, method, effect, times):
    async def drop(request):
        request.transport.abort()
        return web.Response()

    server = await lab.serve(drop)
    error = await refusal(lab.send(route_to(baseUrl=server.url, effect=effect), "/", method))
    assert (len(server.seen), error.reason, error.retryable) == (times, "connection_lost", times > 1)


async def test_a_hung_upstream_takes_only_its_share_of_connections(lab):
    hung, healthy = await lab.serve(hang), await lab.serve()
    lab.configure(upstream_connections=2)
    stuck = [asyncio.create_task(lab.send(route_to(baseUrl=hung.url))) for _ in range(5)]
    assert (await lab.send(route_to(baseUrl=healthy.url))).status == 200
    queued = await refusal(lab.send(route_to(baseUrl=hung.url, timeout=0.3), method="POST"))
    assert (queued.retryable, len(hung.seen)) == (True, 2)
    for task in stuck:
        task.cancel()


@pytest.fixture(scope="module")
def authority():
    return trustme.CA()


def server_tls(authority, *, ask_client=False):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1", "localhost").configure_cert(context)
    if ask_client:
        authority.configure_trust(context)
        context.verify_mode = ssl.CERT_OPTIONAL
    return context


async def test_a_private_ca_is_trusted_only_by_the_spec_that_has_it(lab, authority):
    server = await lab.serve(tls=server_tls(authority))
    assert (
        await lab.send(route_to(baseUrl=server.url, network={"ca": authority.cert_pem.bytes().decode()}))
    ).status == 200
    assert "network.ca" in (await refusal(lab.send(route_to(baseUrl=server.url)))).message


async def test_a_ca_bundle_may_have_comments_in_any_script(lab, authority):
    server = await lab.serve(tls=server_tls(authority))
    bundle = f"\ufeff# Főtanúsítvány\n{authority.cert_pem.bytes().decode()}# 終\n".replace("\n", "\r\n")
    assert (await lab.send(route_to(baseUrl=server.url, network={"ca": bundle}))).status == 200


@pytest.mark.parametrize("secure", [False, True])
async def test_a_cancelled_call_closes_its_socket_though_the_server_reads_nothing(lab, authority, secure):
    arrived, done = asyncio.Event(), asyncio.Event()

    async def deaf(head, reader, writer):
        writer.transport.pause_reading()
        arrived.set()
        await done.wait()
        writer.transport.abort()

    def open_sockets():
        return [each for each in psutil.Process().net_connections() if each.raddr and each.raddr.port == server.port]

    server = await lab.serve_raw(deaf, server_tls(authority) if secure else None)
    route = route_to(baseUrl=server.url, network={"ca": authority.cert_pem.bytes().decode()})
    call = asyncio.create_task(lab.send(route, method="POST", body=bytes(1_000_000 if secure else 20_000_000)))
    await arrived.wait()
    assert len(open_sockets()) == 1
    call.cancel()
    await asyncio.wait([call])
    await asyncio.sleep(0.05)
    assert open_sockets() == []
    done.set()


async def test_an_https_proxy_is_not_shown_the_client_certificate(lab, authority):
    shown = []

    async def tunnel(head, reader, writer):
        shown.append(writer.get_extra_info("peercert"))
        await relay(reader, writer, server)

    async def who(request):
        return web.json_response(request.get_extra_info("peercert")["subjectAltName"])

    server = await lab.serve(who, server_tls(authority, ask_client=True))
    proxy = await lab.serve_raw(tunnel, server_tls(authority, ask_client=True))
    lab.secrets["pem"] = authority.issue_cert("agent.example").private_key_and_cert_chain_pem.bytes().decode()
    network = {"ca": authority.cert_pem.bytes().decode(), "clientCertificate": "pem", "origins": [server.url]}
    reply = await lab.send(route_to(baseUrl=server.url, network=network | {"proxy": proxy.url}))
    assert (body_of(reply), shown) == ([["DNS", "agent.example"]], [None])


async def test_a_client_certificate_is_shown_only_to_its_origins(lab, authority):
    async def who(request):
        if "to" in request.query:
            raise web.HTTPFound(request.query["to"])
        return web.json_response((request.get_extra_info("peercert") or {}).get("subjectAltName"))

    home, other = [await lab.serve(who, server_tls(authority, ask_client=True)) for _ in range(2)]
    lab.configure(allow_hosts="127.0.0.1")
    lab.secrets["pem"] = authority.issue_cert("agent.example").private_key_and_cert_chain_pem.bytes().decode()
    network = {"ca": authority.cert_pem.bytes().decode(), "clientCertificate": "pem", "origins": [home.url]}
    route = route_to(home.url, network=network)
    assert body_of(await lab.send(route)) == [["DNS", "agent.example"]]
    assert body_of(await lab.send(route, f"/?to={other.url}")) is None
    assert "network.origins" in (await refusal(lab.send(route_to(other.url, network=network)))).message
    lab.secrets["pem"] = "not PEM"
    assert "`pem` must hold a certificate" in (await refusal(lab.send(route))).message


async def relay(reader, writer, behind):
    async def pipe(reader, writer):
        while data := await reader.read(65536):
            writer.write(data)
        writer.close()

    far_reader, far_writer = await asyncio.open_connection("127.0.0.1", behind.port)
    writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
    await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer), return_exceptions=True)


async def start_proxy(lab, behind):
    """Wants a login, tunnels to one server only, and answers plain requests with what it was sent."""

    async def handler(head, reader, writer):
        if b"Proxy-Authorization: Basic " + PROXY_LOGIN not in head:
            writer.write(b"HTTP/1.1 407 Login\r\nContent-Length: 0\r\n\r\n")
        elif head.startswith(b"CONNECT"):
            await relay(reader, writer, behind)
        else:
            writer.write(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n" + head)

    lab.secrets["proxy"] = "me:p@ss/word"
    proxy = await lab.serve_raw(handler)
    return proxy, {"proxy": proxy.url, "proxySecret": "proxy"}


async def test_a_tunnel_logs_in_to_the_proxy_and_not_to_the_server(lab, authority):
    server = await lab.serve(tls=server_tls(authority))
    proxy, network = await start_proxy(lab, server)
    route = route_to(baseUrl=server.url, network={**network, "ca": authority.cert_pem.bytes().decode()})
    assert (await lab.send(route)).status == 200
    assert len(proxy.seen) == 1
    assert "Proxy-Authorization" not in server.seen[0].headers
    lab.secrets["proxy"] = "me:hunter2"
    error = await refusal(lab.send(route))
    assert "407" in error.message
    assert "hunter2" not in error.message


async def test_a_proxy_is_given_only_an_address_that_was_checked(lab):
    server = await lab.serve()
    proxy, network = await start_proxy(lab, server)
    route = route_to(f"http://localhost:{server.port}", network=network)
    assert ((await refusal(lab.send(route))).code, proxy.seen) == ("permission_denied", [])
    lab.configure(allow_hosts="127.0.0.1, ::1")
    head = body_of(await lab.send(route, "/a%2Fb?c=%2C"))
    assert head.startswith(f"GET {server.url}/a%2Fb?c=%2C HTTP/1.1\r\nHost: localhost:{server.port}\r\n")
    assert "Proxy-Authorization: Basic ***\r\n" in head


async def test_the_proxy_variables_count_only_when_a_setting_says_so(lab, authority, monkeypatch):
    plain, secure = await lab.serve(), await lab.serve(tls=server_tls(authority))
    proxy, _ = await start_proxy(lab, secure)
    for name in ("http_proxy", "https_proxy"):
        monkeypatch.setenv(name, proxy.url.replace("//", "//me:p%40ss%2Fword@"))

    async def proxied(no_proxy="", **settings):
        monkeypatch.setenv("no_proxy", no_proxy)
        lab.configure(**settings)
        proxy.seen.clear()
        for server in (secure, plain):
            reply = await lab.send(route_to(baseUrl=server.url, network={"ca": authority.cert_pem.bytes().decode()}))
            assert reply.status == 200 and PROXY_LOGIN not in reply.json
        return [head.split()[0] for head in proxy.seen]

    assert await proxied() == []
    assert await proxied("other.example, 10.0.0.0/8", use_proxy_variables=True) == [b"CONNECT", b"GET"]
    # The address guard holds behind it.
    assert (await refusal(lab.send(route_to(plain.url)))).reason == "address_blocked"
    assert await proxied(f"127.0.0.1:{plain.port}", use_proxy_variables=True) == [b"CONNECT"]
    for exception in ("127.0.0.0/8", "other.example,*"):
        assert await proxied(exception, use_proxy_variables=True) == []
    monkeypatch.setenv("https_proxy", "socks5://me:hunter2@127.0.0.1:1080")
    with pytest.raises(SetupError, match=r"^HTTPS_PROXY must look like"):
        lab.configure(use_proxy_variables=True)
