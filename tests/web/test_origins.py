"""Which pages may use `~mcp`. Every request goes to the test's own service, whatever its `Host` says."""

import httpx
import pytest

from tests.support.hosted import Hosted

PING = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
ALLOWED = "https://chat.example"
ASKING = {"access-control-request-method": "POST", "access-control-request-headers": "authorization, mcp-name"}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Hosted(tmp_path_factory.mktemp("origins") / "home", allow_origins=f"{ALLOWED}/, http://Plain.example") as one:
        yield one


@pytest.mark.parametrize(
    ("host", "origin", "status"),
    [
        ("tools.example", None, 200),
        ("tools.example", "https://tools.example", 200),
        ("plain.example", "http://plain.example", 200),
        *((own, f"http://{own}", 200) for own in ("localhost:80", "127.0.0.1:1", "[::1]:1", "tools", "tools.internal")),
        ("rebound.example:8787", "http://rebound.example:8787", 403),
        ("localhost.rebound.example", "http://localhost.rebound.example", 403),
        ("127.0.0.1.rebound.example", "http://127.0.0.1.rebound.example", 403),
        ("localhost:8787", "http://localhost:3000", 403),
        ("localhost", "null", 403),
        ("[", "http://[", 403),
    ],
)
def test_an_origin_must_be_allowed_or_surely_the_services_own(service, host, origin, status):
    headers = {"host": host} | ({"origin": origin} if origin else {})
    assert service.admin.post("/~mcp", json=PING, headers=headers).status_code == status


def test_an_allowed_page_passes_the_preflight_and_reads_every_answer(service):
    with httpx.Client(base_url=service.url, headers={"origin": ALLOWED}, trust_env=False) as page:
        preflight, keyless = page.options("/catalog/~mcp", headers=ASKING), page.post("/~mcp", json=PING)
    answer = service.admin.post("/~mcp", json=PING, headers={"origin": ALLOWED})
    assert (preflight.status_code, keyless.status_code, answer.status_code) == (204, 401, 200)
    assert {each.headers["access-control-allow-origin"] for each in (preflight, keyless, answer)} == {ALLOWED}
    assert preflight.headers["access-control-allow-headers"] == "authorization, mcp-name"
    assert "mcp-session-id" in answer.headers["access-control-expose-headers"]


@pytest.mark.parametrize(
    ("path", "origin", "status"), [("/~mcp", "https://other.example", 403), ("/admin/specs", ALLOWED, 401)]
)
def test_other_pages_and_paths_get_no_cors_headers(service, path, origin, status):
    answer = httpx.options(service.url + path, headers=ASKING | {"origin": origin}, trust_env=False)
    assert (answer.status_code, "access-control-allow-origin" in answer.headers) == (status, False)


@pytest.mark.parametrize("host", ["tools.example/a", 'a", b="c', "a b", "me@tools.example"])
def test_a_malformed_host_is_in_no_link(service, host):
    def challenge(host):
        return httpx.post(f"{service.url}/~mcp", headers={"host": host}, trust_env=False).headers["www-authenticate"]

    assert "http://tools.example/" in challenge("tools.example")
    assert challenge(host) == "Bearer"
