import pytest

from tests.ingest.builders import accepts, messages, openapi, posting, read, ref

TEXT = {"type": "string"}
NAMED = {
    "Name": TEXT,
    "Tree": {"type": "object", "properties": {"height": {"type": "integer"}, "parts": {"items": ref("Tree")}}},
    "Alias": ref("Tree"),
    "a b/c": {"type": "integer"},
    "樹": {"type": "boolean"},
    "木": {"type": "array"},
}


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        (TEXT | {"nullable": True}, None, 1),
        (TEXT | {"x-nullable": True, "enum": ["a"]}, None, "b"),
        (ref("Name") | {"nullable": True}, None, 1),
        ({"allOf": [ref("Name")], "nullable": True}, None, 1),
        ({"oneOf": [TEXT | {"nullable": True}, {"type": "integer"}], "nullable": True}, None, []),
        ({"minimum": 0, "exclusiveMinimum": True}, 0.5, 0),
        ({"maximum": 1, "exclusiveMaximum": False}, 1, 2),
        ({"properties": {"a": TEXT | {"required": True}}}, {"a": ""}, {}),
        ({"items": [TEXT, {"type": "integer"}]}, ["a", 1], [1, "a"]),
        ({"items": [TEXT]}, ["a", "b"], ["a", 1]),
        ({"type": "Int", "maximum": "5"}, 5, 6),
        ({"type": "mystery", "minLength": 2}, 1, "a"),
        (TEXT | {"enum": [1, True]}, "true", 1),
        ({"type": "integer", "enum": ["1", "2"]}, 2, 3),
        ({"type": "array", "items": TEXT, "enum": ["a", "b"]}, ["a"], ["c"]),
        (TEXT | {"pattern": "^\\p{L}+$"}, "Åsa", "a1"),
        (TEXT | {"pattern": "/^[a-z]+$/i"}, "Oak", "a b"),
        (TEXT | {"pattern": "(unclosed"}, "anything", 1),
        (ref("Name") | {"maxLength": 1}, "siblings are ignored in 3.0", 1),
        (ref("Tree"), {"parts": [{"height": 1}]}, {"parts": [{"height": "a"}]}),
        (ref("Alias/properties/height"), 1, "a"),
        (ref("a%20b~1c"), 1, "a"),
        ({"items": [ref("樹"), ref("木")]}, [True, []], [[], True]),
        ({"properties": {"$ref": TEXT, "x-id": TEXT, "gone": ref("Gone")}}, {"gone": 1}, {"x-id": 1}),
        ({"oneOf": [TEXT, ref("Gone")], "minLength": 2}, "oak", "a"),
    ],
)
def test_old_and_flawed_schemas_keep_their_meaning(schema, good, bad):
    document = read(openapi(posting(schema), schemas=NAMED))
    assert (accepts(document, good), accepts(document, bad)) == (True, False)


IDENTIFIED = {
    "Leaf": {"$anchor": "leaf", "type": "integer"},
    "Bark": {"$id": "https://trees.example/bark", "items": {"$ref": "#/$defs/ring"}, "$defs": {"ring": TEXT}},
    "Root": {"$id": "https://trees.example/root", "type": "array", "items": {"anyOf": [{"$ref": "#"}, TEXT]}},
    "Trunk": {"$id": "https://trees.example/trunk", "$ref": "bark"},
}


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"$ref": "#leaf"}, 1, "a"),
        ({"$ref": "https://trees.example/bark"}, ["a"], [1]),
        (ref("Trunk"), ["a"], [1]),
        (ref("Root"), [["a"]], [[1]]),
        (ref("Leaf") | {"maximum": 3}, 3, 4),
        ({"type": ["string", "null"], "const": None}, None, "a"),
        ({"prefixItems": [True], "items": False}, [1], [1, 2]),
    ],
)
def test_3_1_schemas_keep_their_meaning(schema, good, bad):
    document = read(openapi(posting(schema), "3.1.0", IDENTIFIED))
    assert (accepts(document, good), accepts(document, bad), messages(document)) == (True, False, "")


def test_annotations_stay_and_extensions_go():
    notes = {"title": "T", "description": "D", "format": "byte", "default": "a", "readOnly": True, "xml": {"name": "n"}}
    document = read(openapi(posting(notes | {"example": {"$ref": "data"}, "x-internal": True})))
    assert document.operations[0].body.schema == notes | {"examples": [{"$ref": "data"}]}
    assert document.problems == []


def test_flaws_are_reported_where_they_are():
    schemas = {"Tree": {"properties": {"a": ref("Gone"), "b": {"pattern": "("}}}}
    assert [
        (each.severity, each.pointer) for each in read(openapi(posting(ref("Tree")), schemas=schemas)).problems
    ] == [
        ("error", "#/components/schemas/Tree/properties/a"),
        ("warning", "#/components/schemas/Tree/properties/b/pattern"),
    ]


def test_a_discriminator_picks_among_members_that_overlap():
    schemas = {"Oak": {"properties": {"acorns": {"type": "integer"}}}, "Elm": {"properties": {"seeds": TEXT}}}
    discriminator = {"propertyName": "kind", "mapping": {"oak": ref("Oak")["$ref"], "elm": "Elm"}}
    document = read(
        openapi(posting({"oneOf": [ref("Oak"), ref("Elm")], "discriminator": discriminator}), schemas=schemas)
    )
    assert accepts(document, {"kind": "oak", "acorns": 1})
    assert not accepts(document, {"kind": "oak", "acorns": "many"})
    assert not accepts(document, {"kind": "fir"})


def test_children_that_extend_the_parent_that_lists_them_keep_its_rules():
    schemas = {
        "Tree": {"required": ["kind"], "oneOf": [ref("Oak")], "discriminator": {"propertyName": "kind"}},
        "Oak": {"allOf": [ref("Tree"), {"required": ["acorns"]}]},
    }
    document = read(openapi(posting(ref("Oak")), schemas=schemas))
    values = [{"kind": "Oak", "acorns": 1}, {"acorns": 1}, {"kind": "Oak"}]
    assert [accepts(document, value) for value in values] == [True, False, False]
    assert document.problems == []


def test_a_schema_defined_as_itself_means_anything():
    document = read(openapi(posting(ref("A")), schemas={"A": ref("B"), "B": {"allOf": [ref("A")]}}))
    assert accepts(document, 1)
    assert "defined as itself" in messages(document)


def test_a_long_chain_of_references_loads():
    schemas = {f"S{n}": {"properties": {"next": ref(f"S{(n + 1) % 3000}")}} for n in range(3000)}
    assert len(read(openapi(posting(ref("S0")), schemas=schemas)).schemas) == 3000
