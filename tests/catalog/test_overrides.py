from app.catalog.overrides import without_heeded
from app.core.spec_settings import Override, SpecSettings
from tests.ingest.builders import openapi, operation, rows


def test_a_suggestion_stays_until_each_of_its_endpoints_has_an_effect():
    paths = ["/a/search", "/b/search"]
    problems = rows(openapi({path: {"post": operation()} for path in paths})).problems

    def left(key):
        return without_heeded(problems, SpecSettings(overrides={key: Override(effect="read")}))

    assert (len(left("POST /a/*")), left("POST */search")) == (1, [])
