import pytest

from app.core.errors import BridgeError
from app.core.upstream_settings import Binding
from app.upstream.forecast import forecast
from app.upstream.net.addresses import AllowedHosts
from app.upstream.routing import base_origins, check_settings, pin_binding, plan_route
from ingest.model import Operation, SecurityScheme
from ingest.rows import Usage
from tests.upstream.lab import outline_of, pinned, route_to, settings_of

API = "https://api.example"
OAUTH = {"type": "oauth2", "tokenUrls": {"clientCredentials": "https://login.example/token"}}


@pytest.mark.parametrize(
    ("servers", "own", "settings", "source", "expected"),
    [
        ([f"{API}/v1/"], [], {}, None, f"{API}/v1"),
        ([f"{API}/v1"], ["https://files.example"], {}, None, "https://files.example"),
        ([f"{API}/v1"], ["https://files.example"], {"baseUrl": "http://ours:81/x/"}, None, "http://ours:81/x"),
        ([], [], {"baseUrl": "http://ours/x/?v=a/"}, None, "http://ours/x?v=a/"),
        (["/v1", "wss://a.example", "https://{tenant}.example", "https://", API], [], {}, None, API),
        (["//api.example/v 1"], [], {}, None, f"{API}/v%201"),
        (["https://user:password@api.example"], [], {}, None, API),
        ([f"{API}/v1"], [], {"servers": {f"{API}:443/": "http://ours/gateway/"}}, None, "http://ours/gateway/v1"),
        ([f"{API}/v1"], [], {"servers": {"https://other.example": "http://ours"}}, None, f"{API}/v1"),
        ([], [], {}, "http://ours/v3/api-docs?x=1", "http://ours"),
        (["/v1"], [], {}, None, None),
        ([], [], {}, None, None),
    ],
)
def test_the_base_url_is_the_admins_or_the_first_usable_server(servers, own, settings, source, expected):
    route = plan_route(Operation("GET", "/", servers=own), outline_of(*servers), settings_of(**settings), source)
    assert route.base_url == expected


def test_only_origins_that_an_admin_named_are_trusted():
    outline = outline_of(API, oauth=OAUTH)
    auth = {"oauth": {"secret": "s"}, "default": {"secret": "s", "issuer": "http://idp/realm"}}
    settings = pinned(outline, servers={"https://old.example": "http://ours"}, auth=auth)
    route = plan_route(Operation("GET", "/"), outline, settings, "http://docs/openapi.json")
    assert route.trusted == {"http://ours", "http://idp", "http://docs"}


def test_base_origins_cover_every_operation():
    usage = Usage(servers={f"{API}/v1": 5, f"{API}/v2": 1, "https://files.example": 1, "": 1})
    assert base_origins(outline_of(), usage, settings_of(), None) == [API, "https://files.example"]
    assert base_origins(outline_of(), usage, settings_of(baseUrl="http://ours/x"), None) == ["http://ours"]


def test_pinning_fills_in_only_what_is_missing():
    scheme = SecurityScheme("oauth2", token_urls={"password": "https://login.example/t"}, refresh_url="/refresh")
    binding = pin_binding(Binding(secret="s"), scheme, [API])
    assert (binding.origins, binding.token_origins) == ([API], ["https://login.example"])
    moved = SecurityScheme("oauth2", token_urls={"password": "https://elsewhere.example/t"})
    assert pin_binding(binding, moved, ["https://elsewhere.example"]) == binding


@pytest.mark.parametrize(
    ("security", "bound", "expected"),
    [
        ([{"a": [], "b": []}, {"c": []}], "a b c", ["a", "b"]),
        ([{"a": [], "b": []}, {"c": []}], "a c default", ["c"]),
        ([{"a": [], "b": []}], "a", []),
        ([{"a": [], "b": []}], "a default", ["default"]),
        ([{}, {"a": []}], "a", ["a"]),
        ([], "a default", []),
        (None, "a default", ["default"]),
        (None, "a", []),
    ],
)
def test_the_first_wholly_bound_alternative_is_chosen(security, bound, expected):
    route = route_to(API, security=security, auth={name: {"secret": "s"} for name in bound.split()})
    assert [credential.label for credential in route.credentials("agent")] == expected


