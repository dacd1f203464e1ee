"""People from end to end: a browser, the official MCP client, two replicas, and Gitea as identity provider and API."""

import itertools
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from queue import Queue
from tempfile import TemporaryDirectory

import httpx2
import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, types
from mcp.client.oauth import BrowserAuth
from mcp.client.streamable_http import streamable_http_client
from playwright.sync_api import expect

from benchmarks.harness import real_servers
from tests.support.api import Answer, Api
from tests.support.hosted import Hosted
from tests.support.server import ADMIN_KEY, eventually, ok, scope
from tests.support.server import Client as HttpClient
from tests.web.console.actions import heading, press

PASSWORD = "correct-horse-battery"
DEADLINE = 60
SCOPES = [scope("apis/gitea/**"), scope("**", "call", effect="approve", effects=["destructive"])]


@pytest.fixture
def gitea():
    """Its users `first` and `second` are each in a team of that name."""
    with TemporaryDirectory() as folder, real_servers.gitea(Path(folder), is_admin=True) as server:
        server.json("POST", "/api/v1/orgs", {"username": "works"})
        server.teams = {}
        for name in ("first", "second"):
            user = {"username": name, "email": f"{name}@example.com", "password": PASSWORD}
            server.json("POST", "/api/v1/admin/users", user | {"must_change_password": False})
            team = server.json("POST", "/api/v1/orgs/works/teams", {"name": name, "units": ["repo.code"]})
            server.put(f"/api/v1/teams/{team['id']}/members/{name}").raise_for_status()
            server.teams[name] = team["id"]
        yield server


def oauth_app(gitea, redirect_uri):
    wanted = {"name": redirect_uri, "redirect_uris": [redirect_uri], "confidential_client": True}
    made = gitea.json("POST", "/api/v1/user/applications/oauth2", wanted)
    return {"clientId": made["client_id"], "clientSecret": made["client_secret"]}


def alternating(*replicas):
    turns = itertools.cycle(replicas)

    def forward(request):
        with closing(HTTPConnection(next(turns).url.removeprefix("http://"))) as connection:
            connection.request(request.method, request.target, request.body, dict(request.headers))
            reply = connection.getresponse()
            headers = {name.title(): reply.headers.get_all(name) for name in reply.headers}
            headers.pop("Transfer-Encoding", None)
            return Answer(reply.read(), reply.status, headers)

    return forward


@contextmanager
def site_for(gitea, database_url, folder, **more):
    """Gives the admin's client at the one address of two replicas."""
    with Api() as front:
        login = oauth_app(gitea, f"{front.url}/~oauth/signed-in")
        settings = {"database_url": database_url, "secret_key": "shared", "public_url": front.url} | more
        settings |= {"oidc_issuer": gitea.url, "oidc_client_id": login["clientId"]}
        settings |= {"oidc_client_secret": login["clientSecret"]}
        with Hosted(folder / "one", **settings) as one, Hosted(folder / "two", **settings) as two:
            front.answer = alternating(one, two)
            ok(one.admin.upload(gitea.description(), domain="gitea", name="api", baseUrl=f"{gitea.url}/api/v1"))
            binding = {"perUser": True, "secret": "app", "issuer": gitea.url}
            binding["scopes"] = ["read:user", "write:repository"]
            app = oauth_app(gitea, f"{front.url}/~oauth/connected/gitea")
            one.admin.configure("gitea", auth={"default": binding}, **{"~secrets": {"app": app}})
            for name in gitea.teams:
                ok(one.admin.call("/system/role/write", name=name, match={"groups": f"works:{name}"}, scopes=SCOPES))
            yield HttpClient(front.url, ADMIN_KEY)


