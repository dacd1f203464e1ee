import json
import zipfile
from io import BytesIO

import pytest

from ingest.export import bundled, resolved
from ingest.load.files import pack, root_documents
from ingest.rows import IngestError, Limits, MissingFiles, Source
from tests.ingest.builders import (
    accepts,
    encoded,
    messages,
    openapi,
    operation,
    parameter,
    posting,
    read,
    ref,
    source,
    zipped,
)

TREE = {"properties": {"a": {"$ref": "a/item.json"}, "b": {"$ref": "b/item.json"}, "name": {"$ref": "#/$defs/Name"}}}
FILES = {
    "api.json": openapi({"/trees": {"$ref": "paths/trees.json"}}, "3.1.0", schemas={"Id": {"type": "integer"}}),
    "paths/trees.json": {"post": {"$ref": "operations.json#/plant"}, "parameters": [{"$ref": "../shared.json#/limit"}]},
    "paths/operations.json": {
        "plant": posting({"$ref": "../tree.json"})["/trees"]["post"] | {"description": {"$ref": "plant.md"}}
    },
    "paths/plant.md": "Plants: a tree.",
    "shared.json": {"limit": parameter("limit", example={"$ref": "data.json"})},
    "tree.json": TREE | {"$defs": {"Name": {"type": "string"}}},
    "a/item.json": {"$ref": "../api.json#/components/schemas/Id"},
    "b/item.json": {"type": "array", "items": {"$ref": "../tree.json"}},
}


@pytest.mark.parametrize("form", [lambda upload, limits: upload, bundled, resolved], ids=["zip", "bundled", "resolved"])
def test_a_description_in_many_files_means_the_same_in_every_form(form):
    document = read(form(zipped(FILES), Limits()))
    (found,) = document.operations
    assert (found.description, found.parameters[0].schema["examples"]) == ("Plants: a tree.", [{"$ref": "data.json"}])
    values = [{"a": 1, "b": [{"name": "oak"}]}, {"a": []}, {"b": 1}, {"b": [{"name": 1}]}]
    assert [accepts(document, value) for value in values] == [True, False, False, False]
    assert messages(document) == ""


def test_named_schemas_keep_their_names_and_mappings_follow_them():
    discriminator = {"propertyName": "kind", "mapping": {"oak": "./o.json"}}
    files = {
        "api.json": openapi(posting({"$ref": "s/t.json"}), components={"schemas": {"$ref": "s/index.json"}}),
        "s/index.json": {"Tree": {"$ref": "t.json"}},
        "s/t.json": {"oneOf": [{"$ref": "o.json"}], "discriminator": discriminator},
        "s/o.json": {"type": "object"},
    }
    document = read(zipped(files))
    assert set(document.schemas) == {"Tree", "o"}
    assert (accepts(document, {"kind": "oak"}), accepts(document, {"kind": "elm"})) == (True, False)


def test_problems_name_the_file_that_has_them():
    problems = read(zipped(FILES | {"b/item.json": {"items": {"$ref": "gone.json"}}, "a/item.json": "a: [\n"})).problems
    assert {each.pointer: each.message.partition(": ")[2][:40] for each in problems} == {
        "b/item.json#/items": "the ZIP has no file b/gone.json.",
        "tree.json#/properties/a": "a/item.json cannot be read. Broken YAML ",
    }


def test_a_reference_may_be_folded_onto_the_next_line():
    root = "openapi: 3.0.3\npaths:\n  /a:\n    $ref: >-\n      a.json\n"
    assert len(read(zipped({"api.yaml": root, "a.json": {"get": operation()}})).operations) == 1


def test_files_that_include_each_other_cost_only_that_part():
    paths = {"/a": {"$ref": "a.json"}, "/b": {"get": operation()}}
    document = read(zipped({"api.json": openapi(paths), "a.json": {"$ref": "b.json"}, "b.json": {"$ref": "a.json"}}))
    assert [each.path for each in document.operations] == ["/b"]
    assert "back to itself" in messages(document)


