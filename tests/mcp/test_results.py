"""What a call gives besides its JSON."""

from base64 import b64decode, b64encode
from datetime import timedelta
from email.utils import format_datetime

import pytest
from mcp import MCPError

from app.core.wire import now
from app.mcp.results import MEDIA_BYTES
from benchmarks.harness.mcp import MODES, Mcp
from tests.support.api import Answer
from tests.support.server import ok, scope

PICTURE = b"\x89PNG\r\n\x1a\n\xff\x00"


@pytest.mark.parametrize("protocol", MODES)
@pytest.mark.parametrize(("media_type", "kind"), [("image/png", "image"), ("audio/wav", "audio")])
def test_images_and_audio_follow_the_json_as_content(agent, api, pets, protocol, media_type, kind):
    api.answer = Answer(PICTURE, headers={"Content-Type": media_type})
    mcp = Mcp(agent, protocol=protocol)
    for result in (mcp.call("list_pets"), mcp.call("invoke", {"endpointId": pets.ids["GET /pets"]})):
        text, media = result.content
        assert (text.type, media.type, media.mime_type, b64decode(media.data)) == ("text", kind, media_type, PICTURE)
        assert result.structured_content["body"]["base64"] == b64encode(PICTURE).decode()


@pytest.mark.parametrize(("size", "blocks"), [(MEDIA_BYTES, 2), (MEDIA_BYTES + 1, 1)])
def test_a_large_image_is_stored_and_is_content_up_to_the_limit(agent, api, pets, size, blocks):
    api.answer = Answer(PICTURE.ljust(size, b"\xff"), headers={"Content-Type": "image/png"})
    result = Mcp(agent).call("list_pets")
    assert (len(result.content), "fileRef" in result.structured_content) == (blocks, True)


@pytest.mark.parametrize(
    ("media_type", "status", "more"),
    [("image/tiff", 200, {}), ("image/png", 404, {}), ("image/png", 200, {"select": "contentType"})],
)
def test_other_types_failures_and_selections_are_only_json(agent, api, pets, media_type, status, more):
    api.answer = Answer(PICTURE, status, {"Content-Type": media_type})
    result = Mcp(agent).call("invoke", {"endpointId": pets.ids["GET /pets"]} | more)
    assert (result.structured_content["statusCode"], [block.type for block in result.content]) == (status, ["text"])


def test_a_failure_says_how_long_to_wait(admin, agent, api, pets, domain):
    def seconds(retry_after):
        api.answer = Answer({}, 429, {"Retry-After": retry_after})
        return Mcp(agent).call("list_pets").structured_content["details"].get("retryAfterSeconds")

    assert (seconds("17"), seconds("soon"), seconds("Sun, 06 Nov 1994 08:49:37 GMT")) == (17, None, 0)
    assert 3000 < seconds(format_datetime(now() + timedelta(hours=1), usegmt=True)) <= 3600
    limited = Mcp(admin.holder(scope(f"apis/{domain}/**"), rateLimit="1/hour"))
    limited.call("list_pets")
    assert limited.call("list_pets").structured_content["details"]["retryAfterSeconds"] > 0


def test_a_refused_call_is_audited(admin, pets):
    reader = admin.holder(scope(f"{pets.path}/**", effects=["read"]))
    with pytest.raises(MCPError):
        Mcp(reader).call("delete_pet", {"petId": "p1"})
    Mcp(reader).call("invoke", {"endpointId": pets.ids["DELETE /pets/{petId}"]})
    reader.post("/system/sk/~mcp", json={})
    reader.post("/~mcp", json={}, headers={"origin": "https://elsewhere.example"})
    records = ok(admin.call("/system/audit/list", keyId=reader.key_id))["items"][::-1]
    assert [(record["entrance"], record["tool"], record["outcome"]) for record in records] == [
        ("mcp", "/~mcp/delete_pet", "not_found"),
        ("mcp", pets.tools["DELETE /pets/{petId}"], "not_found"),
        ("mcp", "/system/sk/~mcp", "not_found"),
        ("mcp", "/~mcp", "permission_denied"),
    ]
