import pytest

from tests.ingest.builders import accepts, messages, openapi, posting, read, ref, zipped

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


def closed(**properties):
    return {"type": "object", "properties": properties, "additionalProperties": False}


def fields(*required, **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


COUNT = {"type": "integer"}
HERD = {
    "Beast": closed(name=TEXT) | {"required": ["name"]},
    "Goat": {"allOf": [ref("Beast"), closed(horns=COUNT)]},
    "Kid": {"allOf": [ref("Goat"), closed(weeks=COUNT)], "nullable": True},
    "Bird": closed(kind=TEXT) | {"discriminator": {"propertyName": "kind"}},
    "Pet": {"properties": {"name": TEXT}, "oneOf": [ref("Cat")]},
    "Cat": {"allOf": [ref("Pet"), closed(lives=COUNT)]},
    "Hen": {"allOf": [ref("Bird"), closed(eggs=COUNT)]},
}
SCALARS = [TEXT, {"type": "number"}]


@pytest.mark.parametrize(
    ("schema", "good", "bad", "reason"),
    [
        (ref("Goat"), [{"name": "Bo", "horns": 2}], [{"horns": 2}, {"name": "Bo", "wings": 2}], "closed_all_of"),
        (ref("Kid"), [{"name": "Bo", "horns": 0, "weeks": 3}, None], [{"name": "Bo", "horns": ""}], "closed_all_of"),
        ({"items": [ref("Goat"), ref("Beast")]}, [], [[{"name": "Bo"}, {"name": "Bo", "horns": 2}]], "closed_all_of"),
        ({"allOf": [ref("Beast")], "properties": {"age": COUNT}}, [{"name": "Bo", "age": 1}], [{}], "closed_all_of"),
        (ref("Pet"), [{"name": "Mo", "lives": 9}], [{"wings": 2}], "closed_all_of"),
        (ref("Hen"), [{"kind": "Hen", "eggs": 1}], [{"horns": 2}], "closed_all_of"),
        ({"type": "object", "nullable": True, "oneOf": SCALARS}, [7, "a", None], [{}, True], "object_beside_union"),
        ({"type": ["object", "null"], "anyOf": SCALARS}, [7, None], [{}], "object_beside_union"),
        ({"oneOf": [fields(email=TEXT), fields(phone=TEXT)]}, [{"phone": "5"}], [1], "overlapping_one_of"),
        (
            {"oneOf": [fields("a", a=TEXT), fields("a", "b", a=TEXT, b=TEXT)]},
            [{"a": "", "b": ""}],
            [{}],
            "overlapping_one_of",
        ),
        ({"oneOf": [COUNT, {"type": "number"}]}, [1, 1.5], ["a"], "overlapping_one_of"),
        ({"oneOf": [TEXT | {"format": "date"}, TEXT | {"enum": ["now"]}]}, ["now"], [1], "overlapping_one_of"),
        ({"oneOf": [{"type": "array", "items": each} for each in SCALARS]}, [[]], [[True]], "overlapping_one_of"),
    ],
)
def test_a_generators_schema_is_read_as_it_was_meant(schema, good, bad, reason):
    document = read(openapi(posting(schema), "3.1.0", HERD))
    assert [accepts(document, value) for value in good + bad] == [True] * len(good) + [False] * len(bad)
    assert {(each.severity, each.reason) for each in document.problems} == {("info", reason)}


@pytest.mark.parametrize(
    ("schema", "bad"),
    [
        ({"oneOf": [{"required": ["a"]}, {"required": ["b"]}]}, {"a": 1, "b": 1}),
        ({"oneOf": [fields("a", a=TEXT), fields("b", b=TEXT)]}, {"a": "", "b": ""}),
        ({"oneOf": [fields(name, a=TEXT, b=TEXT) for name in "ab"]}, {"a": "", "b": ""}),
        ({"oneOf": [fields("kind", kind={"const": kind}) for kind in "ab"]}, {"kind": "c"}),
        ({"oneOf": [COUNT | {"multipleOf": 3}, COUNT | {"multipleOf": 5}]}, 15),
        ({"type": "object", "oneOf": [TEXT, fields("a")]}, "a"),
        ({"allOf": [ref("Beast"), {"required": ["name"]}]}, {"name": "Bo", "horns": 2}),
    ],
)
def test_a_schema_that_makes_sense_is_read_as_written(schema, bad):
    document = read(openapi(posting(schema), "3.1.0", HERD))
    assert (accepts(document, bad), document.problems) == (False, [])


TREES = {"Oak": fields(acorns=COUNT), "Elm": fields(seeds=COUNT), "Other": fields("latin", latin=TEXT)}


@pytest.mark.parametrize("members", [["Oak", "Elm", "Other"], ["Oak", "Elm"]])
def test_a_discriminator_takes_schema_names_and_has_a_default(members):
    mapping = {"oak": "Oak", "elm": "Elm", "other": "Other"}
    discriminator = {"propertyName": "kind", "mapping": mapping, "defaultMapping": "Other"}
    document = read(
        openapi(posting({"oneOf": list(map(ref, members)), "discriminator": discriminator}), "3.2.0", TREES)
    )
    good = [{"kind": "oak"}, {"kind": "Oak"}, {"kind": "fir", "latin": "Abies"}, {"latin": "Abies"}]
    bad = [{"kind": "fir"}, {"kind": "Oak", "acorns": "many", "latin": "Quercus"}]
    assert [accepts(document, value) for value in good + bad] == [True] * 4 + [False] * 2


def generic(item, **fields):
    return {"$defs": {"item": {"$dynamicAnchor": "item"} | item}} | fields


SCOPED = {
    **{
        name: {
            "$id": f"https://trees.example/{name}",
            "items": {"$ref": "#item"},
            "$defs": {"a": {"$anchor": "item"} | item},
        }
        for name, item in (("Names", TEXT), ("Counts", COUNT))
    },
    "Page": generic({}, items={"$dynamicRef": "#item"}, **{"$id": "page"}),
    "NamePage": generic(TEXT, **{"$id": "name-page", "$ref": "page"}),
    "CountPage": generic(COUNT, **ref("Page")),
    "Node": {"$id": "node", "$dynamicAnchor": "node", "properties": {"next": {"$dynamicRef": "#node"}}},
    "NamedNode": {"$id": "named-node", "$dynamicAnchor": "node", "$ref": "node", "required": ["name"]},
}


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"prefixItems": [ref("Names"), ref("Counts")]}, [["a"], [1]], [["a"], ["a"]]),
        ({"$ref": "https://trees.example/Counts#item"}, 1, "a"),
        ({"$ref": "https://trees.example/Names#item"}, "a", 1),
        ({"prefixItems": [ref("NamePage"), ref("CountPage"), ref("Page")]}, [["a"], [1], [True]], [["a"], ["a"]]),
        (ref("NamePage"), ["a"], [1]),
        ({"prefixItems": [ref("Node"), ref("NamedNode")]}, [{"next": {}}], [{}, {"name": "a", "next": {}}]),
        ({"$ref": "https://trees.example/api/main#/components/schemas/Names"}, ["a"], [1]),
        ({"$ref": "main#/components/schemas/Names"}, ["a"], [1]),
        ({"$ref": "https://trees.example/api/name-page"}, ["a"], [1]),
    ],
)
def test_anchors_and_addresses_are_read_in_their_scope(schema, good, bad):
    document = read(openapi(posting(schema), "3.2.0", SCOPED, **{"$self": "https://trees.example/api/main"}))
    assert (accepts(document, good), accepts(document, bad), messages(document)) == (True, False, "")


@pytest.mark.parametrize("address", ["leaf.json", "https://trees.example/api/leaf.json"])
def test_the_neighbours_of_self_are_found_in_the_upload(address):
    root = openapi(posting({"$ref": address}), "3.2.0", **{"$self": "https://trees.example/api/main"})
    document = read(zipped({"openapi.json": root, "leaf.json": COUNT}))
    assert (accepts(document, 1), accepts(document, "a"), messages(document)) == (True, False, "")
