import time

import httpx
import pytest

from tests.support.api import Answer, Api, json_content
from tests.support.server import eventually, ok, scope
from tests.support.steps import CREDENTIAL, audit, bind_credential

ACCEPTED = {"description": "accepted", **json_content({"type": "object", "properties": {"state": {"const": "queued"}}})}
JOBS = {
    "POST /exports": {"tags": ["exports"], "responses": {"202": ACCEPTED}},
    "GET /jobs/{id}": {"tags": ["jobs"]},
}


@pytest.fixture
def export(upload):
    return upload(JOBS).tools["POST /exports"]


def job(*polls, headers=None):
    """Accepts a POST, then gives these answers in turn, and the last one from then on."""
    left = list(polls)

    def answer(request):
        if request.method == "POST":
            return Answer({"state": "queued"}, 202, headers or {"Location": "/jobs/1"})
        return left.pop(0) if len(left) > 1 else left[0]

    return answer


def sent(api):
    return [f"{request.method} {request.target}" for request in api.received]


@pytest.mark.parametrize(
    "unfinished",
    [Answer({}, 202), Answer({"status": "InProgress"}), Answer({"done": False}), Answer({}, 503)],
    ids=["202", "status", "done", "outage"],
)
def test_a_job_is_polled_until_it_is_done(admin, api, export, domain, unfinished):
    bind_credential(admin, domain)
    api.answer = job(unfinished, Answer({"rows": 12}))
    assert ok(admin.call(export, {"~wait": 30, "~select": "rows"})) == 12
    assert sent(api) == ["POST /exports", "GET /jobs/1", "GET /jobs/1"]
    assert api.received[-1].headers["Authorization"] == f"Bearer {CREDENTIAL}"


def test_the_result_is_read_where_the_job_says(admin, api, export):
    api.answer = job(Answer({}, 303, {"Location": "/files/1"}), Answer({"rows": 12}))
    assert admin.catalog("invoke", toolPath=export, wait=30)["body"] == {"rows": 12}
    assert sent(api)[-1] == "GET /files/1"


@pytest.mark.parametrize(("status", "last"), [("Succeeded", "GET /files/1"), ("Failed", "GET /jobs/1")])
def test_an_operation_location_is_polled_before_the_location(admin, api, export, status, last):
    api.answer = job(Answer({"status": status}), headers={"Operation-Location": "/jobs/1", "Location": "/files/1"})
    assert ok(admin.call(export, {"~wait": 30})) == {"status": status}
    assert sent(api)[-1] == last


def test_retry_after_is_heeded_and_next_never_repeats_the_write(admin, api, export):
    api.answer = job(Answer({"rows": 12}), headers={"Location": "/jobs/1", "Retry-After": "2"})
    started = time.monotonic()
    first = admin.catalog("invoke", toolPath=export, wait=0.5)
    assert (first["statusCode"], first["body"]["body"], sent(api)) == (202, {"state": "queued"}, ["POST /exports"])
    assert admin.catalog("invoke", toolPath=export, next=first["body"]["next"], wait=30)["body"] == {"rows": 12}
    assert sent(api) == ["POST /exports", "GET /jobs/1"] and time.monotonic() - started >= 2


def test_a_selection_does_not_hide_that_a_job_is_still_running(admin, api, export):
    api.answer = job(Answer({"rows": 12}), headers={"Location": "/jobs/1", "Retry-After": "60"})
    response = admin.call(export, {"~wait": 0, "~select": "rows"})
    handle = response.headers["x-specbridge-next"]
    assert ok(response) == {"status": 202, "body": {"state": "queued"}, "next": handle}
    assert "x-specbridge-notice" not in response.headers
    assert ok(admin.call(export, {"~wait": 0, "~select": "body.state"})) == "queued"


def test_a_poll_that_fails_says_that_the_request_was_accepted(admin, api, export):
    api.answer = job(Answer({"why": "gone"}, 404))
    response = admin.call(export, {"~wait": 30})
    result = ok(response)
    assert response.headers["x-upstream-status"] == "202" and result["body"] == {"state": "queued"}
    assert result["error"]["upstream"]["status"] == 404 and not result["error"]["retryable"] and result["next"]


def test_a_reply_that_is_final_or_has_no_location_is_returned(admin, api, export):
    api.answer = Answer({"id": 1}, 201, {"Location": "/jobs/1"})
    assert ok(admin.call(export, {"~wait": 30})) == {"id": 1}
    api.answer = Answer({"id": 1}, 202)
    assert "no Location" in admin.call(export, {"~wait": 30}).headers["x-specbridge-notice"]
    assert sent(api) == ["POST /exports"] * 2


def test_a_location_stays_on_the_origin_and_within_the_callers_rights(admin, api, export):
    with Api() as other:
        api.answer = job(Answer({}), headers={"Location": f"{other.url}/exports"})
        assert ok(admin.call(export, {"~wait": 30}))["error"]["reason"] == "not_followed" and not other.received
    api.answer = job(Answer({}))
    assert ok(admin.holder(scope(export[1:])).call(export, {"~wait": 30}))["error"]["reason"] == "not_followed"
    assert sent(api) == ["POST /exports"] * 2


def test_polling_ends_when_the_caller_leaves(admin, api, export, domain):
    api.answer, agent = job(Answer({}, 202)), admin.holder(scope(f"apis/{domain}/**"))
    with pytest.raises(httpx.ReadTimeout):
        agent.post(export, json={"~wait": 200}, timeout=1)
    [whole] = eventually(lambda: [record for record in audit(admin, keyId=agent.key_id) if "parentId" not in record])
    assert whole["outcome"] == "cancelled"


def test_a_mock_job_is_done_at_once(admin, api, export, domain):
    admin.configure(domain, mock=True)
    assert admin.catalog("invoke", toolPath=export, wait=30)["statusCode"] == 200 and not api.received
    assert list(admin.catalog("inspect", toolPath=export)["controls"]) == ["wait", "next", "timeout"]


def test_a_call_can_have_more_or_less_time(admin, api, export, domain):
    def slow(_):
        time.sleep(0.6)
        return Answer({"rows": 12})

    api.answer = slow
    assert admin.call(export, {"~timeout": 0.1}).status_code == 503
    admin.configure(domain, timeout=0.1)
    assert admin.call(export).status_code == 503
    assert ok(admin.call(export, {"~timeout": 20})) == {"rows": 12}
