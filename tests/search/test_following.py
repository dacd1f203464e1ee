import asyncio
import mmap
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest
from msgspec import msgpack
from tantivy import Document, Index, SchemaBuilder

from app.core.children import ChildPool
from app.core.errors import BridgeError
from app.search import checksums, mapped
from app.search.documents import SCHEMA, fact
from app.search.index import SearchIndex
from app.search.snapshot import Marker
from benchmarks.harness.memory_catalog import MemoryCatalog, document, found
from benchmarks.harness.service import eventually

CATS = document({"GET /cats": "List cats"})
DOGS = document({"GET /dogs": "List dogs"})


@pytest.fixture
def catalog():
    catalog = MemoryCatalog()
    catalog.put(CATS)
    return catalog


def test_an_empty_catalog_has_no_hits(tmp_path):
    index = MemoryCatalog().index(tmp_path)
    assert found(index, "cats") == found(index, "*") == []


def test_follows_uploads_and_deletes(catalog, tmp_path):
    index = catalog.index(tmp_path)
    catalog.put(DOGS)
    assert not index.is_current(catalog.sequence)
    index.catch_up(catalog.sequence)
    assert index.is_current(catalog.sequence)
    assert found(index, "*") == ["GET /dogs"]
    catalog.remove()
    index.catch_up(catalog.sequence)
    assert found(index, "*") == []


def test_workers_write_each_change_once(catalog, tmp_path):
    workers = [catalog.index(tmp_path) for _ in range(4)]
    catalog.put(DOGS, name="other")
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda worker: worker.catch_up(catalog.sequence), workers * 2))
    assert [found(worker, "dogs") for worker in workers] == [["GET /dogs"]] * 4
    assert catalog.reads == 2


def test_a_restart_reads_nothing_again(catalog, tmp_path):
    catalog.put(DOGS, name="other")
    index = catalog.index(tmp_path)
    catalog.remove(name="other")
    index.catch_up(catalog.sequence)
    index.close()
    catalog.reads = 0
    assert found(catalog.index(tmp_path), "*") == ["GET /cats"]
    assert catalog.reads == 0


def test_survives_losing_its_directory_while_running(catalog, tmp_path):
    index = catalog.index(tmp_path / "index")
    shutil.rmtree(tmp_path / "index")
    assert found(index, "cats") == ["GET /cats"]
    catalog.put(DOGS, name="other")
    index.catch_up(catalog.sequence)
    assert set(found(index, "list")) == {"GET /cats", "GET /dogs"}


def flip_first_byte(file):
    content = file.read_bytes()
    file.write_bytes(bytes([content[0] ^ 255]) + content[1:])


@pytest.mark.parametrize("pattern", ["meta.json", "checksums.json", ".managed.json", "*.term", "*.store", "*.idx"])
@pytest.mark.parametrize("damage", [os.remove, flip_first_byte, lambda file: file.write_bytes(b"")])
def test_a_damaged_index_is_rebuilt(catalog, tmp_path, pattern, damage):
    catalog.index(tmp_path).close()
    damage(next(tmp_path.rglob(pattern)))
    catalog.put(DOGS, name="other")
    assert found(catalog.index(tmp_path), "cats") == ["GET /cats"]


@pytest.mark.parametrize("damage", [flip_first_byte, lambda file: os.truncate(file, 0)])
def test_damage_while_running_reaches_no_search(catalog, tmp_path, damage):
    index = catalog.index(tmp_path)
    for file in tmp_path.rglob("*.*"):
        if file.stat().st_size:
            damage(file)
    assert found(index, '"list cats"') == ["GET /cats"]
    catalog.put(DOGS, name="other")
    index.catch_up(catalog.sequence)
    assert set(found(index, "list")) == set(found(catalog.index(tmp_path), "list")) == {"GET /cats", "GET /dogs"}


def test_earlier_commits_stay_readable_beside_later_ones(catalog, tmp_path):
    catalog.put(DOGS, name="other")
    index = catalog.index(tmp_path)
    for number in range(2):
        catalog.put(document({f"GET /hens{number}": "Count hens"}), name="other")
        index.catch_up(catalog.sequence)
        assert found(index, '"list cats" "count hens"') == found(catalog.index(tmp_path), '"list cats" "count hens"')
        assert set(found(index, '"list cats" "count hens"')) == {"GET /cats", f"GET /hens{number}"}
    assert catalog.reads == 4


def test_another_installations_index_is_rebuilt(catalog, tmp_path):
    other = MemoryCatalog()
    other.put(DOGS)
    other.index(tmp_path, "other")
    assert found(catalog.index(tmp_path), "*") == ["GET /cats"]


def test_an_older_format_is_rebuilt(catalog, tmp_path):
    (tmp_path / "tantivy").mkdir()
    with Index(SCHEMA, str(tmp_path / "tantivy")).writer(num_threads=1) as writer:
        writer.add_document(Document(facts=fact("kind", "marker"), stored=msgpack.encode(Marker(0, "one", 1))))
    checksums.record(tmp_path / "tantivy", {})
    assert found(catalog.index(tmp_path), "*") == ["GET /cats"]


def test_another_schema_is_rebuilt(catalog, tmp_path):
    (tmp_path / "tantivy").mkdir()
    Index(SchemaBuilder().add_text_field("old").build(), str(tmp_path / "tantivy"))
    checksums.record(tmp_path / "tantivy", {})
    assert found(catalog.index(tmp_path), "*") == ["GET /cats"]


