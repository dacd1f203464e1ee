"""Two replicas under a path prefix, behind real Traefik with the routes that deploy/ and the manual give."""

import re
import threading
from pathlib import Path

import pytest
import yaml

from benchmarks.harness.mcp import Mcp
from benchmarks.harness.programs import free_port, program, running
from benchmarks.harness.real_servers import INSTALLED
from tests.cli.shell import Shell
from tests.support.api import Answer
from tests.support.devices import Device
from tests.support.hosted import Hosted
from tests.support.people import App, Browser
from tests.support.server import ADMIN_KEY, Client, environment, eventually, ok, scope

ROOT = Path(__file__).parents[2]
SETTLING_SECONDS = 0.11


@pytest.fixture(scope="module", params=["kept", "stripped"])
def public(request, provider, tmp_path_factory):
    """The public URL. The proxy passes the prefix on, or takes it off."""
    traefik, folder, port = program("traefik", INSTALLED), tmp_path_factory.mktemp("traefik"), free_port()
    url = f"http://127.0.0.1:{port}/bridge"
    settings = provider.settings | {
        "public_url": url,
        "secret_key": "shared",
        "database_url": f"sqlite:///{folder}/shared.db",
    }
    routes = yaml.safe_load((ROOT / "deploy/traefik.yaml").read_text())
    router = routes["http"]["routers"]["specbridge"]
    router["rule"] = re.search(r"rule: (PathPrefix.*)", (ROOT / "docs/deployment.md").read_text())[1]
    if request.param == "stripped":
        routes["http"]["middlewares"], router["middlewares"] = (
            {"strip": {"stripPrefix": {"prefixes": ["/bridge"]}}},
            ["strip"],
        )
    with Hosted(folder / "first", **settings) as first, Hosted(folder / "second", **settings) as second:
        routes["http"]["services"]["specbridge"]["loadBalancer"]["servers"] = [{"url": first.url}, {"url": second.url}]
        (folder / "routes.yaml").write_text(yaml.safe_dump(routes))
        command = yaml.safe_load((ROOT / "deploy/compose.yaml").read_text())["services"]["traefik"]["command"]
        options = [each.replace(":8787", f"127.0.0.1:{port}").replace("/etc/traefik", str(folder)) for each in command]
        with running([traefik, *options], port), Client(url, ADMIN_KEY) as client:
            eventually(lambda: client.get("/readyz").status_code == 200)
            yield url


class Settling(Client):
    """The next request may reach the other replica, which has a tenth of a second to learn of a change."""

    def request(self, method, *arguments, **options):
        response = super().request(method, *arguments, **options)
        threading.Event().wait(SETTLING_SECONDS if method != "GET" else 0)
        return response


@pytest.fixture
def admin(public):
    with Settling(public, ADMIN_KEY) as client:
        yield client


def test_a_person_signs_in_and_connects_an_mcp_client(public, provider, admin, pets, domain):
    ok(admin.call("/system/role/write", name=domain, match={"groups": domain}, scopes=[scope(f"apis/{domain}/**")]))
    ok(admin.call("/system/toolset/write", name=domain, tools=[pets.tools["GET /pets"]]))
    browser = Browser(public)
    assert browser.sign_in(provider, provider.person(groups=[domain])).headers["location"] == f"{public}/ui"

    challenge = Browser(public).post(f"/~mcp?set={domain}", json={}).headers["www-authenticate"]
    resource = ok(browser.get(re.search('resource_metadata="(.*)"', challenge)[1]))
    root = public.removesuffix("/bridge")
    assert resource == ok(browser.get(f"{root}/.well-known/oauth-protected-resource/bridge/~mcp"))
    assert ok(browser.get(f"{root}/.well-known/oauth-authorization-server/bridge"))["issuer"] == public
    client = App(public).acting_for(browser, resource=resource["resource"])
    assert not Mcp(client, f"/~mcp?set={domain}").call("list_pets").is_error


def test_the_console_and_the_command_line_stay_under_the_prefix(public, admin, pets, tmp_path):
    for address in (public, f"{public}/", f"{public}/ui/"):
        page = Browser(public).get(address, headers={"accept": "text/html"}, follow_redirects=True)
        assert (page.status_code, str(page.url)) == (200, f"{public}/ui")
    assert admin.get(page.url.join(re.search('src="(.*?)"', page.text)[1])).status_code == 200
    assert ok(admin.get("/admin/openapi.json"))["servers"] == [{"url": public}]
    shell = Shell(environment(tmp_path, admin_key=None, url=public, key=ADMIN_KEY), tmp_path)
    assert shell.json("call", pets.tools["GET /pets"]) == {"ok": True}


def test_a_device_dials_in_and_answers_through_either_replica(public, admin, domain):
    with Device(admin, domain) as device:
        device.ready()
        threading.Event().wait(SETTLING_SECONDS)
        for _ in range(2):
            assert ok(device.answering(admin.call, f"{device.path}/tools/peek")[1]) == "done"
        assert "mounts" not in ok(admin.get("/admin/config"))


def test_a_files_link_works_without_a_key(public, admin):
    stored = ok(admin.post("/~files", params={"name": "a b/ü%.txt"}, content=b"Feed Rex"))
    assert stored["url"].startswith(f"{public}/~files/")
    assert [Browser(public).get(stored["url"]).text for _ in range(2)] == ["Feed Rex"] * 2


def test_events_pass_as_they_come(admin, api, pets):
    was_seen = threading.Event()

    def events():
        yield b"data: first\n\n"
        yield b"data: second\n\n" if was_seen.wait(20) else b"data: late\n\n"

    api.answer = Answer(events(), headers={"Content-Type": "text/event-stream"})
    seen = []
    with admin.stream("POST", pets.tools["GET /pets"], json={}, headers={"accept": "text/event-stream"}) as response:
        for line in filter(None, response.iter_lines()):
            seen.append(line)
            was_seen.set()
    assert seen == ["data: first", "data: second"]
