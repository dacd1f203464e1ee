"""The text that an endpoint is found by, beyond its summary, path and tags."""

from itertools import chain, islice

from ingest.derive.records import Record, Shapes
from ingest.model import Operation, Schema
from ingest.rows import Keywords

_MAX_DESCRIPTION = 2000
_MAX_NAMES = 60


def keywords(operation: Operation, replied: list[Record], shapes: Shapes) -> Keywords:
    arguments = [parameter.name for parameter in operation.parameters]
    if operation.body:
        arguments += _argument_names(operation.body.schema, shapes)
    fields = dict.fromkeys(chain.from_iterable(islice(record.shape.properties, _MAX_NAMES) for record in replied))
    return Keywords(
        operation_id=operation.operation_id,
        description=operation.description[:_MAX_DESCRIPTION],
        parameters=" ".join(dict.fromkeys(arguments)),
        fields=" ".join(islice(fields, _MAX_NAMES)),
        deprecated=operation.deprecated,
    )


def _argument_names(body: Schema, shapes: Shapes) -> list[str]:
    names = chain.from_iterable(record.shape.properties for record in shapes.records(body, depth=1))
    return list(islice(names, _MAX_NAMES))