def test_follows_a_database_that_is_restored_while_running(catalog, tmp_path):
    backup = (catalog.sequence, dict(catalog.changed_at))
    catalog.put(DOGS, name="other")
    index = catalog.index(tmp_path)
    catalog.sequence, catalog.changed_at = backup
    index.catch_up(catalog.sequence)
    assert found(index, "*") == ["GET /cats"]


def test_a_failed_read_changes_nothing(catalog, tmp_path):
    index = catalog.index(tmp_path)
    catalog.put(DOGS)
    catalog.changed_at["unreadable"] = catalog.sequence
    with pytest.raises(KeyError):
        index.catch_up(catalog.sequence)
    assert found(index, "*") == ["GET /cats"]
    del catalog.changed_at["unreadable"]
    index.catch_up(catalog.sequence)
    assert found(index, "*") == ["GET /dogs"]


def test_a_directory_that_cannot_be_written_is_unavailable(catalog, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(BridgeError) as refusal:
        SearchIndex(tmp_path / "file" / "index", "one", catalog).catch_up(catalog.sequence)
    assert refusal.value.body.code == "unavailable"


KILLED_WRITER = """
import os, pathlib, signal, sys
from benchmarks.harness.memory_catalog import MemoryCatalog, document

class Doomed(MemoryCatalog):
    def entries(self, collection_id):
        return super().entries(collection_id) or os.kill(os.getpid(), signal.SIGKILL)

catalog = Doomed()
catalog.sequence = 1
catalog.put(document({"GET /dogs": "List dogs"}))
catalog.remove(name="other")
catalog.index(pathlib.Path(sys.argv[1]))
"""


def test_a_killed_writer_leaves_the_last_commit_and_no_lock(catalog, tmp_path, pytestconfig):
    catalog.index(tmp_path).close()
    writer = subprocess.run([sys.executable, "-c", KILLED_WRITER, tmp_path], cwd=pytestconfig.rootpath)
    assert writer.returncode == -signal.SIGKILL
    index = catalog.index(tmp_path)
    assert (found(index, "*"), catalog.reads) == (["GET /cats"], 1)
    catalog.put(DOGS)
    index.catch_up(catalog.sequence)
    assert found(index, "*") == ["GET /dogs"]


def test_a_child_that_is_killed_while_it_writes_costs_no_rebuild(catalog, tmp_path, monkeypatch):
    with closing(ChildPool(1, idle_seconds=60)) as children:
        index = SearchIndex(tmp_path, "one", catalog, children)
        index.catch_up(catalog.sequence)
        doomed, entries, read = asyncio.run(children.run(60, os.getpid)), catalog.entries, []

        def kill_at_first(collection_id):
            if not read:
                os.kill(doomed, signal.SIGKILL)
            read.append(collection_id)
            return entries(collection_id)

        monkeypatch.setattr(catalog, "entries", kill_at_first)
        [dog] = catalog.put(DOGS, name="other")
        index.catch_up(catalog.sequence)
    assert set(found(index, "list")) == {"GET /cats", "GET /dogs"}
    assert read == [dog.hit.collection_id] * 2


def test_segments_are_merged(catalog, tmp_path):
    index = catalog.index(tmp_path)
    for number in range(20):
        catalog.put(DOGS, name=f"dogs-{number}")
        index.catch_up(catalog.sequence)
    assert len(found(index, "dogs")) == 20
    assert len(list(tmp_path.rglob("*.store"))) < 10


def test_tells_that_it_is_ahead_of_a_database_without_being_opened(catalog, tmp_path):
    unopened = SearchIndex(tmp_path, "one", catalog)
    assert not unopened.may_be_ahead_of(0)
    catalog.index(tmp_path)
    assert (unopened.may_be_ahead_of(catalog.sequence - 1), unopened.may_be_ahead_of(catalog.sequence)) == (True, False)
    (tmp_path / "sequence").unlink()  # As earlier releases left it.
    assert unopened.may_be_ahead_of(catalog.sequence)


def resident_bytes(folder, suffix):
    maps = psutil.Process().memory_maps()
    return sum(each.rss for each in maps if each.path.startswith(f"{folder.resolve()}/") and suffix in each.path)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux is advised")
def test_pages_that_were_read_leave_memory_and_can_be_read_again(catalog, tmp_path, monkeypatch):
    index = catalog.index(tmp_path)
    catalog.put(DOGS, name="other")
    index.catch_up(catalog.sequence)
    before = found(index, "list")
    assert len(before) == 2 and resident_bytes(tmp_path, ".store")
    monkeypatch.setattr(mapped, "MOST_WHILE_READING", 0)
    assert found(index, "zebras") == []
    assert resident_bytes(tmp_path, ".store") == 0
    assert found(index, "list") == before


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux is advised")
def test_a_writer_frees_what_it_has_read(tmp_path, monkeypatch):
    monkeypatch.setattr(mapped, "MOST_WHILE_WRITING", 0)
    if any(
        each.fstype == "tmpfs" and tmp_path.is_relative_to(each.mountpoint) for each in psutil.disk_partitions(True)
    ):
        pytest.skip("a file in memory has nowhere to go")
    with (tmp_path / "merged.store").open("w+b") as file:
        file.write(b"x" * 2**20)
        file.flush()
        os.fsync(file.fileno())
        with mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
            assert content[:].count(b"x") == 2**20 == resident_bytes(tmp_path, ".store")
            with mapped.paging_out(tmp_path):
                eventually(lambda: resident_bytes(tmp_path, ".store") < 2**20)
            assert content[:].count(b"x") == 2**20
