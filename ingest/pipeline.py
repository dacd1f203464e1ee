"""From an upload to a collection's rows."""

import re
from collections import Counter

import msgspec

from ingest.common.excerpts import shorten
from ingest.common.findings import Findings
from ingest.common.limits import over_limit
from ingest.common.names import short_tool_name, slug, snake_case, tool_name, unique
from ingest.derive import ids
from ingest.derive.digests import Digests
from ingest.derive.effects import suggest_effects
from ingest.derive.identities import endpoint_ids, identities, label
from ingest.derive.keywords import keywords
from ingest.derive.prerequisites import find_suppliers
from ingest.derive.records import Shapes
from ingest.derive.tags import settle_tags
from ingest.diff.compare import compare_documents
from ingest.diff.differences import Comparison
from ingest.load.document import bounded_depth, load
from ingest.load.upload import Upload
from ingest.model import Document, Operation
from ingest.openapi.document import read_openapi
from ingest.openapi.metaschema import check_structure
from ingest.rows import CollectionRows, EndpointRow, Limits, Source, TagRow, Usage

_DEFAULT_LIMITS = Limits()
_MAX_PROBLEMS = 200
_SUMMARY_LENGTH = 160
_HTML_TAG = re.compile(r"</?(p|br|b|i|a|code|div|span|ul|li|strong|em|h\d|note|important)\b[^<>]*>", re.IGNORECASE)


def read_document(source: Source, limits: Limits = _DEFAULT_LIMITS, strict: bool = False) -> Document:
    """Raises `IngestError` if the upload cannot be read, and `MissingFiles` if it needs downloads."""
    findings = Findings()
    document = read_upload(Upload.of(source, limits), source.url, findings, strict)
    document.problems = findings.problems(_MAX_PROBLEMS)
    return document


def read_upload(upload: Upload, url: str | None, findings: Findings, strict: bool) -> Document:
    """The document, with its problems left in `findings`."""
    with bounded_depth(upload.limits):
        root, dialect = load(upload, findings)
        if dialect.family == "postman":
            from ingest.postman.collection import read_postman

            document = read_postman(root, dialect, findings)
        else:
            document = read_openapi(root, dialect, url, findings)
            check_structure(root, dialect.release, findings)
            if strict:
                # Importing the validator takes longer than most ingests do.
                from ingest.openapi.full_check import check_fully

                check_fully(root, dialect.release, findings)
    settle_tags(document.operations)
    return document


def ingest(
    source: Source, domain: str, name: str, limits: Limits = _DEFAULT_LIMITS, strict: bool = False
) -> CollectionRows:
    """`strict` adds the findings of the slow, full check to the problems."""
    document = read_document(source, limits, strict)
    document.outline.title = document.outline.title or name
    spec = ids.spec_id(domain)
    collection = ids.collection_id(spec, name)
    tags = _tag_rows(document, spec, collection)
    return CollectionRows(
        outline=document.outline,
        usage=_usage(document),
        schemas=msgspec.json.encode(document.schemas),
        tags=list(tags.values()),
        endpoints=_endpoint_rows(document, spec, collection, tags, limits),
        problems=document.problems + suggest_effects(document.operations),
    )


def compare(old: Source | None, new: Source, limits: Limits = _DEFAULT_LIMITS) -> Comparison:
    """How two uploads of a collection differ. With no `old`, every endpoint is added."""
    return compare_documents(read_document(old, limits) if old else None, read_document(new, limits))


def _tag_rows(document: Document, spec: str, collection: str) -> dict[str, TagRow]:
    rows: dict[str, TagRow] = {}
    slugs: set[str] = set()
    for title in sorted({tag for operation in document.operations for tag in operation.tags}):
        segment = unique(slug(title), slugs)
        slugs.add(segment)
        description = document.tag_descriptions.get(title, "")
        rows[title] = TagRow(ids.tag_id(spec, collection, title), title, segment, description)
    return rows


def _endpoint_rows(
    document: Document, spec: str, collection: str, tags: dict[str, TagRow], limits: Limits
) -> list[EndpointRow]:
    operations, schemas = document.operations, document.schemas
    encoded = _encode(operations, limits)
    names = identities(operations)
    row_ids = endpoint_ids(spec, collection, operations, names)
    shapes = Shapes(schemas)
    replies = [shapes.replied(operation) for operation in operations]
    suppliers = find_suppliers(operations, row_ids, replies, shapes)
    digests = Digests(schemas)
    tool_names = _tool_names(operations)
    return [
        EndpointRow(
            id=row_ids[index],
            identity=names[index],
            method=operation.method,
            path=operation.path,
            summary=_summary(operation),
            effect=operation.effect,
            tag_ids=[tags[title].id for title in operation.tags],
            tool_name=tool_names[index],
            digest=digests.of(operation),
            operation=encoded[index],
            keywords=keywords(operation, replies[index], shapes),
            suppliers=suppliers[index],
        )
        for index, operation in enumerate(operations)
    ]


def _encode(operations: list[Operation], limits: Limits) -> list[bytes]:
    """Each operation gets its own copy of the parameters and responses that it shares, so the total needs a bound."""
    encoded, size = [], 0
    for operation in operations:
        encoded.append(msgspec.json.encode(operation))
        size += len(encoded[-1])
        if size > limits.max_unpacked_bytes:
            raise over_limit(
                "The operations are too large with their references filled in", limits, "max_unpacked_bytes"
            )
    return encoded


def _tool_names(operations: list[Operation]) -> list[str]:
    """Gives each its short name, unless another in its tag would have that name too."""
    labels = Counter(map(label, operations))
    full = [_tool_name(each, shares_route=labels[label(each)] > 1) for each in operations]
    short = [short_tool_name(each.operation_id, each.method, each.path) for each in operations]
    places = [(each.tags[0], brief or name) for each, brief, name in zip(operations, short, full, strict=True)]
    uses = Counter(places)
    return [place[1] if uses[place] == 1 else name for place, name in zip(places, full, strict=True)]


def _tool_name(operation: Operation, shares_route: bool) -> str:
    name = tool_name(operation.operation_id, operation.method, operation.path)
    return snake_case(f"{name} {operation.summary}") if shares_route and not operation.operation_id else name


def _summary(operation: Operation) -> str:
    if operation.summary:
        return shorten(operation.summary, _SUMMARY_LENGTH)
    lines = (line.strip("# \t") for line in _HTML_TAG.sub("", operation.description[:2000]).splitlines())
    return shorten(next(filter(str.split, lines), label(operation)), _SUMMARY_LENGTH)


def _usage(document: Document) -> Usage:
    operations = document.operations
    servers = Counter(next(iter(operation.servers or document.outline.servers), "") for operation in operations)
    requirements = Counter(
        tuple(tuple(sorted(alternative)) for alternative in operation.security)
        for operation in operations
        if operation.security
    )
    return Usage(
        servers=dict(servers),
        own_servers=sum(bool(operation.servers) for operation in operations),
        requirements=[([list(names) for names in alternatives], count) for alternatives, count in requirements.items()],
    )
