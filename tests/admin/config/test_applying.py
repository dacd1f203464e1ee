import json
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qsl

import jsonschema_rs
import pytest

from benchmarks.harness.mcp import Mcp
from tests.support.api import PETS, Answer, Api, document
from tests.support.configs import apply, changes, http_mount, mistakes
from tests.support.server import Client, eventually, ok, refused, scope
from tests.support.steps import audit

TOOL = "/apis/shop/main/pets/list_pets"
ENV = {"TOKEN": "shop-token-value", "AGENT": "agent-key-0123456789"}
FIXES = "overlay: 1.1.0\nactions:\n  - target: $.paths['/wages']\n    remove: true\n"
FILES = {"fixes.yaml": FIXES}
WITHOUT_WAGES = {name: operation for name, operation in PETS.items() if name != "GET /wages"}


def shop(url, **settings):
    main = {"source": "pets.json", "settings": {"baseUrl": url}}
    return {"specs": {"shop": {"settings": settings, "collections": {"main": main}}}}


def everything(url):
    config = shop(url, auth={"default": {"secret": "token"}}, headers={"X-Team": "header-value"})
    config["specs"]["shop"]["collections"]["main"]["overlays"] = ["fixes.yaml"]
    return config | {
        "secrets": {"token": {"env": "TOKEN"}},
        "mounts": {"Tools/Ping": http_mount(url, authRef="token")},
        "roles": {"dev": {"match": {"groups": "dev"}, "scopes": [scope("apis/**")]}},
        "keys": {
            "agent": {"scopes": [scope("**")], "secret": {"env": "AGENT"}, "expiresAt": "2099-01-01T02:00:00+02:00"}
        },
        "toolsets": {"small": {"tools": ["apis/shop/**/list_*", "tools"]}},
    }


def test_a_file_makes_a_working_catalog_once(admin, replicas, api):
    config, empty = everything(api.url), ok(admin.get("/admin/config"))
    plan = apply(admin, config, files=FILES, env=ENV, plan=1)
    assert ok(admin.get("/admin/config")) == empty == {"specs": {}}
    # Two replicas at once: one does the work, and the other finds it done.
    with ThreadPoolExecutor() as pool:
        both = pool.map(lambda replica: changes(apply(replica.admin, config, files=FILES, env=ENV)), replicas)
    kinds = [
        "secret token",
        "key agent",
        "spec shop",
        "collection shop/main",
        "mount tools/ping",
        "role dev",
        "toolset small",
    ]
    assert sorted(both) == [[], changes(plan)] == [[], [f"create {each}" for each in kinds]]

    agent = Client(replicas[1].url, ENV["AGENT"])
    eventually(lambda: set(Mcp(agent, "/~mcp?set=small").tools()) == {"list_pets", "ping"})
    ok(agent.call(TOOL))
    ok(agent.call("/tools/ping/ping"))
    assert [request.headers["Authorization"] for request in api.received] == [f"Bearer {ENV['TOKEN']}"] * 2

    printed = admin.get("/admin/config")
    assert changes(apply(admin, printed.text, plan=1, prune=1)) == []
    assert not any(value in plan.text + printed.text for value in ENV.values()) and "header-value" not in plan.text
    validator = jsonschema_rs.validator_for(ok(admin.get("/admin/config/schema")))
    assert validator.is_valid(config) and validator.is_valid(printed.json())
    assert not validator.is_valid(shop(api.url, baseURL=api.url))
    assert len(ok(admin.get("/admin/managed"))["items"]) == 7
    assert ok(agent.get("/admin/managed"))["items"] == []
    assert eventually(lambda: [r for r in audit(admin) if r["tool"] == "apply: create role dev"])


def test_what_is_declared_is_replaced_and_not_merged(admin, api):
    ok(apply(admin, shop(api.url, headers={"A": "1", "B": "2"}, timeout=5)))
    admin.configure("shop/main", mock=True, overlays=[FIXES])
    spec, collection = ok(apply(admin, shop(api.url, headers={"A": "1"})))["changes"]
    assert spec["fields"] == [
        {"field": "headers.B", "action": "remove"},
        {"field": "timeout", "action": "remove", "from": 5},
    ]
    assert [each["field"] for each in collection["fields"]] == ["mock", "overlays"]
    ok(admin.call(TOOL))
    assert (api.received[0].headers["A"], api.received[0].headers["B"]) == ("1", None)
    assert ok(admin.get("/admin/specs/shop/main"))["countMethods"] == len(PETS)


