import pytest
from sqlalchemy import event, exc

from app.storage import database
from benchmarks.harness.programs import free_port, pooler
from tests.support.api import PETS, document
from tests.support.hosted import Hosted
from tests.support.server import ok, refused
from tests.support.steps import add_pets, audit, settings_for


def test_a_pooler_in_transaction_mode_serves_every_request(home, postgres):
    with pooler(postgres.new_database()) as url, Hosted(home, database_url=url) as server:
        for round in range(8):
            add_pets(server.admin, f"pets-{round}")
            assert len(ok(server.admin.get("/admin/specs"))["specs"]) == round + 1
            assert audit(server.admin)


def test_a_list_of_hosts_leads_to_the_one_that_answers(home, postgres):
    url = postgres.new_database().replace("@", f"@127.0.0.1:{free_port()},") + "?target_session_attrs=read-write"
    with Hosted(home, database_url=url) as server:
        add_pets(server.admin, "pets")


def test_a_list_of_hosts_keeps_the_login_and_the_default_port(home):
    url = database.database_url(settings_for(home, "postgres://me:a,b%40@one,[::1]:6432/db?sslmode=require"))
    assert (url.username, url.password, url.host, url.database) == ("me", "a,b@", None, "db")
    assert [url.query[name] for name in ("host", "port", "sslmode")] == ["one,::1", "5432,6432", "require"]


CHANGES = {
    "upload": lambda admin: admin.upload(document(PETS), domain="more"),
    "settings": lambda admin: admin.patch("/admin/specs/pets", json={"virtualize": {"hide": ["list_pets"]}}),
    "delete": lambda admin: admin.delete("/admin/specs/pets"),
    "key": lambda admin: admin.call("/system/sk/write", owner="agent:a", scopes=[]),
    "secret": lambda admin: admin.call("/system/secret/set", name="token", value="a-made-up-value"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_that_took_effect_is_a_success_though_the_database_then_fails(home, monkeypatch, change):
    engines, engine_for = [], database.engine_for
    monkeypatch.setattr(database, "engine_for", lambda url: engines.append(engine_for(url)) or engines[-1])
    with Hosted(home) as server:
        add_pets(server.admin, "pets")

        def fail_after_a_change(connection, cursor, statement, *_):
            if statement.startswith("BEGIN") and changed:
                raise exc.OperationalError(statement, None, OSError("The database went away."))
            if statement.startswith("UPDATE installation"):
                changed.append(True)

        changed = []
        event.listen(engines[-1], "before_cursor_execute", fail_after_a_change)
        ok(CHANGES[change](server.admin))
        refused(server.admin.get("/admin/specs"), 503, "unavailable")
        event.remove(engines[-1], "before_cursor_execute", fail_after_a_change)
        ok(server.admin.get("/admin/specs"))
