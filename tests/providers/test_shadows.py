"""A path parameter must not spell the path of an endpoint that its caller may not use."""

import pytest

from tests.support.server import ok, refused, scope

USERS = {
    "GET /users/{id}": {"operationId": "getUser", "tags": ["users"]},
    "GET /users/export": {"operationId": "exportUsers", "tags": ["users"]},
    "GET /users/{id}/wages": {"operationId": "getWages", "tags": ["users"]},
    "GET /users/me": {"operationId": "getMe", "tags": ["users"]},
    "DELETE /users/{id}": {"operationId": "deleteUser", "tags": ["users"]},
}


@pytest.fixture
def users(upload):
    return upload(USERS)


def denying(admin, users, *labels):
    return admin.holder(scope("apis/**"), *(scope(users.tools[label], effect="deny") for label in labels))


def test_a_value_that_spells_a_denied_endpoint_is_refused(admin, api, users):
    agent = denying(admin, users, "GET /users/export", "GET /users/{id}/wages")
    for value in ("export", "Export", "export.json", "export;v=1", "export/", "7/wages"):
        refused(agent.call(users.tools["GET /users/{id}"], id=value), 404, "not_found")
    assert api.received == []


def test_other_values_and_other_methods_go_out(admin, api, users):
    agent = denying(admin, users, "GET /users/export")
    for value in ("7", "exporter", "me"):
        ok(agent.call(users.tools["GET /users/{id}"], id=value))
    ok(agent.call(users.tools["DELETE /users/{id}"], id="export"))
    ok(admin.call(users.tools["GET /users/{id}"], id="export"))
    assert api.targets == ["/users/7", "/users/exporter", "/users/me", "/users/export", "/users/export"]


def test_a_denied_template_does_not_block_an_allowed_literal(admin, users):
    ok(denying(admin, users, "GET /users/{id}").call(users.tools["GET /users/me"]))


def test_a_hidden_endpoint_and_one_of_another_collection_count_too(admin, api, upload, users):
    backups = upload({"GET /users/backup": {}}, name="more.json")
    agent = admin.holder(scope(f"{users.path}/**"))
    admin.configure(users.domain, virtualize={"hide": ["export_users"]})
    for value in ("export", "backup"):
        refused(agent.call(users.tools["GET /users/{id}"], id=value), 404, "not_found")
    ok(admin.call(backups.tools["GET /users/backup"]))
    assert api.targets == ["/users/backup"]