def test_a_plan_shows_what_would_break(admin, api):
    ok(apply(admin, shop(api.url)))
    [change] = ok(apply(admin, shop(api.url), pets=WITHOUT_WAGES, plan=1))["changes"]
    assert change["breaking"] and [each["endpoint"] for each in change["differences"]] == ["GET /wages"]
    assert "GET /wages" in refused(apply(admin, shop(api.url), pets=WITHOUT_WAGES, refuseBreaking=1), 409, "conflict")
    assert ok(admin.get("/admin/specs/shop/main"))["revision"] == 1


def test_settings_that_take_tools_or_keys_away_are_breaking(admin, api):
    def planned(config):
        found = ok(apply(admin, config, plan=1))["changes"]
        return [(each.get("breaking", False), [d["message"] for d in each.get("differences", ())]) for each in found]

    ok(apply(admin, shop(api.url) | {"keys": {"ci": {"scopes": []}}}))
    assert planned(shop(api.url, virtualize={"describe": {"list_pets": "All"}})) == [(False, [])]
    assert planned(shop(api.url, virtualize={"rename": {"list_pets": "all"}})) == [(True, [f"{TOOL} becomes all."])]
    assert planned(shop(api.url, virtualize={"hide": ["list_pets"]})) == [(True, [f"{TOOL} is hidden."])]
    assert planned({"keys": {"ci": {"scopes": [], "disabled": True}}}) == [(True, [])]
    config = shop(api.url)
    config["specs"]["shop"]["collections"]["main"]["settings"]["disabled"] = True
    assert "/apis/shop/main is disabled" in refused(apply(admin, config, refuseBreaking=1), 409, "conflict")


def test_a_plan_and_an_apply_warn_of_the_same_patterns(admin, api):
    def unmatched(config, **query):
        warnings = ok(apply(deployer, config, **query))["warnings"]
        return [each["message"].split("`")[1] for each in warnings if each["reason"] == "pattern_unmatched"]

    # It may call nothing.
    deployer = admin.holder(scope("**", "admin register"))
    patterns = ["catalog", "apis/shop/**/list_pets", "apis/shop/main/pest", "tools/*/ping", "tool"]
    rest = {"mounts": {"tools/ping": http_mount(api.url)}, "toolsets": {"a": {"tools": patterns}}}
    for query in ({"plan": 1}, {}, {"plan": 1}):
        assert unmatched(shop(api.url) | rest, **query) == ["apis/shop/main/pest", "tool"]
    hiding = shop(api.url, virtualize={"hide": ["list_pets"]}) | {"toolsets": rest["toolsets"]}
    assert unmatched(hiding, plan=1, prune=1) == unmatched(hiding, prune=1) == patterns[1:]


def test_credentials_in_settings_are_not_printed_and_stay_as_they_are(admin, api):
    api.answer = Answer(document(PETS))
    headers = {"X-Api-Key": "hidden-1", "X-Team": "pets"}
    config = shop(f"{api.url}?v=2&api_key=hidden-2", headers=headers, cookies={"sid": "hidden-3"})
    config["specs"]["shop"]["collections"]["main"]["source"] = f"{api.url}/openapi.json?token=hidden-4"
    config["mounts"] = {"ping": http_mount(api.url, headers={"Authorization": "hidden-5"})}
    made, printed = apply(admin, config), admin.get("/admin/config")
    assert len(changes(made)) == 3 and "hidden" not in made.text + printed.text
    config = printed.json()
    spec = config["specs"]["shop"]
    assert spec["settings"] == {"headers": {"X-Api-Key": "***", "X-Team": "pets"}, "cookies": {"sid": "***"}}
    assert changes(apply(admin, config)) == [] and api.targets[-1] == "/openapi.json?token=hidden-4"

    spec["settings"]["headers"]["X-Team"] = "cats"
    assert changes(apply(admin, config)) == ["update spec shop"]
    ok(admin.call(TOOL))
    sent = api.received[-1]
    assert (sent.headers["X-Api-Key"], sent.headers["Cookie"]) == ("hidden-1", "sid=hidden-3")
    assert sent.target == "/pets?v=2&api_key=hidden-2"
    spec["collections"]["main"]["settings"]["baseUrl"] = f"{api.url}/other?v=2&api_key=***"
    assert "has none that fits" in mistakes(apply(admin, config))[0][2]


