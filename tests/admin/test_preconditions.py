"""A change that says what its author was shown is refused once that is no longer so."""

import json

import pytest

from tests.support.api import PETS, Answer, Api, document
from tests.support.server import ok, refused, scope
from tests.support.steps import add_pets, audit

TOYS = document({"GET /toys": {}})


def changed(response):
    """Checks the refusal, and gives its details."""
    refused(response, 409, "conflict")
    assert response.json()["reason"] == "not_as_expected"
    return response.json()["details"]


def state(admin, domain):
    return ok(admin.get(f"/admin/specs/{domain}/pets"))


def as_previewed(preview):
    return {"expectRevision": preview["replaces"], "expectDigest": preview["digest"]}


def oauth(token_url):
    flows = {"clientCredentials": {"tokenUrl": token_url, "scopes": {}}}
    schemes = {"securitySchemes": {"login": {"type": "oauth2", "flows": flows}}}
    return document(PETS, components=schemes, security=[{"login": []}])


def secret_names(admin):
    return [each["name"] for each in ok(admin.call("/system/secret/list", opts={"limit": 200}))["items"]]


def test_an_upload_does_not_supersede_a_revision_that_its_preview_did_not_see(admin, domain):
    def upload(described, **fields):
        return admin.upload(described, domain=domain, name="pets", **fields)

    first = ok(upload(TOYS, preview=1))
    add_pets(admin, domain)
    assert changed(upload(TOYS, **as_previewed(first))) == {"revision": 1}
    second = ok(upload(TOYS, preview=1))
    assert "digest" in changed(upload(document({}), **as_previewed(second)))
    assert ok(upload(TOYS, **as_previewed(second)))["revision"] == 2

    rollback = f"/admin/specs/{domain}/pets/rollback"
    assert changed(admin.call(rollback, revision=1, expectRevision=1)) == {"revision": 2}
    assert ok(admin.call(rollback, revision=1, expectRevision=2))["revision"] == 3


def test_a_refresh_stores_only_the_files_that_were_previewed_and_its_refusal_is_no_failure(admin, domain, api):
    root = document({})
    root["paths"]["/pets"] = {"$ref": "pets.json"}
    files = {"/api.json": root, "/pets.json": {"get": {}}}
    api.answer = lambda request: Answer(files[request.target])
    ok(admin.upload(b"", domain=domain, name="pets", url=f"{api.url}/api.json"))

    def refresh(**fields):
        return admin.post(f"/admin/specs/{domain}/pets/refresh", params=fields)

    files["/pets.json"] = {"get": {}, "post": {}}
    preview = ok(refresh(preview=1))
    files["/pets.json"] = {"delete": {}}
    assert changed(refresh(**as_previewed(preview)))["digest"] != preview["digest"]
    assert changed(refresh(expectRevision=7)) == {"revision": 1}
    assert "refreshError" not in state(admin, domain) and state(admin, domain)["revision"] == 1
    files["/pets.json"] = {"get": {}, "post": {}}
    assert ok(refresh(**as_previewed(preview)))["changes"]["added"] == ["POST /pets"]


def test_settings_are_compared_only_in_the_fields_that_are_named(admin, domain):
    add_pets(admin, domain)
    admin.configure(domain, mock=True, headers={"X-A": "1", "X-B": "2"})

    def patch(expected):
        return admin.patch(f"/admin/specs/{domain}", json={"llmTitle": "New", "~expect": expected})

    stale = {"mock": None, "headers": {"X-A": "0", "X-C": None}}
    assert changed(patch({"settings": stale})) == {"fields": ["mock", "headers.X-A"]}
    assert "mock" in refused(patch({"settings": {"mok": True}}), 400, "invalid_argument")
    assert "`~expect`" in refused(patch({"mock": True}), 400, "invalid_argument")
    assert ok(patch({"settings": {"llmTitle": None, "headers": {"X-A": "1"}}}))["settings"]["llmTitle"] == "New"


