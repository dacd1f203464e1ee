"""What every request passes before it is routed: it gets an id, and its key is checked."""

import itertools
import re
import secrets

from litestar.enums import ScopeType
from litestar.types import ASGIApp, Message, Receive, Scope, Send

from app.core import metrics
from app.core.errors import not_found
from app.runtime.context import RequestContext
from app.runtime.service import Service
from app.web.http import CONTEXT, REQUEST_ID, error_of, header, json_reply

PUBLIC = re.compile(r"/(healthz|livez|readyz)/?|/ui(/.*)?")
USABLE_ID = re.compile(r"[\w.:-]{1,100}", re.ASCII)


class Gate:
    """Wraps the whole application, so that a bad key is 401 even on a path that does not exist."""

    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app = app
        self._service = service
        self._prefix = secrets.token_hex(6)
        self._numbers = itertools.count(1)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != ScopeType.HTTP:
            return await self._app(scope, receive, send)
        request_id = header(scope, b"x-request-id")
        if not USABLE_ID.fullmatch(request_id):
            request_id = f"{self._prefix}-{next(self._numbers):x}"
        state = scope.setdefault("state", {})
        state[REQUEST_ID] = request_id
        added = [(b"x-request-id", request_id.encode()), (b"x-content-type-options", b"nosniff")]

        async def send_marked(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *added]
                metrics.requests.labels(message["status"]).inc()
            await send(message)

        try:
            if not PUBLIC.fullmatch(scope["path"]):
                scheme, _, secret = header(scope, b"authorization").partition(" ")
                key = await self._service.keyring.authenticate(secret.strip() if scheme.lower() == "bearer" else "")
                state[CONTEXT] = RequestContext(self._service, key, request_id)
            # Litestar would answer this itself, and to tool-bridge it is a wrong method like any other.
            if scope["method"] == "OPTIONS":
                raise not_found()
        except Exception as cause:
            error = error_of(cause, scope)
            return await json_reply(error.body, error.status, error.headers)(scope, receive, send_marked)
        return await self._app(scope, receive, send_marked)
