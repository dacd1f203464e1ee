import gzip
import json
import pickle
import zipfile

import msgspec
import pytest

from ingest.load.parse import parse, parse_file
from ingest.pipeline import read_document
from ingest.rows import IngestError, Limits, MissingFiles
from tests.ingest.builders import accepts, openapi, operation, posting, read, rows, source, zipped

YAML = "openapi: 3.0.3\ninfo: {title: Érable, version: 1.10}\npaths: {}\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("text", [YAML.replace("\n", "\r\n"), json.dumps(parse(YAML, Limits()), ensure_ascii=False)])
def test_files_load_as_editors_save_them(text, encoding):
    outline = read(text.encode(encoding)).outline
    assert (outline.title, outline.version) == ("Érable", "1.10")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32-be"])
def test_the_encoding_does_not_decide_what_is_downloaded(encoding):
    def trees(schema):
        return rows(source(json.dumps(openapi(posting(schema))).encode(encoding), remote_refs=True))

    oak = "https://trees.example/oak.json"
    assert len(trees({"discriminator": {"propertyName": "kind", "mapping": {"oak": oak}}}).endpoints) == 1
    with pytest.raises(MissingFiles) as missing:
        trees({"$ref": oak})
    assert missing.value.urls == [oak]


@pytest.mark.parametrize("word", ["on", "NO", "=", "2024-02-29", "12:30:00", "1_000", "007", ".inf", "1e999", "1.2.3"])
def test_yaml_keeps_what_only_looks_like_another_type(word):
    assert parse(f"key: {word}", Limits()) == {"key": word}


def test_yaml_has_the_types_of_json_and_text_keys():
    text = "200: [1, -2.5, 1e3, 0x1F, true, ~, '1', !!str 2]\nnull:\n"
    assert parse(text, Limits()) == {"200": [1, -2.5, 1000.0, 31, True, None, "1", "2"], "null": None}


def test_merge_keys_never_override():
    text = "a: &a {x: 1, y: 1}\nb: &b {x: 2, z: 2}\nc: {y: 3, <<: [*a, *b], z: 3}"
    assert parse(text, Limits())["c"] == {"x": 1, "y": 3, "z": 3}


@pytest.mark.parametrize(
    ("text", "value"),
    [('a: "\\uD83C\\uDF33"', "🌳"), ("a: |\n  \t\n  b\n", "\t\nb\n"), ("a: b\x92c", "b\ufffdc"), ("{a: b,}", "b")],
)
def test_yaml_that_generators_write_loads(text, value):
    assert parse(text, Limits()) == {"a": value}


def test_numbers_that_json_cannot_hold_stay_text():
    assert parse(f"[NaN, -Infinity, 1e999, {'9' * 5000}]", Limits()) == ["NaN", "-Infinity", "1e999", "9" * 5000]


@pytest.mark.parametrize("prefix", ["", "# YAML\n"])
def test_nul_and_lone_surrogates_never_reach_rows(prefix):
    odd = "a\x00b\ud800c\udc00🌳"
    result = rows(prefix + json.dumps(openapi({f"/{odd}": {"get": operation(summary=odd, tags=[odd])}})))
    assert result.endpoints[0].summary == "a\ufffdb\ufffdc\ufffd🌳"
    assert b"\\u0000" not in msgspec.json.encode(result)


