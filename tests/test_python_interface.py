"""What docs/python.md offers stays importable, and its examples run."""

import importlib
import re
from pathlib import Path

import pytest
from litestar.testing import TestClient
from multidict import CIMultiDict

from app.upstream.net.outgoing import Answer
from tests.support.hosted import Hosted
from tests.support.server import ok
from tests.support.steps import CREDENTIAL, add_pets, bind_credential

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs" / "python.md").read_text()
EXAMPLES = re.findall(r"```\w+\n(.*?)```", PAGE, re.DOTALL)
# Names are only ever added here.
OFFERED = {
    "app.settings": "Settings",
    "app.web.application": "create_app",
    "app.upstream.request": "build_request",
    "ingest.pipeline": "read_document read_upload ingest compare",
    "ingest.model": "Schema Schemas REF_PREFIX Effect Location Style Problem Parameter Encoding Body Link Response "
    "Security Operation SecurityScheme Outline Document",
    "ingest.rows": "MEGABYTE IngestError MissingFiles Limits Source Supplier Keywords TagRow EndpointRow Usage "
    "CollectionRows",
}


@pytest.mark.parametrize("module", OFFERED)
def test_offered_names_are_importable_and_listed(module):
    [row] = [line for line in PAGE.splitlines() if line.startswith(f"| `{module}` |")]
    assert set(re.findall(r"`(\w+)`", row)) == set(OFFERED[module].split())
    assert set(OFFERED[module].split()) <= set(vars(importlib.import_module(module)))


def test_the_request_example_prints_what_the_page_shows(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    exec(EXAMPLES[0], {})
    assert capsys.readouterr().out == EXAMPLES[1]


def test_the_application_example_serves(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    exec(EXAMPLES[2], made := {})
    with TestClient(made["application"]) as client:
        headers = {"authorization": "Bearer tbk_choose-a-long-secret", "accept": "application/json"}
        assert ok(client.post("/catalog/spec_list", headers=headers)) == {"specs": []}


def test_a_transport_stands_in_for_the_network(home):
    sent = []

    class Recorder:
        async def exchange(self, request, budget):
            sent.append((request.method, str(request.url), request.headers["authorization"]))
            return Answer(200, CIMultiDict({"content-type": "application/json"}), b'["Rex"]')

        async def close(self):
            pass

    with Hosted(home, transport=Recorder()) as server:
        list_pets = add_pets(server.admin, "zoo", baseUrl="http://127.0.0.1:1")
        bind_credential(server.admin, "zoo")
        assert ok(server.admin.call(list_pets, limit=1)) == ["Rex"]
    assert sent == [("GET", "http://127.0.0.1:1/pets?limit=1", f"Bearer {CREDENTIAL}")]
