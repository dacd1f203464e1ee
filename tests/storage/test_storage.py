import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import MetaData, create_engine, insert, inspect, select, text

from app.runtime.installation import prepare
from app.settings import SetupError
from app.storage import export_file, tables
from app.storage.migrate import SCRIPTS, known_revisions, migrate
from benchmarks.harness.samples import found
from tests.storage.freeze import AGENT_KEY, HOMES, PERSONS_TOKEN, SETTINGS, SIGN_IN
from tests.support.api import PETS, document
from tests.support.configs import apply, changes
from tests.support.hosted import Hosted
from tests.support.server import Client, Server, ok, refused
from tests.support.steps import CREDENTIAL, LIST_PETS, audit, settings_for, transaction
from tests.support.stores import SKILL, Shelf


def test_the_migrations_make_the_tables_that_the_code_describes(tmp_path, database_url):
    with transaction(settings_for(tmp_path, database_url)) as connection:
        migrate(connection, known_revisions()[-1])
        context = MigrationContext.configure(connection, opts={"compare_server_default": True})
        assert compare_metadata(context, tables.metadata) == []


def layout(connection):
    """All that the database says of its tables, in no order, and how many rows each has."""
    inspector = inspect(connection)
    kinds = ("columns", "pk_constraint", "foreign_keys", "indexes", "unique_constraints", "check_constraints")
    found = {}
    for table in inspector.get_table_names():
        found[table] = connection.scalar(text(f'SELECT count(*) FROM "{table}"'))
        for kind in kinds:
            described = getattr(inspector, f"get_{kind}")(table)
            found[table, kind] = sorted(map(repr, described if isinstance(described, list) else [described]))
    if connection.dialect.name == "postgresql":
        storage = "SELECT attrelid::regclass::text, attname, attstorage FROM pg_attribute WHERE attrelid = ANY(:ids)"
        ids = [
            connection.scalar(text("SELECT to_regclass(:name)::oid"), {"name": name}) for name in tables.metadata.tables
        ]
        found["storage"] = sorted(connection.execute(text(storage), {"ids": ids}))
    return found | {"revision": connection.scalar(text("SELECT version_num FROM alembic_version"))}


def test_a_new_database_is_the_same_as_one_that_the_migrations_made(tmp_path, database_url):
    layouts = []
    with transaction(settings_for(tmp_path, database_url)) as connection:
        for target in (None, known_revisions()[-1]):
            trial = connection.begin_nested()
            migrate(connection, target)
            layouts.append(layout(connection))
            trial.rollback()
    assert layouts[0] == layouts[1] and layouts[0]["installation"] == 1


def test_migrations_run_in_the_order_of_their_numbers():
    assert [script.revision for script in ScriptDirectory(SCRIPTS).walk_revisions()] == known_revisions()[::-1]


def test_a_database_from_a_newer_release_is_refused(home, database_url):
    settings = settings_for(home, database_url)
    prepare(settings)
    with transaction(settings) as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(SetupError, match="schema 9999, which a newer Specbridge wrote"):
        prepare(settings)


def thaw(revision, file):
    """Makes a SQLite file of the newest dump that is no newer than the revision, and returns the dump's own."""
    dump = max(dump for dump in HOMES.glob("*.sql") if dump.stem <= revision)
    with closing(sqlite3.connect(file)) as database:
        database.executescript(dump.read_text())
    return dump.stem


def write_home(settings, revision, scratch):
    dumped_at = thaw(revision, scratch)
    engine, layout = create_engine(f"sqlite:///{scratch}"), MetaData()
    with engine.connect() as frozen, transaction(settings) as connection:
        migrate(connection, dumped_at)
        layout.reflect(frozen)
        for table in layout.sorted_tables:
            connection.execute(table.delete())
            # PostgreSQL numbers the audit from a sequence, which given numbers would not advance.
            columns = [column for column in table.c if (table.name, column.name) != ("audit", "id")]
            for row in frozen.execute(select(*columns)).mappings():
                connection.execute(insert(table), {name: value for name, value in row.items() if value is not None})
        migrate(connection, revision)
    engine.dispose()


def check_catalog(server, api):
    """Reads every stored format that an export carries."""
    admin, agent, tool = server.admin, Client(server.url, AGENT_KEY), LIST_PETS.format("zoo")
    assert tool in found(agent, "list pets")
    assert "limit" in agent.get(f"{tool}/~help").text
    refused(agent.get("/apis/zoo/pets/pets/delete_pet/~help"), 404, "not_found")
    assert not found(admin, "wages")
    [owners] = agent.catalog("search", query="owners")["endpoints"]
    assert '"name"' in json.dumps(agent.catalog("inspect", endpointId=owners["id"])["operation"])
    assert "/owners.json" in admin.get("/admin/specs/zoo/owners").text
    [note] = ok(agent.get("/apis/zoo/pets/pets/~feedback"))["items"]
    assert (note["title"], note["score"]) == ("Paginate", 1)

    admin.configure("zoo/pets", baseUrl=api.url)
    admin.configure("zoo", auth={"default": {"origins": [api.url]}})
    ok(agent.call(tool))
    assert api.received[0].headers["authorization"] == f"Bearer {CREDENTIAL}"

    assert "/gone" in ok(admin.get("/admin/specs/zoo/pets/document", params={"revision": 1}))["paths"]
    assert ok(admin.post("/admin/specs/zoo/pets/rollback"))["changes"]["added"] == ["GET /gone"]
    ok(agent.call(tool))


