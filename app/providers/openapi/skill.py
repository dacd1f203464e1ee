"""Writes an Agent Skill for a spec or a collection, from what its caller can see of it in the catalog."""

import json
import re
import shlex
from collections import Counter
from collections.abc import Iterator

from msgspec import Struct

from app.catalog.catalog import Catalog
from app.catalog.view import Endpoint, View
from app.core.principal import Principal
from app.core.skills import DESCRIPTION_LENGTH, MAIN_FILE, SkillFile, WrittenSkill, slug
from app.providers.openapi.description import EndpointDescription
from app.providers.openapi.nodes import tag_nodes
from app.runtime.descriptions import Prerequisite
from app.runtime.places import Node
from app.state.feedback import Tips
from ingest.common.excerpts import listing, shorten

# The format advises a SKILL.md of under 500 lines and 5,000 tokens. The rest goes in files that are read on demand.
TAGS_IN_MAIN = 40
SUPPLIERS_IN_MAIN = 12
COLLECTIONS_IN_MAIN = 10
ABOUT_LENGTH = 900
MOST_TAGS = 500
MOST_ENDPOINTS = 3000
INDEX = "references/index.md"
PAGED_BY = {
    "link": "the `Link` header",
    "url": "a next URL",
    "cursor": "a cursor",
    "page": "page number",
    "offset": "offset",
    "lastId": "the last id",
}

# Names that YAML would read as a number, a date, a truth value or nothing.
_NOT_TEXT = re.compile(r"[0-9].*|true|false|yes|no|on|off|y|n|null")
_MARKUP = re.compile(r"</?[a-zA-Z][^<>]{0,300}>|!\[[^\]]{0,200}\]\([^)]{0,500}\)")


class Studied(Struct):
    endpoint: Endpoint
    paged_by: str | None
    needs: list[Prerequisite]


class Tag(Struct):
    path: str
    name: str
    text: str
    file: str
    count: int
    endpoints: list[Studied]
    """The first `MOST_ENDPOINTS` of an API are listed."""


