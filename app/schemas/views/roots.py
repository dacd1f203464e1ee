"""Where the addresses of an operation's parts begin."""

from app.schemas.views.inputs import BODY, body_schema, parameters_schema
from app.schemas.views.nodes import PARAMETERS, Node
from ingest.model import Body, Operation, Response, Schemas

SUCCESS = "response"


def parameters_node(operation: Operation, schemas: Schemas) -> Node:
    return Node(parameters_schema(operation, schemas), schemas, "readOnly", PARAMETERS)


def body_node(body: Body, schemas: Schemas) -> Node:
    return Node(body_schema(body, schemas), schemas, "readOnly", BODY)


def response_node(operation: Operation, response: Response, schemas: Schemas) -> Node:
    part = SUCCESS if response is operation.success else f"responses/{response.status}"
    return Node(response.schema or {}, schemas, "writeOnly", part)
