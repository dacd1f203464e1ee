"""Dumps a home as today's code writes it: `python -m tests.storage.freeze`.

Run it once after adding a migration. A dump is never written again, because it stands for data that users have.
"""

import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from app.core.access import digest
from app.storage.migrate import known_revisions
from tests.support.api import PET, PETS, Answer, Api, document, json_content
from tests.support.configs import apply
from tests.support.devices import Device, queued
from tests.support.mounts import McpServer, PluginServer, register
from tests.support.mounts import tool as declared
from tests.support.people import App, Browser, Provider, public_site
from tests.support.server import ok, scope
from tests.support.steps import add_pets, bind_credential
from tests.support.stores import Shelf

HOMES = Path(__file__).with_name("homes")
AGENT_KEY = "tbk_frozen-agent"
PERSONS_TOKEN = "sba_frozen-person"
# What is dumped must not expire.
SETTINGS = {
    "secret_key": "frozen-secret-key",
    "audit_days": 36_500,
    "stored_reply_seconds": 10**9,
    "file_seconds": 10**9,
    "access_token_seconds": 10**9,
    "approval_seconds": 10**9,
    "oidc_recheck_seconds": 10**9,
    "mount_refresh_seconds": 10**9,
    "grant_days": 36_000,
    "device_offline_seconds": 10**9,
}
# Nothing listens there, and nobody is due to be asked about.
SIGN_IN = {"oidc_issuer": "http://127.0.0.1:9", "oidc_client_id": "bridge", "public_url": "http://127.0.0.1:9"}
OVERLAY = {"overlay": "1.1.0", "actions": [{"target": "$.info.title", "update": "Mended"}]}
OWNERS = {
    "GET /owners": {
        "operationId": "listOwners",
        "responses": {"200": {"description": "ok", **json_content({"$ref": "#/components/schemas/Owner"})}},
    }
}


def fill(admin, api):
    ok(admin.upload(document(PETS | {"GET /gone": {}}), domain="zoo", name="pets"))
    tool = add_pets(admin, "zoo", baseUrl=api.url)
    bind_credential(admin, "zoo")
    admin.configure("zoo", llmTitle="Zoo", rateLimit="100/minute", virtualize={"hide": ["list_wages"]})
    api.answer = Answer(document(OWNERS, components={"schemas": {"Owner": PET}}))
    ok(admin.upload(b"", domain="zoo", name="owners", url=f"{api.url}/owners.json"))

    agent = admin.holder(scope("apis/zoo/**"), scope("**/staff", effect="deny"), rateLimit="100/second")
    note = ok(agent.post("/apis/zoo/pets/pets/~feedback", json={"title": "Paginate", "detail": "By limit."}))
    ok(agent.post(f"/apis/zoo/pets/pets/~feedback/{note['id']}", json={"vote": "up"}))
    api.answer = Answer([{"name": "Rex"}] * 3000)
    [endpoint] = [hit for hit in agent.catalog("search", query="list pets")["endpoints"] if hit["toolPath"] == tool]
    agent.catalog("invoke", endpointId=endpoint["id"])
    ok(agent.post("/~files", params={"name": "note.txt"}, content=b"Feed Rex"))
    ok(apply(admin, {"toolsets": {"zoo": {"tools": ["apis/zoo/**/list_pets"]}}}))
    admin.configure("zoo/owners", overlays=[OVERLAY])
    return agent.key_id


def add_person(site, provider):
    """Gives the token of a client whose person has an account, and a call that waits."""
    report = ok(site.admin.upload(document({"GET /me": {}}), domain="shop", name="api", baseUrl=provider.url))
    tool = site.admin.tools(report)["GET /me"]
    site.admin.configure("shop", auth={"default": {"perUser": True}})
    scopes = [scope("apis/shop/**"), scope("**", "call", effect="approve")]
    ok(site.admin.call("/system/role/write", name="staff", match={"groups": "staff"}, scopes=scopes))
    browser = Browser(site.url)
    browser.sign_in(provider, provider.person(groups=["staff"]))
    client = App(site.url).acting_for(browser)
    ok(client.call("/system/account/set", domain="shop", value="own-token"))
    assert client.call(tool).json()["reason"] == "approval_required"
    return client.key


def add_mounts(admin, mcp, plugin):
    ok(register(admin, "tools/docs", "mcp", {"prefix": "docs_"}, url=mcp.url))
    ok(admin.call("/system/plugin/write", plugin.manifest("mail")))
    ok(register(admin, "tools/mail", "tool", provider="mail"))
    ok(admin.call("/system/annotation/set", path="tools/docs", text="Quote the page."))
    notes = Shelf.mounted(admin, "team/notes")
    ok(notes.write("plans/q3.md", "Feed Rex", metadata={"Owner": "ops"}))
    ok(notes.write("long.txt", "x" * 17_000))
    ok(Shelf.mounted(admin, "team/skills", "skillhub").publish())
    ok(admin.call("/system/federation/add", host="example.com"))


def add_device(admin):
    with Device(admin, "lab") as device:
        queued(admin.call(f"{device.ready().path}/tools/print", {"text": "Rex", "~delivery": "mailbox"}))


def main():
    with tempfile.TemporaryDirectory() as folder:
        with (
            Api() as api,
            McpServer(declared("lookup", "Look up a quokka")) as mcp,
            PluginServer(declared("send")) as plugin,
            Provider() as provider,
            public_site(Path(folder, "home"), **SETTINGS, **provider.settings) as server,
        ):
            key_id, token = fill(server.admin, api), add_person(server, provider)
            add_mounts(server.admin, mcp, plugin)
            add_device(server.admin)
        with closing(sqlite3.connect(server.home / "specbridge.db")) as database:
            database.execute("UPDATE keys SET digest = ? WHERE id = ?", (digest(AGENT_KEY), key_id))
            database.execute("UPDATE tokens SET digest = ? WHERE digest = ?", (digest(PERSONS_TOKEN), digest(token)))
            database.execute("UPDATE people SET record = json_set(record, '$.issuer', ?)", (SIGN_IN["oidc_issuer"],))
            lasting = "ends_at = '2126-01-01 00:00:00.000000', record = json_set(record, '$.operation.expiresAt', ?)"
            database.execute(f"UPDATE operations SET {lasting}", ("2126-01-01T00:00:00Z",))
            with (HOMES / f"{known_revisions()[-1]}.sql").open("x") as dump:
                dump.writelines(f"{statement}\n" for statement in database.iterdump())


if __name__ == "__main__":
    main()
