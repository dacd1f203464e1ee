import json

import pytest

from ingest.pipeline import ingest
from ingest.rows import Source

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}


def thing(**properties):
    return {"type": "object", "properties": properties}


def many(schema):
    return {"type": "array", "items": schema}


def reply(schema, **more):
    return {"responses": {"200": {"description": "OK", "content": {"application/json": {"schema": schema}}, **more}}}


def taking(name, location="path", schema=TEXT, **more):
    return {"parameters": [{"name": name, "in": location, "required": True, "schema": schema, **more}]}


def sending(**properties):
    return {
        "requestBody": {"content": {"application/json": {"schema": thing(**properties) | {"required": [*properties]}}}}
    }


def suppliers(operations, of, schemas=None):
    paths = {}
    for key, operation in operations.items():
        method, path = key.split()
        paths.setdefault(path, {})[method.lower()] = {"responses": {"200": {"description": "OK"}}} | operation
    document = {"openapi": "3.1.0", "info": {"title": "T", "version": "1"}, "paths": paths}
    document["components"] = {"schemas": schemas or {}}
    rows = ingest(Source(content=json.dumps(document).encode()), "shop", "main").endpoints
    names = {row.id: f"{row.method} {row.path}" for row in rows}
    [row] = [row for row in rows if names[row.id] == of]
    return [(each.argument, names[each.endpoint_id], each.field) for each in row.suppliers]


PET = thing(id=NUMBER, name=TEXT)


def test_a_collection_supplies_its_members_ids():
    operations = {
        "POST /pets": reply(thing(id=NUMBER, toys=many(thing(id=NUMBER)))),
        "GET /pets": reply(thing(data=many(PET), next=TEXT)),
        "GET /search/pets": reply(thing(results=many(PET))),
        "GET /retired/pets": reply(many(PET)),
        "GET /pets/{petId}": reply(PET),
    }
    assert suppliers(operations, "GET /pets/{petId}") == [
        ("petId", "GET /pets", "data[].id"),
        ("petId", "POST /pets", "id"),
        ("petId", "GET /search/pets", "results[].id"),
    ]


def test_each_placeholder_has_its_own_supplier_and_the_last_comes_first():
    operations = {
        "GET /pets": reply(many(PET)),
        "GET /pets/{id}/visits": reply(many(thing(id=NUMBER, number=NUMBER))),
        "DELETE /pets/{pet}/visits/{visit_number}": {},
    }
    assert suppliers(operations, "DELETE /pets/{pet}/visits/{visit_number}") == [
        ("visit_number", "GET /pets/{id}/visits", "[].number"),
        ("pet", "GET /pets", "[].id"),
    ]


@pytest.mark.parametrize(
    ("path", "parameter", "fields", "field"),
    [
        ("/categories/{category}", taking("category", description="The name of it"), {"name": TEXT}, "[].name"),
        ("/users/{username}", {}, {"login": TEXT}, "[].login"),
        ("/assignees/{assignee}", {}, {"login": TEXT}, "[].login"),
        ("/gift_codes/{gift_code}", {}, {"code": TEXT}, "[].id"),
        ("/pets/{pet-id}", {}, {"pet-id": TEXT}, '[]."pet-id"'),
        ("/pets/{id}.json", {}, {}, "[].id"),
    ],
)
def test_the_field_is_the_one_that_the_parameter_takes(path, parameter, fields, field):
    collection = path.rpartition("/")[0] + path.rpartition("}")[2]
    operations = {f"GET {collection}": reply(many(thing(id=NUMBER, **fields))), f"GET {path}": parameter}
    assert [each[2] for each in suppliers(operations, f"GET {path}")] == [field]


def test_without_a_collection_replies_about_the_same_thing_supply():
    page = reply(thing(results=many(PET)))
    operations = {
        "GET /film/popular": page,
        "GET /search/film": page,
        "GET /genre/film/list": reply(thing(genres=many(PET))),
        "GET /film/{film_id}/similar": page,
        "GET /film/{film_id}/cast": {},
    }
    assert suppliers(operations, "GET /film/{film_id}/cast") == [
        ("film_id", "GET /search/film", "results[].id"),
        ("film_id", "GET /film/popular", "results[].id"),
    ]


def test_a_search_of_everything_supplies_and_a_batch_read_does_not():
    page = thing(items=many(PET))
    operations = {
        "GET /search": reply(thing(vets=page, pets=page)),
        "GET /pets": reply(many(PET)) | taking("ids", "query"),
        "GET /pets/{id}": {},
    }
    assert suppliers(operations, "GET /pets/{id}") == [("id", "GET /search", "pets.items[].id")]
    assert suppliers(operations, "GET /pets") == [("ids", "GET /search", "pets.items[].id")]


def test_a_list_inside_a_things_details_supplies():
    operations = {"GET /shows/{id}": reply(thing(id=NUMBER, seasons=many(PET))), "GET /seasons/{id}": {}}
    assert suppliers(operations, "GET /seasons/{id}") == [("id", "GET /shows/{id}", "seasons[].id")]


def test_required_query_and_body_identifiers_have_suppliers():
    operations = {
        "GET /pets": reply(many(PET)),
        "GET /vets": reply(many(PET)),
        "GET /notes": reply(many(PET)),
        "POST /visits": taking("petId", "query") | sending(vet=TEXT | {"description": "ID of the vet"}, note=TEXT),
    }
    assert suppliers(operations, "POST /visits") == [
        ("petId", "GET /pets", "[].id"),
        ("body.vet", "GET /vets", "[].id"),
    ]


def test_a_link_overrules_the_path():
    links = {"next": {"operationId": "getPet", "parameters": {"id": "$response.body#/pets/0/chip"}}}
    operations = {
        "GET /pets": reply(many(PET)),
        "GET /me": reply(PET, links=links),
        "GET /pets/{id}": {"operationId": "getPet"} | taking("id"),
    }
    assert suppliers(operations, "GET /pets/{id}") == [("id", "GET /me", "pets[0].chip")]


def test_an_undescribed_collection_supplies_without_a_field():
    assert suppliers({"GET /pets": {}, "GET /pets/{id}": {}}, "GET /pets/{id}") == [("id", "GET /pets", "")]


@pytest.mark.parametrize(
    ("other", "consumer", "operation"),
    [
        ({"GET /pets": reply(many(PET))}, "GET /pets/{kind}", taking("kind", schema={"enum": ["cat"]})),
        ({"DELETE /pets": reply(many(PET))}, "GET /pets/{id}", {}),
        ({"GET /pets/{id}/reviews": reply(thing(id=NUMBER))}, "GET /reviews/{id}", {}),
        ({"GET /popular/paths": reply(many(thing(path=TEXT)))}, "GET /files/{path}", {}),
    ],
)
def test_doubt_yields_no_supplier(other, consumer, operation):
    assert suppliers(other | {consumer: operation}, consumer) == []


def test_recursive_and_composed_replies_are_read():
    reference = {"$ref": "#/components/schemas/Node"}
    schemas = {"Node": {"allOf": [thing(parent=reference), {"oneOf": [thing(id=NUMBER), thing(child=reference)]}]}}
    operations = {"GET /nodes": reply(many(reference)), "GET /nodes/{id}": {}}
    assert suppliers(operations, "GET /nodes/{id}", schemas) == [("id", "GET /nodes", "[].id")]