@pytest.mark.parametrize("revision", known_revisions())
def test_a_home_from_each_migration_opens_whole(tmp_path, database_url, revision, api):
    settings = settings_for(tmp_path, database_url)
    write_home(settings, revision, tmp_path / "frozen.db")
    with Hosted(tmp_path, database_url=database_url, **SETTINGS, **SIGN_IN) as server:
        with transaction(settings) as connection:
            handle = connection.scalar(select(tables.replies.c.handle))
        assert "Rex" in str(Client(server.url, AGENT_KEY).catalog("response_slice", path=handle, jsonPath="2999"))
        assert [record["upstreamStatus"] for record in audit(server.admin, tool=LIST_PETS.format("zoo"))] == [200]
        agent = Client(server.url, AGENT_KEY)
        files = {file["name"]: agent.get(f"/~files/{file['path']}").text for file in ok(agent.get("/~files"))["items"]}
        assert files == ({"note.txt": "Feed Rex"} if revision >= "0004" else {})
        assert len(ok(agent.get(f"/~files/{handle}"))) == 3000
        if revision >= "0005":
            # The call gets as far as its approval only with the person's grant, role and account.
            [waiting] = ok(server.admin.call("/system/approval/list", status="pending"))["items"]
            assert Client(server.url, PERSONS_TOKEN).call(waiting["tool"]).json()["approval"]["id"] == waiting["id"]
        if revision >= "0006":
            [hit] = server.admin.catalog("search", query="quokka")["endpoints"]
            assert server.admin.catalog("inspect", endpointId=hit["id"])["toolPath"] == "/tools/docs/docs_lookup"
            assert ok(server.admin.get("/tools/docs/~help"))["note"] == "Quote the page."
            assert ok(server.admin.call("/tools/mail/send", {"~dry_run": True}))["headers"]["Authorization"]
        if revision >= "0007":
            [device] = ok(server.admin.call("/system/device/list"))["items"]
            assert (device["presence"]["state"], device["tools"], device["pending"]) == ("offline", 3, 1)
            claimed = ok(server.admin.call("/~device/mailbox/claim", deviceId="lab"))
            assert claimed["operation"]["arguments"] == {"text": "Rex"}
        if revision >= "0008":
            assert ok(server.admin.call("/system/toolset/get", name="zoo"))["paths"] == [LIST_PETS.format("zoo")]
            assert ok(server.admin.get("/admin/specs/zoo/owners/document?form=bundled"))["info"]["title"] == "Mended"
            assert changes(apply(server.admin, "specs: {}", prune=1)) == ["delete toolset zoo"]
        if revision >= "0009":
            notes = Shelf(server.admin, "team/notes")
            assert (notes.paths("search", query="OPS"), notes.get("long.txt")["content"]) == (
                ["plans/q3.md"],
                "x" * 17_000,
            )
            assert ok(server.admin.call("/team/skills/get", id="pdf-forms"))["content"] == SKILL
        check_catalog(server, api)


@pytest.mark.parametrize("revision", sorted(dump.stem for dump in HOMES.glob("*.sql")))
def test_an_export_in_each_frozen_format_is_imported(tmp_path, home, api, revision):
    file = tmp_path / "export.db"
    thaw(revision, file)
    with closing(sqlite3.connect(file)) as database:
        database.executescript("DELETE FROM keys WHERE id = 'admin'")
        database.execute(f"PRAGMA application_id={int.from_bytes(export_file.APPLICATION_ID)}")
    with Hosted(home, **SETTINGS) as server:
        ok(server.admin.post("/admin/import", content=file.read_bytes()))
        check_catalog(server, api)


def test_text_that_postgresql_cannot_store_does_not_fail_an_upload(admin, domain):
    odd = "a\0b"
    operations = {f"GET /{odd}": {"operationId": odd, "summary": odd, "description": odd, "tags": [odd]}}
    described = document(operations, tags=[{"name": odd, "description": odd}], info={"title": odd, "version": odd})
    assert ok(admin.upload(described, domain=domain))["countMethods"] == 1


def test_feedback_goes_with_a_spec_that_loses_its_last_collection(admin, domain):
    ok(admin.upload(document(PETS), domain=domain, name="pets"))
    ok(admin.post(f"/apis/{domain}/~feedback", json={"title": "Old", "detail": "About the old API."}))
    ok(admin.delete(f"/admin/specs/{domain}/pets"))
    ok(admin.upload(document(PETS), domain=domain, name="pets"))
    assert ok(admin.get(f"/apis/{domain}/~feedback"))["items"] == []


def test_search_follows_a_restored_backup_and_a_lost_index(home, tmp_path):
    def publish(server, animal, domain):
        ok(server.admin.upload(document({f"GET /{animal}": {}}), domain=domain, name="api"))

    with Hosted(home) as server:
        publish(server, "llamas", "zoo")
        with closing(sqlite3.connect(home / "specbridge.db")) as database:
            database.execute("VACUUM INTO ?", [str(tmp_path / "backup.db")])
        publish(server, "otters", "zoo")
        shutil.rmtree(home / "index")
        publish(server, "yaks", "farm")
        assert found(server.admin, "otters") and found(server.admin, "yaks")

    shutil.copy(tmp_path / "backup.db", home / "specbridge.db")
    # Documents read at the start take the database past the number at which the index stopped.
    for animal in ("emus", "owls", "rheas"):
        (tmp_path / f"{animal}.json").write_text(json.dumps(document({f"GET /{animal}": {}})))
    with Server(home, *tmp_path.glob("*.json")) as server:
        assert found(server.admin, "llamas") and found(server.admin, "emus")
        assert not found(server.admin, "otters") and not found(server.admin, "yaks")

    shutil.rmtree(home / "index")
    with Hosted(home) as server:
        assert found(server.admin, "llamas")
