"""Writing a configuration as YAML, alone or in a folder with the files that it names."""

from pathlib import Path
from typing import Any

import msgspec
import yaml

from app.admin.config.schema import config_schema
from app.cli.client import Client
from app.core.errors import invalid
from ingest.load.files import fitting_name

FILE = "specbridge.yaml"
READ_WITH = "x-specbridge-read-with"
SCHEMA = "specbridge.schema.json"


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        style = None
        # PyYAML writes YAML 1.1, to which `1e3` and `0o7` are no numbers.
        if data[:1] in "+-.0123456789" or not data.replace("\n", "").isprintable():
            style = '"'
        elif "\n" in data:
            style = "|"
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)

    def represent_list(self, data: Any) -> yaml.SequenceNode:
        is_short = all(isinstance(item, str) and len(item) < 20 for item in data)
        return self.represent_sequence("tag:yaml.org,2002:seq", data, is_short)


_Dumper.add_representer(str, _Dumper.represent_str)
_Dumper.add_representer(list, _Dumper.represent_list)


def as_yaml(config: dict[str, Any]) -> str:
    return yaml.dump(config, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1000)


def write_folder(client: Client, config: dict[str, Any], folder: Path) -> Path:
    """Writes all that a new service needs, but for the secrets' values. It replaces no file."""
    files = {SCHEMA: msgspec.json.format(msgspec.json.encode(config_schema())) + b"\n"}
    slugs = {
        (spec["domain"], each["name"]): each["slug"]
        for spec in client.get("/admin/specs")["specs"]
        for each in spec["collections"]
    }
    for domain, spec in config["specs"].items():
        for name, entry in spec["collections"].items():
            spec["collections"][name] = _with_files(client, f"{domain}/{slugs[domain, name]}", entry, files)
    files[FILE] = f"# yaml-language-server: $schema={SCHEMA}\n{as_yaml(config)}".encode()
    if taken := next((folder / name for name in files if (folder / name).exists()), None):
        raise invalid(f"{taken} exists already, so nothing was written. Name another folder.")
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder / FILE


def _with_files(client: Client, collection: str, entry: dict[str, Any], files: dict[str, bytes]) -> dict[str, Any]:
    """Adds a collection's document and overlays to `files`, and gives an entry that names them."""
    named: dict[str, Any] = {}
    if "source" not in entry:
        reply = client.fetch("GET", f"/admin/specs/{collection}/document")
        named["source"] = fitting_name(f"specs/{collection}.yaml", reply.content)
        named |= msgspec.json.decode(reply.headers.get(READ_WITH, "{}"))
        files[named["source"]] = reply.content
    settings = entry.pop("settings", {})
    for number, overlay in enumerate(settings.pop("overlays", ()), 1):
        if isinstance(overlay, str):
            name = fitting_name(f"specs/{collection}.overlay-{number}.yaml", overlay.encode())
            files[name], overlay = overlay.encode(), name
        named.setdefault("overlays", []).append(overlay)
    return entry | named | ({"settings": settings} if settings else {})
