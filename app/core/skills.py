"""The Agent Skills format: a folder whose SKILL.md opens with YAML that names and describes the skill."""

import json
import re
import unicodedata
from typing import Any

from msgspec import Struct

from app.core.errors import BridgeError, invalid

MAIN_FILE = "SKILL.md"
NAME_LENGTH = 64
DESCRIPTION_LENGTH = 1024
FRONT_LENGTH = 16 * 1024
FIELDS = ("name", "description", "license", "compatibility", "metadata", "allowed-tools")

_FRONT = re.compile(r"\ufeff?(\s*---[ \t]*\n)(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
# `description: Use when: asked` is not YAML, but agents read it, and so people write it.
_UNQUOTED = re.compile(r"^(name|description):[ \t]+([^\s'\"|>].*(?:\n[ \t]+\S.*)*)", re.MULTILINE)
_BAD_PATH = re.compile(r"(^|/)\.{0,2}(/|\Z)|[\\\x00-\x1f\x7f]")


class FrontMatter(Struct):
    name: str
    description: str
    version: str | None
    fields: list[str]


class SkillFile(Struct):
    path: str
    content: str


class WrittenSkill(Struct):
    """A skill's files, which are also the arguments of a skillhub's `publish`."""

    id: str
    files: list[SkillFile]
    """SKILL.md comes first."""


def front_matter(text: str) -> FrontMatter:
    found = _FRONT.match(re.sub(r"\r\n?", "\n", text[:FRONT_LENGTH]))
    if found is None:
        raise _bad(f"must begin with YAML of up to {FRONT_LENGTH // 1024} KB between two lines of `---`")
    fields = _load(found[2], found[1].count("\n"))
    for name in ("name", "description"):
        if not (isinstance(fields.get(name), str) and fields[name].strip()):
            raise _bad(f"needs a `{name}`, as text, in its front matter")
    metadata = fields.get("metadata")
    version = fields.get("version") or (metadata.get("version") if isinstance(metadata, dict) else None)
    version = _whole(version) if isinstance(version, str) else None
    return FrontMatter(_whole(fields["name"]), _whole(fields["description"]), version, list(fields))


def departures(front: FrontMatter) -> list[str]:
    """Says where a skill that a hub takes is not as the format asks. Some agents refuse such a skill."""
    found = []
    if front.name != slug(front.name):
        found.append(f"`name` should be up to {NAME_LENGTH} lower-case letters, digits and single hyphens.")
    if len(front.description) > DESCRIPTION_LENGTH:
        found.append(f"`description` should have at most {DESCRIPTION_LENGTH} characters.")
    if unknown := [name for name in front.fields if name not in FIELDS]:
        found.append(f"The format has no `{'`, `'.join(unknown)}`. Fields of your own go under `metadata`.")
    return found


def slug(name: str) -> str:
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", name).lower())
    return "-".join(words)[:NAME_LENGTH].rstrip("-")


def is_relative_path(path: str) -> bool:
    """Whether it is names between slashes, none of which leads out of a folder."""
    return not _BAD_PATH.search(path)


def _load(text: str, lines_before: int) -> dict[str, Any]:
    """Parses front matter. Every scalar stays text, so that version 1.10 is not 1.1."""
    # Imported here, since every command loads this module.
    import yaml

    try:
        try:
            fields = yaml.load(text, yaml.BaseLoader)
        except yaml.YAMLError:
            fields = yaml.load(_UNQUOTED.sub(_quoted, text), yaml.BaseLoader)
    except yaml.YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None)
        place = f" at line {mark.line + lines_before + 1}" if mark else ""
        raise _bad(f"has front matter that is not YAML{place}: {problem or 'it has a control character'}") from None
    except (RecursionError, ValueError, OverflowError):
        raise _bad("has front matter that cannot be read as YAML") from None
    return fields if isinstance(fields, dict) else {}


def _whole(text: str) -> str:
    """Joins the two escapes in which JSON writes an emoji. PyYAML leaves them as halves."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace").strip()


def _quoted(field: re.Match[str]) -> str:
    """Quotes a field's value. It keeps its number of lines, for the sake of a later error."""
    return f"{field[1]}: {json.dumps(' '.join(field[2].split()), ensure_ascii=False)}" + "\n" * field[2].count("\n")


def _bad(fault: str) -> BridgeError:
    return invalid(f"{MAIN_FILE} {fault}.", "bad_skill")