def test_a_pattern_keeps_a_range_that_starts_at_nul():
    document = read(openapi(posting({"type": "string", "pattern": "^[^\x00-\x1f]*$"})))
    assert (accepts(document, "oak"), accepts(document, "o\x01k")) == (True, False)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        ("<!DOCTYPE html><p>Sign in", "HTML page"),
        (gzip.compress(b"{}"), "gzip"),
        (YAML.encode("cp1252"), "line 2.*Windows-1252"),
        ('{\n"openapi": "3.0.0",\n"paths": {"a": 1 "b": 2}}', "Broken JSON at line 3"),
        ("openapi: 3.0.0\ninfo:\n  title: a\n version: 1", "Broken YAML at line 4"),
        ('{\n"openapi": "3.0.0",\n"paths": {"/a": oops}}', "Broken JSON at line 3"),
        ("```yaml\nopenapi: 3.0.0\n```", "Line 1 starts a Markdown code fence"),
        ('// exported\n{\n"openapi": "3.0.0"}', "Line 1 has a comment"),
        ("openapi: 3.0.0\ninfo:\n\ttitle: a", "Line 3 is indented with a tab"),
        ("openapi:\xa03.0.0\ninfo:\n  title: a", "Line 1 has a no-break space"),
        ('a: "\\UFFFFFFFF"', "Broken YAML at line 1"),
        ('a: "\\U00110000"', "Broken YAML at line 1"),
        ("openapi: 3.0.0\npaths:\n\u2003\u2003/a: {}", "Line 3 has a no-break space, or another"),
        ("openapi: 3.0.0\npaths:\n  /a:\n  \u3000get: {}", "Line 4 has a no-break space, or another"),
        ("\u200bopenapi: 3.0.0\npaths: {}", "Line 1 has an invisible character"),
        ('{"openapi": "3.0.0",\n\u200b"paths": {}}', "Line 2 has an invisible character"),
        ("HTTP/2 200\r\nage: 1\r\n\r\nopenapi: 3.0.0", "Line 1 starts the headers of an HTTP reply"),
        ("{{- if .Values.on }}\nopenapi: 3.0.0", "Line 1 has a template"),
        ("export default {\n  openapi: '3.0.0',\n};", "JavaScript"),
        ('{"openapi": "3.0.0",\n"paths": {', "stops at line 2"),
        ("openapi: 3.0.0\ninfo:\n  title: Note: trees", "line 3.*put quotes around"),
        ('"{\\"openapi\\": \\"3.0.0\\"}"', "inside one quoted string"),
        ({"spec": {"openapi": "3.0.0"}}, "wrapped in another"),
        ({"message": "Not Found"}, "its top, which has message"),
        ("a: &a [*a]", "line 1.*alias"),
        ("just words", "not an API description"),
        ("[1]", "not an API description"),
        ({"asyncapi": "3.0.0"}, "AsyncAPI"),
        ({"swaggerVersion": "1.2"}, "Swagger 1.x"),
        ({"id": "1", "requests": []}, "Postman v1"),
        ({"openapi": "4.0.0"}, "'4.0.0'"),
        ({"paths": {}}, "no version"),
        (b"PK\x03\x04 cut short", "ZIP is damaged"),
        (zipped({"notes.txt": "hello"}), "No file in the ZIP"),
        (zipped({"a.yaml": YAML, "b.yaml": YAML}), "`entry`.*a.yaml, b.yaml"),
        (zipped({"a.yaml": YAML}, entry="b.yaml"), "no file 'b.yaml'.*a.yaml"),
        (zipped({"a.yaml": YAML + " x: ["}), "a.yaml: Broken YAML"),
        (zipped({"a.yaml": YAML, "x/../../b.yaml": ""}), "outside the archive"),
        (zipped({"a.yaml": YAML, "C:\\b.yaml": ""}), "outside the archive"),
        (zipped({"a.yaml": YAML}, zipfile.ZIP_BZIP2), "Deflate"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_an_unreadable_upload_is_refused_with_its_cause(content, cause):
    with pytest.raises(IngestError, match=cause):
        read(content)


SOUND = '{\n"openapi": "3.0.0",\n"paths": {}\n}'
BRU = "meta {\n  name: Trees\n  type: http\n}\n\nget {\n  url: https://a.example/trees\n}\n"


@pytest.mark.parametrize(
    ("content", "cause", "line"),
    [
        (f"```json\n{SOUND}\n```", "code_fence", 1),
        (f"Here it is\n\n```yaml\n{YAML}```\n", "code_fence", 3),
        (f"{SOUND}\n```", "code_fence", 5),
        (SOUND.replace("{}", "{},"), "trailing_comma", 3),
        (SOUND.replace("{}", '{"/a": [1,\n\n]}'), "trailing_comma", 3),
        (SOUND.replace("{}", "{} // none yet"), "comment", 3),
        (SOUND.replace("{\n", "{\n/* ours */\n"), "comment", 2),
        (SOUND.replace('"', "“"), "quotes", 2),
        (SOUND.replace(": ", ":\xa0"), "no_break_space", 2),
        (SOUND.replace('"paths"', '<<<<<<< HEAD\n"paths"'), "merge_conflict", 3),
        ("openapi: 3.0.0\ninfo:\n\xa0\xa0title: a\npaths:\n\xa0\xa0/a: {}", "no_break_space", 3),
        ("openapi:\xa03.0.0\npaths:\xa0{}", "no_break_space", 1),
        ("openapi: 3.0.0\ninfo:\n  title: a\n\tversion: b", "tab", 4),
    ],
)
def test_what_pasting_leaves_is_named_with_its_line(content, cause, line):
    with pytest.raises(IngestError, match=f"^Line {line} ") as caught:
        read(content)
    assert (caught.value.reason, caught.value.details) == ("broken_syntax", {"line": line, "cause": cause})


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (BRU, "bruno"),
        (zipped({"trees.bru": BRU}), "bruno"),
        (b"%PDF-1.7\n%\xe2\xe3\xcf\xd3", "pdf"),
        (b"%PDF-1.3\n1 0 obj", "pdf"),
        (b"\x89PNG\r\n", "image"),
        (zipped({"[Content_Types].xml": "<a/>"}), "office"),
        ("#%RAML 1.0\ntitle: Trees", "raml"),
        ('<?xml version="1.0"?>\n<definitions/>', "xml"),
        ("type Query {\n  trees: [Tree]\n  oak: Tree\n}", "graphql"),
        ("curl https://a.example -H 'Accept: text/csv'", "request"),
        ({"log": {"entries": []}}, "har"),
    ],
)
def test_another_format_is_named(content, name):
    with pytest.raises(IngestError) as caught:
        read(content)
    assert (caught.value.reason, caught.value.details) == ("unsupported_format", {"format": name})


