import threading

import pytest

from tests.support.api import PETS, Answer, Api, document
from tests.support.server import eventually, ok, refused

SPLIT = document({"GET /toys": {}})
SPLIT["paths"]["/pets"] = {"$ref": "pets.json"}


@pytest.fixture
def site():
    """Serves `site.files` by path. A number is a status."""
    with Api() as served:
        served.files = {"/api.json": document(PETS)}

        def answer(request):
            found = served.files.get(request.target, 404)
            return Answer({}, found) if isinstance(found, int) else Answer(found)

        served.answer = answer
        yield served


def add(admin, domain, site):
    return ok(admin.upload(b"", domain=domain, name="api", url=f"{site.url}/api.json"))


def state(admin, domain):
    return ok(admin.get(f"/admin/specs/{domain}/api"))


def test_a_refresh_of_the_same_bytes_changes_nothing_but_the_time_of_the_check(admin, domain, site):
    add(admin, domain, site)
    before = state(admin, domain)
    page = ok(admin.call("/~search", query="pets", opts={"limit": 1}))
    assert ok(admin.post(f"/admin/specs/{domain}/api/refresh"))["revision"] == 1
    after = state(admin, domain)
    assert after["updatedAt"] == before["updatedAt"] and after["checkedAt"] > before["checkedAt"]
    ok(admin.call("/~search", query="pets", opts={"limit": 1, "cursor": page["cursor"]}))


@pytest.mark.parametrize("status", [401, 404])
def test_a_refresh_that_loses_a_referenced_file_keeps_the_last_revision(admin, domain, site, status):
    site.files = {"/api.json": SPLIT, "/pets.json": {"get": {"responses": {}}}}
    assert add(admin, domain, site)["countMethods"] == 2
    site.files["/pets.json"] = status
    assert "pets.json" in admin.post(f"/admin/specs/{domain}/api/refresh").json()["message"]
    kept = state(admin, domain)
    assert (kept["revision"], kept["countMethods"]) == (1, 2) and str(status) in kept["refreshError"]

    # An upload accepts the loss, and later refreshes then do too.
    assert add(admin, domain, site)["countMethods"] == 1
    assert ok(admin.post(f"/admin/specs/{domain}/api/refresh"))["revision"] == 2
    assert "refreshError" not in state(admin, domain)


@pytest.mark.parametrize(("content", "reason"), [(b"<!DOCTYPE html><p>Sign in</p>", "html_page"), (b"", "empty_file")])
def test_a_page_or_nothing_in_place_of_a_referenced_file_fails_a_refresh(admin, domain, site, content, reason):
    site.files = {"/api.json": SPLIT, "/pets.json": {"get": {"responses": {}}}}
    add(admin, domain, site)
    site.files["/pets.json"] = content
    assert admin.post(f"/admin/specs/{domain}/api/refresh").json()["reason"] == reason
    kept = state(admin, domain)
    assert (kept["revision"], kept["countMethods"]) == (1, 2) and "pets.json" in kept["refreshError"]

    assert add(admin, domain, site)["countMethods"] == 1
    assert ok(admin.post(f"/admin/specs/{domain}/api/refresh"))["revision"] == 2


def test_a_rollback_brings_back_the_url_and_the_trust_in_its_server(admin, domain, site):
    site.files = {"/api.json": document(PETS, servers=[{"url": "/"}]), "/pets": []}
    tool = admin.tools(add(admin, domain, site))["GET /pets"]
    ok(admin.upload(document({"GET /toys": {}}), domain=domain, name="api"))
    ok(admin.post(f"/admin/specs/{domain}/api/rollback"))
    assert state(admin, domain)["url"] == f"{site.url}/api.json"
    assert ok(admin.call(tool)) == []


def test_a_rollback_leaves_the_failure_of_the_last_refresh(admin, domain, site):
    add(admin, domain, site)
    site.files["/api.json"] = document({"GET /toys": {}})
    ok(admin.post(f"/admin/specs/{domain}/api/refresh"))
    site.files["/api.json"] = 500
    refused(admin.post(f"/admin/specs/{domain}/api/refresh"), 503, "unavailable")
    ok(admin.post(f"/admin/specs/{domain}/api/rollback"))
    assert "500" in state(admin, domain)["refreshError"]


def test_a_server_that_hangs_delays_no_other_scheduled_refresh(admin, domain, site):
    released = threading.Event()
    with Api() as slow:
        slow.answer = Answer(document(PETS))
        add(admin, f"a-{domain}", slow)
        add(admin, domain, site)
        slow.answer = lambda _: released.wait(60) and Answer(document(PETS))
        try:
            admin.configure(f"a-{domain}", refresh=1)
            eventually(lambda: len(slow.received) == 2)
            site.files["/api.json"] = document({"GET /toys": {}})
            admin.configure(domain, refresh=1)
            eventually(lambda: state(admin, domain)["revision"] == 2)
            assert len(slow.received) == 2
        finally:
            for each in (f"a-{domain}", domain):
                ok(admin.delete(f"/admin/specs/{each}"))
            released.set()
