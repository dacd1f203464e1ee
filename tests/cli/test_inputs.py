"""Files of arguments and settings, as people save them."""

import json

import msgspec
import pytest

from app.cli.inputs import json_object
from app.cli.swag2mcp.config import read_config
from app.core.errors import BridgeError


@pytest.fixture
def file(tmp_path):
    return tmp_path / "given"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_is_read_in_any_unicode_encoding(file, encoding):
    file.write_text('{\r\n"name": "René"\r\n}\r\n', encoding)
    assert json.loads(msgspec.json.encode(json_object(f"@{file}"))) == {"name": "René"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "It is empty"),
        (b'{\n"a": 1,\n}', "Line 2 has a trailing comma"),
        (b'{\n"a": 1 // why\n}', "Line 2 has a comment"),
        (b"```json\n{}\n```", "Line 1 starts a Markdown code fence"),
        (b'{"a": "Ren\xe9"}', "save it as UTF-8"),
        (b'{"a": NaN}', "It holds NaN"),
        (b"[1]", "got `array`"),
    ],
)
def test_other_content_is_refused_with_its_cause(file, content, cause):
    file.write_bytes(content)
    with pytest.raises(BridgeError, match=f"given is not a JSON object.*{cause}"):
        json_object(f"@{file}")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("specs:\n\t- domain: a", "Line 2 is indented with a tab"),
        ("```yaml\nspecs: []\n```", "Line 1 starts a Markdown code fence"),
        ("http_client:\n  timeout:\xa030s\n  headers:\n    A: b", "Line 2 has a no-break space"),
    ],
)
def test_a_swag2mcp_configuration_is_refused_with_its_cause(file, text, cause):
    file.write_text(text, "utf-8")
    with pytest.raises(BridgeError, match=cause):
        read_config(file)