def test_a_bucket_that_is_out_of_reach_is_mounted_with_a_warning(admin, api):
    api.answer = Answer(b"", 403)
    bucket = {"endpoint": api.url, "bucket": "notes"}
    own = {"kind": "context", "provider": "s3", "providerConfig": bucket, "authRef": "s3"}
    config = {
        "secrets": {"s3": {"parts": {"accessKeyId": {"env": "AGENT"}, "secretAccessKey": {"env": "TOKEN"}}}},
        "mounts": {"notes": {"kind": "context", "description": "Notes", "config": own}},
    }
    assert ok(apply(admin, config, env=ENV, plan=1))["warnings"] == api.received == []
    [warning] = ok(apply(admin, config, env=ENV))["warnings"]
    assert (warning["line"], warning["reason"]) == (9, "mount_warning") and "refused the key" in warning["message"]
    assert changes(apply(admin, ok(admin.get("/admin/config")))) == []


def test_only_what_an_apply_made_is_pruned(admin, api):
    ok(admin.upload(document(PETS), domain="shop", name="by-hand"))
    ok(admin.call("/system/role/write", name="dev", match={"a": "b"}, scopes=[]))
    ok(apply(admin, everything(api.url), files=FILES, env=ENV))
    ok(apply(admin, {"name": "other", "roles": {"ops": {"match": {"a": "b"}, "scopes": []}}}))
    ok(admin.call("/system/toolset/delete", name="small"))
    ok(admin.call("/system/toolset/write", name="small", tools=["apis"]))

    kept = ok(apply(admin, "specs: {}"))
    assert (kept["changes"], len(kept["leftOver"])) == ([], 4)
    # The spec was there before, so it keeps its settings, which name the secret.
    assert "the spec `shop` uses it" in mistakes(apply(admin, "specs: {}", prune=1))[0][2]
    admin.configure("shop", auth=None)
    gone = ["key agent", "collection shop/main", "mount tools/ping", "secret token"]
    assert changes(apply(admin, "specs: {}", prune=1)) == [f"delete {each}" for each in gone]
    left = ok(admin.get("/admin/config"))
    assert (list(left["specs"]["shop"]["collections"]), list(left["roles"]), list(left["toolsets"])) == (
        ["by-hand"],
        ["dev", "ops"],
        ["small"],
    )


def test_the_printed_file_has_the_name_of_the_one_that_manages_it_and_reading_it_is_recorded(admin):
    ok(apply(admin, {"name": "ours", "roles": {"ops": {"match": {"a": "b"}, "scopes": []}}}))
    printed = admin.get("/admin/config")
    assert printed.json()["name"] == "ours" and ok(apply(admin, printed.text, plan=1))["warnings"] == []
    assert audit(admin, requestId=printed.headers["x-request-id"])[0]["tool"] == "GET /admin/config"
    ok(apply(admin, {"toolsets": {"all": {"tools": ["apis"]}}}))
    assert "name" not in ok(admin.get("/admin/config"))


def test_a_directory_is_pruned_once_it_is_empty(admin, api):
    below = {"tools/ping": http_mount(api.url)}
    ok(apply(admin, {"mounts": {"tools": {"kind": "directory", "description": "Ours"}} | below}))
    kept = ok(apply(admin, {"mounts": below}, prune=1))
    assert (kept["changes"], [each["reason"] for each in kept["warnings"]]) == ([], ["has_children"])
    assert changes(apply(admin, "mounts: {}", prune=1)) == ["delete mount tools/ping", "delete mount tools"]


