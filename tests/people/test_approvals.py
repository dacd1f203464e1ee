import hmac
import json
import time
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.api import PETS, Answer, Api, document
from tests.support.hosted import Hosted
from tests.support.people import App, on, public_site, reason
from tests.support.server import eventually, ok, scope
from tests.support.steps import audit, bind_credential
from tests.support.stores import Shelf

HELD = (403, "approval_required")


def careful(domain, *effects):
    return [scope(f"apis/{domain}/**"), scope("**", "call", effect="approve", effects=effects or ["destructive"])]


def held(response):
    assert reason(response) == HELD, response.text
    return response.json()["approval"]["id"]


def decide(approver, approval_id, approve=True, **more):
    return approver.call("/system/approval/decide", id=approval_id, approve=approve, **more)


def add_pets(admin, domain, api):
    return admin.tools(ok(admin.upload(document(PETS), domain=domain, name="pets", baseUrl=api.url)))


@pytest.fixture
def agent(admin, domain):
    return admin.holder(*careful(domain))


@pytest.fixture
def remove(pets):
    return pets.tools["DELETE /pets/{petId}"]


def test_a_held_call_is_shown_approved_and_made_once(server, admin, agent, pets, remove, api, domain):
    bind_credential(admin, domain)
    ok(agent.call(pets.tools["GET /pets"]))
    request = ok(agent.call(remove, {"petId": "7", "~dry_run": True}))
    asked = agent.call(remove, petId="7").json()["approval"]
    assert asked.keys() == {"id", "url", "expiresAt"} and asked["url"] == f"{server.url}/ui#/approvals/{asked['id']}"
    again = {"petId": "7", "~approval": asked["id"]}
    assert held(agent.call(remove, petId="7")) == held(agent.call(remove, again)) == asked["id"]
    shown = ok(admin.call("/system/approval/list", status="pending"))["items"][0]
    assert shown == ok(admin.call("/system/approval/get", id=asked["id"]))
    assert (shown["request"], shown["owner"], shown["canDecide"]) == (request, "agent:test", True)
    assert "***" in json.dumps(shown["request"]["headers"])

    assert ok(decide(admin, asked["id"]))["status"] == "approved"
    assert "is approved" in agent.call(remove, petId="7").json()["message"] and len(api.received) == 1
    ok(agent.call(remove, again))
    assert reason(agent.call(remove, again)) == (409, "approval_used")
    assert [(each.method, each.target) for each in api.received[1:]] == [("DELETE", "/pets/7")]
    [record] = audit(admin, keyId=agent.key_id, tool=remove, outcome="ok")
    assert (record["approvedBy"], record["subject"]) == ("admin", asked["id"])
    assert held(agent.call(remove, petId="7")) != asked["id"]


def test_an_approval_is_for_one_caller_and_one_request(admin, agent, remove, api, domain):
    ok(decide(admin, approval := held(agent.call(remove, petId="7"))))
    again = {"petId": "7", "~approval": approval}
    twin = admin.holder(*careful(domain))
    for caller in (twin, App(agent.url).acting_for(agent), admin):
        assert reason(caller.call(remove, again)) == (404, "approval_unknown")
    assert twin.call("/system/approval/get", id=approval).status_code == 404
    assert ok(twin.call("/system/approval/list"))["items"] == []
    for change in ({"petId": "8"}, {"~wait": 1}):
        assert reason(agent.call(remove, again | change)) == (409, "approval_mismatch")
    admin.configure(f"{domain}/pets", baseUrl=f"{api.url}/production")
    assert reason(agent.call(remove, again)) == (409, "approval_mismatch")
    admin.configure(f"{domain}/pets", baseUrl=api.url)
    assert not api.received
    invoked = agent.catalog("invoke", toolPath=remove, parameters={"petId": "7"}, approval=approval, select="ok")
    assert invoked["body"] is True


def test_who_may_decide(admin, pets, remove, domain):
    agent = admin.holder(*careful(domain), scope("apis/**", "admin"))
    client = App(agent.url).acting_for(agent, {"admin": True})
    by_key, by_client = (held(each.call(remove, petId="7")) for each in (agent, client))
    for caller in (agent, client):
        assert reason(decide(caller, by_key)) == reason(decide(caller, by_client)) == (403, "own_approval")
    outsiders = [
        [scope("apis/**")],
        [scope("apis/elsewhere/**", "admin")],
        [scope("apis/**", "admin", effects=["read"])],
        [scope("apis/**", "admin"), scope("**/staff", "admin", effect="deny")],
    ]
    assert [decide(admin.holder(*scopes), by_key).status_code for scopes in outsiders] == [404] * 4
    ok(decide(admin.holder(scope(f"apis/{domain}/**", "admin")), by_key, False, note="Keep the old ones."))
    refusal = agent.call(remove, {"petId": "7", "~approval": by_key})
    assert reason(refusal) == (403, "approval_denied") and "Keep the old ones." in refusal.text
    assert reason(decide(admin, by_key)) == (409, "already_decided")
    ok(admin.call("/system/sk/delete", id=agent.key_id))
    assert ok(admin.call("/system/approval/get", id=by_client))["status"] == "expired"