class SkillWriter:
    def __init__(self, catalog: Catalog, tips: Tips, principal: Principal, node: Node, views: list[View]) -> None:
        self._catalog, self._tips, self._principal = catalog, tips, principal
        self._node = node
        self._views = [view for view in views if view.endpoints]
        self._domain = node.path.split("/")[1]
        self._title = _plain(node.description, 120) or self._domain
        self._studied: dict[str, Studied] = {}

    async def write(self) -> WrittenSkill:
        name, tags = slug(self._node.path.partition("/")[2]) or "api", await self._tags()
        abouts = [await self._about(view) for view in self._views[:COLLECTIONS_IN_MAIN]]
        sections = [
            self._front_matter(name, tags, next(filter(None, abouts), "")),
            f"# {self._title}",
            *self._purpose(abouts),
            *self._instructions(),
            *await self._calling(),
            *self._paging(),
            *self._prerequisites(),
            *_tag_section(tags),
        ]
        files = {MAIN_FILE: sections} | {tag.file: _reference(tag) for tag in tags}
        if len(tags) > TAGS_IN_MAIN:
            files[INDEX] = ["# Tags", _tag_lines(tags, "references/")]
        return WrittenSkill(name, [SkillFile(path, "\n\n".join(parts) + "\n") for path, parts in files.items()])

    async def _tags(self) -> list[Tag]:
        """Lists the largest first."""
        nodes = [node for view in self._views for node in tag_nodes(view, view.by_node)]
        tags, files = [], Counter(["index"])
        for node in sorted(nodes, key=lambda node: (-len(node.endpoints), node.path))[:MOST_TAGS]:
            name = "/".join(node.path.split("/")[3 if len(self._views) == 1 else 2 :])
            files[stem := slug(name) or "tag"] += 1
            file = f"references/{stem}{f'.{files[stem]}' if files[stem] > 1 else ''}.md"
            studied = [found for each in node.endpoints if (found := await self._study(each))]
            text = _plain(node.details or node.description, 400)
            text = "" if slug(text) == slug(node.path.rpartition("/")[2]) else text
            tags.append(Tag(node.path, name, text, file, len(node.endpoints), studied))
        return tags

    async def _study(self, endpoint: Endpoint) -> Studied | None:
        if endpoint.id not in self._studied and len(self._studied) < MOST_ENDPOINTS:
            described = await self._described(endpoint)
            paged_by = PAGED_BY.get(described.pagination.type) if described.pagination else None
            needs = await described.prerequisites(self._principal, by_path=True)
            self._studied[endpoint.id] = Studied(endpoint, paged_by, needs)
        return self._studied.get(endpoint.id)

    async def _described(self, endpoint: Endpoint) -> EndpointDescription:
        return EndpointDescription(await self._catalog.tool(endpoint), self._catalog, self._tips)

    async def _about(self, view: View) -> str:
        length = max(ABOUT_LENGTH // len(self._views), 200)
        return _plain((await self._catalog.tool(view.endpoints[0])).outline.description, length)

    def _front_matter(self, name: str, tags: list[Tag], about: str) -> str:
        subjects = dict.fromkeys(re.sub(r"[_-]+", " ", tag.name.rpartition("/")[2]) for tag in tags)
        opening = shorten(re.split(r"(?<=[.!?]) |(?<=。)", about)[0], 300)
        opening = opening and f" {opening}{'' if opening[-1] in '.!?。…' else '.'}"
        text = (
            f"Find and call the endpoints of {self._title} through Specbridge.{opening} "
            f"Use it when a task needs to read or change anything in {self._title}: {listing(subjects, 350)}."
        )
        # Some readers end the front matter at any three dashes, and some refuse angle brackets.
        text = shorten(re.sub(r"-{3,}|[<>]", " ", text), DESCRIPTION_LENGTH)
        return (
            f"---\nname: {json.dumps(name, ensure_ascii=False) if _NOT_TEXT.fullmatch(name) else name}\n"
            f"description: {json.dumps(text, ensure_ascii=False)}\n"
            "compatibility: Needs access to a Specbridge service, over MCP, HTTP or its command line.\n---"
        )

    def _purpose(self, abouts: list[str]) -> Iterator[str]:
        count = sum(len(view.endpoints) for view in self._views)
        yield f"It has {count:,} endpoint{'' if count == 1 else 's'}, each a tool below `/{self._node.path}`."
        for view, about in zip(self._views, abouts, strict=False):
            if about:
                source = "its own document" if len(self._views) == 1 else f"the document of `{view.collection.slug}`"
                yield f"From {source}:\n\n> {about}"

    def _instructions(self) -> Iterator[str]:
        general = self._node.note
        own = {view.collection.slug: view.collection.settings.instructions for view in self._views}
        special = {
            name: rest for name, text in own.items() if (rest := (text or "").removeprefix(general or "").strip())
        }
        if general or special:
            yield "## Instructions from the admin"
        if general:
            yield general.strip()
        for name, text in special.items():
            yield text if len(own) == 1 else f"For `{name}`: {text}"

    async def _calling(self) -> list[str]:
        reads = [each for each in self._studied.values() if each.endpoint.effect == "read"]
        simplest = min(reads, key=lambda each: (len(each.needs), each.endpoint.path.count("{")), default=None)
        steps = [
            "## Find and call",
            f'1. **Search** in plain words: `search` with `{{"query": "…", "spec": "{self._domain}"}}`. '
            "Each hit has a `toolPath`.\n"
            "2. **Inspect** it before the first call: `inspect` with that `toolPath` gives its arguments and reply.\n"
            "3. **Call** it: `invoke` with `toolPath`, `parameters` and, for a body, `requestBody`. "
            "`select` keeps a part of the reply (JMESPath), and `dryRun` shows the request without sending it.",
            "Specbridge adds the API's credentials, so never ask for them. Ask the user before a call whose effect is "
            "`destructive`. If an error's `reason` is `approval_required` or `not_connected`, give the user its link.",
            "Those are MCP tools. Without MCP, use the command line, or POST the arguments as JSON to a tool's path:",
        ]
        example = simplest or next(iter(self._studied.values()), None)
        if example is None:
            return steps[:-1]
        path, arguments = example.endpoint.tool_path, (await self._described(example.endpoint)).example() or {}
        body = shlex.quote(json.dumps(arguments, ensure_ascii=False).replace("`", "\\u0060"))
        steps.append(
            f"```sh\nspecbridge search --spec {self._domain} {shlex.quote(_plain(example.endpoint.summary, 60))}\n"
            f"specbridge help {path[1:]}\n"
            f'curl "$SPECBRIDGE_URL{path}" -H "Authorization: Bearer $SPECBRIDGE_KEY" -d {body}\n```'
        )
        return steps

    def _paging(self) -> Iterator[str]:
        ways = Counter(each.paged_by for each in self._studied.values() if each.paged_by)
        if ways:
            yield "## Paging"
            yield (
                f"Lists that come in pages: {', '.join(f'{count} by {way}' for way, count in ways.most_common())}. "
                'Do not page by hand. Add `"pages": 5` to `invoke` (`"~pages": 5` over HTTP) to get five pages as '
                "`{items, pages, next}`, and repeat the call with that `next` to go on."
            )

    def _prerequisites(self) -> Iterator[str]:
        needs = [need for each in self._studied.values() for need in _first_of_each(each.needs)]
        uses = Counter(map(_supplied, needs))
        # An argument's usual source stands for its others.
        shown = _first_of_each(sorted(needs, key=lambda need: -uses[_supplied(need)]))[:SUPPLIERS_IN_MAIN]
        if uses:
            yield "## Prerequisites"
            yield "Get an id from the API, and never guess one. These are the most needed. `inspect` names the rest."
            yield "\n".join(f"- {_supplied(need)}" for need in shown)


def _tag_section(tags: list[Tag]) -> Iterator[str]:
    if tags:
        yield "## Tags"
        yield "Each file lists the tools of one tag. Searching is usually quicker."
        yield _tag_lines(tags[:TAGS_IN_MAIN], "")
    if len(tags) > TAGS_IN_MAIN:
        yield f"[The index]({INDEX}) has all {len(tags)} tags."


def _tag_lines(tags: list[Tag], folder: str) -> str:
    links = ((f"- [{tag.name}]({tag.file.removeprefix(folder)}) ({tag.count})", tag.text) for tag in tags)
    return "\n".join(f"{link}: {shorten(text, 100)}" if text else link for link, text in links)


def _reference(tag: Tag) -> list[str]:
    parts = [f"# {tag.name}", *([f"> {tag.text}"] if tag.text else [])]
    parts += ["\n".join(map(_tool_lines, tag.endpoints))] if tag.endpoints else []
    if len(tag.endpoints) < tag.count:
        parts.append(f"`GET /{tag.path}/~help` lists all {tag.count} of its tools.")
    return parts


def _tool_lines(studied: Studied) -> str:
    endpoint = studied.endpoint
    facts = [_code(f"{endpoint.method} {endpoint.path}"), endpoint.effect]
    facts += [f"paged by {studied.paged_by}"] if studied.paged_by else []
    needs = [f"\n  - {_supplied(need)}" for need in _first_of_each(studied.needs)]
    return f"- `{endpoint.tool_path}`: {_plain(endpoint.summary, 160)} ({', '.join(facts)}){''.join(needs)}"


def _first_of_each(needs: list[Prerequisite]) -> list[Prerequisite]:
    first: dict[str, Prerequisite] = {}
    for need in needs:
        first.setdefault(need.argument, need)
    return list(first.values())


def _supplied(need: Prerequisite) -> str:
    return f"{_code(need.argument)} comes from `{need.tool_path}`" + (f", as {_code(need.field)}" if need.field else "")


def _plain(text: str, length: int) -> str:
    """Makes a document's text one line, so that it can add no heading or block to the skill."""
    bare = _MARKUP.sub(" ", text[: length * 8])
    return shorten("".join(each if each.isprintable() else " " for each in bare).replace("```", ""), length)


def _code(text: str) -> str:
    return f"`{shorten(text.replace('`', ''), 200)}`"
