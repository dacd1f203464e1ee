# etcd serves no description of itself. This one covers the four calls that the jobs make.
openapi: 3.1.0
info: {title: etcd, version: "3"}
paths:
  /v3/kv/put:
    post:
      operationId: put
      summary: Set a key
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Pair"}}}}
  /v3/kv/range:
    post:
      operationId: range
      summary: Read a key, or those up to range_end
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Range"}}}}
  /v3/kv/txn:
    post:
      operationId: txn
      summary: Set several keys at once
      requestBody:
        content:
          application/json:
            schema:
              properties:
                success: {type: array, items: {properties: {request_put: {$ref: "#/components/schemas/Pair"}}}}
  /v3/watch:
    post:
      operationId: watch
      summary: Follow the changes to keys
      requestBody:
        content: {application/json: {schema: {properties: {create_request: {$ref: "#/components/schemas/Range"}}}}}
      responses: {"200": {description: An endless stream of JSON values.}}
components:
  schemas:
    Bytes: {type: string, format: byte}
    Pair: {properties: {key: {$ref: "#/components/schemas/Bytes"}, value: {$ref: "#/components/schemas/Bytes"}}}
    Range: {properties: {key: {$ref: "#/components/schemas/Bytes"}, range_end: {$ref: "#/components/schemas/Bytes"}}}