def test_a_person_approves_their_clients_call_and_replicas_make_it_once(site, other, member, api, domain):
    remove = add_pets(site.admin, domain, api)["DELETE /pets/{petId}"]
    browser, colleague = member(*careful(domain)), member(*careful(domain))
    client, sibling = (App(site.url).acting_for(browser, {"admin": True}) for _ in range(2))
    approval = held(client.call(remove, petId="7"))
    assert [decide(each, approval).status_code for each in (client, sibling, colleague)] == [403, 404, 404]
    assert reason(decide(browser, held(browser.call(remove, petId="8")))) == (403, "own_approval")
    shown = ok(decide(browser, approval))
    assert (shown["client"], shown["person"], shown["decidedBy"]) == ("Notes", f"name-{browser.subject}", browser.owner)
    time.sleep(0.1)
    with ThreadPoolExecutor(8) as pool:
        replies = pool.map(
            lambda at: on(at, client).call(remove, {"petId": "7", "~approval": approval}), [site, other] * 4
        )
    assert sorted(each.status_code for each in replies) == [200, *[409] * 7] and api.targets == ["/pets/7"]


def test_an_approve_scope_grants_nothing_and_a_deny_wins(admin, remove, domain):
    holds = scope("apis/**", effect="approve")
    for scopes in ([holds], [scope("apis/**"), holds, scope("**/staff", "call", effect="deny")]):
        assert admin.holder(*scopes).call(remove, petId="7").status_code == 404
    by_other_tag = admin.holder(scope("apis/**"), scope("**/staff", "call", effect="approve"))
    assert reason(by_other_tag.call(remove, petId="7")) == HELD


def test_a_path_parameter_cannot_reach_a_held_endpoint(admin, upload, api):
    tools = upload({"POST /users/{id}": {}, "POST /users/purge": {"operationId": "purge"}}).tools
    agent = admin.holder(scope("apis/**"), scope(tools["POST /users/purge"], "call", effect="approve"))
    assert [agent.call(tools["POST /users/{id}"], id=each).status_code for each in ("7", "purge")] == [200, 404]


def test_one_approval_covers_a_calls_pages(admin, pets, api, domain):
    agent, tool = admin.holder(*careful(domain, "read")), pets.tools["GET /pets"]
    api.answer = lambda request: Answer(
        [len(api.received)], headers={"Link": f'</pets?page={len(api.received)}>; rel="next"'}
    )
    approval = held(agent.call(tool, {"~pages": 2}))
    assert ok(decide(admin, approval))["controls"] == {"pages": 2}
    result = ok(agent.call(tool, {"~pages": 2, "~approval": approval}))
    assert result["items"] == [1, 2] and reason(agent.call(tool, {"~next": result["next"]})) == HELD


def test_a_rate_limit_does_not_waste_an_approval(admin, pets, remove, domain):
    agent = admin.holder(*careful(domain), rateLimit="1/minute")
    ok(decide(admin, approval := held(agent.call(remove, petId="7"))))
    ok(agent.call(pets.tools["GET /pets"]))
    assert agent.call(remove, {"petId": "7", "~approval": approval}).status_code == 429
    assert ok(agent.call("/system/approval/get", id=approval))["status"] == "approved"


def test_system_tools_are_held_and_admin_routes_refused(admin, pets, domain):
    operator = admin.holder(scope("**", "read admin"), scope("**", "admin", effect="approve", effects=["write"]))
    secret = {"name": domain, "value": "never-shown"}
    shown = ok(decide(admin, approval := held(operator.call("/system/secret/set", secret))))
    assert shown["request"]["arguments"] == {"name": domain, "value": "***"}
    assert operator.call("/system/secret/set", secret | {"value": "other", "~approval": approval}).status_code == 409
    assert [operator.call("/system/secret/set", secret | {"~approval": approval}).status_code for _ in "12"] == [
        200,
        409,
    ]
    ok(operator.get(f"/admin/specs/{domain}"))
    assert operator.patch(f"/admin/specs/{domain}", json={"mock": True}).status_code == 404


def test_a_hold_on_storing_secrets_refuses_those_that_come_with_settings(admin, pets, domain):
    operator = admin.holder(scope("**", "read admin"), scope("system/secret/set", "admin", effect="approve"))
    assert reason(operator.call("/system/secret/set", name=domain, value="unapproved")) == HELD
    changes = {"auth": {"default": {"type": "bearer", "secret": domain}}, "~secrets": {domain: "unapproved"}}
    assert operator.patch(f"/admin/specs/{domain}", json=changes).status_code == 404
    ok(operator.patch(f"/admin/specs/{domain}", json={"mock": True}))


