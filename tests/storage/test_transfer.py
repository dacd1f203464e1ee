import sqlite3
from contextlib import closing

import pytest

from app.core.access import digest
from app.storage import tables, transfer
from benchmarks.harness.samples import found
from tests.support.api import PETS, document
from tests.support.hosted import Hosted
from tests.support.server import Client, ok, refused, scope
from tests.support.steps import CREDENTIAL, add_pets, audit, bind_credential


def export(client):
    response = client.get("/admin/export")
    assert response.status_code == 200, response.text
    return response.content


def send(client, content):
    return client.post("/admin/import", content=content)


def edited(content, folder, statement):
    file = folder / "edited.db"
    file.write_bytes(content)
    with closing(sqlite3.connect(file)) as connection:
        connection.executescript(statement)
    return file.read_bytes()


def rows(content, folder):
    file = folder / "read.db"
    file.write_bytes(content)
    with closing(sqlite3.connect(file)) as connection:
        return {name: sorted(connection.execute(f"SELECT * FROM {name}")) for name in tables.metadata.tables}


def test_a_catalog_moves_from_sqlite_to_postgresql_and_back(tmp_path, postgres, api):
    with Hosted(tmp_path / "first", secret_key="one") as first:
        ok(first.admin.upload(document(PETS | {"GET /gone": {}}), domain="zoo", name="pets"))
        tool = add_pets(first.admin, "zoo", baseUrl=api.url)
        bind_credential(first.admin, "zoo")
        first.admin.configure("zoo", llmTitle="Zoo", rateLimit="100/minute")
        agent = first.admin.holder(scope("apis/zoo/**"))
        note = ok(agent.post("/apis/zoo/pets/pets/~feedback", json={"title": "Paginate", "detail": "By limit."}))
        ok(first.admin.post(f"/apis/zoo/pets/pets/~feedback/{note['id']}", json={"vote": "up"}))
        spec, original = ok(first.admin.get("/admin/specs/zoo")), export(first.admin)
    before = rows(original, tmp_path)
    assert CREDENTIAL.encode() not in original and not before["audit"]
    assert all(before[table.name] for table in transfer.CARRIED[: transfer.CARRIED.index(tables.roles)])

    content = original
    for name, url, keys in (("second", postgres.new_database(), "two,one"), ("third", None, "two")):
        with Hosted(tmp_path / name, database_url=url, secret_key=keys, admin_key=f"tbk_{name}") as target:
            counts = ok(send(target.admin, content))
            assert counts == {
                "specs": 1,
                "collections": 1,
                "endpoints": 5,
                "revisions": 2,
                "keys": 1,
                "secrets": 1,
                "feedback": 1,
            }
            assert ok(target.admin.get("/admin/specs/zoo")) == spec
            moved = Client(target.url, agent.key)
            ok(moved.call(tool))
            assert api.received.pop().headers["authorization"] == f"Bearer {CREDENTIAL}"
            assert tool in found(moved, "list pets")
            refused(Client(target.url, first.admin.key).get("/~help"), 401, "permission_denied")
            content = export(target.admin)
    after = rows(content, tmp_path)
    for table in set(transfer.CARRIED) - {tables.secrets}:
        assert after[table.name] == before[table.name]


def test_every_table_is_either_carried_or_local():
    local = {"installation", "changes", "seeds", "replies", "audit", "leases", "cookie_jars", "vectors"}
    local |= {"blobs", "chunks", "files", "account_links", "approvals", "devices", "device_calls", "operations"}
    # `entries.copy` carries entries with their blobs, and counts the stores anew.
    carried = {table.name for table in transfer.CARRIED} | {"entries", "stores"}
    assert carried | local == set(tables.metadata.tables)


@pytest.fixture(scope="module")
def site(module_home, module_database_url):
    """Apart from the shared service, since an import touches every spec and key."""
    with Hosted(module_home, database_url=module_database_url, max_import_bytes=2_000_000) as server:
        yield server.admin


def test_an_import_replaces_namesakes_and_leaves_the_rest(site, domain):
    tool = add_pets(site, domain)
    agent = site.holder(scope("apis/**"))
    saved = export(site)
    ok(site.upload(document({"GET /llamas": {}}), domain=domain, name="pets"))
    ok(site.upload(document({"GET /alpacas": {}}), domain=domain, name="later"))
    ok(site.call("/system/sk/update", id=agent.key_id, patch={"disabled": True}))
    newcomer = site.holder(scope("apis/**"))
    assert found(newcomer, "llamas") and agent.get("/~help").status_code == 401

    ok(send(site, saved))

    ok(agent.get(f"{tool}/~help"))
    assert not found(newcomer, "llamas") and found(newcomer, "alpacas")
    recorded = [record["tool"] for record in audit(site, outcome="ok")]
    assert {"GET /admin/export", "POST /admin/import"} <= set(recorded)


