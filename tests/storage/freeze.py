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
from tests.support.server import Server, ok, scope
from tests.support.steps import add_pets, bind_credential

HOMES = Path(__file__).with_name("homes")
AGENT_KEY = "tbk_frozen-agent"
# What is dumped must not expire.
SETTINGS = {
    "secret_key": "frozen-secret-key",
    "audit_days": 36_500,
    "stored_reply_seconds": 10**9,
    "file_seconds": 10**9,
}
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
    return agent.key_id


def main():
    with tempfile.TemporaryDirectory() as folder:
        with Api() as api, Server(Path(folder, "home"), **SETTINGS) as server:
            key_id = fill(server.admin, api)
        with closing(sqlite3.connect(server.home / "specbridge.db")) as database:
            database.execute("UPDATE keys SET digest = ? WHERE id = ?", (digest(AGENT_KEY), key_id))
            with (HOMES / f"{known_revisions()[-1]}.sql").open("x") as dump:
                dump.writelines(f"{statement}\n" for statement in database.iterdump())


if __name__ == "__main__":
    main()
