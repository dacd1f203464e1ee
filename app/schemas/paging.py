"""Guesses from an operation's description how its list is paged."""

import re
from collections.abc import Iterator

from app.core.paging import ITEMS, NEXT, NOT_ITEMS, Pagination, bare, cursor_among, named, next_url_among
from app.schemas.views.inputs import BODY
from ingest.model import Operation, Schema, Schemas
from ingest.schemas.walk import flatten, possible_types, variants

CURSOR = re.compile(
    r"(next|start|page|after)?cursor|(next|page|nextpage|skip|sync)token|(continuation|pagination)(token|cursor)?"
    r"|continue|(page|next)?marker|bookmark|scrollid|exclusivestart\w+"
)
# These are cursors only if the reply says what to put in them.
MAYBE_CURSOR = re.compile(r"(page)?after|page|next|nextpage|offset|start|from|token|position")
LAST_ID = re.compile(r"(starting|start|page)after|(since|after|last)id")
PAGE = re.compile(r"(current)?page(number|num|no|index)?")
OFFSET = re.compile(r"(page)?offset|skip|start(index|at|row|position|record)|first(result|row)")
SIZE = re.compile(r"limit|count|size|rows|top|take|(per|max)\w+|page(size|limit|len)")
HAS_MORE = re.compile(r"has(more|next)(page)?")
FIRST_PAGE = re.compile(
    r"\b(zero|one|0|1)[- ](?:based|indexed)|start(?:s|ing)? (?:at|from|with) (zero|one|0|1)\b", re.I
)
DEPTH = 3
MOST_FIELDS = 400

Place = tuple[str, ...]


def infer_pagination(operation: Operation, schemas: Schemas) -> Pagination | None:
    """A reply's `Link` header wins over what this finds, so an API that also takes `page` is followed by its links."""
    success = operation.success
    reply = flatten(success.schema or {}, schemas) if success else {}
    fields = dict(_fields(reply, schemas))
    types = {place: possible_types(schema, schemas, implied=True) for place, schema in fields.items()}
    lists = [place for place, kinds in types.items() if kinds - {"null"} == {"array"}]
    may_list = bool(lists) or not fields or "array" in possible_types(reply, schemas, implied=True)
    if not may_list and not reply.get("additionalProperties"):
        return None
    scalars = [place for place in fields if place not in lists and not any(other[:-1] == place for other in fields)]
    given = dict(_arguments(operation, schemas))
    found = _by_url(fields, scalars, given) or _by_cursor(fields, given, schemas) or _by_count(fields, given, schemas)
    found = found or _by_link(given)
    if found and (items := _items_among(lists)):
        found.items = ".".join(items)
    return found


def _by_url(fields: dict[Place, Schema], scalars: list[Place], given: dict[str, Schema]) -> Pagination | None:
    place = next_url_among(scalars)
    if place is None and (place := named(scalars, NEXT)):
        said = " ".join(str(fields[place].get(key, "")) for key in ("format", "description", "examples")).lower()
        is_url = re.search(r"\bur[il]|\blink|http", said) or any("link" in name.lower() for name in place[:-1])
        # Beside a `page` or an `offset`, a text can only be a URL.
        is_text = "string" in str(fields[place].get("type")) and bare(place[-1]) == "next"
        if not is_url and not (is_text and not _argument(given, CURSOR)):
            return None
    return Pagination(type="url", next=".".join(place)) if place else None


def _by_cursor(fields: dict[Place, Schema], given: dict[str, Schema], schemas: Schemas) -> Pagination | None:
    names = {_name(argument) for argument in given}
    leaves = [place for place in fields if not any(other[:-1] == place for other in fields) or len(place) == 1]
    for argument in given:
        own = _name(argument)
        # Where a switch turns the cursor on, the list is otherwise paged in another way.
        if f"use{own}" in names and _argument(given, OFFSET):
            continue
        place = cursor_among(leaves, argument)
        is_named = place is not None and bare(place[-1]) == f"next{own}" and not _is_number(given[argument], schemas)
        is_cursor = CURSOR.fullmatch(own) and (own != "synctoken" or is_named)
        may_be = MAYBE_CURSOR.fullmatch(own) and own != "token" and not _is_number(given[argument], schemas)
        if is_cursor or is_named or (may_be and place and (len(place) > 1 or bare(place[-1]) != own) and own != "page"):
            return Pagination(type="cursor", parameter=argument, next=".".join(place) if place else None)
    return None