def test_an_alternative_that_is_bound_for_one_key_is_passed_over_for_others():
    route = route_to(API, security=[{"a": []}, {"b": []}], auth={"a": {"keys": {"ann": "s"}}, "b": {"secret": "s"}})
    assert [route.credentials(key)[0].label for key in ("ann", "bob")] == ["a", "b"]


def test_a_client_certificate_meets_a_mutual_tls_scheme():
    spec = {
        "schemes": {"tls": {"type": "mutualTLS"}},
        "security": [{"tls": [], "a": []}],
        "auth": {"a": {"secret": "s"}},
    }
    assert route_to(API, **spec).credentials("agent") == []
    assert len(route_to(API, network={"clientCertificate": "c"}, **spec).credentials("agent")) == 1


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"baseUrl": "api.example"}, "baseUrl"),
        ({"baseUrl": "file:///etc"}, "baseUrl"),
        ({"baseUrl": "http://a:99999"}, "baseUrl"),
        ({"baseUrl": "http://a b/"}, "baseUrl"),
        ({"baseUrl": "https://me:hunter2@api.example"}, "baseUrl"),
        ({"servers": {f"{API}/v1": "http://ours"}}, "servers"),
        ({"servers": {API: "ours"}}, "servers"),
        ({"headers": {"X Y": "1"}}, "headers"),
        ({"headers": {"X-A": "hunter2\r\nX-B: 1"}}, "headers.X-A"),
        ({"headers": {"Host": "other.example"}}, "Host"),
        ({"cookies": {"a": "hunter2; admin=1"}}, "cookies.a"),
        ({"timeout": 0}, "timeout"),
        ({"timeout": float("nan")}, "timeout"),
        ({"auth": {"a": {}}}, "secret"),
        ({"auth": {"a": {"secret": "s", "origins": [f"{API}/v1"]}}}, "auth.a.origins"),
        ({"auth": {"a": {"secret": "s", "tokenUrl": "/token"}}}, "auth.a.tokenUrl"),
        ({"auth": {"a": {"secret": "s", "type": "basic", "issuer": API}}}, "issuer"),
        ({"auth": {"a": {"secret": "s", "name": "X\nY"}}}, "auth.a.name"),
        ({"auth": {"a": {"secret": "s", "prefix": "a\n"}}}, "auth.a.prefix"),
        ({"auth": {"default": {"secret": "s", "type": "apiKey"}}}, "name"),
        ({"auth": {"default": {"secret": "s", "type": "oauth2"}}}, "tokenUrl"),
        ({"network": {"proxy": "http://me:hunter2@proxy:3128"}}, "network.proxy"),
        ({"network": {"proxy": "socks5://proxy:1080"}}, "network.proxy"),
        ({"network": {"proxySecret": "s"}}, "network.proxy"),
        ({"network": {"ca": "/etc/ca.pem"}}, "network.ca"),
        ({"network": {"ca": "é"}}, "network.ca"),
    ],
)
def test_unworkable_settings_are_refused_by_name_without_quoting_values(settings, named):
    with pytest.raises(BridgeError) as caught:
        check_settings(settings_of(**settings))
    assert caught.value.body.code == "invalid_argument"
    assert named in str(caught.value)
    assert "hunter2" not in str(caught.value)


def warnings(server=API, allow="", requires=(), own_servers=0, token_url=None, **settings):
    oauth = {**OAUTH, "tokenUrls": {"password": token_url}} if token_url else OAUTH
    outline = outline_of(*filter(None, [server]), key={"type": "bearer"}, oauth=oauth)
    usage = Usage({server: 3}, own_servers, [(list(requires), 3)])
    problems = forecast(outline, usage, settings_of(**settings), None, AllowedHosts(allow), {"s"})
    return [problem.message for problem in problems]