def test_a_spec_outlives_the_renaming_of_its_only_collection(admin, api):
    config = shop(api.url, llmTitle="Shop")
    ok(apply(admin, config))
    ok(admin.post("/apis/shop/~feedback", json={"title": "Ids", "detail": "They are numbers."}))
    collections = config["specs"]["shop"]["collections"]
    collections["next"] = collections.pop("main")
    assert changes(apply(admin, config, prune=1)) == ["delete collection shop/main", "create collection shop/next"]
    assert ok(admin.get("/admin/specs/shop"))["settings"] == {"llmTitle": "Shop"}
    assert [each["title"] for each in ok(admin.get("/apis/shop/~feedback"))["items"]] == ["Ids"]
    assert changes(apply(admin, "specs: {}", prune=1)) == ["delete collection shop/next", "delete spec shop"]


def test_what_was_made_by_hand_is_printed_and_found_the_same(admin, api):
    ok(admin.upload(document(PETS), domain="shop", name="Pets v2.json"))
    # Bound while calls had nowhere to go, so it has no origin.
    admin.configure("shop", auth={"default": {"secret": "later"}})
    admin.configure("shop", baseUrl=api.url)
    admin.holder(scope("apis/**"), description="By hand")
    printed = ok(admin.get("/admin/config"))
    assert changes(apply(admin, printed, prune=1)) == []
    printed["specs"]["shop"]["collections"] = {"pets-v2": {"source": "pets.json"}}
    assert changes(apply(admin, printed)) == []


def test_a_key_keeps_its_secret_until_the_file_gives_another(admin, api):
    config = {"keys": {"ci": {"scopes": [scope("apis/**")]}}}
    assert "secret" not in ok(apply(admin, config, plan=1))["changes"][0]
    holder = Client(admin.url, ok(apply(admin, config))["changes"][0]["secret"])
    config["keys"]["ci"]["rateLimit"] = "5/second"
    assert "secret" not in ok(apply(admin, config))["changes"][0]
    assert ok(holder.get("/~access"))["id"] == "ci"
    refused(apply(holder, config), 404, "not_found")
    refused(holder.get("/admin/config"), 404, "not_found")

    config["keys"]["ci"]["secret"] = {"file": "ci.key"}
    assert "already that of the key `admin`" in mistakes(apply(admin, config, files={"ci.key": admin.key}))[0][2]
    assert changes(apply(admin, config, files={"ci.key": f"{ENV['AGENT']}\r\n"})) == ["update key ci"]
    assert (holder.get("/~access").status_code, ok(Client(admin.url, ENV["AGENT"]).get("/~access"))["id"]) == (
        401,
        "ci",
    )


def test_a_credential_follows_the_file_and_never_a_document(admin, api):
    with Api() as other:
        api.answer = lambda request: Answer(document(PETS, servers=[{"url": server}]))
        main = {"source": f"{api.url}/openapi.json", "credential": {"secret": "token"}}
        spec = {"settings": {"auth": {"default": {"secret": "token"}}}, "collections": {"main": main}}
        config, server = {"secrets": {"token": {"env": "TOKEN"}}, "specs": {"shop": spec}}, api.url
        ok(apply(admin, config, env=ENV))
        assert api.received[0].headers["Authorization"] == f"Bearer {ENV['TOKEN']}"
        assert changes(apply(admin, config, env=ENV)) == changes(apply(admin, ok(admin.get("/admin/config")))) == []

        server = other.url
        moved = apply(admin, config, env=ENV)
        assert changes(moved) == ["update collection shop/main"] and other.url in moved.json()["warnings"][0]["message"]
        assert admin.call(TOOL).status_code != 200 and other.received == []
        spec["settings"]["baseUrl"] = other.url
        ok(apply(admin, config, env=ENV))
        ok(admin.call(TOOL))
        assert other.received[0].headers["Authorization"] == f"Bearer {ENV['TOKEN']}"


