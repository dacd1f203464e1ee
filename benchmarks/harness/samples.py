"""Small made-up documents, and checks of what a service holds of them."""

from base64 import b64decode

from benchmarks.harness.service import ok
from ingest.derive import ids


def document(operations, title="Test API", **more):
    """An OpenAPI 3.1 document from `{"GET /pets/{id}": {...}}`. Path parameters and a response are filled in."""
    paths = {}
    for label, operation in operations.items():
        method, path = label.split(" ")
        given = operation.get("parameters", [])
        names = [part.partition("}")[0] for part in path.split("{")[1:]]
        implied = [parameter(name, "path") for name in names if all(p["name"] != name for p in given)]
        filled = {"responses": {"200": {"description": "ok"}}} | operation | {"parameters": implied + given}
        paths.setdefault(path, {})[method.lower()] = filled
    return {"openapi": "3.1.0", "info": {"title": title, "version": "1"}, "paths": paths} | more


def parameter(name, location="query", required=False, **schema):
    return {
        "name": name,
        "in": location,
        "required": required or location == "path",
        "schema": schema or {"type": "string"},
    }


def found(client, query):
    """The tool paths that a search gives."""
    return [hit["toolPath"] for hit in client.catalog("search", query=query, limit=50)["endpoints"]]


def herd(animal, size):
    """A document whose every operation names the animal, so that a mixture of two is seen at once."""
    operations = {f"GET /{animal}/{n}": {"summary": f"Feed {animal} {n}", "tags": [animal]} for n in range(size)}
    return document(operations, title=animal)


def herd_in(admin, domain):
    """The animal and size of the herd in a spec, after checking that every view of it agrees."""
    [collection] = admin.catalog("collection_by_spec", specId=ids.spec_id(domain))["collections"]
    paths, page = [], {"cursor": None}
    while "cursor" in page:
        page = admin.catalog("endpoint_by_collection", collectionId=collection["id"], limit=1000, cursor=page["cursor"])
        paths += [endpoint["path"] for endpoint in page["endpoints"]]
    original = ok(admin.get(f"/admin/specs/{domain}/{collection['id']}/document"))
    animal = original["info"]["title"]
    assert sorted(paths) == sorted(original["paths"]) and collection["countMethods"] == len(paths)
    hits = admin.catalog("search", query=f"+spec_domain:{domain} +feed", limit=50)["endpoints"]
    assert len(hits) == min(50, len(paths)) and {hit["tagName"] for hit in hits} == {animal}
    assert not admin.catalog("search", query=f"+spec_domain:{domain} -tag:{animal}")["endpoints"]
    admin.catalog("inspect", endpointId=hits[0]["id"])
    return animal, len(paths)


PIXEL = b64decode("iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg==")
"""A PNG image of one black pixel."""
