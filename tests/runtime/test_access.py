"""Scopes by entrances: whatever hides an endpoint hides it everywhere."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from mcp import MCPError

from benchmarks.harness.mcp import Mcp
from tests.support.api import PETS, Answer, document, json_content
from tests.support.server import eventually, ok, refused, scope

# Only the hidden endpoint says "zebra". It also supplies the id that the open one needs.
HERD = {"type": "array", "items": {"type": "object", "properties": {"id": {"type": "string"}}}}
OPERATIONS = {
    "GET /animals/{animalId}": {"operationId": "getAnimal", "summary": "Read an animal", "tags": ["open"]},
    "POST /animals": {
        "operationId": "zebraHerd",
        "summary": "Create zebra animals",
        "tags": ["zebra-pen", "zebra-extra"],
        "responses": {"200": {"description": "ok", **json_content(HERD)}},
    },
}


def deny(pattern, **fields):
    return scope(pattern, effect="deny", **fields)


# Each gives a key's scopes and the spec's settings, for a collection's path.
WAYS_TO_HIDE = {
    "only a node allowed": lambda c: ([scope(f"{c}/open")], {}),
    "only a tool allowed": lambda c: ([scope(f"{c}/open/get_animal")], {}),
    "a secondary tag allowed": lambda c: ([scope(f"{c}/open/**"), scope(f"{c}/zebra-extra/**")], {}),
    "tool denied": lambda c: ([scope(f"{c}/**"), deny(f"{c}/zebra-pen/zebra_herd")], {}),
    "node denied": lambda c: ([scope(f"{c}/**"), deny(f"{c}/ZEBRA-PEN")], {}),
    "secondary tag denied": lambda c: ([scope(f"{c}/**"), deny(f"{c}/zebra-extra/**")], {}),
    "denied anywhere": lambda c: ([scope(f"{c}/**"), deny("**/zebra_herd")], {}),
    "read-only": lambda c: ([scope(f"{c}/**", effects=["read"])], {}),
    "writes denied": lambda c: ([scope(f"{c}/**"), deny("**", effects=["write"])], {}),
    "call without read": lambda c: ([scope(f"{c}/**", "call"), scope(f"{c}/open", "read")], {}),
    "denied by its name before a rename": lambda c: (
        [scope(f"{c}/**"), deny(f"{c}/*/zebra_herd")],
        {"virtualize": {"rename": {"zebra_herd": "zebra_renamed"}}},
    ),
    "hidden for all": lambda c: ([scope(f"{c}/**")], {"virtualize": {"hide": ["zebra_herd"]}}),
}


def everything_shown(client, zoo):
    """The text of every listing, help page and search that the key can ask for."""
    spec_id, collection_id = zoo.report["specId"], zoo.report["collectionId"]
    open_id, open_tool = zoo.ids["GET /animals/{animalId}"], zoo.tools["GET /animals/{animalId}"]
    open_tag = client.catalog("endpoint_by_id", id=open_id)["tag"]["id"]
    pages = [f"/apis/{zoo.domain}", f"/{zoo.path}", f"/{zoo.path}/open", open_tool]
    shown = [ok(client.get(f"{page}/~help?schemas=1")) for page in pages]
    shown += [client.get(f"{page}/~help", headers={"accept": a}).text for page in pages for a in ("text/plain", "*/*")]
    shown += [
        ok(client.get(f"/apis/{zoo.domain}/~tree?depth=8")),
        client.catalog("spec_by_id", id=spec_id),
        client.catalog("collection_by_spec", specId=spec_id),
        client.catalog("collection_by_id", id=collection_id),
        client.catalog("tag_by_spec", specId=spec_id),
        client.catalog("tag_by_collection", collectionId=collection_id),
        client.catalog("endpoint_by_spec", specId=spec_id),
        client.catalog("endpoint_by_collection", collectionId=collection_id),
        client.catalog("endpoint_by_tag", tagId=open_tag),
        client.catalog("inspect", endpointId=open_id),
    ]
    for query in ("zebra", "read an animal", "*", "zeb*"):
        shown.append(client.catalog("search", query=query, spec=zoo.domain)["endpoints"])
        shown.append(ok(client.call("/~search", query=query, opts={"pathPrefix": zoo.path, "detail": "full"}))["items"])
    shown += [str(Mcp(client, target).tools()) for target in ("/~mcp", f"/{zoo.path}/~mcp")]
    return json.dumps(shown)


def test_the_matrix_would_notice_a_leak(admin, upload):
    zoo = upload(OPERATIONS)
    agent = admin.holder(scope(f"{zoo.path}/**"))
    assert zoo.ids["POST /animals"] in everything_shown(agent, zoo)
    assert agent.catalog("inspect", endpointId=zoo.ids["GET /animals/{animalId}"])["prerequisites"]


@pytest.mark.parametrize("way", WAYS_TO_HIDE)
def test_nothing_hidden_is_revealed_or_callable(admin, api, upload, way):
    zoo = upload(OPERATIONS)
    hidden_id, hidden_tool = zoo.ids["POST /animals"], zoo.tools["POST /animals"]
    hidden_tag = admin.catalog("endpoint_by_id", id=hidden_id)["tag"]["id"]
    node = hidden_tool.rpartition("/")[0]
    tip = ok(admin.call(f"{hidden_tool}/~feedback", title="zebra tip", detail="zebra"))["id"]
    scopes, settings = WAYS_TO_HIDE[way](zoo.path)
    admin.configure(zoo.domain, **settings)
    agent = admin.holder(*scopes)

    shown = everything_shown(agent, zoo)
    assert "zebra" not in shown.lower() and hidden_id not in shown
    counts = agent.catalog("spec_by_id", id=zoo.report["specId"])["collections"][0]
    assert (counts["countTags"], counts["countMethods"], agent.catalog("info")["specs"]["endpoints"]) == (1, 1, 1)

    absent = agent.get("/apis/no-such-spec/~help")
    attempts = [
        *(agent.call(f"{node}/{name}") for name in ("zebra_herd", "zebra_renamed")),
        agent.call(f"/{zoo.path}/zebra-extra/zebra_herd"),
        agent.call(hidden_tool, {"~dry_run": True}),
        *(agent.get(f"{place}/{word}") for place in (hidden_tool, node) for word in ("~help", "~tree", "~feedback")),
        agent.get(f"{hidden_tool}/~feedback/{tip}"),
        agent.get(f"{zoo.tools['GET /animals/{animalId}']}/~feedback/{tip}"),
        agent.call(f"{hidden_tool}/~feedback", title="a", detail="b"),
        agent.call(f"{node}/~mcp"),
        agent.call("/catalog/endpoint_by_id", id=hidden_id),
        agent.call("/catalog/inspect", endpointId=hidden_id),
        agent.call("/catalog/invoke", endpointId=hidden_id),
        agent.call("/catalog/tag_by_id", id=hidden_tag),
        agent.call("/catalog/endpoint_by_tag", tagId=hidden_tag),
        agent.get(f"/admin/specs/{zoo.domain}/pets/document"),
    ]
    assert {(attempt.status_code, attempt.text) for attempt in attempts} == {(404, absent.text)}
    assert Mcp(agent).call("invoke", {"endpointId": hidden_id}).structured_content == absent.json()
    with pytest.raises(MCPError) as unknown:
        Mcp(agent).call("zebra_herd")
    assert "Did you mean" not in str(unknown.value)
    assert api.received == []
    ok(agent.call(zoo.tools["GET /animals/{animalId}"], animalId="1"))


def test_a_key_with_no_scopes_sees_only_the_catalog(admin, pets):
    nobody = admin.holder()
    assert [child["path"] for child in ok(nobody.get("/~help"))["children"]] == ["catalog"]
    found = nobody.catalog("search", query="pet")
    assert (nobody.catalog("spec_list"), found["endpoints"]) == ({"specs": []}, [])
    assert found["nearest"] == {"specs": [], "tags": []}
    for target in ("/apis/~help", "/system/~help", "/system/sk/~help", "/admin/specs", "/metrics"):
        refused(nobody.get(target), 404, "not_found")


def test_a_disabled_spec_is_gone_for_agents_and_kept_for_admins(admin, pets):
    admin.configure(pets.domain, disabled=True)
    refused(admin.call(pets.tools["GET /pets"]), 404, "not_found")
    refused(admin.call("/catalog/spec_by_id", id=pets.report["specId"]), 404, "not_found")
    assert admin.catalog("search", query="pet", spec=pets.domain)["endpoints"] == []
    admin.configure(pets.domain, disabled=None)
    ok(admin.call(pets.tools["GET /pets"]))


def test_read_without_call_shows_but_never_sends(admin, api, pets):
    reader = admin.holder(scope(f"{pets.path}/**", "read"))
    ok(reader.get(f"{pets.tools['GET /pets']}/~help"))
    for attempt in (
        reader.call(pets.tools["GET /pets"]),
        reader.call(pets.tools["GET /pets"], {"~dry_run": True}),
        reader.call("/catalog/invoke", endpointId=pets.ids["GET /pets"]),
        reader.call(f"{pets.tools['GET /pets']}/~feedback", title="a", detail="b"),
    ):
        refused(attempt, 404, "not_found")
    assert api.received == []


def test_a_stored_reply_is_for_its_key_alone(admin, api, pets):
    api.answer = Answer("x" * 50_000)
    owner, other = (admin.holder(scope(f"{pets.path}/**")) for _ in range(2))
    path = owner.catalog("invoke", endpointId=pets.ids["GET /pets"])["fileRef"]["path"]
    ok(owner.call("/catalog/response_outline", path=path))
    for client in (other, admin):
        refused(client.call("/catalog/response_outline", path=path), 404, "not_found")


def test_admin_of_one_domain_administers_no_other(admin, pets, domain):
    mine = f"{domain}-mine"
    owner = admin.holder(scope(f"apis/{mine}", "admin"), scope(f"apis/{domain}/**"))
    assert ok(owner.get("/admin/specs")) == {"specs": []}
    ok(owner.upload(document(PETS), domain=mine))
    assert [spec["domain"] for spec in ok(owner.get("/admin/specs"))["specs"]] == [mine]
    other = f"/admin/specs/{domain}"
    for attempt in (
        owner.upload(document(PETS), domain=domain),
        owner.post("/admin/specs", data={"domain": domain}, files={"file": json.dumps(document(PETS))}),
        *(
            owner.request(method, target)
            for method in ("GET", "PATCH", "DELETE")
            for target in (other, f"{other}/pets")
        ),
        *(owner.get(f"{other}/pets/{word}") for word in ("revisions", "diff", "document")),
        *(owner.post(f"{other}/pets/{word}") for word in ("rollback", "refresh")),
        owner.get("/admin/export"),
        owner.post("/admin/import"),
        owner.call("/system/sk/write", owner="x", scopes=[]),
        owner.call("/system/secret/list"),
        owner.call("/system/audit/list"),
    ):
        refused(attempt, 404, "not_found")


def test_effects_also_narrow_an_admin(admin, pets):
    auditor = admin.holder(scope("**", "read admin", effects=["read"]))
    ok(auditor.get(f"/admin/specs/{pets.domain}"))
    ok(auditor.call("/system/sk/list"))
    refused(auditor.delete(f"/admin/specs/{pets.domain}"), 404, "not_found")
    refused(auditor.call("/system/sk/write", owner="x", scopes=[]), 404, "not_found")


class TestKeys:
    def test_a_key_is_shown_once_and_never_listed_with_its_secret(self, admin):
        issued = ok(admin.call("/system/sk/write", owner="agent:a", scopes=[scope("apis/**")], description="For a"))
        assert set(issued["key"]) == {"id", "owner", "scopes", "createdAt", "description"}
        assert issued["secret"].startswith("tbk_") and len(issued["secret"]) == 26
        assert ok(admin.call("/system/sk/get", id=issued["key"]["id"])) == issued["key"]
        assert issued["secret"] not in admin.call("/system/sk/list", opts={"limit": 200}).text

    def test_changes_apply_to_the_next_request(self, admin, pets):
        agent = admin.holder(scope(f"{pets.path}/**"))

        def status_after(patch):
            ok(admin.call("/system/sk/update", id=agent.key_id, patch=patch))
            return agent.call(pets.tools["GET /pets"]).status_code

        patches = [{}, {"disabled": True}, {"disabled": False}, {"scopes": []}]
        assert [status_after(patch) for patch in patches] == [200, 401, 200, 404]
        for _ in range(2):
            assert ok(admin.call("/system/sk/delete", id=agent.key_id)) == {"ok": True}
        refused(agent.get("/~help"), 401, "permission_denied")

    def test_a_key_expires_while_cached(self, admin):
        agent = admin.holder()
        ok(agent.get("/~help"))
        soon = (datetime.now(UTC) + timedelta(seconds=0.5)).isoformat()
        ok(admin.call("/system/sk/update", id=agent.key_id, patch={"expiresAt": soon}))
        assert eventually(lambda: agent.get("/~help").status_code == 401)

    @pytest.mark.parametrize(
        ("fields", "said"),
        [
            ({"scopes": [scope("apis/pet*")]}, "whole segments"),
            ({"scopes": [scope("apis//pets")]}, "whole segments"),
            ({"scopes": [scope("apis/**", "invoke")]}, "invoke"),
            ({"scopes": [scope("apis/**", efect="deny")]}, "efect"),
            ({"expiresAt": "2030-01-01T00:00:00"}, "timezone"),
            ({"rateLimit": "often"}, "60/minute"),
        ],
    )
    def test_a_key_that_would_not_mean_what_it_says_is_refused(self, admin, fields, said):
        response = admin.call("/system/sk/write", {"owner": "agent:a", "scopes": []} | fields)
        assert said in refused(response, 400, "invalid_argument")

    def test_the_admin_key_cannot_be_locked_out(self, admin):
        assert "SPECBRIDGE_ADMIN_KEY" in refused(admin.call("/system/sk/delete", id="admin"), 409, "conflict")


def test_a_keys_expiry_is_shown_in_utc(admin):
    key = ok(admin.call("/system/sk/write", owner="a", scopes=[], expiresAt="2100-01-01T02:00:00+02:00"))["key"]
    assert key["expiresAt"] == "2100-01-01T00:00:00Z"
    changed = ok(admin.call("/system/sk/update", id=key["id"], patch={"expiresAt": "2100-01-01T00:00:00-05:00"}))
    assert changed["expiresAt"] == "2100-01-01T05:00:00Z"
    beyond = admin.call("/system/sk/write", owner="a", scopes=[], expiresAt="9999-12-31T23:00:00-05:00")
    assert "`expiresAt`" in refused(beyond, 400, "invalid_argument")
