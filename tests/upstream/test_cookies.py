import pytest
from aiohttp import web
from multidict import CIMultiDict
from yarl import URL

from app.core.errors import BridgeError
from app.upstream.cookies import Jar
from app.upstream.messages import Request
from app.upstream.net.outgoing import Outgoing
from tests.upstream.lab import answering, body_of, echo, route_to

pytestmark = pytest.mark.anyio

API = "https://api.shop.example"


def sent(set_cookies, url, at_home=True):
    stored = None
    for line in set_cookies:
        jar = Jar()
        jar.receive(URL(f"{API}/v1/login"), [line], at_home=True)
        stored = jar.applied_to(stored)
    request = Outgoing("GET", URL(url), CIMultiDict())
    Jar(stored).put_into(request, at_home=at_home)
    return request.headers.get("Cookie")


@pytest.mark.parametrize(
    ("set_cookies", "url", "expected"),
    [
        (["a=1"], f"{API}/v1/me", "a=1"),
        (["a=1"], f"{API}/v10", None),
        (["a=1; Path=/", "b=2; Path=/v1"], f"{API}/v1", "b=2; a=1"),
        (["a=1; Path=/admin"], f"{API}/admin/x", "a=1"),
        (["a=1", "a=2"], f"{API}/v1", "a=2"),
        (["a=1", "a=; Max-Age=0"], f"{API}/v1", None),
        (["a=1", "a=gone; Expires=Thu, 01 Jan 1970 00:00:00 GMT"], f"{API}/v1", None),
        (['a="x y"; Secure; SameSite=Lax; Partitioned'], f"{API}/v1", 'a="x y"'),
        (["a=1"], "https://deep.api.shop.example/v1", None),
        (["a=1; Domain=shop.example"], "https://files.shop.example/v1", "a=1"),
        (["a=1; Domain=shop.example"], "https://myshop.example/v1", None),
        (["a=1; Domain=other.example"], "https://other.example/v1", None),
        (["a=1; Domain=shop.example"], f"{API}:8443/v1", None),
        (["a=1; Domain=shop.example"], "http://api.shop.example/v1", None),
        (["a=1\x0b2", "b=" + "x" * 5000, "c=\udcff", "=", ";", "d=1; Expires=0; Max-Age=x"], f"{API}/v1", None),
    ],
)
def test_a_cookie_goes_only_where_it_may(set_cookies, url, expected):
    assert sent(set_cookies, url) == expected


def test_a_cookie_for_a_domain_follows_no_redirect_elsewhere():
    assert sent(["a=1; Domain=shop.example"], "https://files.shop.example/v1", at_home=False) is None


@pytest.mark.parametrize(("size", "kept"), [(1, 50), (4000, 4)])
def test_a_full_jar_drops_its_oldest(size, kept):
    header = sent([f"c{number}={'x' * size}" for number in range(60)], f"{API}/v1")
    assert {pair.partition("=")[0] for pair in header.split("; ")} == {f"c{number}" for number in range(60 - kept, 60)}


async def test_a_redirect_that_sets_a_cookie_gets_it_back_in_that_call_only(lab):
    async def handler(request):
        if "Cookie" in request.headers:
            return await echo(request)
        return web.Response(status=302, headers={"Location": "/", "Set-Cookie": "session=hunter2"})

    server = await lab.serve(handler)
    for _ in range(2):
        assert body_of(await lab.send(route_to(baseUrl=server.url)))["headers"]["Cookie"] == "session=***"
    assert [seen.headers.get("Cookie") for seen in server.seen] == [None, "session=hunter2"] * 2


class Jars(dict):
    async def load(self, *key):
        return self.get(key)

    async def change(self, spec_id, caller, change):
        self[spec_id, caller] = change(self.get((spec_id, caller)))


async def test_kept_cookies_are_masked_and_stay_with_their_origin(lab):
    async def handler(request):
        if request.path == "/away":
            raise web.HTTPFound(other.url)
        response = await echo(request)
        response.headers.extend([("Set-Cookie", "sid=made-up; HttpOnly"), ("Set-Cookie", "theme=dark")])
        return response

    home, other = await lab.serve(handler), await lab.serve(answering(Set_Cookie="planted=1"))
    lab.configure(parts={"cookies": Jars()}, allow_hosts="127.0.0.1")
    route = route_to(baseUrl=home.url, keepCookies=True)
    await lab.send(route)
    await lab.send(route, "/away")
    assert body_of(await lab.send(route))["headers"]["Cookie"] == "sid=***; theme=dark"
    assert "Cookie" not in other.seen[0].headers
    preview = await lab.upstreams.dry_run(Request("GET", home.url, {"Cookie": "theme=own"}), route, "agent")
    assert preview.headers == {"Cookie": "theme=own; sid=***"}


async def test_a_reply_is_given_even_if_its_cookies_cannot_be_kept(lab):
    class ReadOnly(Jars):
        async def change(self, *_):
            raise BridgeError("unavailable", "Read-only.", retryable=True)

    lab.configure(parts={"cookies": ReadOnly()})
    server = await lab.serve(answering(Set_Cookie="sid=1"))
    reply = await lab.send(route_to(baseUrl=server.url, keepCookies=True), method="POST")
    assert (reply.status, reply.notice) == (200, "The cookies that the reply set could not be kept.")
