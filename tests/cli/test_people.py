"""Logging in, and the commands for roles, people, clients, accounts and approvals."""

import json
import re
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest

from tests.cli.test_relay import request
from tests.support.api import PETS, document
from tests.support.people import CLIENT, Browser, query_of
from tests.support.server import ADMIN_KEY, COMMAND, Client, ok, scope


@pytest.fixture
def site(sign_in_site):
    return sign_in_site


@pytest.fixture
def user(alone, site):
    return alone.using(SPECBRIDGE_URL=site.url)


@pytest.fixture
def boss(user):
    return user.using(SPECBRIDGE_KEY=ADMIN_KEY)


@pytest.fixture
def browser(site, provider, domain):
    role = {"name": domain, "match": {"groups": domain}, "scopes": [scope(f"apis/{domain}/**")]}
    ok(site.admin.call("/system/role/write", role))
    browser = Browser(site.url)
    browser.sign_in(provider, provider.person(groups=[domain], preferred_username=f"of-{domain}"))
    return browser


@contextmanager
def logging_in(shell, browser, allow=True):
    """Yields the command, and the address to which the browser is sent once its person has answered."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "login", "--no-browser"], env=shell.environment, text=True, **pipes) as process:
        try:
            start = next(line.strip() for line in process.stderr if "/~oauth/authorize" in line)
            assert query_of(start)["scope"] == "admin"
            query = browser.get(start).headers["location"].partition("#/consent?")[2]
            consent = {"allow": allow, "narrowing": {"admin": True}}
            yield process, ok(browser.post(f"/~oauth/consent?{query}", json=consent))["url"]
        finally:
            process.kill()


def log_in(shell, browser):
    """Gives the file of tokens."""
    with logging_in(shell, browser) as (process, answer):
        assert httpx.get(answer.replace("state=", "state=x"), trust_env=False).status_code == 400
        assert httpx.get(answer, trust_env=False).status_code == 200
        # Its standard input stays open, as a terminal's does.
        assert process.wait(60) == 0, process.stderr.read()
    [file] = shell.folder.glob("home/logins/*.json")
    return file


def make_stale(file):
    file.write_text(json.dumps(json.loads(file.read_text()) | {"accessToken": "sba_expired", "renewAt": 0}))


def test_a_login_is_private_renews_once_for_many_commands_and_ends_with_logout(user, boss, browser, api, domain):
    file = log_in(user, browser)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert boss.json("key", "whoami")["id"] == "admin"
    assert "specbridge login" in user.error("ls", "--url", api.url) and api.received == []

    make_stale(file)
    with ThreadPoolExecutor() as pool:
        names = pool.map(lambda _: user.json("key", "whoami")["person"], range(4))
    assert set(names) == {f"of-{domain}"}
    assert "admin too" in user.run("client", "ls").stdout

    token = json.loads(file.read_text())["accessToken"]
    assert user.json("logout")["wasLoggedIn"] and not file.exists()
    assert Client(browser.url, token).get("/~access").status_code == 401


def test_a_pasted_answer_must_be_for_this_login_and_from_this_service(user, boss, browser, site, domain):
    with logging_in(user, browser) as (process, answer):
        _, said = process.communicate(answer.replace("iss=http", "iss=https") + "\n", timeout=60)
        assert process.returncode == 1 and "does not come from" in said
    with logging_in(user, browser, allow=False) as (process, answer):
        assert "declined" in process.communicate(answer, timeout=60)[1]
    assert not list(user.folder.glob("home/logins/*.json"))
    with logging_in(boss, browser) as (process, answer):
        shown, said = process.communicate(f"http://[\n{answer}\n", timeout=60)
    assert f"as of-{domain}" in shown and "not the answer" in said and "SPECBRIDGE_KEY is set, and wins" in said

    grant = user.json("client", "ls")[0]
    boss.run("client", "rm", grant["id"])
    assert user.json("ls", status=1)["reason"] == "login_ended"
    other_name = site.url.replace("127.0.0.1", "localhost")
    assert user.json("login", "--url", other_name, status=1)["reason"] == "other_issuer"


def test_the_relay_outlives_its_token_and_passes_links_on(user, browser, site, api, domain):
    ok(site.admin.upload(document(PETS), domain=domain, baseUrl=api.url))
    file, hello = log_in(user, browser), {"protocolVersion": "2025-11-25", "clientInfo": {"name": "t", "version": "1"}}
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "mcp"], env=user.environment, text=True, **pipes) as relay:

        def ask(method, **params):
            print(json.dumps(request(1, method, **params)), file=relay.stdin, flush=True)
            return json.loads(relay.stdout.readline())

        ask("initialize", **hello, capabilities={"elicitation": {"url": {}}})
        make_stale(file)
        assert not ask("tools/call", name="list_pets")["result"]["isError"]
        assert json.loads(file.read_text())["renewAt"] > 0
        site.admin.configure(domain, auth={"default": {"perUser": True}})
        [link] = ask("tools/call", name="list_pets")["error"]["data"]["elicitations"]
        assert link["url"].startswith(f"{site.url}/ui#/connect/")


def test_roles_and_people(boss, browser, domain):
    assert "--anyone" in boss.error("role", "set", domain)
    claims = "--match", f"groups={domain}", "--match", "groups=a=b"
    role = boss.json("role", "set", domain, *claims, "--spec", domain, "--approve", "write")
    assert (role["match"], role["scopes"][1]["effects"]) == ({"groups": [domain, "a=b"]}, ["write", "destructive"])
    assert f"groups={domain}|a=b" in boss.run("role", "ls").stdout
    assert boss.json("person", "show", f"of-{domain}")["roles"] == [domain]
    boss.run("role", "rm", domain)
    assert browser.get("/~access").status_code == 401
    boss.run("person", "rm", f"of-{domain}")
    assert f"of-{domain}" not in boss.run("person", "ls").stdout


def test_a_key_connects_its_account_waits_for_approval_and_is_rotated(boss, site, provider, api, domain):
    tools = site.admin.tools(ok(site.admin.upload(document(PETS), domain=domain, baseUrl=api.url)))
    ok(site.admin.call("/system/secret/set", name=domain, value=CLIENT))
    per_user = "set", domain, "--per-user", "--secret", domain
    assert "--issuer" in boss.error(*per_user)
    assert f"{site.url}/~oauth/connected/{domain}" in boss.run(*per_user, "--issuer", provider.url).stderr
    made = boss.json("key", "create", domain, "--scope", "**:read,call,admin", "--approve", "destructive")
    agent, direct = boss.using(SPECBRIDGE_KEY=made["secret"]), Client(site.url, made["secret"])
    ok(direct.call("/system/secret/set", name="spare", value="x"))
    held = agent.json("secret", "rm", "spare", status=1)["approval"]["id"]
    ok(site.admin.call("/system/approval/decide", id=held, approve=True))
    assert agent.json("secret", "rm", "spare")["ok"]
    assert direct.delete(f"/admin/specs/{domain}").is_error and direct.get(f"/admin/specs/{domain}").is_success

    call = "call", tools["DELETE /pets/{petId}"], '{"petId": "7"}'
    assert f"specbridge account set {domain}" in agent.error(*call)
    agent.run("account", "set", domain, stdin="mine\n")
    assert api.url in agent.run("account", "ls").stdout
    held = agent.json(*call, status=1)["approval"]["id"]
    assert f"--approval {held}" in agent.error(*call) and held in boss.run("approval", "ls").stdout
    assert agent.json("approval", "approve", held, status=1)["reason"] == "own_approval"
    assert f"{api.url}/pets/7" in boss.terminal("approval", "approve", held, prompt="Approve this call?", answer="y")
    agent.run(*call, "--approval", held)
    assert [each.headers["Authorization"] for each in api.received] == ["Bearer mine"]
    assert "approved by" in boss.run("audit", "--spec", domain, "--outcome", "ok").stdout

    held = direct.call("/system/role/delete", name="x").json()["approval"]["id"]
    boss.run("approval", "deny", held, "--note", "Not today")
    assert "Not today" in direct.call("/system/role/delete", {"name": "x", "~approval": held}).json()["message"]
    held = direct.call("/system/secret/delete", name="a\u200b\U000e0041é").json()["approval"]["id"]
    assert r"a\u200b\udb40\udc41é" in boss.run("approval", "show", held).stdout

    secret = boss.json("key", "rotate", made["key"]["id"])["secret"]
    assert [each.get("/~access").status_code for each in (direct, Client(site.url, secret))] == [401, 200]


def test_a_held_call_keeps_its_file_for_the_approval(boss, site, api, domain):
    upload = {"requestBody": {"content": {"image/png": {"schema": {"type": "string", "format": "binary"}}}}}
    [tool] = site.admin.tools(
        ok(site.admin.upload(document({"PUT /photo": upload}), domain=domain, baseUrl=api.url))
    ).values()
    holder = site.admin.holder(scope("apis/**"), scope("**", "call", effect="approve"))
    agent = boss.using(SPECBRIDGE_KEY=holder.key)
    said = agent.error("call", tool, json.dumps({"body": "@" + agent.write("photo.png", "pixels")}))
    held, ref = (re.search(pattern, said)[0] for pattern in (r"ap_\w+", r"ref:\w+"))
    ok(site.admin.call("/system/approval/decide", id=held, approve=True))
    agent.run("call", tool, json.dumps({"body": ref}), "--approval", held)
    assert [each.body for each in api.received] == [b"pixels"]
