import io
import json
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.admin.config.reading import looks_like_config
from app.cli.config_files import as_yaml
from ingest.load.parse import parse
from ingest.rows import Limits
from tests.cli.shell import QuickShell
from tests.support.api import PETS, Answer, document
from tests.support.configs import apply
from tests.support.hosted import Hosted
from tests.support.server import Server, ok
from tests.support.steps import failed_start

CONFIG = """\
secrets: {{shop-token: {{env: SHOP_TOKEN}}}}
specs:
  shop:
    settings: {{auth: {{default: {{secret: shop-token}}}}}}
    collections:
      main: {{source: shop.json, overlays: [fixes.yaml], settings: {{baseUrl: {url}}}}}
"""
FIXES = "overlay: 1.1.0\nactions:\n  - target: $.paths['/wages']\n    remove: true\n"


@pytest.fixture
def repository(alone, api):
    alone.write_api("ops/shop.json", PETS)
    alone.write("ops/fixes.yaml", FIXES)
    return alone.folder / alone.write("ops/catalog.yaml", CONFIG.format(url=api.url))


@pytest.fixture
def quick(shell):
    return QuickShell(shell.environment, shell.folder)


def test_a_catalog_is_kept_in_a_repository(repository, tmp_path, api):
    with Hosted(tmp_path / "home") as server:
        shell = QuickShell(server.environment, tmp_path).using(
            SPECBRIDGE_URL=server.url, SPECBRIDGE_KEY=server.admin.key
        )
        assert "ops/catalog.yaml:1: The variable SHOP_TOKEN is not set" in shell.error("apply", "ops/catalog.yaml")
        shell = shell.using(SHOP_TOKEN="shop-token-value")
        plan = shell.run("apply", "ops/catalog.yaml", "--plan", status=3).stdout
        assert "+ collection shop/main\n    endpoints: 4\n" in plan and "Plan: 3 to create." in plan
        assert "Applied: 3 created." in shell.run("apply", "ops/catalog.yaml").stdout

        archive = io.BytesIO()
        with zipfile.ZipFile(archive, "w") as files:
            for name in ("a.json", "b.json"):
                files.writestr(name, json.dumps(document(PETS)))
        ok(server.admin.upload(archive.getvalue(), domain="zipped", entry="b.json"))
        shell.write("printed.yaml", shell.run("config").stdout)
        shell.run("config", "--output", "copy")
        for file in ("printed.yaml", "copy/specbridge.yaml"):
            assert "Nothing differs." in shell.run("apply", file, "--plan", "--prune").stdout
        assert (tmp_path / "copy/specs/shop/main.overlay-1.yaml").read_text() == FIXES
        assert "exists already" in shell.error("config", "--output", "copy")


def test_serve_takes_the_same_file_and_starts_without_the_vendor(repository, tmp_path, api, monkeypatch):
    assert "catalog.yaml:1: The variable SHOP_TOKEN" in failed_start(tmp_path / "home", repository)
    monkeypatch.setenv("SHOP_TOKEN", "shop-token-value")
    api.answer = Answer(document(PETS))
    vendor = f"      vendor: {{source: {api.url}/openapi.json}}\n"
    with Hosted(tmp_path / "home") as server:
        ok(apply(server.admin, f"toolsets: {{old: {{tools: [apis]}}}}\nspecs:\n  shop:\n    collections:\n{vendor}"))
    repository.write_text(repository.read_text() + vendor)
    api.answer = lambda request: Answer({}, 503 if request.target == "/openapi.json" else 200)
    with Server(tmp_path / "home", repository, "--prune") as server:
        assert "created the collection shop/main" in server.log and "deleted the toolset old" in server.log
        ok(server.admin.call("/apis/shop/main/pets/list_pets"))
    assert api.targets == ["/openapi.json", "/pets"]
    assert api.received[-1].headers["Authorization"] == "Bearer shop-token-value"


@pytest.mark.parametrize(
    ("text", "is_config"),
    [
        ("# Ours\nname: ours\nkeys: {}\n", True),
        ('{"$schema": "x", "specs": {}}', True),
        ("specs:\n  shop: [\n", True),
        ('{"specs": {},}', True),
        ("openapi: 3.1.0\nkeys: {}\n", False),
        ("asyncapi: 3.0.0\ncomponents:\n  roles: {}\n", False),
        ('{"item": [{"keys": []}], "info": {}}', False),
    ],
)
def test_serve_tells_a_configuration_from_a_document(text, is_config):
    assert looks_like_config(text) == is_config


def test_an_overlay_goes_with_an_upload(quick, domain):
    quick.write_api("pets.json", PETS)
    quick.write("fixes.yaml", FIXES)
    quick.write("typo.yaml", FIXES.replace("remove", "delete"))
    [report] = quick.json("upload", "pets.json", "--domain", domain, "--overlay", "fixes.yaml")["results"]
    assert (report["path"], report["countMethods"]) == (f"apis/{domain}/pets", 4)
    assert "typo.yaml:4: Unknown field `delete`" in quick.error("upload", "pets.json", "--overlay", "typo.yaml")
    checked = quick.run("validate", "pets.json", "--overlay", "fixes.yaml", "--overlay", "fixes.yaml")
    assert "fixes.yaml:3: warning: Overlay 2, action 1" in checked.stdout


def test_a_tool_set_is_made_and_served(shell, quick, pets, domain):
    made = quick.run("toolset", "set", domain, f"{pets}/list_*", "apis/nowhere")
    assert f"{domain}: 1 tool\n  {pets}/list_pets\n" in made.stdout and "apis/nowhere matches no tool" in made.stderr
    asking = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/list"})
    listed = json.loads(shell.run("mcp", "--set", domain, stdin=f"{asking}\n").stdout)
    assert [tool["name"] for tool in listed["result"]["tools"]] == ["list_pets"]
    quick.run("toolset", "rm", domain)
    assert "There is no tool set" in quick.error("toolset", "show", domain)


AWKWARD = [
    "1e3",
    "0o7",
    "0x1F",
    "null",
    "~",
    "<<",
    "yes",
    "2030-01-01",
    "",
    " a",
    "a\n",
    "a\r\nb",
    "a \nb",
    "\x85",
    "\u2028",
]
TEXTS = st.sampled_from(AWKWARD) | st.text(
    st.characters(exclude_characters="\0", exclude_categories=["Cs"]), max_size=8
)
SCALARS = TEXTS | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.booleans() | st.none()


@given(
    st.dictionaries(
        TEXTS, st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner), max_leaves=6)
    )
)
def test_printed_yaml_is_read_back_the_same(value):
    assert parse(as_yaml({"mounts": value}), Limits()) == {"mounts": value}
