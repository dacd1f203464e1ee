import json
from base64 import b64encode

import yaml

from tests.support.api import Answer, Api, document
from tests.support.server import ok, refused

ONE = {"GET /things": {"operationId": "list", "tags": ["t"]}}


def spec(domain, url, **more):
    return {"domain": domain, "base_url": url, "collections": [{"location": "things.json"}]} | more


def move(shell, *specs, status=0, **top):
    shell.write_api("things.json", ONE)
    return shell.json("import-swag2mcp", shell.write("c.yaml", yaml.safe_dump({"specs": specs} | top)), status=status)


def test_ids_are_those_that_swag2mcp_gave(shell, admin, api):
    forecast = {"operationId": "getForecast", "tags": ["Weather,Public Data"]}
    shell.write_api("old/specs/Forecast API.yaml", {"GET /v1/forecast/{cityId}": forecast, "POST /v1/alerts": {}})
    collection = {"location": "specs/Forecast API.yaml", "llm_title": "Forecasts", "llm_instruction": "Use ids."}
    meteo = spec("meteo", api.url, llm_title="Weather", llm_instruction="Be brief.", collections=[collection])
    shell.write("old/swag2mcp.yaml", yaml.safe_dump({"specs": [meteo]}))
    shell.run("import-swag2mcp", "old/swag2mcp.yaml")
    [found] = admin.catalog("spec_by_id", id="1599f9e2c821a4306ba8cd7337f5834d")["collections"]
    assert (found["id"], found["llmTitle"]) == ("7d8d14106c7438af2fa6627bd32f81d2", "Forecasts")
    assert admin.catalog("tag_by_id", id="029ece9ee06c37ea51ccc324f425a3cc")["tag"]["countMethods"] == 1
    assert admin.catalog("inspect", endpointId="0540619032c79a8cdc1b79bf86a1e0e0")["path"] == "/v1/alerts"
    inspected = admin.catalog("inspect", endpointId="f0786e6a85eb3cf6946c618b87a1d5c1")
    assert (inspected["baseUrl"], inspected["instructions"]) == (api.url, "Be brief.\n\nUse ids.")


def test_every_credential_type_reaches_the_upstream(shell, admin, api, domain):
    def answer(request):
        if request.target.endswith("openid-configuration"):
            return Answer({"issuer": api.url, "token_endpoint": f"{api.url}/token"})
        if request.target == "/token":
            return Answer({"access_token": "by-password" if b"password" in request.body else "by-client"})
        if request.target.startswith("/digest") and "Authorization" not in request.headers:
            return Answer({}, 401, {"WWW-Authenticate": 'Digest realm="r", nonce="n", qop="auth"'})
        return Answer({})

    api.answer = answer
    login, client = {"username": "ann", "password": "$(PASSWORD)"}, {"client_id": "id", "client_secret": "hush"}
    token = {"token_url": f"{api.url}/token", "scopes": ["all"]}
    cases = {
        "basic": (login, "Basic " + b64encode(b"ann:from-env").decode()),
        "digest": (login, 'Digest username="ann"'),
        "bearer": ({"token": "$(PASSWORD)"}, "Bearer from-env"),
        "api_key": ({"key": "appid", "value": "abcd", "in": "query"}, "?appid=abcd"),
        "oauth2-cc": (client | token | {"request_format": "json"}, "Bearer by-client"),
        "oauth2-pwd": (client | token | login, "Bearer by-password"),
        "openid-connect": (client | {"issuer": api.url}, "Bearer by-client"),
        "hmac": ({"api_key": "k", "secret_key": "s", "options": {"recv_window": 5000}}, "recvWindow=5000"),
    }
    specs = [spec(f"{domain}-{k}", f"{api.url}/{k}", auth={"type": k, "config": c}) for k, (c, _) in cases.items()]
    assert move(shell.using(PASSWORD="from-env"), *specs)["notCarriedOver"] == []
    for kind, (_, expected) in cases.items():
        ok(admin.call(f"/apis/{domain}-{kind}/things/t/list"))
        assert expected in f"{api.received[-1].target} {api.received[-1].headers['Authorization']}", kind


