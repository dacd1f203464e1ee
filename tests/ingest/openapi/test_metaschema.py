import pytest

from tests.ingest.builders import messages, openapi, operation, read, swagger, taking


def with_scheme(**declared):
    return swagger({"/a": {"get": operation()}}, securityDefinitions={"key": declared})


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        (
            taking({"name": "a", "in": "url", "type": "string"}, build=swagger),
            '"url" is not one of "body", "header", "formData", "query", "path".',
        ),
        (with_scheme(type="bearer"), '"bearer" is not one of "basic", "apiKey", "oauth2".'),
        (
            with_scheme(type="oauth2", flow="clientCredentials", tokenUrl="https://auth.example/token", scopes={}),
            '"clientCredentials" is not one of "implicit", "password", "application", "accessCode".',
        ),
        (
            openapi({"/a": {"get": operation()}}, components={"securitySchemes": {"key": {"type": "bearer"}}}),
            '"bearer" is not one of "apiKey", "http", "oauth2", "openIdConnect".',
        ),
    ],
)
def test_an_unknown_kind_is_told_every_kind_there_is(document, expected):
    assert expected in messages(read(document))


def test_a_kind_that_only_another_alternative_allows_is_told_its_own_choices():
    found = messages(read(taking({"name": "a", "in": "header", "type": "file"}, build=swagger)))
    assert '"file" is not one of "string"' in found
