"""The text that an endpoint is found by, beyond its summary, path and tags."""

from itertools import islice

from ingest.derive.records import records
from ingest.model import Operation, Schema, Schemas
from ingest.rows import Keywords

_MAX_DESCRIPTION = 2000
_MAX_NAMES = 60


def keywords(operation: Operation, schemas: Schemas) -> Keywords:
    arguments = [parameter.name for parameter in operation.parameters]
    if operation.body:
        arguments += _argument_names(operation.body.schema, schemas)
    success = operation.success
    replied = records(success.schema, schemas) if success and success.schema else ()
    fields = dict.fromkeys(name for record in replied for name in islice(record.properties, _MAX_NAMES))
    return Keywords(
        operation_id=operation.operation_id,
        description=operation.description[:_MAX_DESCRIPTION],
        parameters=" ".join(dict.fromkeys(arguments)),
        fields=" ".join(islice(fields, _MAX_NAMES)),
        deprecated=operation.deprecated,
    )


def _argument_names(body: Schema, schemas: Schemas) -> list[str]:
    return list(islice((name for record in records(body, schemas, depth=1) for name in record.properties), _MAX_NAMES))