def test_the_lowest_level_wins_and_values_from_the_environment_become_secrets(shell, admin, api, domain):
    top = {"user_agent": "old/1", "timeout": "1m30s", "headers": {"X-Level": "top", "X-Tenant": "$(TENANT)"}}
    with Api() as other:
        own = {"headers": {"x-level": "collection", "X-Tenant": "plain"}}
        second = {"location": shell.write_api("more.json", ONE), "base_url": other.url, "http_client": own}
        client = {"headers": {"X-Level": "spec"}, "cookies": [{"name": "region", "value": "eu"}]}
        moved = spec(
            domain,
            api.url,
            llm_title="All of it",
            http_client=client,
            auth={"type": "bearer", "config": {"token": "abcd"}},
        )
        moved["collections"].append(second)
        move(shell.using(TENANT="from-env"), moved, http_client=top)
        for collection in ("things", "more"):
            ok(admin.call(f"/apis/{domain}/{collection}/t/list"))
    names = "X-Level", "X-Tenant", "Cookie", "User-Agent", "Authorization"
    sent = [[upstream.received[0].headers[name] for name in names] for upstream in (api, other)]
    everywhere = ["region=eu", "old/1", "Bearer abcd"]
    assert sent == [["spec", "from-env", *everywhere], ["collection", "plain", *everywhere]]
    settings = ok(admin.get(f"/admin/specs/{domain}"))["settings"]
    assert settings["timeout"] == 90 and "from-env" not in json.dumps(settings)
    assert {node["description"] for node in shell.json("ls", domain)} == {"Test API"}


def test_a_proxy_comes_over_with_its_login_as_it_is_written(shell, admin, api, domain):
    shell.write_api("things.json", ONE)
    proxy = f"http_client:\n  proxy: {{url: {api.url}, username: no, password: 0123}}\n"
    with Api() as behind:
        shell.run(
            "import-swag2mcp", shell.write("c.yaml", proxy + yaml.safe_dump({"specs": [spec(domain, behind.url)]}))
        )
        ok(admin.call(f"/apis/{domain}/things/t/list"))
    assert api.targets == [f"{behind.url}/things"]
    assert api.received[0].headers["Proxy-Authorization"] == "Basic " + b64encode(b"no:0123").decode()


def test_whatever_is_left_behind_is_named_and_the_rest_still_moves(shell, admin, api, domain):
    unset = spec(domain, api.url, tags=["a"], auth={"type": "bearer", "config": {"token": "$(NOT_SET)"}})
    unset["collections"] = [{"location": "absent.json"}, {"location": "things.json", "base_mock_url": "x"}]
    off = spec(f"{domain}-off", api.url, disable=True, auth={"type": "script", "config": {"domain": "x"}})
    outcome = move(shell, unset, off, mcp={"addr": ":8080"}, http_client={"random": True}, status=1)
    assert {note["setting"] for note in outcome["notCarriedOver"]} == {
        "mcp",
        "http_client.random",
        f"specs[{domain}].tags",
        f"specs[{domain}].auth",
        f"specs[{domain}].collections[1].base_mock_url",
        f"specs[{domain}-off].auth",
    }
    assert [failure["setting"] for failure in outcome["failures"]] == ["absent.json"]
    assert f"{domain}-auth" in refused(admin.call(f"/apis/{domain}/things/t/list"), 503, "unavailable")
    refused(admin.call(f"/apis/{domain}-off/things/t/list"), 404, "not_found")


def test_importing_again_follows_a_new_base_url(shell, admin, api, domain):
    auth = {"type": "bearer", "config": {"token": "abcd"}}
    with Api() as earlier:
        move(shell, spec(domain, earlier.url, auth=auth, disable=True))
    move(shell, spec(domain, api.url, auth=auth))
    ok(admin.call(f"/apis/{domain}/things/t/list"))
    assert api.received[0].headers["Authorization"] == "Bearer abcd"


def test_another_kind_of_file_is_refused(shell):
    assert "not a swag2mcp configuration" in shell.error("import-swag2mcp", shell.write("c.yaml", document(ONE)))