BOUND = {"secret": "s", "origins": [API]}


@pytest.mark.parametrize(
    "case",
    [
        {},
        {"server": "", "baseUrl": "http://localhost:8000"},
        {"server": "http://10.0.0.5", "allow": "10.0.0.0/8"},
        {"requires": [["key"], []]},
        {"requires": [["key"], ["oauth"]], "auth": {"key": BOUND}},
        {"requires": [["key"]], "auth": {"default": BOUND}},
        {"auth": {"extra": {**BOUND, "always": True, "name": "X-Extra"}}},
    ],
)
def test_a_workable_spec_has_no_warnings(case):
    assert warnings(**case) == []


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ({"server": ""}, "no usable server for 3 operations. Set the spec's `baseUrl`"),
        ({"server": "http://localhost:8000"}, "add localhost to SPECBRIDGE_ALLOW_HOSTS"),
        ({"baseUrl": API, "own_servers": 1}, "operation-level servers of 1 operation."),
        ({"requires": [["key", "oauth"]], "auth": {"key": BOUND}}, "`auth.oauth.secret`"),
        ({"auth": {"default": {**BOUND, "keys": {"ann": "gone"}}}}, "`gone` is not stored"),
        ({"baseUrl": "http://ours", "auth": {"default": BOUND}}, "not bound to http://ours"),
        ({"network": {"clientCertificate": "s"}}, "`network.origins`"),
        ({"auth": {"keys": BOUND}}, "Did you mean `key`?"),
        ({"auth": {"key": BOUND}}, "No operation requires `key`"),
        ({"requires": [["oauth"]], "auth": {"oauth": BOUND}}, "`auth.oauth.tokenOrigins`"),
        (
            {
                "requires": [["oauth"]],
                "token_url": "http://10.0.0.5/token",
                "auth": {"oauth": {**BOUND, "tokenOrigins": ["http://10.0.0.5"]}},
            },
            "`auth.oauth.tokenUrl`",
        ),
    ],
)
def test_what_will_fail_is_one_warning_with_its_fix(case, expected):
    [warning] = warnings(**case)
    assert expected in warning


def advice(**schemes):
    usage = Usage({API: 1}, 0, [([[name] for name in schemes], 1)])
    [problem] = forecast(outline_of(API, **schemes), usage, settings_of(), None, AllowedHosts(), set())
    assert problem.reason == "no_credential"
    return problem


@pytest.mark.parametrize(
    ("description", "prefix"),
    [
        ('API tokens must be prepended with "token" followed by a space.', "token"),
        ('Token-based authentication with required prefix "Token"', "Token"),
        ("Send `Authorization: SSWS {api key}`.", "SSWS"),
        ("Enter 'Bearer' [space] and then your token.", "Bearer"),
        ('Format: "ApiKey <key>"', "ApiKey"),
        ("Use the `Bot ` prefix.", "Bot"),
        ('Use "Token <key>" or "Bearer <jwt>".', None),
        ('Keys have the prefix "sk_".', None),
        ('Do not add the "Bearer" prefix.', None),
        ('Your key, from "Settings".', None),
    ],
)
def test_the_advice_quotes_the_scheme_and_gives_the_prefix_that_it_names(description, prefix):
    key = {"type": "apiKey", "location": "header", "name": "Authorization", "description": description}
    problem = advice(basic={"type": "basic"}, query={"type": "apiKey", "location": "query", "name": "t"}, key=key)
    assert problem.details.items() >= {"scheme": "key", "field": "auth.key.secret", "description": description}.items()
    assert problem.details.get("prefix") == prefix
    assert description in problem.message


def test_the_advice_names_a_scheme_that_is_not_supported():
    assert "NTLM, which is not supported" in advice(windows={"type": "unsupported", "declared": "ntlm"}).message
