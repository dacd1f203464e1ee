"""`skill`, which writes an Agent Skill for an API, and the `skillhub` commands."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import file_digest
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from app.cli.failures import if_not_found
from app.cli.files import FILES, forget, store
from app.cli.invocation import Yes, confirm, connect, show
from app.cli.output import busy, counted, note, say, table
from app.cli.stores import AnyNode, NodePath, add_mount, as_text, download_link, items_of, route, show_nodes, start_of
from app.cli.targets import SpecOrCollection
from app.core.errors import BridgeError, invalid
from app.core.skills import MAIN_FILE, departures, front_matter, is_relative_path

if TYPE_CHECKING:
    from app.cli.client import Client

commands = typer.Typer()
hub_commands = typer.Typer(name="skillhub", help="Publish and fetch Agent Skills.", no_args_is_help=True)
commands.add_typer(hub_commands)
add_mount(hub_commands, "skillhub")

SkillId = Annotated[str, typer.Argument(metavar="ID")]
Parent = Annotated[Path | None, typer.Option("--output", "-o", metavar="FOLDER", help="Where the skill's folder goes.")]
Force = Annotated[bool, typer.Option("--force", help="Replace the skill's folder, and all in it, if it exists.")]


@commands.command()
def skill(
    context: typer.Context,
    spec: SpecOrCollection,
    output: Parent = None,
    hub: Annotated[str | None, typer.Option(metavar="NODE", help="Publish it to this skillhub.")] = None,
    force: Force = False,
) -> None:
    """Write an Agent Skill for an API, to a folder or a skillhub."""
    client, name = connect(context), spec.strip("/").removeprefix("apis/")
    if not name or name.count("/") > 1:
        raise invalid("Name a spec, or SPEC/COLLECTION. `specbridge ls` lists them.")
    with if_not_found(f"This key sees no spec `{name}`. `specbridge ls` lists them."), busy("Writing"):
        written = client.get(f"/apis/{name}/~skill")
    result, places = {"id": written["id"], "fileCount": len(written["files"])}, []
    if output or not hub:
        with _new_folder(output, written["id"], force) as (draft, folder):
            for file in written["files"]:
                _place(draft, file["path"]).write_bytes(file["content"].encode())
        result["folder"] = str(folder)
        places.append(str(folder))
    if hub:
        result |= client.post(route(hub, "publish"), written) | {"hub": hub}
        places.append(f"the skillhub {hub}")
    show(context, result, f"Wrote the skill {result['id']} to {' and '.join(places)}.")


@hub_commands.command("ls")
def list_skills(context: typer.Context, node: AnyNode = None) -> None:
    """List the skillhubs, or the skills of one."""
    if node is None:
        show_nodes(context, "skillhub")
    else:
        show(context, items_of(context, "skillhub", node, "list", {}), _print_skills)


@hub_commands.command()
def search(context: typer.Context, node: NodePath, text: str) -> None:
    """Find skills by text in their ids, names or descriptions."""
    show(context, items_of(context, "skillhub", node, "search", {"query": text}), _print_skills)


@hub_commands.command()
def get(context: typer.Context, node: NodePath, skill_id: SkillId, output: Parent = None, force: Force = False) -> None:
    """Download a skill as a folder."""
    client = connect(context)
    found = client.post(route(node, "get"), {"id": skill_id})
    with _new_folder(output, skill_id, force) as (draft, folder):
        for listed in found["files"]:
            file = client.post(route(node, "get"), {"id": skill_id, "file": listed["path"]})
            if file["version"] != listed["version"]:
                raise invalid("The skill was published anew meanwhile, so nothing was written. Try again.")
            with _place(draft, listed["path"]).open("wb") as out:
                if isinstance(content := file["content"], str):
                    out.write(content.encode())
                else:
                    download_link(client, content["$ref"], out)
    count = len(found["files"])
    show(
        context,
        {"id": skill_id, "folder": str(folder), "fileCount": count},
        f"Wrote {counted(count, 'file')} to {folder}.",
    )


@hub_commands.command()
def publish(
    context: typer.Context,
    node: NodePath,
    folder: Annotated[Path, typer.Argument(help="The skill's folder, or a SKILL.md that needs no other file.")],
    skill_id: Annotated[str | None, typer.Option("--id", help="By default, made from its name.")] = None,
) -> None:
    """Publish a skill, in place of any that has its id."""
    paths = {MAIN_FILE: folder} if folder.is_file() else dict(_files_in(folder, ""))
    if MAIN_FILE not in paths:
        raise invalid(f"{folder} has no {MAIN_FILE}, spelled just so. Name the skill's own folder.", "bad_skill")
    if (text := as_text(start_of(paths[MAIN_FILE]))) is None:
        raise invalid(f"{paths[MAIN_FILE]} must be UTF-8 text of up to 1 MiB. Save it as UTF-8.", "bad_skill")
    front, client = front_matter(text), connect(context)
    with _contents(client, paths) as files:
        published = client.post(route(node, "publish"), {"id": skill_id, "files": files})
    show(context, published, f"Published {published['id']}, with {counted(published['fileCount'], 'file')}.")
    for each in departures(front):
        note(f"Some agents may refuse it. {each}")


@hub_commands.command()
def rm(context: typer.Context, node: NodePath, skill_id: SkillId, yes: Yes = False) -> None:
    """Remove a skill."""
    client = connect(context)
    confirm(f"Remove {skill_id}? No history is kept.", yes)
    show(context, client.post(route(node, "remove"), {"id": skill_id}), f"Removed {skill_id}.")


def _print_skills(skills: list[dict[str, Any]]) -> None:
    rows = [(each["id"], each.get("version", ""), each["description"]) for each in skills]
    table(rows, ("ID", "VERSION", "DESCRIPTION"), cut=True) if rows else say("No skills.")


def _files_in(folder: Path, prefix: str) -> Iterator[tuple[str, Path]]:
    """Yields a skill's files. A hidden one or a link may lead to secrets, so those are left out."""
    for each in sorted(folder.iterdir()):
        if each.name.startswith(".") or each.name == "__pycache__" or each.is_symlink():
            note(f"Left out: {prefix}{each.name}")
        elif each.is_dir():
            yield from _files_in(each, f"{prefix}{each.name}/")
        elif each.is_file():
            yield prefix + each.name, each


