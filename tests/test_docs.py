"""Whatever a user can name is in the manual, and whatever the manual names exists."""

import re
from pathlib import Path

import msgspec
import pytest
import typer

from app.cli.commands import cli
from app.core.spec_settings import Override, SpecSettings, Virtualize
from app.core.upstream_settings import Binding, Network
from app.settings import Settings
from app.tools.modules import CATALOG_TOOLS, MODULES
from app.web.admin.routes import admin_router
from app.web.admin.upload import UploadFields

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def prose(file):
    return re.sub(r"```.*?```", "", file.read_text(), flags=re.DOTALL)


def missing(names, text):
    names = list(names)
    assert names
    return [name for name in names if not re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", text)]


def commands(group, prefix=""):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{prefix}{name} ")
        else:
            yield prefix + name, command


def test_every_tool_and_its_arguments():
    arguments = {name for tool in CATALOG_TOOLS.values() for name in tool.input_schema["properties"]}
    assert missing([*CATALOG_TOOLS, *arguments], page("agents")) == []
    system = [tool.path for path, module in MODULES.items() if path != "catalog" for tool in module.tools.values()]
    pages = "access", "people", "accounts", "approvals", "devices", "mounts", "context"
    assert missing(system, "".join(map(page, pages))) == []


def test_every_command_and_option():
    found = dict(commands(typer.main.get_command(cli)))
    options = {o for command in found.values() for p in command.params for o in p.opts if o.startswith("--")}
    assert missing([*found, *options], page("cli")) == []


def test_every_admin_route_and_upload_field():
    routes = [route.path_format for route in admin_router().routes]
    assert missing([*routes, *UploadFields.__struct_encode_fields__], page("admin")) == []


def test_every_setting():
    variables = [f"SPECBRIDGE_{field.name.upper()}" for field in msgspec.structs.fields(Settings)]
    assert missing(variables, page("settings")) == []
    for name, shapes in {"admin": (SpecSettings, Virtualize, Override), "credentials": (Binding, Network)}.items():
        assert missing((field for shape in shapes for field in shape.__struct_encode_fields__), page(name)) == []


def test_the_index_lists_every_page():
    assert missing((file.name for file in PAGES if file.name != "README.md"), page("README")) == []


@pytest.mark.parametrize("file", PAGES, ids=lambda file: file.name)
def test_links_and_source_paths_lead_somewhere(file):
    text = prose(file)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        linked = file.parent / target if target else file
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose(linked), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
            assert anchor in anchors, f"{target}#{anchor}"
    sources = re.findall(r"`((?:app|ingest|benchmarks|tests)/[\w/.]+)`", text)
    assert [source for source in sources if not (ROOT / source).exists()] == []
