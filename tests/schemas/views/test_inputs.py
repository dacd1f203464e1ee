import copy

import pytest
from jsonschema_rs import Draft202012Validator

from app.schemas.views.inputs import input_schema
from tests.schemas.build import INTEGER, NULL, STRING, array, parameter, posting, record, ref, taking

READ_ONLY = STRING | {"readOnly": True}


def accepts(operation, schemas, arguments):
    return Draft202012Validator(input_schema(operation, schemas), offline=True).is_valid(arguments)


def test_parameters_and_body_are_the_only_properties():
    city = parameter("id", INTEGER, "path", "path.id", description="The city")
    schema = input_schema(posting(record(), city, parameter("id", argument="query.id")), {})
    assert list(schema["properties"]) == ["path.id", "query.id", "body"]
    assert schema["required"] == ["path.id", "body"]
    assert schema["properties"]["path.id"] == {"type": "integer", "description": "The city"}


def test_a_validating_client_can_send_control_fields_and_nothing_else():
    assert accepts(taking(), {}, {"~dry_run": True, "~select": "a"})
    assert not accepts(taking(), {}, {"~other": 1})
    assert not accepts(taking(), {}, {"other": 1})


def test_only_reached_definitions_are_included():
    schemas = {"Node": record(children=array(ref("Node")), tag=ref("Tag")), "Tag": STRING, "Unused": INTEGER}
    operation = posting(ref("Node") | {"examples": [{"$ref": "data, not a reference"}]})
    assert set(input_schema(operation, schemas)["$defs"]) == {"Node", "Tag"}


@pytest.mark.parametrize(
    "item",
    [
        record(["id", "name"], id=READ_ONLY, name=STRING),
        record(["id", "name"], id=ref("Id"), name=STRING),
        record(["id", "name"], id={"anyOf": [ref("Id"), NULL]}, name=STRING),
        {"allOf": [record(id=READ_ONLY, name=STRING), {"required": ["id", "name"]}]},
        {"allOf": [ref("Plain"), record(id={"readOnly": True})]},
        record(id=READ_ONLY) | {"oneOf": [ref("Plain"), {"required": ["id", "other"]}]},
    ],
)
def test_read_only_properties_are_neither_asked_for_nor_required(item):
    schemas = {"Id": READ_ONLY, "Plain": record(["id", "name"], id=STRING, name=STRING)}
    operation = posting(array(item))
    before = copy.deepcopy((operation, schemas))
    assert "'id'" not in str(input_schema(operation, schemas))
    assert accepts(operation, schemas, {"body": [{"name": "oak"}]})
    assert not accepts(operation, schemas, {"body": [{}]})
    assert (operation, schemas) == before


def test_a_property_hidden_in_one_place_is_still_required_in_another():
    schemas = {"Plain": record(["id"], id=STRING)}
    operation = posting(record(new={"allOf": [ref("Plain"), record(id={"readOnly": True})]}, old=ref("Plain")))
    assert accepts(operation, schemas, {"body": {"new": {}, "old": {"id": "a"}}})
    assert not accepts(operation, schemas, {"body": {"old": {}}})


def test_a_parameter_with_a_read_only_schema_is_asked_for():
    schema = input_schema(taking(parameter("id", ref("Id"), "path")), {"Id": READ_ONLY})
    assert (schema["required"], schema["$defs"]) == (["id"], {"Id": STRING})


def test_an_xml_body_may_be_a_string_and_shows_no_hints():
    operation = posting(record(xml=INTEGER) | {"xml": {"name": "pet"}}, media_type="application/xml")
    assert "pet" not in str(input_schema(operation, {}))
    assert accepts(operation, {}, {"body": "<pet/>"})
    assert not accepts(operation, {}, {"body": {"xml": "a property of that name is kept"}})


def test_a_get_body_is_asked_for_only_if_it_can_hold_something():
    def asked(schema):
        shown = input_schema(posting(schema, method="GET"), {})
        return list(shown["properties"]), shown.get("required")

    assert asked(record() | {"additionalProperties": False}) == ([], None)
    assert asked({"type": "object"}) == (["body"], None)
    assert asked(record(query=STRING)) == (["body"], ["body"])