def test_a_description_may_hold_what_would_be_a_mistake_elsewhere():
    description = "```\n\xa0\xa0oak:\xa0tall\n// elm\n```\n"
    indented = "".join(f"    {line}\n" for line in description.splitlines())
    assert read(f"openapi: 3.0.0\ninfo:\n  description: |\n{indented}").outline.description == description


@pytest.mark.parametrize(
    ("content", "reason", "details"),
    [
        (zipped({"a.yaml": YAML, "b.yaml": YAML}), "entry_needed", {"candidates": ["a.yaml", "b.yaml"]}),
        (zipped({"a.yaml": YAML}, entry="b"), "entry_not_found", {"entry": "b", "candidates": ["a.yaml"]}),
        (zipped({"a.yaml": YAML + "- a"}), "broken_syntax", {"file": "a.yaml", "line": 4, "column": 1}),
        ("[" * 300 + "]" * 300, "over_limit", {"setting": "SPECBRIDGE_MAX_NESTING", "limit": 256}),
    ],
    ids=range(4),
)
def test_a_refusal_keeps_its_reason_between_processes(content, reason, details):
    with pytest.raises(IngestError) as caught:
        read(content)
    error = pickle.loads(pickle.dumps(caught.value))
    assert (str(error), error.reason, error.details) == (str(caught.value), reason, details)


def with_directory_field(upload, offset, value):
    content = bytearray(upload.content)
    start = content.rindex(b"PK\x01\x02") + offset
    content[start : start + len(value)] = value
    return bytes(content)


def test_an_encrypted_zip_is_refused():
    with pytest.raises(IngestError, match="encrypted"):
        read(with_directory_field(zipped({"a.yaml": YAML}), 8, b"\x01"))


def test_a_zip_that_understates_its_size_is_refused():
    with pytest.raises(IngestError, match="damaged"):
        read(with_directory_field(zipped({"a.yaml": YAML + " " * 100_000}), 24, (60).to_bytes(4, "little")))


@pytest.mark.parametrize("entry", [None, "api.yaml", "./shop/api.yaml", "shop\\api.yaml"])
def test_zips_load_as_people_make_them(entry):
    files = {
        "shop\\api.yaml": openapi({"/a": {"$ref": "paths/a%20b.yaml"}}),
        "shop\\paths\\a b.yaml": {"get": operation()},
        "shop/shared.yaml": YAML,
        "shop/README.md": YAML,
        "__MACOSX/shop/._api.yaml": b"\x00\x05\x16\x07",
    }
    assert [each.path for each in read(zipped(files, entry=entry)).operations] == ["/a"]


