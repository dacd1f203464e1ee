import pytest

from app.core.errors import BridgeError
from app.upstream.auth.checks import check_bindings, check_replacement
from tests.support.api import PETS, document
from tests.support.server import ok
from tests.upstream.lab import outline_of, settings_of

OUTLINE = outline_of(
    oauth={"type": "oauth2"},
    token={"type": "bearer"},
    basic={"type": "basic"},
    aws={"type": "unsupported", "declared": "awsSigV4"},
    windows={"type": "unsupported", "declared": "ntlm"},
)


def check(label, value):
    check_replacement("s", value, "shop", settings_of(auth={label: {"keys": {"ann": "s", "bob": "other"}}}), OUTLINE)


@pytest.mark.parametrize(
    ("label", "value"),
    [
        ("oauth", '{"clientId": "a", "clientSecret": "hunter2"'),
        ("oauth", '"clientId": "a", "clientSecret": "hunter2"}'),
        ("oauth", "{“clientId”: “a”, “clientSecret”: “hunter2”}"),
        ("oauth", "{'clientId': 'a', 'clientSecret': 'hunter2'}"),
        ("oauth", "{clientId: a, clientSecret: hunter2}"),
        ("oauth", '"{\\"clientId\\": \\"a\\", \\"clientSecret\\": \\"hunter2\\"}"'),
        ("oauth", '{"web": {"client_id": "a", "client_secret": "hunter2"}}'),
        ("oauth", "client_id=a&client_secret=hunter2"),
        ("oauth", '{"clientId": "a", "clientSecrt": "hunter2"}'),
        ("oauth", '{"id": "a", "clientSecret": "hunter2"}'),
        ("basic", '{"username": "a", "pasword": "hunter2"}'),
        ("basic", '{"username": "a" "password": "hunter2"}'),
        ("basic", "hunter2"),
        ("token", '{"clientId": "a", "clientSecret": "hunter2"}'),
        ("default", "hunter2\nhunter2"),
        ("aws", '{"accessKeyId": "hunter2"}'),
    ],
)
def test_a_secret_of_the_wrong_shape_is_refused_without_being_quoted(label, value):
    with pytest.raises(BridgeError) as caught:
        check(label, value)
    error = caught.value.body
    assert (error.code, error.reason, error.details["field"]) == (
        "invalid_argument",
        "secret_unusable",
        f"auth.{label}",
    )
    assert "hunter2" not in f"{error}"


@pytest.mark.parametrize(
    ("label", "value"),
    [
        ("oauth", '\ufeff {"client_id": "a", "client_secret": "b", "client_name": "c"}\r\n'),
        ("oauth", '{"clientId": "a", "refreshToken": "b"}'),
        ("oauth", "ready:token"),
        ("token", "{1F0E6B0A-7C1D-4E55-9A3B-0123456789AB}"),
        ("token", 'token="abc", user="ann"'),
        ("basic", 'ann:{"pass":word'),
        ("aws", "id:secret"),
        ("windows", "anything"),
        ("elsewhere", '{"clientId": "a"}'),
    ],
)
def test_a_secret_that_can_be_used_passes(label, value):
    assert check(label, value) is None


@pytest.mark.parametrize("network", [{"clientCertificate": "s"}, {"proxy": "http://proxy", "proxySecret": "s"}])
def test_the_networks_secrets_are_checked_too(network):
    check_bindings(settings_of(network=network), OUTLINE, {}.get)
    with pytest.raises(BridgeError, match="For `network"):
        check_bindings(settings_of(network=network), OUTLINE, {"s": "hunter2"}.get)


def test_the_service_refuses_such_a_binding(admin, api, domain):
    schemes = {"windows": {"type": "http", "scheme": "NTLM"}, "basic": {"type": "http", "scheme": "basic"}}
    ok(admin.upload(document(PETS, components={"securitySchemes": schemes}), domain=domain, baseUrl=api.url))
    ok(admin.call("/system/secret/set", {"name": domain, "value": "hunter2"}))

    def bind(label, **binding):
        return admin.patch(f"/admin/specs/{domain}", json={"auth": {label: {"secret": domain, **binding}}})

    assert (bind("windows").status_code, bind("windows").json()["reason"]) == (400, "scheme_unsupported")
    assert bind("basic").json()["reason"] == "secret_unusable"
    ok(bind("windows", type="bearer"))
