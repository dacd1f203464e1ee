import pytest

from tests.ingest.builders import openapi, postman, read

GATEWAY = "https://a1.execute-api.eu-west-1.amazonaws.com/dev"
SIGNED_KEY = {"type": "apiKey", "in": "header", "name": "Authorization", "x-amazon-apigateway-authtype": "awsSigv4"}


def of_openapi(scheme, server="https://a.example"):
    document = openapi(servers=[{"url": server}], components={"securitySchemes": {"main": scheme}})
    return read(document).outline.security_schemes["main"]


def of_postman(kind, **settings):
    item = {"request": {"url": "https://a.example/a", "auth": {"type": kind, kind: settings}}}
    (scheme,) = read(postman(item)).outline.security_schemes.values()
    return scheme


@pytest.mark.parametrize(
    ("scheme", "declared"),
    [
        ({"type": "http", "scheme": "NTLM"}, "ntlm"),
        ({"type": "http", "scheme": "Negotiate"}, "negotiate"),
        ({"type": "http", "scheme": "OAuth"}, "oauth1"),
        ({"type": "oauth1"}, "oauth1"),
        ({"type": "http", "scheme": "AWS4-HMAC-SHA256"}, "awsSigV4"),
        (SIGNED_KEY, "awsSigV4"),
    ],
)
def test_a_scheme_that_is_not_built_in_keeps_its_name(scheme, declared):
    found = of_openapi(scheme | {"description": "Ask us."})
    assert (found.type, found.declared, found.description) == ("unsupported", declared, "Ask us.")


@pytest.mark.parametrize("kind", ["ntlm", "oauth1", "hawk", "edgegrid"])
def test_so_does_one_of_postman(kind):
    assert (of_postman(kind).type, of_postman(kind).declared) == ("unsupported", kind)


def test_sigv4_has_the_region_and_service_that_the_document_gives():
    schemes = of_openapi(SIGNED_KEY, GATEWAY), of_postman("awsv4", region="{{region}}", service="s3")
    assert [(each.declared, each.region, each.service) for each in schemes] == [
        ("awsSigV4", "eu-west-1", "execute-api"),
        ("awsSigV4", None, "s3"),
    ]


def test_a_gateway_authorizer_is_still_an_api_key():
    assert of_openapi(SIGNED_KEY | {"x-amazon-apigateway-authtype": "custom"}).type == "apiKey"