LAUGHS = "a0: &a0 [ha]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 30))
DOUBLING = {f"{n}.json": {"x-a": {"$ref": f"{n + 1}.json"}, "x-b": {"$ref": f"{n + 1}.json"}} for n in range(40)}
CHAIN = {f"{n}.json": {"x-a": {"$ref": f"{n + 1}.json"}} for n in range(2000)}
INCLUDING = {"api.json": openapi({"/a": {"$ref": "0.json"}})}
SHARED_REPLY = openapi(
    {f"/{n}": {"get": {"responses": {"200": {"$ref": "#/components/responses/Big"}}}} for n in range(50)},
    components={"responses": {"Big": {"description": "x" * 1000}}},
)


@pytest.mark.parametrize(
    ("content", "limits", "setting"),
    [
        (LAUGHS, Limits(), "SPECBRIDGE_MAX_ALIAS_EXPANSION=100"),
        ("[" * 257 + "]" * 257, Limits(), "SPECBRIDGE_MAX_NESTING=256"),
        ("[" * 100_000, Limits(), "SPECBRIDGE_MAX_NESTING=256"),
        ("a: " + "[" * 100_000, Limits(), "SPECBRIDGE_MAX_NESTING=256"),
        ("a: &a [[[1]]]\nb: [[*a]]", Limits(max_nesting=5), "SPECBRIDGE_MAX_NESTING=5"),
        (zipped({"a": "", "b": ""}), Limits(max_unpacked_files=1), "SPECBRIDGE_MAX_UNPACKED_FILES=1"),
        (zipped({"a": " " * 2000}), Limits(max_unpacked_bytes=1000), "SPECBRIDGE_MAX_UNPACKED_BYTES=1000"),
        (zipped(INCLUDING | {"0.json": LAUGHS}), Limits(), "0.json.*SPECBRIDGE_MAX_ALIAS_EXPANSION"),
        (zipped(INCLUDING | DOUBLING), Limits(), "SPECBRIDGE_MAX_ALIAS_EXPANSION"),
        (zipped(INCLUDING | CHAIN), Limits(), "SPECBRIDGE_MAX_NESTING"),
        (SHARED_REPLY, Limits(max_unpacked_bytes=20_000), "SPECBRIDGE_MAX_UNPACKED_BYTES"),
    ],
    ids=range(11),
)
def test_an_upload_over_a_limit_is_refused_with_its_setting(content, limits, setting):
    with pytest.raises(IngestError, match=setting):
        rows(content, limits=limits)


@pytest.mark.parametrize("innermost", ["[]", "{}", '["a", 1.5, null]', '{"a": true}'])
def test_the_nesting_limit_counts_lists_and_objects_alone(innermost):
    text = f'{{"a": [{innermost}]}}'
    assert parse(text, Limits(max_nesting=3)) == json.loads(text)
    with pytest.raises(IngestError, match="SPECBRIDGE_MAX_NESTING=2"):
        parse(text, Limits(max_nesting=2))


def test_a_schema_nested_almost_to_the_limit_works():
    schema, value = {"type": "integer"}, "oak"
    for _ in range(245):
        schema, value = {"type": "array", "nullable": True, "items": schema}, [value]
    document = read_document(source(openapi(posting(schema))))
    assert (accepts(document, [[[]]]), accepts(document, value)) == (True, False)


@pytest.mark.parametrize(
    "text",
    [
        '{"a": {"b": "c:d", "e": [1, -0.0, 1e3, 18446744073709551616, null]}, "é": "\\ud83d\\ude00"}',
        '{"a": 1, "a" : 2}',
        '{"a": 1, "\\u0061": 2}',
        '{"a": 1, "a": "\\u003A"}',
        '{"a": "\\u0000"}',
        '{"a": "\\udc00"}',
        '{"a": [1e999, NaN]}',
        *(f'{{"a":{" " * spaces}-{"9" * 300}}}' for spaces in (0, 1, 15, 29)),
        "null",
    ],
)
def test_a_file_is_read_as_its_text_is(text):
    from_file, from_text = [], []
    value = parse_file(text.encode(), Limits(), lambda *repeat: from_file.append(repeat))
    assert repr(value) == repr(parse(text, Limits(), lambda *repeat: from_text.append(repeat)))
    assert from_file == from_text