def test_a_credential_is_not_rebound_to_a_token_server_that_was_not_shown(admin, domain):
    shown = ["https://api.example", "https://login.example"]
    ok(admin.upload(oauth("https://login.example/token"), domain=domain, name="pets", baseUrl=shown[0]))
    assert state(admin, domain)["tokenServers"] == {"login": shown[1:]}
    admin.configure(domain, auth={"login": {"secret": domain}}, **{"~expect": {"origins": shown}})

    ok(admin.upload(oauth("https://other.example/token"), domain=domain, name="pets"))
    rebind = {"auth": {"login": {"origins": None, "tokenOrigins": None}}, "~expect": {"origins": shown}}
    assert changed(admin.patch(f"/admin/specs/{domain}", json=rebind))["origins"] == [shown[0], "https://other.example"]

    admin.configure(domain, servers={"https://other.example": shown[1]})
    rebound = admin.configure(domain, **rebind)
    assert rebound["settings"]["auth"]["login"]["tokenOrigins"] == shown[1:]
    assert "token_origin_not_bound" not in json.dumps(rebound)


@pytest.mark.parametrize("below", ["", "/pets"])
def test_a_deletion_is_refused_when_the_spec_has_other_collections(admin, domain, below):
    add_pets(admin, domain)
    ok(admin.upload(TOYS, domain=domain, name="toys"))
    route = f"/admin/specs/{domain}{below}"
    assert changed(admin.delete(route, params={"expectCollections": "pets"})) == {"collections": ["pets", "toys"]}
    ok(admin.delete(route, params={"expectCollections": "toys,pets"}))
    refused(admin.get(route), 404, "not_found")


def test_a_secret_and_its_binding_change_together_or_not_at_all(admin, domain, api):
    tool, route = add_pets(admin, domain, baseUrl=api.url), f"/admin/specs/{domain}"

    def bind(kind, value, **more):
        return {"auth": {"default": {"secret": domain, "type": kind}}, "~secrets": {domain: value}, **more}

    refused(admin.patch(route, json=bind("basic", "no colon")), 400, "invalid_argument")
    assert "does not bind" in refused(admin.patch(route, json={"~secrets": {domain: "x"}}), 400, "invalid_argument")
    narrow = scope(f"apis/{domain}", "admin"), scope("system/secret", "admin")
    with admin.holder(*narrow, scope("system/secret/set", "admin", effect="deny")) as binder:
        refused(binder.patch(route, json=bind("bearer", "first")), 404, "not_found")
    assert domain not in secret_names(admin)

    with admin.holder(*narrow) as binder:
        assert "first" not in binder.patch(route, json=bind("bearer", "first")).text
    changed(admin.patch(route, json=bind("bearer", "second", **{"~expect": {"settings": {"auth": None}}})))
    ok(admin.call(tool))
    ok(admin.patch(route, json=bind("basic", {"username": "a", "password": "b"})))
    ok(admin.call(tool))
    assert [request.headers["Authorization"] for request in api.received] == ["Bearer first", "Basic YTpi"]
    assert f"auth, secret {domain}" in [record.get("subject") for record in audit(admin, spec=domain)]

    add_pets(admin, f"{domain}-2")
    admin.configure(f"{domain}-2", auth={"default": {"secret": domain, "type": "basic"}})
    assert changed(admin.patch(route, json=bind("bearer", "third")))["usedBy"][0]["domain"] == f"{domain}-2"
    ok(admin.call(tool))
    assert api.received[-1].headers["Authorization"] == "Basic YTpi"


def test_destinations_are_where_calls_go(admin, domain, api):
    operations = {"GET /a": {}, "GET /b": {}, "GET /own": {"servers": [{"url": "https://files.example/v2"}]}}
    tools = admin.tools(ok(admin.upload(document(operations, servers=[{"url": "/v1"}]), domain=domain, name="pets")))
    admin.configure(domain, servers={"https://files.example": api.url})
    assert state(admin, domain)["destinations"] == [
        {"operations": 2},
        {"operations": 1, "url": f"{api.url}/v2", "origin": api.url, "replaces": "https://files.example"},
    ]
    ok(admin.call(tools["GET /own"]))
    assert api.targets == ["/v2/own"]
    with Api() as other:
        admin.configure(domain, baseUrl=other.url)
        assert state(admin, domain)["destinations"] == [{"operations": 3, "url": other.url, "origin": other.url}]
