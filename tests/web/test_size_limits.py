import re

import pytest

from benchmarks.harness.excesses import EXCESSES, beside_other_calls, capped_service
from tests.support.server import refused


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    with capped_service(tmp_path_factory.mktemp("capped") / "home") as server:
        yield server


@pytest.mark.parametrize("name", EXCESSES)
def test_an_excess_is_refused_by_its_setting_while_other_calls_go_on(capped, name):
    send, setting, value = EXCESSES[name]
    response, others = beside_other_calls(capped, send)
    expected = (503, "unavailable") if "reply" in name else (400, "invalid_argument")
    assert re.search(rf"{setting}( is |=){value}\b", refused(response, *expected))
    assert {other.status_code for other in others} == {200}
    refused(capped.admin.get("/admin/specs/refused"), 404, "not_found")