@contextmanager
def _contents(client: "Client", paths: dict[str, Path]) -> Iterator[list[dict[str, str]]]:
    """What is not plain text goes as a stored file, for as long as publishing takes.

    An approval is for those very files. So they stay while it is open, under names by which a repeat finds them.
    """
    texts = {path: as_text(start_of(file)) for path, file in paths.items()}
    kept = {each["name"]: each["path"] for each in client.get(FILES)["items"]} if None in texts.values() else {}
    used: set[str] = set()

    def ref_to(file: Path) -> str:
        with file.open("rb") as content:
            name = f"skill-{file_digest(content, 'sha256').hexdigest()}{file.suffix[:20]}"
        if name not in kept:
            kept[name] = store(client, file, is_piped=False, name=name)["path"]
        used.add(kept[name])
        return f"ref:{kept[name]}"

    try:
        yield [{"path": path, "content": ref_to(paths[path]) if text is None else text} for path, text in texts.items()]
    except BridgeError as error:
        if error.body.approval:
            used.clear()
        raise
    finally:
        for path in used:
            forget(client, path)


@contextmanager
def _new_folder(parent: Path | None, name: str, force: bool) -> Iterator[tuple[Path, Path]]:
    """Gives a folder to fill, and the one that it becomes at the end. A failure leaves an older one as it was."""
    folder = _inside(parent or Path(), name)
    if folder.exists() and (folder.is_symlink() or not (folder / MAIN_FILE).is_file()):
        raise invalid(f"{folder} exists, and is not a skill's own folder. Choose another place with --output.")
    if folder.exists() and not force:
        raise invalid(f"{folder} exists. Add --force to replace it, or choose another place with --output.")
    draft = folder.with_name(f".{folder.name}.{os.getpid()}.part")
    draft.mkdir(parents=True)
    try:
        yield draft, folder
        if folder.exists():
            shutil.rmtree(folder)
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _place(folder: Path, path: str) -> Path:
    file = _inside(folder, path)
    file.parent.mkdir(parents=True, exist_ok=True)
    return file


def _inside(folder: Path, path: str) -> Path:
    """Joins a path to a folder, unless it leads out. A hub may be another gateway's, so its paths are not trusted."""
    if not is_relative_path(path) or Path(path).anchor:
        raise invalid(f"{path!r} would lead out of the skill's folder, so nothing was written.")
    return folder / path