def _by_count(fields: dict[Place, Schema], given: dict[str, Schema], schemas: Schemas) -> Pagination | None:
    numbers = {name: schema for name, schema in given.items() if _is_number(schema, schemas)}
    sized = numbers if _argument(given, SIZE) else {}
    if argument := _argument(given, LAST_ID):
        return Pagination(type="lastId", parameter=argument)
    if argument := _argument(given, PAGE):
        return Pagination(type="page", parameter=argument, first=_first_page(given[argument]))
    if argument := _argument(given, OFFSET) or _argument(sized, re.compile("start|from")):
        return Pagination(type="offset", parameter=argument, first=1 if given[argument].get("default") == 1 else None)
    # With a `before` too, only a reply that says `has_more` shows that `after` follows the list's own order.
    is_ordered = not _argument(given, re.compile("before")) or named(fields, HAS_MORE)
    ids = {name: schema for name, schema in given.items() if not re.search("date|time", str(schema.get("format")))}
    if argument := (is_ordered and _argument(given, SIZE) and _argument(ids, re.compile("after"))) or None:
        return Pagination(type="lastId", parameter=argument)
    argument = _argument(sized, re.compile("since"))
    is_id = argument and re.search(r"\bid\b", str(given[argument].get("description")), re.I)
    return Pagination(type="lastId", parameter=argument) if is_id else None


def _by_link(given: dict[str, Schema]) -> Pagination | None:
    says_so = any(re.search(r"\blink\W{0,2} header", str(each.get("description")), re.I) for each in given.values())
    return Pagination(type="link") if says_so else None


def _first_page(schema: Schema) -> int | None:
    said = FIRST_PAGE.search(str(schema.get("description", "")))
    words = {"0": 0, "zero": 0, "1": 1, "one": 1}
    hints = schema.get("default"), said and words[(said[1] or said[2]).lower()], schema.get("minimum")
    return next((int(hint) for hint in hints if hint in (0, 1)), None)


def _items_among(lists: list[Place]) -> Place | None:
    """Names the list only if the document leaves no doubt. Otherwise the reply decides."""
    likely = [place for place in lists if not NOT_ITEMS.fullmatch(bare(place[-1]))]
    nearest = [place for place in likely if len(place) == min(map(len, likely))]
    return nearest[0] if len(nearest) == 1 else named(nearest, ITEMS)


def _arguments(operation: Operation, schemas: Schemas) -> Iterator[tuple[str, Schema]]:
    for parameter in operation.parameters:
        if parameter.location in ("query", "header"):
            yield parameter.argument, flatten(parameter.schema, schemas) | {"description": parameter.description}
    if operation.body:
        for place, schema in _fields(flatten(operation.body.schema, schemas), schemas):
            if len(place) == 1 or (len(place) == 2 and re.search("pag", place[0], re.I)):
                yield ".".join((BODY, *place)), schema


def _fields(schema: Schema, schemas: Schemas) -> Iterator[tuple[Place, Schema]]:
    """Yields an object's fields, the least nested first, without entering lists."""
    level, room = [(Place(), schema)], MOST_FIELDS
    for _ in range(DEPTH):
        below = []
        for place, each in level:
            for shape in (each, *(flatten(branch, schemas) for branch in variants(each)[:8])):
                for name, field in list(shape.get("properties", {}).items())[: max(room, 0)]:
                    below.append(((*place, name), flatten(field, schemas)))
                    room -= 1
        yield from below
        level = below


def _argument(given: dict[str, Schema], pattern: re.Pattern[str]) -> str | None:
    return next((argument for argument in given if pattern.fullmatch(_name(argument))), None)


def _name(argument: str) -> str:
    return bare(argument.rpartition(".")[2])


def _is_number(schema: Schema, schemas: Schemas) -> bool:
    return possible_types(schema, schemas) - {"null"} <= {"integer", "number"}