def test_imported_spec_settings_reach_collections_that_the_export_lacks(site, domain):
    add_pets(site, domain)
    site.configure(domain, virtualize={"hide": ["list_pets"]})
    content = export(site)
    site.configure(domain, virtualize=None)
    tool = site.tools(ok(site.upload(document(PETS), domain=domain, name="later")))["GET /pets"]
    assert tool in found(site, f"list pets spec_domain:{domain}")

    ok(send(site, content))
    assert tool not in found(site, f"list pets spec_domain:{domain}")
    refused(site.get(f"{tool}/~help"), 404, "not_found")


def test_a_file_that_cannot_be_imported_changes_nothing(site, domain, tmp_path):
    add_pets(site, domain)
    ok(site.call("/system/secret/set", name="token", value=CREDENTIAL))
    whole = export(site)
    ok(site.delete(f"/admin/specs/{domain}"))
    for content, said in [
        (b"", "not a Specbridge export"),
        (b'{"openapi": "3.1.0"}', "not a Specbridge export"),
        (edited(whole, tmp_path, "PRAGMA application_id=0"), "not a Specbridge export"),
        (whole[:80], "truncated"),
        (whole[: len(whole) // 2], "truncated"),
        (whole[:-1], "truncated"),
        (whole[:4096] + bytes(len(whole) - 4096), "damaged"),
        (edited(whole, tmp_path, "DROP TABLE votes"), "damaged"),
        (edited(whole, tmp_path, "DELETE FROM specs"), "damaged"),
        (edited(whole, tmp_path, """UPDATE specs SET settings='{"mock": 3}'"""), "damaged"),
        (edited(whole, tmp_path, "UPDATE endpoints SET keywords='['"), "damaged"),
        (edited(whole, tmp_path, "INSERT INTO votes VALUES ('absent', 'ann', 1)"), "damaged"),
        (edited(whole, tmp_path, "UPDATE alembic_version SET version_num='9999'"), "newer Specbridge"),
        (edited(whole, tmp_path, "UPDATE secrets SET ciphertext='foreign'"), "SPECBRIDGE_SECRET_KEY"),
        (bytes(2_000_001), "SPECBRIDGE_MAX_IMPORT_BYTES is 2000000"),
        (iter([bytes(1_000_001)] * 2), "SPECBRIDGE_MAX_IMPORT_BYTES is 2000000"),
    ]:
        assert said in refused(send(site, content), 400, "invalid_argument")
        refused(site.get(f"/admin/specs/{domain}"), 404, "not_found")


def test_an_import_does_not_take_the_path_of_another_collection(site, domain):
    ok(site.upload(document(PETS), domain=domain, name="pets.json"))
    saved = export(site)
    ok(site.delete(f"/admin/specs/{domain}"))
    ok(site.upload(document(PETS), domain=domain, name="pets.yaml"))
    assert "'pets.yaml' here" in refused(send(site, saved), 409, "conflict")


def test_an_import_does_not_turn_the_admin_key_into_another(site, tmp_path):
    agent = site.holder(scope("apis/**"), owner="agent:twin")
    twinned = f"UPDATE keys SET digest='{digest(site.key)}' WHERE id='{agent.key_id}'"
    assert "'agent:twin'" in refused(send(site, edited(export(site), tmp_path, twinned)), 409, "conflict")


def test_export_and_import_need_admin_on_everything(site):
    parts = [scope(pattern, "admin") for pattern in ("apis/*", "system/sk", "system/secret")]
    everything = scope("**", "admin")
    saved = export(site.holder(*parts, scope("system/audit", "admin", effect="deny")))
    for scopes in [
        *(parts[:at] + parts[at + 1 :] for at in range(3)),
        [scope("apis/zoo", "admin"), *parts[1:]],
        [scope("**", "read call write")],
        [scope("**", "admin", effects=["read"])],
        *([everything, scope(p, "admin", effect="deny")] for p in ("apis/zoo", "**/staff", "system/secret/set")),
    ]:
        holder = site.holder(*scopes)
        refused(holder.get("/admin/export"), 404, "not_found")
        refused(send(holder, saved), 404, "not_found")
