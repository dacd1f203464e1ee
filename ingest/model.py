"""The one shape that every dialect becomes.

`Operation` and `Outline` are stored as JSON, so a field may be added with a default but never renamed or removed.
"""

from typing import Any, Literal

from msgspec import Struct, field

Schema = dict[str, Any]
"""JSON Schema 2020-12. `{}` means anything. Every `$ref` is `#/$defs/<name>`, a key of the document's `Schemas`."""

Schemas = dict[str, Schema]
"""A document's named schemas. Names hold only `A-Za-z0-9_.-`, so a reference needs no escaping."""

REF_PREFIX = "#/$defs/"

Effect = Literal["read", "write", "destructive"]
Location = Literal["path", "query", "querystring", "header", "cookie"]
Style = Literal[
    "simple", "label", "matrix", "form", "cookie", "spaceDelimited", "pipeDelimited", "tabDelimited", "deepObject"
]
Nesting = Literal["indexed", "brackets", "json"]
"""How a form or a query writes a nested value: `a[0]=x`, `a[]=x` or `a=["x"]`."""


class Problem(Struct, frozen=True, omit_defaults=True):
    severity: Literal["error", "warning", "info"]
    pointer: str
    """Where: `#/paths/~1pets/get`, after the file's name when the document has several files."""
    message: str
    reason: str = ""
    """A stable name for the kind of problem, for programs to act on."""
    details: dict[str, Any] = field(default_factory=dict)
    """What a program needs to act on that reason, under camelCase names."""

    def __hash__(self) -> int:
        return hash((self.severity, self.pointer, self.message))


class Parameter(Struct, omit_defaults=True):
    name: str
    location: Location
    argument: str
    """Its name among the tool's arguments: `name`, or `<location>.<name>` where that would be ambiguous."""
    style: Style
    explode: bool
    schema: Schema = {}
    """Includes the parameter's own examples, as `examples`."""
    required: bool = False
    description: str = ""
    deprecated: bool = False
    allow_reserved: bool = False
    spans_segments: bool = False
    """A path value whose slashes are sent as slashes."""
    media_type: str | None = None
    """Set for a `content` parameter, whose value is written in this type instead of by style."""
    item_styles: list[Style] = []
    """In Swagger's arrays of arrays, how each inner level is joined."""
    preset: str | list[str] | None = None
    """Sent when the caller gives no value: what a Postman request has enabled."""


class Encoding(Struct, omit_defaults=True):
    """How one property of a form or multipart body is written. None stands for what the document leaves unsaid."""

    content_type: str | None = None
    style: Style | None = None
    explode: bool | None = None
    allow_reserved: bool = False
    headers: dict[str, str] = {}
    """Those of a part's headers whose value the document fixes."""


class Body(Struct, omit_defaults=True):
    media_type: str
    """The one that is sent, chosen among those declared. Never a wildcard."""
    schema: Schema = {}
    """Bytes are `{"type": "string", "contentEncoding": "base64", "format": "binary"}`: base64 in, bytes out."""
    required: bool = False
    description: str = ""
    encoding: dict[str, Encoding] = {}
    examples: list[Any] = []
    prefix_encoding: list[Encoding] = []
    """For the first parts of a multipart body that is an array."""
    item_encoding: Encoding | None = None
    """For the rest of them."""
    choices: list["Body"] = []
    """The body in each declared media type, this one's first. Empty if they differ in nothing but that name."""

    def encoding_at(self, index: int) -> Encoding | None:
        """That of one part of a multipart body that is an array."""
        return self.prefix_encoding[index] if index < len(self.prefix_encoding) else self.item_encoding


class Link(Struct, omit_defaults=True):
    """An OpenAPI link: the reply holds values for another operation's parameters."""

    method: str
    path: str
    parameters: dict[str, str] = {}
    """The other operation's parameter name, to a runtime expression such as `$response.body#/id`."""


class Response(Struct, omit_defaults=True):
    status: str
    """`200`, `2XX` or `default`."""
    description: str = ""
    media_type: str | None = None
    schema: Schema | None = None
    examples: list[Any] = []
    links: list[Link] = []


Security = list[dict[str, list[str]]]
"""Alternatives, each naming the schemes (with scopes) that must all be met. `[]` is public; `{}` needs nothing."""


class Operation(Struct, omit_defaults=True):
    method: str
    """As it is sent: `GET`."""
    path: str
    """The path key as written, with any `?query` or `#fragment`."""
    operation_id: str = ""
    summary: str = ""
    description: str = ""
    tags: list[str] = []
    deprecated: bool = False
    parameters: list[Parameter] = []
    body: Body | None = None
    responses: list[Response] = []
    accept: str | None = None
    servers: list[str] = []
    """Its own or its path's servers, if they replace the document's."""
    security: Security | None = None
    """Its own or else the document's. None if neither says anything."""
    rewritten_path: str = ""
    """The path with plain placeholders, where the key has a router's: `/pets/{id}` for `/pets/:id`."""
    nesting: Nesting = "indexed"
    """No document says this. It comes from the spec's settings."""

    @property
    def template(self) -> str:
        """The path to fill in, with each placeholder as `{name}`."""
        return self.rewritten_path or self.path

    @property
    def effect(self) -> Effect:
        if self.method in ("GET", "HEAD", "OPTIONS", "QUERY"):
            return "read"
        return "destructive" if self.method == "DELETE" else "write"

    @property
    def success(self) -> Response | None:
        """The response that a good call is expected to give."""
        good = [response for response in self.responses if response.status.startswith("2")]
        good = good or [response for response in self.responses if response.status == "default"]
        return min(good, key=lambda response: (response.schema is None, response.status), default=None)


class SecurityScheme(Struct, omit_defaults=True, rename="camel"):
    type: Literal["apiKey", "bearer", "basic", "digest", "oauth2", "openIdConnect", "mutualTLS", "unsupported"]
    description: str = ""
    location: Literal["header", "query", "cookie"] | None = None
    name: str | None = None
    token_urls: dict[str, str] = {}
    """By OpenAPI 3's flow names: `clientCredentials`, `password`, `authorizationCode`."""
    refresh_url: str | None = None
    discovery_url: str | None = None
    declared: str | None = None
    """What an `unsupported` scheme is: `awsSigV4`, or else its name in lower case, such as `ntlm` or `oauth1`."""
    region: str | None = None
    service: str | None = None
    """With `region`, what an `awsSigV4` signature is for, where the document says."""
    authorization_url: str | None = None
    scopes: list[str] = []
    """With `authorization_url`, those of the `authorizationCode` flow."""


class Outline(Struct, omit_defaults=True):
    """What a document says about itself as a whole."""

    title: str
    dialect: str
    """`swagger 2.0`, `openapi 3.1.0` or `postman 2.1`."""
    version: str = ""
    description: str = ""
    servers: list[str] = []
    """With variables at their defaults. Relative only if the document did not come from a URL."""
    security_schemes: dict[str, SecurityScheme] = {}


class Document(Struct):
    outline: Outline
    operations: list[Operation]
    schemas: Schemas
    tag_descriptions: dict[str, str]
    problems: list[Problem]
