import pytest

from benchmarks.harness.mcp import Mcp
from tests.support.api import PETS, Answer, Api, document
from tests.support.server import ok, refused, scope

TOKEN = "tok-5f2b9c7d41"


def test_a_collections_settings_win_entry_by_entry(admin, api, pets):
    admin.configure(pets.domain, headers={"X-Team": "spec", "X-Plan": "gold"}, llmTitle="Zoo")
    admin.configure(f"{pets.domain}/pets", headers={"X-Team": "collection"})
    ok(admin.call(pets.tools["GET /pets"]))
    assert [api.received[0].headers[name] for name in ("X-Team", "X-Plan")] == ["collection", "gold"]
    assert admin.catalog("spec_by_id", id=pets.report["specId"])["collections"][0]["llmTitle"] == "Zoo"


def test_a_specs_setting_that_a_collection_shadows_is_pointed_out(admin, api, pets):
    [warning] = admin.configure(pets.domain, baseUrl=f"{api.url}/v2")["problems"]
    assert "its own `baseUrl`" in warning["message"]
    admin.configure(f"{pets.domain}/pets", baseUrl=None)
    ok(admin.call(pets.tools["GET /pets"]))
    assert api.targets == ["/v2/pets"]


@pytest.mark.parametrize(
    ("patch", "said"),
    [
        ({"baseURL": None}, "Did you mean `baseUrl`"),
        ({"timeout": -1}, "timeout"),
        ({"headers": {"X-A": "a\r\nX-B: b"}}, "line break"),
        ({"rateLimit": "fast"}, "60/minute"),
        ({"virtualize": {"rename": {"list_pets": "a/b"}}}, "a name of letters"),
        ({"overrides": {"*": {"headers": {"X A": ""}}}}, "a header's name"),
        ({"overrides": {"*": {"effect": "harmless"}}}, "effect"),
    ],
)
def test_bad_settings_change_nothing(admin, pets, patch, said):
    response = admin.patch(f"/admin/specs/{pets.domain}", json={"llmTitle": "New"} | patch)
    assert said in refused(response, 400, "invalid_argument")
    assert ok(admin.get(f"/admin/specs/{pets.domain}"))["settings"] == {}


class TestVirtualize:
    def test_it_applies_at_every_entrance_and_survives_a_re_upload(self, admin, pets, upload):
        virtualize = {"rename": {"list_pets": "roster"}, "prefix": "zoo_", "describe": {"list_pets": "Roll call"}}
        admin.configure(pets.domain, virtualize=virtualize, instructions="Ask first.")
        tool = upload(PETS | {"GET /toys": {}}).tools["GET /pets"]

        assert tool == f"/{pets.path}/pets/zoo_roster"
        ok(admin.call(tool))
        refused(admin.call(pets.tools["GET /pets"]), 404, "not_found")
        page = ok(admin.get(f"{tool}/~help"))
        assert (page["cmds"][0]["h"], page["note"]) == ("Roll call", "Ask first.")
        inspected = admin.catalog("inspect", endpointId=pets.ids["GET /pets"])
        assert (inspected["operation"]["summary"], inspected["instructions"]) == ("Roll call", "Ask first.")
        assert admin.catalog("search", query="roll call", spec=pets.domain)["endpoints"][0]["toolPath"] == tool
        assert Mcp(admin, f"/{pets.path}/~mcp").tools()["zoo_roster"].description.startswith("Roll call")

    def test_a_rename_never_takes_another_tools_path(self, admin, pets):
        admin.configure(pets.domain, virtualize={"rename": {"delete_pet": "get_pet"}})
        tools = admin.tools(pets.report)
        assert tools["GET /pets/{petId}"] == pets.tools["GET /pets/{petId}"] != tools["DELETE /pets/{petId}"]

    def test_a_name_that_matches_nothing_is_pointed_out(self, admin, pets):
        [warning] = admin.configure(pets.domain, virtualize={"hide": ["deletePet"]})["problems"]
        assert "'deletePet', which matches no tool" in warning["message"]