def test_an_approved_system_tool_is_not_refused_by_the_scope_that_held_it(admin, domain):
    Shelf.mounted(admin, domain)
    ok(admin.call(f"/{domain}/write", path="a", entry={"content": "text", "contentType": "text/plain"}))
    ok(admin.call("/system/registry/delete", path=domain))
    hold = scope("**", "admin", effect="approve", effects=["destructive"])

    def purge(operator):
        ok(decide(admin, approval := held(operator.call("/system/store/delete", path=domain))))
        return operator.call("/system/store/delete", {"path": domain, "~approval": approval})

    assert purge(admin.holder(scope("**", "admin"), hold, scope(domain, "admin", effect="deny"))).status_code == 404
    assert list(ok(purge(admin.holder(scope("**", "admin"), hold))).values()) == [1]


def test_a_used_approval_does_not_claim_that_a_failed_call_was_made(admin, agent, remove, api):
    api.answer = lambda _: Answer({}, 503)
    ok(decide(admin, approval := held(agent.call(remove, petId="7"))))
    first, second = (agent.call(remove, {"petId": "7", "~approval": approval}) for _ in range(2))
    assert not first.is_success and reason(second) == (409, "approval_used") and len(api.received) == 1
    assert "was made" not in second.text and "leave `~approval` out to ask again" in second.text


def test_a_script_stops_at_a_held_call_and_says_what_has_run(admin, agent, pets, remove, api):
    create = pets.tools["POST /pets"]
    code = f"await call({create!r}, {{'body': {{'name': 'Rex'}}}})\nawait call({remove!r}, {{'petId': '7'}})"
    failure = agent.call("/catalog/run", code=code).json()
    approval = failure["approval"]["id"]
    assert failure["details"]["cause"]["reason"] == "approval_required" and "already made" in failure["message"]
    assert [(c["tool"], c["outcome"], c.get("approval")) for c in failure["details"]["calls"]] == [
        (create, "ok", None),
        (remove, "permission_denied", approval),
    ]
    assert "already made" not in agent.call("/catalog/run", code=code.splitlines()[1]).json()["message"]
    ok(decide(admin, approval))
    agent.catalog("run", code=f"await call({remove!r}, {{'petId': '7', '~approval': {approval!r}}})")
    assert [each.method for each in api.received] == ["POST", "DELETE"]


def test_what_waits_is_bounded(admin, pets, domain):
    agent, create = admin.holder(*careful(domain, "write")), pets.tools["POST /pets"]
    assert reason(agent.call(create, body={"name": "x" * 300_000})) == (400, "approval_too_large")
    long = held(agent.call(create, body={"name": "x" * 5000}))
    assert "request" not in ok(agent.call("/system/approval/list"))["items"][0]
    assert "x" * 5000 in ok(agent.call("/system/approval/get", id=long))["request"]["body"]
    reasons = [reason(agent.call(create, body={"name": str(number)})) for number in range(100)]
    assert reasons == [*[HELD] * 99, (429, "too_many_approvals")]
    ok(admin.call("/system/sk/delete", id=agent.key_id))


def test_approvals_survive_a_restart_and_expire(home, database_url, api):
    with Hosted(home, database_url=database_url) as server:
        remove, agent = add_pets(server.admin, "zoo", api)["DELETE /pets/{petId}"], server.admin.holder(*careful("zoo"))
        approval = held(agent.call(remove, petId="7"))
    with Hosted(home, database_url=database_url) as server:
        agent = on(server, agent)
        ok(decide(server.admin, approval))
        ok(agent.call(remove, {"petId": "7", "~approval": approval}))
        with server.changed(approval_seconds=2):
            waiting, approved = (held(agent.call(remove, petId=each)) for each in "89")
        ok(decide(server.admin, approved))
        eventually(lambda: len(ok(agent.call("/system/approval/list", status="expired"))["items"]) == 2)
        assert reason(decide(server.admin, waiting)) == (409, "already_decided")
        assert reason(agent.call(remove, {"petId": "9", "~approval": approved})) == (409, "approval_expired")
    assert api.targets == ["/pets/7"]


def test_the_webhook_is_signed_and_tried_until_it_is_answered(home, database_url, api, monkeypatch):
    monkeypatch.setattr("app.people.webhook.RETRY_SECONDS", 0.5)
    signing = {"approval_webhook_secret": f"whsec_{b64encode(b'team-key').decode()}", "database_url": database_url}
    with Api() as chat, public_site(home, approval_webhook_url=f"{chat.url}/hook", **signing) as site:
        chat.answer = lambda _: Answer({}, 500 if len(chat.received) == 1 else 200)
        agent = site.admin.holder(*careful("zoo"), owner="<!channel>")
        approval = agent.call(add_pets(site.admin, "zoo", api)["DELETE /pets/{petId}"], petId="private").json()[
            "approval"
        ]
        eventually(lambda: len(chat.received) == 2)
    headers, body = chat.received[1].headers, chat.received[1].body
    signed = hmac.digest(b"team-key", f"{approval['id']}.{headers['webhook-timestamp']}.".encode() + body, "sha256")
    assert (headers["webhook-id"], headers["webhook-signature"]) == (approval["id"], f"v1,{b64encode(signed).decode()}")
    assert json.loads(body)["data"]["url"] == approval["url"] and b"private" not in body
    assert json.loads(body)["text"].startswith("&lt;!channel&gt; asks to call /apis/zoo/")
