"""An API that takes and gives files, and steps that tests of files share."""

import random
from email import message_from_bytes, policy
from http.client import HTTPConnection

from sqlalchemy import func, select

from app.settings import Settings
from app.storage import tables
from app.storage.blobs import CHUNK_BYTES
from tests.support.api import document, json_content
from tests.support.server import ok
from tests.support.steps import transaction

BYTES = {"type": "string", "format": "binary"}
TEXT = {"type": "string"}
# Two whole chunks and a part of a third.
CONTENT = random.Random(1).randbytes(2 * CHUNK_BYTES + 1001)


def taking(name, media_type, schema, **more):
    return {"operationId": name, "requestBody": {"content": {media_type: {"schema": schema, **more}}}}


def giving(name, media_type, status="200"):
    return {
        "operationId": name,
        "responses": {status: {"description": "ok", "content": {media_type: {"schema": BYTES}}}},
    }


def fields(**properties):
    return {"type": "object", "properties": properties}


DRIVE = {
    "PUT /raw": taking("put", "application/octet-stream", BYTES),
    "POST /parts": taking("attach", "multipart/form-data", fields(note=TEXT, file=BYTES, more={"items": BYTES})),
    "POST /json": {
        "operationId": "commit",
        "requestBody": json_content(fields(note=TEXT, content={"type": "string", "format": "byte"})),
    },
    "GET /files/{name}": giving("get", "application/octet-stream"),
    "GET /picture": giving("picture", "image/png"),
    "POST /exports": giving("export", "application/zip", "202"),
}


def add_drive(admin, domain, url, operations=DRIVE):
    """Returns the tools' paths by their names."""
    report = ok(admin.upload(document(operations), domain=domain, name="drive", baseUrl=url))
    return {path.rpartition("/")[2]: path for path in admin.tools(report).values()}


def post(client, content, name="photo.png", content_type="image/png"):
    headers = {"content-type": content_type} if content_type else {}
    return client.post("/~files", params={"name": name}, content=content, headers=headers)


def stored(client, content=CONTENT, *naming):
    """Stores a file, and returns its ref."""
    return "ref:" + ok(post(client, content, *naming))["path"]


def content_of(client, file_ref):
    response = client.get(f"/~files/{file_ref['path']}")
    assert response.status_code == 200, response.text
    return response.content


def half_sent(client, size=3 * CHUNK_BYTES):
    """A connection that has sent two chunks of a larger file."""
    connection = HTTPConnection(client.url.removeprefix("http://"))
    connection.putrequest("POST", "/~files?name=half")
    connection.putheader("authorization", f"Bearer {client.key}")
    connection.putheader("content-length", str(size))
    connection.endheaders(bytes(2 * CHUNK_BYTES))
    return connection


def parts_of(received):
    """A multipart request's parts, as (field, file name, type, content)."""
    head = f"Content-Type: {received.headers['content-type']}\r\n\r\n".encode()
    return [
        (
            p.get_param("name", header="content-disposition"),
            p.get_filename(),
            p["content-type"],
            p.get_payload(decode=True),
        )
        for p in message_from_bytes(head + received.body, policy=policy.HTTP).iter_parts()
    ]


def rows(server):
    """How many files, blobs and chunks the database has."""
    with transaction(Settings.from_environment(server.environment)) as connection:
        counted = (tables.files, tables.blobs, tables.chunks)
        return tuple(connection.scalar(select(func.count()).select_from(table)) for table in counted)
