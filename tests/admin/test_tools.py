from tests.support.api import document, parameter
from tests.support.server import ok, refused, scope
from tests.support.steps import add_pets

KEYED = {"security": [{"key": []}]}
OPERATIONS = {
    "GET /status": {},
    "GET /public": {"security": []},
    "GET /a/list": KEYED,
    "GET /users/me": KEYED,
    "GET /logout": KEYED,
    "GET /search": KEYED | {"parameters": [parameter("q", "query", required=True)]},
    "POST /orders": KEYED,
}


def test_probes_are_reads_without_arguments_that_carry_the_credential(admin, domain, api):
    schemes = {"securitySchemes": {"key": {"type": "apiKey", "in": "header", "name": "X-Key"}}}
    ok(admin.upload(document(OPERATIONS, components=schemes), domain=domain, name="c", baseUrl=api.url))

    def probes(credential, client=admin):
        found = ok(client.get(f"/admin/specs/{domain}/c/probes", params={"credential": credential}))["probes"]
        return [(probe["endpoint"], probe["protected"]) for probe in found]

    assert probes("key") == []
    admin.configure(domain, auth={"key": {"secret": "one"}, "default": {"secret": "two"}})
    assert probes("key") == [("GET /users/me", True), ("GET /a/list", True)]
    assert probes("default") == [("GET /status", False)]
    with admin.holder(scope(f"apis/{domain}", "admin")) as without_call:
        assert probes("key", without_call) == []
    assert api.received == []


def test_a_renamed_tool_gives_its_original_name(admin, domain):
    tool_id = admin.catalog("inspect", toolPath=add_pets(admin, domain))["id"]
    admin.configure(domain, virtualize={"rename": {"list_pets": "all"}, "prefix": "x_"})
    assert ok(admin.get(f"/admin/specs/{domain}/pets/tools/{tool_id}")) == {
        "toolPath": f"/apis/{domain}/pets/pets/x_all",
        "originalName": "list_pets",
    }
    refused(admin.get(f"/admin/specs/{domain}/pets/tools/absent"), 404, "not_found")