def test_a_refresh_token_that_the_service_replaced_is_not_put_back(admin, api):
    issued = {"access_token": "access-1", "refresh_token": "refresh-2", "expires_in": 3600}
    api.answer = lambda request: Answer(issued if request.target == "/token" else [])
    config = shop(api.url, auth={"default": {"secret": "login", "type": "oauth2", "tokenUrl": f"{api.url}/token"}})
    config["secrets"] = {"login": {"parts": {"clientId": {"env": "ID"}, "refreshToken": {"env": "REFRESH"}}}}
    ok(apply(admin, config, env={"ID": "app", "REFRESH": "refresh-1"}))
    ok(admin.call(TOOL))
    assert dict(parse_qsl(api.received[0].body.decode()))["refresh_token"] == "refresh-1"
    assert changes(apply(admin, config, env={"ID": "app", "REFRESH": "refresh-1"})) == []
    assert changes(apply(admin, config, env={"ID": "app", "REFRESH": "refresh-9"})) == ["update secret login"]


HEAD = "roles: {dev: {match: {a: b}, scopes: []}}\nspecs:\n  shop:\n    collections:\n      main:\n"
MAIN = HEAD + "        source: pets.json\n"


@pytest.mark.parametrize(
    ("text", "found"),
    [
        (MAIN + "        setings: {}\n    settings: {mock: yes}\n", [(7, "mean `settings`"), (8, "`true` or `false`")]),
        (
            MAIN + "secrets:\n  token: s3cret-value\n  Bad:name: {}\n",
            [(8, "does not go in this file"), (9, "As a name")],
        ),
        (MAIN + "    settings:\n      headers:\n        X-Version: 2\n", [(9, "quotes")]),
        (MAIN + "    settings:\n      mock: true\n      baseUrl: shop.example\n", [(9, "whole http")]),
        (MAIN + "    settings:\n      auth:\n        default:\n          secret: typo\n", [(10, "no secret `typo`")]),
        (
            MAIN + "keys:\n  admin: {scopes: []}\nmounts:\n  apis/x: {kind: directory, description: x}\n",
            [(8, "belongs to"), (10, "belongs to")],
        ),
        (MAIN + "roles: {}\n", [(7, "written twice")]),
        (MAIN + "---\nkeys: {}\n", [(8, "second YAML document")]),
        (MAIN + "  empty: {}\n", [(7, "at least one collection")]),
        (HEAD, [(5, "needs a `source`")]),
        ("# Nothing yet\n", [(1, "declares nothing")]),
        ("name: ours\nx-shared: {a: 1}\nspecs:\n#  shop:\n", [(1, "declares nothing")]),
        ("spec: {}\n", [(1, "mean `specs`")]),
        (MAIN + "    settings:\n      cookies:\n        sid: '***'\n", [(9, "has none that fits")]),
    ],
)
def test_a_mistake_is_named_with_its_line_and_nothing_changes(admin, text, found):
    response = apply(admin, text)
    said = mistakes(response)
    assert [(file, line) for file, line, _ in said] == [("ops/catalog.yaml", line) for line, _ in found]
    assert all(words in message for (_, words), (*_, message) in zip(found, said, strict=True)), said
    assert "s3cret" not in response.text and ok(admin.get("/admin/config")) == {"specs": {}}


def test_a_fault_in_another_file_is_named_there(admin, api):
    text = MAIN + "        overlays: [fixes.yaml]\n"
    assert mistakes(apply(admin, text, files={"fixes.yaml": FIXES + "  - {}\n"}))[0][:2] == ("ops/fixes.yaml", 5)
    assert mistakes(apply(admin, MAIN, pets='{"openapi":\n\n oops}'))[0][:2] == ("ops/pets.json", 3)
    warning = ok(apply(admin, text, files=FILES, pets=WITHOUT_WAGES, plan=1))["warnings"][-1]
    assert (warning["file"], warning["line"], warning["reason"]) == ("ops/fixes.yaml", 3, "overlay_unmatched")

    api.answer = Answer({}, 503)
    by_url = f"{HEAD}        source: {api.url}/openapi.json\n"
    failed = apply(admin, by_url)
    assert (failed.status_code, failed.json()["retryable"], mistakes(failed)[0][1]) == (503, True, 6)
    api.answer = Answer(json.dumps(document(PETS)).encode())
    assert len(changes(apply(admin, by_url))) == 3