@pytest.mark.parametrize("template", ["{}", "file://{}", "../../../../../../../..{}"])
def test_references_never_leave_the_upload(tmp_path, template):
    (tmp_path / "own.json").write_text('{"description": "private"}')
    document = openapi(posting({"$ref": template.format(tmp_path / "own.json")}))
    for upload in (source(document, remote_refs=True), zipped({"api.json": document}, remote_refs=True)):
        assert "leads nowhere" in messages(read(upload))
        assert b"private" not in resolved(upload, Limits())


def test_a_url_upload_asks_for_the_files_on_its_origin():
    upload, asked = source(FILES["api.json"], url="https://docs.example/v1/api.json"), []
    while True:
        try:
            document = read(upload)
            break
        except MissingFiles as missing:
            asked.append(sorted(url.removeprefix("https://docs.example/v1/") for url in missing.urls))
            upload.remote |= {f"https://docs.example/v1/{name}": encoded(FILES[name]) for name in asked[-1]}
    assert asked[1] == ["paths/operations.json", "shared.json"]
    assert (accepts(document, {"a": "x"}), messages(document)) == (False, "")


def test_other_origins_need_remote_refs():
    url = "https://other.example/tree.json"
    document = openapi(posting({"$ref": url}))
    assert "remoteRefs=1" in messages(read(document, url="https://docs.example/api"))
    with pytest.raises(MissingFiles) as missing:
        read(document, remote_refs=True)
    assert missing.value.urls == [url]
    assert "could not be downloaded" in messages(read(document, remote_refs=True, remote={url: None}))


def test_resolving_keeps_only_cycles_and_dangling_references():
    schemas = {
        "A": {"properties": {"again": ref("A"), "b": ref("B") | {"title": "T"}, "c": ref("C")}},
        "B": {"minimum": 1},
    }
    paths = json.loads(resolved(source(openapi(posting(ref("A")), schemas=schemas)), Limits()))["paths"]
    assert paths == posting({"properties": {"again": ref("A"), "b": {"minimum": 1, "title": "T"}, "c": ref("C")}})


def test_a_document_too_large_once_resolved_is_refused():
    schemas = {f"S{n}": {"items": [ref(f"S{n + 1}")] * 2} for n in range(600)}
    with pytest.raises(IngestError, match="SPECBRIDGE_MAX_UNPACKED_BYTES"):
        resolved(source(openapi(schemas=schemas)), Limits())


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(encoded(content))


def test_packing_takes_only_the_files_that_are_referred_to(tmp_path):
    root = openapi(posting({"$ref": "../shared/tree.json", "example": {"$ref": "data.json"}}))
    write(tmp_path, {"spec/api.json": root, "spec/data.json": {}, "shared/tree.json": {"type": "integer"}})
    upload = pack(tmp_path / "spec/api.json")
    assert zipfile.ZipFile(BytesIO(upload.content)).namelist() == ["shared/tree.json", "spec/api.json"]
    assert not accepts(read(upload), "oak")
    (tmp_path / "spec/api.json").touch()
    assert pack(tmp_path / "spec/api.json") == upload


@pytest.mark.parametrize("content", [openapi(posting(ref("A"))), "$ref: a.yaml\n broken: ["])
def test_a_lone_file_is_packed_as_it_is(tmp_path, content):
    write(tmp_path, {"api": content})
    assert pack(tmp_path / "api") == Source(encoded(content))


def test_root_documents_are_the_descriptions_broken_or_not(tmp_path):
    others = {"README.md": "openapi: 3.0.0", "tree.json": TREE, "logo.png": b"\x89PNG\xff", "sub/api.json": openapi()}
    write(
        tmp_path,
        others | {"api.json": openapi(), "broken.yaml": "swagger: '2.0'\n x: [", "package.json": {"swagger": "0.7"}},
    )
    assert [file.name for file in root_documents(tmp_path)] == ["api.json", "broken.yaml"]
