"""Gives every operation its final tags."""

import re
from itertools import takewhile

from ingest.common.arguments import PLACEHOLDER
from ingest.common.excerpts import shorten
from ingest.derive.ids import tag_id
from ingest.model import Operation

DEFAULT_TAG = "default"

_MAX_TITLE = 200
_VERSION = re.compile(r"v\d++([._-]?\d++|alpha|beta|p|rc|preview)*|\d+([._-]\d+)*(-preview)?", re.IGNORECASE)
_FORMAT_OR_VERB = re.compile(r"\.(json|xml|ya?ml)$|:.*")


def settle_tags(operations: list[Operation]) -> None:
    if not any(operation.tags for operation in operations):
        for operation, tag in zip(operations, _tags_from_paths([each.template for each in operations]), strict=True):
            operation.tags = [tag]
    # Spellings that share an id, such as `User Admin` and `user/admin`, are one tag under the first of them.
    by_id: dict[str, str] = {}
    spelling: dict[str, str] = {}
    for operation in operations:
        for tag in (tags := operation.tags or [DEFAULT_TAG]):
            if tag not in spelling:
                title = shorten(tag, _MAX_TITLE) if len(tag) > _MAX_TITLE else tag
                spelling[tag] = by_id.setdefault(tag_id("", "", title), title)
        operation.tags = list(dict.fromkeys(spelling[tag] for tag in tags))


def _tags_from_paths(paths: list[str]) -> list[str]:
    """The first segment of each that is not a prefix shared by all, a version or a placeholder."""
    named = [_named_segments(path) for path in paths]
    distinct = {segments for segments in named if segments}
    if len(distinct) > 1:
        columns = zip(*(segments[:-1] for segments in distinct), strict=False)
        shared = len(list(takewhile(lambda column: len(set(column)) == 1, columns)))
    else:
        shared = int(any(len(segments) > 1 and segments[0].lower() in ("api", "rest") for segments in distinct))
    return [segments[shared] if segments else DEFAULT_TAG for segments in named]


def _named_segments(path: str) -> tuple[str, ...]:
    route = re.split("[?#]", PLACEHOLDER.sub("", path))[0]
    segments = (_FORMAT_OR_VERB.sub("", segment).strip(" .()") for segment in route.split("/"))
    return tuple(segment for segment in segments if any(map(str.isalnum, segment)) and not _VERSION.fullmatch(segment))
