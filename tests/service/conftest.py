import pytest

from tests.support.api import PETS, document
from tests.support.server import ok


class Uploaded:
    def __init__(self, admin, report):
        self.report = report
        self.domain = report["domain"]
        self.path = report["path"]
        listed = admin.catalog("endpoint_by_collection", collectionId=report["collectionId"])["endpoints"]
        self.tools = {f"{e['method']} {e['path']}": e["toolPath"] for e in listed}
        self.ids = {f"{e['method']} {e['path']}": e["id"] for e in listed}


@pytest.fixture
def upload(admin, api, domain):
    """Uploads a document of these operations to the test's domain, with calls going to `api`."""

    def upload(operations, name="pets.json", **more):
        report = ok(admin.upload(document(operations, **more), domain=domain, name=name, baseUrl=api.url))
        return Uploaded(admin, report)

    return upload


@pytest.fixture
def pets(upload):
    return upload(PETS)