class TestCredentials:
    @pytest.fixture
    def bound(self, admin, pets):
        ok(admin.call("/system/secret/set", name=pets.domain, value=TOKEN))
        admin.configure(pets.domain, auth={"default": {"secret": pets.domain}})
        return pets

    def test_it_is_sent_and_shown_nowhere(self, admin, api, server, bound):
        api.answer = lambda request: Answer({"bad token": request.headers["Authorization"]}, 401)
        tool = bound.tools["GET /pets"]
        shown = [
            admin.call(tool),
            admin.call(tool, {"~dry_run": True}),
            admin.get(f"{tool}/~help"),
            admin.call("/catalog/invoke", endpointId=bound.ids["GET /pets"]),
            admin.get(f"/admin/specs/{bound.domain}"),
            admin.call("/system/secret/list"),
            admin.call("/system/audit/list"),
        ]
        assert api.received[0].headers["Authorization"] == f"Bearer {TOKEN}"
        assert TOKEN not in "".join(response.text for response in shown) + server.log

    def test_a_scheme_needs_only_the_secret(self, admin, api, upload, domain):
        components = {"securitySchemes": {"key": {"type": "apiKey", "in": "query", "name": "api_key"}}}
        shop = upload({"GET /a": {}, "GET /open": {"security": []}}, components=components, security=[{"key": []}])
        assert "key" in shop.report["problems"][0]["message"]
        ok(admin.call("/system/secret/set", name=domain, value=TOKEN))
        assert admin.configure(domain, auth={"key": {"secret": domain}})["collections"][0]["problems"] == []
        for tool in shop.tools.values():
            ok(admin.call(tool))
        assert api.targets == [f"/a?api_key={TOKEN}", "/open"]

    def test_a_secret_of_several_values_may_be_an_object(self, admin, api, pets):
        ok(admin.call("/system/secret/set", name=pets.domain, value={"username": "user", "password": "pass"}))
        admin.configure(pets.domain, auth={"default": {"secret": pets.domain, "type": "basic"}})
        ok(admin.call(pets.tools["GET /pets"]))
        assert api.received[0].headers["Authorization"] == "Basic dXNlcjpwYXNz"

    def test_two_keys_act_as_two_users(self, admin, api, bound):
        first, second = (admin.holder(scope(f"{bound.path}/**")) for _ in range(2))
        ok(admin.call("/system/secret/set", name=f"{bound.domain}-own", value="own-token"))
        admin.configure(bound.domain, auth={"default": {"keys": {second.key_id: f"{bound.domain}-own"}}})
        for client in (first, second):
            ok(client.call(bound.tools["GET /pets"]))
        assert [request.headers["Authorization"] for request in api.received] == [f"Bearer {TOKEN}", "Bearer own-token"]

    def test_a_specs_admin_cannot_send_it_elsewhere(self, admin, bound):
        owner = admin.holder(scope(f"apis/{bound.domain}/**", "read call admin"))
        with Api() as elsewhere:
            for target in (bound.domain, f"{bound.domain}/pets"):
                for patch in (
                    {"auth": {"default": {"secret": bound.domain, "origins": [elsewhere.url]}}},
                    {"network": {"proxy": elsewhere.url}},
                ):
                    refused(owner.patch(f"/admin/specs/{target}", json=patch), 404, "not_found")
            ok(owner.upload(document(PETS), domain=bound.domain, name="pets.json", baseUrl=elsewhere.url))
            owner.patch(f"/admin/specs/{bound.domain}", json={"auth": {"default": {"origins": None}}})
            assert "origins" in refused(owner.call(bound.tools["GET /pets"]), 403, "permission_denied")
            assert elsewhere.received == []

    def test_a_changed_or_deleted_secret_applies_at_once(self, admin, api, bound):
        ok(admin.call("/system/secret/set", name=bound.domain, value="second-token"))
        ok(admin.call(bound.tools["GET /pets"]))
        ok(admin.call("/system/secret/delete", name=bound.domain))
        refused(admin.call(bound.tools["GET /pets"]), 503, "unavailable")
        refused(admin.call("/system/secret/delete", name=bound.domain), 404, "not_found")
        assert [request.headers["Authorization"] for request in api.received] == ["Bearer second-token"]
