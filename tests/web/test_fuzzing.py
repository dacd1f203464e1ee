"""Whatever arrives, the answer is a result or the error envelope, and never a 500."""

import http.client
import json
from urllib.parse import quote

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

from app.core.spec_settings import SpecSettings
from app.tools.modules import MODULES
from tests.support.api import PETS, document
from tests.support.hosted import Hosted
from tests.support.server import ok

seeded = settings(
    derandomize=True, database=None, deadline=None, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
)

WORDS = ["apis", "pets", "get_pet", "catalog", "system", "sk", "admin", "specs", "ui", "..", ".", "", "%", "%2f", "%00"]
WORDS += ["~help", "~tree", "~describe", "~feedback", "~search", "~register", "~", "%ff", "%E5%A4%A9", "*", "**"]
TEXT = st.text(max_size=20) | st.sampled_from(["\0", "0" * 32, "c1", "cffffffffffff", "*", "/", "9" * 400])
NUMBERS = st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.sampled_from([2**31, 2**63, 10**400])
VALUES = st.recursive(
    st.none() | st.booleans() | NUMBERS | TEXT,
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(TEXT | st.sampled_from(["limit", "cursor"]), inner, max_size=2)
    ),
    max_leaves=4,
)


@pytest.fixture
def admin(tmp_path, database_url):
    """A service of its own, since these tests change and delete at random. Its one spec is a mock."""
    with Hosted(tmp_path / "home", database_url=database_url) as server:
        restore(server.admin)
        yield server.admin


def restore(admin):
    ok(admin.upload(document(PETS), domain="pets"))
    admin.configure("pets", mock=True)


def assert_sound(status, body):
    assert status != 500, body
    if status != 200:
        assert {"code", "message", "retryable"} <= json.loads(body).keys()


def test_schemathesis_finds_no_fault_in_the_admin_routes(admin):
    description = schemathesis.openapi.from_dict(ok(admin.get("/admin/openapi.json")))
    operations = [result.ok() for result in description.get_all_operations()]
    assert len(operations) >= 15
    checks = [not_a_server_error, status_code_conformance, response_schema_conformance]
    for operation in operations:
        cases = st.one_of(operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode)

        @settings(seeded, max_examples=12)
        @given(cases, st.booleans())
        def check(case, on_real_spec):
            # A made-up URL could name a real host.
            for fields in (case.query, case.body):
                if isinstance(fields, dict):
                    fields.pop("url", None)
            if on_real_spec and case.path_parameters:
                case.path_parameters = dict.fromkeys(case.path_parameters, "pets")
            case.call_and_validate(base_url=admin.url, headers={"authorization": f"Bearer {admin.key}"}, checks=checks)

        check()
        restore(admin)


def test_any_path_and_any_arguments_get_a_sound_answer(admin):
    @settings(seeded, max_examples=400)
    @given(st.sampled_from(["GET", "POST", "DELETE"]), st.lists(st.sampled_from(WORDS) | TEXT.map(quote), max_size=7))
    def any_path(method, segments):
        # http.client sends the path as it is, where httpx would tidy it.
        connection = http.client.HTTPConnection(admin.base_url.host, admin.base_url.port)
        connection.request(method, "/" + "/".join(segments), headers={"authorization": f"Bearer {admin.key}"})
        response = connection.getresponse()
        assert_sound(response.status, response.read())
        connection.close()

    fields = {
        ("POST", f"/{tool.path}"): list(tool.input_schema["properties"])
        for module in MODULES.values()
        for tool in module.tools.values()
    }
    fields["POST", "/~search"] = ["query", "opts"]
    fields["POST", "/apis/pets/pets/pets/create_pet"] = ["body", "~select", "~dry_run"]
    fields["POST", "/apis/pets/pets/pets/~feedback"] = ["title", "detail"]
    fields["PATCH", "/admin/specs/pets/pets"] = [n for n in SpecSettings.__struct_encode_fields__ if n != "mock"]

    @settings(seeded, max_examples=800)
    @given(st.sampled_from(sorted(fields)), st.data())
    def any_arguments(route, data):
        arguments = data.draw(st.dictionaries(st.sampled_from(fields[route] or ["x"]), TEXT | VALUES, max_size=3))
        response = admin.request(*route, content=json.dumps(arguments))
        assert_sound(response.status_code, response.content)

    any_arguments()
    any_path()
