"""What a model is given to read of an endpoint."""

import re
from hashlib import blake2b

from msgspec import Struct, msgpack

from app.search.entries import Entry
from app.search.text import bare_route, first_sentence, without_markup
from ingest.common.words import part_humps

_RECIPE = 1
"""Raise it, and the index's format, with any change to `passages`. Stored vectors are then made again."""

_DESCRIPTION_CHARACTERS = 250
_NAME_CHARACTERS = 160
_ARGUMENTS = 12
_WORD = re.compile(r"[^\W_]+")
_MARKDOWN = re.compile(r"\]\(\s*\)?|[\[*`#>]")
_VERB_OF_METHOD = {"GET": "get", "POST": "create", "PUT": "update", "PATCH": "update", "DELETE": "delete"}


class Gist(Struct, array_like=True, gc=False):
    """All that an endpoint's vector is made from. It leaves out the spec, so copies of an API share vectors."""

    method: str
    path: str
    summary: str
    name: str
    description: str
    arguments: str

    @classmethod
    def of(cls, entry: Entry) -> "Gist":
        hit, keywords = entry.hit, entry.keywords
        return cls(
            hit.method,
            hit.path[-2 * _NAME_CHARACTERS :],
            "" if hit.summary == f"{hit.method} {hit.path}" else hit.summary[:_DESCRIPTION_CHARACTERS],
            keywords.operation_id[:_NAME_CHARACTERS],
            # Links and tags may take up half of it.
            keywords.description[: 2 * _DESCRIPTION_CHARACTERS],
            keywords.parameters[: 2 * _NAME_CHARACTERS],
        )


def text_hash(text: Gist | str) -> int:
    """Has 63 bits, which both databases and the index hold as a number."""
    return int.from_bytes(blake2b(msgpack.encode([_RECIPE, text]), digest_size=8).digest()) >> 1


def passages(gist: Gist) -> list[str]:
    """Says what an endpoint does in up to four ways. A small model reads short texts best, so each is read alone."""
    route = _words(bare_route(gist.path))
    action = f"{_VERB_OF_METHOD.get(gist.method, '')} {route}".strip()
    name = _words(gist.name)
    title = first_sentence(gist.summary) or name or action
    description = " ".join(_MARKDOWN.sub("", without_markup(gist.description)).split())[:_DESCRIPTION_CHARACTERS]
    whole = f"{route}. {description}" if description.startswith(title[:40]) else f"{title}. {route}. {description}"
    arguments = [_words(each) for each in gist.arguments.split() if f"{{{each}}}" not in gist.path][:_ARGUMENTS]
    inputs = f"{title[:80]}: {', '.join(arguments)}" if arguments else title
    return [text for text in dict.fromkeys([whole.strip(), inputs, name, action]) if text]


def _words(name: str) -> str:
    return " ".join(_WORD.findall(part_humps(name))).lower()
