import json

from tests.support.api import PETS, document
from tests.support.server import Server, ok
from tests.support.steps import audit


def test_a_restart_does_not_turn_mock_mode_back_on(home, tmp_path):
    file = tmp_path / "pets.json"
    file.write_text(json.dumps(document(PETS)))

    def is_mock(server):
        return ok(server.admin.get("/admin/specs/pets"))["settings"].get("mock", False)

    with Server(home, file, "--mock") as server:
        assert is_mock(server)
        assert [(each["owner"], each["subject"]) for each in audit(server.admin)] == [("serve", "mock")]
        server.admin.configure("pets", mock=None)
    file.write_text(json.dumps(document({"GET /toys": {}})))
    with Server(home, file, "--mock") as server:
        assert not is_mock(server) and "calls are real: an admin turned mock mode off" in server.log
    with Server(home, file):
        pass
    with Server(home, file, "--mock") as server:
        assert is_mock(server)
