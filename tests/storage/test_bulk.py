import pytest
from sqlalchemy import JSON, Column, LargeBinary, MetaData, Table, Text, exc, select, text

from app.core.errors import BridgeError
from app.storage.bulk import insert_many
from ingest.rows import Supplier
from tests.support.steps import settings_for, transaction

THINGS = Table(
    "things", MetaData(), Column("id", Text, primary_key=True), Column("order", JSON), Column("content", LargeBinary)
)
ROW = {"id": "a\t\\N\n\\.\né😀", "order": ["a\\b", {"c": None}], "content": b"\x00\xff\\"}


def test_rows_are_read_back_as_they_were_given(tmp_path, database_url):
    with transaction(settings_for(tmp_path, database_url)) as connection:
        THINGS.create(connection)
        insert_many(connection, THINGS, [])
        insert_many(connection, THINGS, [ROW, {"content": b"", "order": Supplier("x", "y"), "id": "b"}])
        rows = connection.execute(select(THINGS).order_by(THINGS.c.id)).mappings().all()
        assert rows == [ROW, {"id": "b", "order": {"argument": "x", "endpoint_id": "y"}, "content": b""}]


def test_a_refused_row_raises_what_an_insert_does(tmp_path, database_url):
    with pytest.raises(exc.IntegrityError), transaction(settings_for(tmp_path, database_url)) as connection:
        THINGS.create(connection)
        insert_many(connection, THINGS, [ROW, ROW])


def test_a_connection_that_breaks_meanwhile_is_an_outage(tmp_path, postgres):
    with (
        pytest.raises(BridgeError) as refusal,
        transaction(settings_for(tmp_path, postgres.new_database())) as connection,
    ):
        THINGS.create(connection)
        connection.execute(text("ALTER TABLE things ADD CHECK (pg_terminate_backend(pg_backend_pid()))"))
        insert_many(connection, THINGS, [ROW])
    assert refusal.value.body.code == "unavailable"
