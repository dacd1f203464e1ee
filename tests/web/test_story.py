"""A server whose description we did not write: Litestar generates it from the handlers."""

import base64
import threading
from dataclasses import dataclass
from typing import Annotated

import pytest
import uvicorn
from litestar import Litestar, delete, get, post
from litestar.datastructures import UploadFile
from litestar.enums import RequestEncodingType
from litestar.exceptions import NotFoundException
from litestar.params import Body, FromPath, JSONBody

from tests.support.server import eventually, ok, refused


@dataclass
class Note:
    text: str
    labels: list[str] | None = None


@dataclass
class Attachment:
    caption: str
    file: UploadFile


def notes_app(notes, attachments):
    @post("/notes")
    async def create(data: JSONBody[Note]) -> dict[str, int]:
        notes[len(notes) + 1] = data
        return {"id": len(notes)}

    @get("/notes/{note_id:int}")
    async def read(note_id: FromPath[int]) -> Note:
        if note_id not in notes:
            raise NotFoundException("No such note")
        return notes[note_id]

    @post("/notes/{note_id:int}/attachment")
    async def attach(
        note_id: FromPath[int], data: Annotated[Attachment, Body(media_type=RequestEncodingType.MULTI_PART)]
    ) -> None:
        attachments[note_id] = (data.caption, await data.file.read())

    @delete("/notes/{note_id:int}")
    async def remove(note_id: FromPath[int]) -> None:
        del notes[note_id]

    return Litestar([create, read, attach, remove], logging_config=None)


@pytest.fixture
def notes_server():
    attachments = {}
    server = uvicorn.Server(uvicorn.Config(notes_app({}, attachments), port=0, log_config=None, ws="none"))
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    eventually(lambda: server.started)
    yield f"http://127.0.0.1:{server.servers[0].sockets[0].getsockname()[1]}", attachments
    server.should_exit = True
    thread.join()


def test_create_read_attach_and_delete_through_the_tree(admin, domain, notes_server):
    url, attachments = notes_server
    report = ok(admin.post("/admin/specs", params={"domain": domain, "url": f"{url}/schema/openapi.json"}))
    tools = admin.tools(report)
    note, image = {"text": "Buy milk", "labels": ["home"]}, bytes(range(256))

    note_id = ok(admin.call(tools["POST /notes"], body=note))["id"]
    assert ok(admin.call(tools["GET /notes/{note_id}"], note_id=note_id)) == note
    attachment = {"caption": "Café", "file": base64.b64encode(image).decode()}
    ok(admin.call(tools["POST /notes/{note_id}/attachment"], note_id=note_id, body=attachment))
    assert attachments == {note_id: ("Café", image)}
    assert admin.call(tools["DELETE /notes/{note_id}"], note_id=note_id).headers["x-upstream-status"] == "204"
    assert "No such note" in refused(admin.call(tools["GET /notes/{note_id}"], note_id=note_id), 404, "not_found")
