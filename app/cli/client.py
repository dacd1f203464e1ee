"""The command line's client for the service. It uses `http.client`, which is the quickest to import."""

import io
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from socket import socket
from typing import IO, Any, Protocol
from urllib.parse import quote, urlencode, urlsplit

import msgspec
from msgspec import Raw, Struct

from app.cli.failures import Unreachable
from app.core.errors import ApprovalLink, BridgeError, Code, UpstreamAnswer

JSON = "application/json"
BYTES = "application/octet-stream"
CONNECT_SECONDS = 10
CHUNK_BYTES = 256 * 1024
PAGE = 200

Query = Mapping[str, str | int | None]


class ForeignReply(Unreachable):
    """A reply that is not in the form that the service uses."""

    def __init__(self, message: str, content: bytes) -> None:
        super().__init__(message)
        self.content = content


class Reply(Struct):
    content: bytes
    headers: dict[str, str]


class RawAnswer(Struct):
    status: int
    body: Raw


class Refusal(Struct):
    code: Code
    message: str
    retryable: bool
    reason: str | None = None
    details: dict[str, Any] = {}
    upstream: RawAnswer | None = None
    approval: ApprovalLink | None = None


class TokenSource(Protocol):
    """A login, whose token changes."""

    def token(self) -> str: ...

    def ended(self, why: str) -> BridgeError: ...


