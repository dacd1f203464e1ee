import re
import socket
import stat

import pytest

from app.runtime.installation import prepare
from app.settings import Settings, SetupError
from app.state.vault import Cipher
from app.storage import secrets
from benchmarks.harness.programs import free_port
from tests.support.server import Client, Server, ok, refused
from tests.support.steps import CREDENTIAL, add_pets, failed_start, settings_for, transaction


def test_the_admin_key_is_shown_once_and_revoked_by_setting_another(home, database_url):
    with Server(home, database_url=database_url, admin_key=None) as first:
        [generated] = re.findall(r"tbk_\S+", first.log)
        assert (home / "admin.key").read_text().strip() == generated
        ok(Client(first.url, generated).get("/admin/specs"))
    assert prepare(settings_for(home, database_url)) is None
    assert (home / "admin.key").read_text().strip() == generated

    with Server(home, database_url=database_url, admin_key="tbk_chosen") as second:
        ok(Client(second.url, "tbk_chosen").get("/admin/specs"))
        refused(Client(second.url, generated).get("/admin/specs"), 401, "permission_denied")
        assert "tbk_" not in second.log and not (home / "admin.key").exists()
    assert prepare(settings_for(home, database_url)) is None


@pytest.mark.parametrize("exists", [False, True])
def test_only_the_owner_can_read_what_the_home_holds(home, exists):
    if exists:
        home.mkdir(mode=0o755)
    with Server(home, admin_key=None):
        modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in home.iterdir()}
    assert {"admin.key", "secret.key", "specbridge.db", "specbridge.db-wal", "index"} <= set(modes)
    assert not any(mode & 0o077 for mode in modes.values()), modes
    assert exists or stat.S_IMODE(home.stat().st_mode) == 0o700


def store_secret(settings):
    prepare(settings)
    with transaction(settings) as connection:
        secrets.put(connection, "zoo-token", Cipher.of(settings).encrypt(CREDENTIAL))


def test_the_secret_key_is_rotated_and_a_wrong_one_refuses_to_start(home, database_url, api):
    store_secret(settings_for(home, database_url))
    generated = (home / "secret.key").read_text().strip()

    said = failed_start(home, database_url=database_url, secret_key="new")
    assert "'zoo-token' cannot be decrypted" in said and "SPECBRIDGE_SECRET_KEY" in said
    prepare(settings_for(home, database_url, secret_key=f"new,{generated}"))
    with pytest.raises(SetupError, match="cannot be decrypted"):
        prepare(settings_for(home, database_url))
    with Server(home, database_url=database_url, secret_key="new") as server:
        tool = add_pets(server.admin, "zoo", baseUrl=api.url)
        server.admin.configure("zoo", auth={"default": {"secret": "zoo-token"}})
        ok(server.admin.call(tool))
    assert api.received[0].headers["authorization"] == f"Bearer {CREDENTIAL}"


def test_a_lost_secret_key_is_not_replaced_by_a_new_one(home):
    settings = settings_for(home)
    store_secret(settings)
    (home / "secret.key").unlink()
    with pytest.raises(SetupError, match="cannot be decrypted"):
        prepare(settings)
    assert not (home / "secret.key").exists()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("MAX_UPLOAD_BYTES", "64MB"),
        ("MAX_NESTING", "0"),
        ("UPSTREAM_TIMEOUT", "inf"),
        ("AUDIT_DAYS", "1e9"),
        ("LOG_FORMAT", "xml"),
        ("ADMIN_KEY", "schlüssel"),
        ("SECRET_KEY", ",old"),
        ("DATABASE_URL", "mysql://127.0.0.1/db"),
        ("DATABASE_URL", "postgresql://ann:hunter2@127.0.0.1:port/db"),
        ("DATABASE_URL", "sqlite://"),
        ("ALLOW_HOSTS", "http://api.internal"),
        ("ALLOW_HOSTS", "10.0.0.0/33"),
        ("REDIS_URL", "127.0.0.1:6379"),
        ("REDIS_URL", "redis://:hunter2@127.0.0.1:port"),
    ],
)
def test_a_bad_setting_is_refused_by_name_before_anything_is_written(home, name, value):
    with pytest.raises(SetupError, match=f"SPECBRIDGE_{name}") as refusal:
        prepare(Settings.from_environment({"SPECBRIDGE_HOME": str(home), f"SPECBRIDGE_{name}": value}))
    assert "hunter2" not in str(refusal.value) and not home.exists()


def test_a_bad_setting_stops_the_command_before_its_workers_start(home):
    assert "SPECBRIDGE_ALLOW_HOSTS" in failed_start(home, "--workers", 2, allow_hosts="a:1")


def test_a_bad_remote_host_is_refused_before_any_worker_reads_it(home):
    with pytest.raises(SetupError, match="SPECBRIDGE_REMOTE_HOSTS"):
        prepare(settings_for(home, remote_hosts="a:1"))


def test_a_taken_port_is_named(home):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = holder.getsockname()[1]
        assert f"Cannot listen on 127.0.0.1:{port}" in failed_start(home, "--port", port)
    assert not home.exists()


def test_an_unreachable_database_is_named_without_its_password(home):
    port = free_port()
    said = failed_start(home, database_url=f"postgresql://ann:hunter2@127.0.0.1:{port}/db")
    assert "Cannot open the database" in said and f"127.0.0.1:{port}/db" in said and "hunter2" not in said


def test_a_home_that_cannot_be_used_is_named(home):
    home.write_text("a file")
    with pytest.raises(SetupError, match="SPECBRIDGE_HOME"):
        prepare(settings_for(home))
    home.unlink()
    home.mkdir()
    (home / "specbridge.db").write_text("not a database" * 100)
    with pytest.raises(SetupError, match=r"Cannot open the database .*specbridge\.db"):
        prepare(settings_for(home))


def test_a_key_read_from_a_file_loses_its_line_break():
    assert Settings.from_environment({"SPECBRIDGE_ADMIN_KEY": "tbk_chosen\n"}).admin_key == "tbk_chosen"