class Person:
    """Someone with a browser, and an MCP client that was given only the URL."""

    def __init__(self, name, url, page, portal):
        self.name, self.page, self._url, self._portal = name, page, f"{url}/~mcp", portal
        self._links = Queue()
        self._auth = BrowserAuth(f"Editor of {name}", open_url=self._open)

    async def _open(self, url):
        self._links.put(url)

    async def _elicited(self, _, params):
        self._links.put(params.url)
        return types.ElicitResult(action="accept")

    def start(self, tool, **arguments):
        """Calls on another thread, since this one drives the browser meanwhile."""

        async def call():
            async with (
                httpx2.AsyncClient(auth=self._auth, timeout=DEADLINE, trust_env=False) as http,
                Client(streamable_http_client(self._url, http_client=http), elicitation_callback=self._elicited) as mcp,
            ):
                return await mcp.call_tool("invoke", {"toolPath": f"/apis/gitea/api/{tool}", **arguments})

        return self._portal.start_task_soon(call)

    def follow_link(self):
        self.page.goto(self._links.get(timeout=DEADLINE))

    def join(self):
        """Signs in, consents and connects an account, each when the client asks. Gives the first call's result."""
        page, call = self.page, self.start("user/user_get_current")
        self.follow_link()
        press(page, "Continue with single sign-on")
        page.locator("#user_name").fill(self.name)
        page.locator("#password").fill(PASSWORD)
        page.keyboard.press("Enter")
        press(page, "Authorize Application")
        expect(page.get_by_role("main")).to_contain_text(f"Signed in as {self.name}")
        expect(page.get_by_role("main")).to_contain_text(f"Editor of {self.name}")
        press(page, "Allow")
        self.follow_link()
        page.get_by_role("button", name="Sign in at 127.0.0.1").click()
        press(page, "Authorize Application")
        page.get_by_text("Your gitea account is connected").wait_for()
        return call.result(DEADLINE)


@pytest.fixture
def portal():
    with start_blocking_portal() as running:
        yield running
        running.call(running.stop, True)


def test_two_people_act_as_themselves_until_a_role_is_removed(gitea, postgres, tmp_path, new_page, portal):
    with site_for(gitea, postgres.new_database(), tmp_path) as admin:
        first, second = (Person(name, admin.url, new_page(), portal) for name in gitea.teams)
        assert [each.join().structured_content["body"]["login"] for each in (first, second)] == ["first", "second"]

        def make_repository():
            gitea.json("POST", "/api/v1/admin/users/first/repos", {"name": "notes"})

        make_repository()
        target = {"parameters": {"owner": "first", "repo": "notes"}}
        deletion = first.start("repository/repo_delete", **target)
        first.follow_link()
        expect(first.page.get_by_label("Request")).to_contain_text(f"DELETE {gitea.url}/api/v1/repos/first/notes")
        second.page.goto(first.page.url)
        expect(second.page.get_by_role("heading", name="Not found")).to_be_visible()
        assert not deletion.done() and gitea.get("/api/v1/repos/first/notes").status_code == 200
        press(first.page, "Approve")
        assert not deletion.result(DEADLINE).is_error
        assert gitea.get("/api/v1/repos/first/notes").status_code == 404

        make_repository()
        for _ in range(2):
            again = first.start("repository/repo_delete", **target, approval=first.page.url.rpartition("/")[2])
            assert again.result(DEADLINE).structured_content["reason"] == "approval_used"
        assert gitea.get("/api/v1/repos/first/notes").status_code == 200
        made = {"tool": "/apis/gitea/api/repository/repo_delete", "outcome": "ok"}
        [record] = eventually(lambda: ok(admin.call("/system/audit/list", made))["items"])
        assert (record["person"], record["client"]) == ("first", "Editor of first")
        assert record["approvedBy"] == record["owner"]

        ok(admin.call("/system/role/delete", name="first"))
        eventually(lambda: all(admin.call("/system/role/get", name="first").is_error for _ in range(2)))
        refused = first.start("user/user_get_current")
        first.follow_link()  # The client was refused, and starts over.
        press(first.page, "Continue with single sign-on")
        expect(heading(first.page)).to_have_text("You have no role yet")
        assert refused.cancel()
        assert second.start("user/user_get_current").result(DEADLINE).structured_content["body"]["login"] == "second"