class Client(Struct, frozen=True):
    """Calls the service. It follows no redirect and uses no proxy, so the key goes to `url` and nowhere else."""

    url: str
    key: str
    key_source: str
    """Where the key came from, for the message if it is refused."""
    login: TokenSource | None = None
    """In place of a key."""

    def get(self, path: str, query: Query | None = None) -> Any:
        return self.json("GET", path, query=query)

    def post(self, path: str, arguments: Mapping[str, Any]) -> Any:
        """Calls a tool. A held command that is run again once it is approved uses that approval."""
        given = {name: value for name, value in arguments.items() if value is not None}
        try:
            return self.json("POST", path, given)
        except BridgeError as error:
            if not (error.body.approval and error.body.details.get("status") == "approved"):
                raise
            return self.json("POST", path, given | {"~approval": error.body.approval.id})

    def json(self, method: str, path: str, body: Any = None, query: Query | None = None) -> Any:
        content = None if body is None else msgspec.json.encode(body)
        return self._decode(self.fetch(method, path, content, query).content)

    def items(self, path: str, arguments: Mapping[str, Any], most: int | None = None) -> list[Any]:
        """Lists a system tool's items, page after page, up to `most`."""
        found: list[Any] = []
        options: dict[str, Any] = {"limit": min(most or PAGE, PAGE)}
        while True:
            page = self.post(path, {**arguments, "opts": options})
            found += page["items"]
            if "cursor" not in page or (most and len(found) >= most):
                return found[:most]
            options["cursor"] = page["cursor"]

    def fetch(
        self, method: str, path: str, body: bytes | None = None, query: Query | None = None, accept: str = JSON
    ) -> Reply:
        with self.open(method, path, body, query, {"Accept": accept}) as response:
            headers = {name.lower(): value for name, value in response.getheaders()}
            return Reply(b"".join(self.chunks(response)), headers)

    def copy(self, response: HTTPResponse, out: IO[bytes], advance: Callable[[int], None]) -> int:
        """Writes a response's body to a file, and returns its size."""
        size = 0
        for chunk in self.chunks(response):
            size += out.write(chunk)
            advance(len(chunk))
        return size

    def send_file(
        self, path: str, file: IO[bytes], query: Query, advance: Callable[[int], None], content_type: str = BYTES
    ) -> Any:
        def chunks() -> Iterator[bytes]:
            while chunk := file.read(CHUNK_BYTES):
                yield chunk
                advance(len(chunk))

        headers = {"Content-Type": content_type}
        if file.seekable():
            headers["Content-Length"] = str(file.seek(0, io.SEEK_END))
            file.seek(0)
        with self.open("POST", path, chunks(), query, headers) as response:
            return self._decode(b"".join(self.chunks(response)))

    def chunks(self, response: HTTPResponse) -> Iterator[bytes]:
        with self._reaching():
            while chunk := response.read(CHUNK_BYTES):
                yield chunk
            if response.length:
                raise HTTPException("the reply ended early")

    def events(self, response: HTTPResponse) -> Iterator[tuple[dict[str, str], bytes]]:
        """Yields the service's server-sent events, each as its other fields and its data."""
        fields, data = dict[str, str](), list[bytes]()
        with self._reaching():
            for line in response:
                name, _, value = line.removesuffix(b"\n").partition(b": ")
                if name == b"data":
                    data.append(value)
                elif name in (b"event", b"id"):
                    fields[name.decode()] = value.decode()
                elif line == b"\n" and data:
                    yield fields, b"\n".join(data)
                    fields, data = {}, []

    @contextmanager
    def open(
        self,
        method: str,
        path: str,
        body: bytes | Iterable[bytes] | None = None,
        query: Query | None = None,
        headers: Mapping[str, str] | None = None,
        on_connect: Callable[[socket], None] | None = None,
    ) -> Iterator[HTTPResponse]:
        """Sends a request, and yields the reply unread or raises its error. `on_connect` lets a caller hang up."""
        parts = urlsplit(self.url)
        given = {name: value for name, value in (query or {}).items() if value is not None and value is not False}
        target = parts.path + quote(path, safe="/~") + (f"?{urlencode(given)}" if given else "")
        key = self.login.token() if self.login else self.key
        sent = {"Authorization": f"Bearer {key}", "Accept": JSON, "Content-Type": JSON, **(headers or {})}
        kind = HTTPSConnection if parts.scheme == "https" else HTTPConnection
        with closing(kind(parts.netloc, timeout=CONNECT_SECONDS)) as connection:
            with self._reaching():
                connection.connect()
                # The service bounds its own work, and an upload or a slow upstream may take minutes.
                connection.sock.settimeout(None)
                if on_connect:
                    on_connect(connection.sock)
                # A refusal may come before the whole body is sent, and says more than the broken pipe does.
                with suppress(ConnectionError):
                    connection.request(method, target, body, sent)
                response = connection.getresponse()
            if response.status >= 300:
                raise self.refusal(response.status, b"".join(self.chunks(response)))
            yield response

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except (OSError, HTTPException) as error:
            cause = getattr(error, "strerror", None) or error
            advice = "Start it with `specbridge serve`, or check SPECBRIDGE_URL and --url."
            raise Unreachable(f"No answer from the service at {self.url} ({cause}). {advice}") from error

    def refusal(self, status: int, content: bytes) -> BridgeError:
        try:
            refusal = msgspec.json.decode(content, type=Refusal)
        except (msgspec.DecodeError, UnicodeError):
            return self._foreign(f"HTTP {status}", content)
        message = refusal.message
        if status == 401 and self.login:
            return self.login.ended(message)
        if status == 401:
            message = (
                f"The service at {self.url} refused the key in {self.key_source}: it is unknown, expired or disabled. "
                "Set SPECBRIDGE_KEY to a valid key."
            )
        elif refusal.reason == "absent_or_hidden":
            message = "Not found, or not open to this key. See what there is with `specbridge ls` or `search`."
        upstream = UpstreamAnswer(refusal.upstream.status, refusal.upstream.body) if refusal.upstream else None
        return BridgeError(
            refusal.code,
            message,
            reason=refusal.reason,
            details=refusal.details,
            retryable=refusal.retryable,
            status=status,
            upstream=upstream,
            approval=refusal.approval,
        )

    def _decode(self, content: bytes) -> Any:
        try:
            return msgspec.json.decode(content)
        except (msgspec.DecodeError, UnicodeError):
            raise self._foreign("no JSON", content) from None

    def _foreign(self, what: str, content: bytes) -> ForeignReply:
        return ForeignReply(f"{self.url} does not answer as Specbridge does ({what}). Check the address.", content)
