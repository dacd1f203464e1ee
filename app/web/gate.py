"""What every request passes before it is routed: it gets an id, its caller is found, and it is admitted."""

import asyncio
import itertools
import re
import secrets
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any, cast
from urllib.parse import urlsplit

from app.core import metrics, tracing
from app.core.errors import BridgeError, not_found
from app.runtime.authentication import Authenticator, authenticate, header
from app.runtime.context import RequestContext
from app.runtime.registry.rights import check_not_reserved
from app.settings import Settings
from app.state.allowances import Allowances
from app.web.asgi import ASGIApp, Receive, Scope, Send, Whole
from app.web.http import CLEANUP, CONTEXT, ERROR, REQUEST_ID, address_of, error_of, json_reply
from app.web.oauth.callers import with_challenge
from app.web.origins import FOR_ANY_PAGE, Headers, Origins, is_preflight
from app.web.prefix import Prefix

PUBLIC = re.compile(r"/(healthz|livez|readyz)/?|/ui(/.*)?")
USABLE_ID = re.compile(r"[\w.:-]{1,100}", re.ASCII)
PIECE_BYTES = 256 * 1024
POLICY_VIOLATION = 1008


class Gate:
    """Wraps the whole application, so that a bad key is 401 even on a path that does not exist."""

    def __init__(
        self, app: ASGIApp, authenticators: Sequence[Authenticator], allowances: Allowances, settings: Settings
    ) -> None:
        self._app = app
        self._authenticators = authenticators
        self._allowances = allowances
        self._origins = Origins(settings.allow_origins)
        self._public_url = settings.public_url
        self._public_prefix = Prefix(settings.public_url)
        self._prefix = secrets.token_hex(6)
        self._numbers = itertools.count(1)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        kind: str = scope["type"]
        # The server sends these itself. Every other type comes from a caller, whatever it is.
        if kind == "lifespan":
            return await self._app(scope, receive, send)
        self._public_prefix.take_off(scope)
        request_id = header(scope, b"x-request-id")
        if not USABLE_ID.fullmatch(request_id):
            request_id = f"{self._prefix}-{next(self._numbers):x}"
        state = scope.setdefault("state", {})
        state[REQUEST_ID] = request_id
        send = _marking(send, request_id, self._origins.headers_for(scope))
        is_passed = False
        try:
            is_registering = scope.get("method") == "POST" and scope["path"].endswith("/~register")
            if kind == "http" and not is_registering and PUBLIC.fullmatch(scope["path"]):
                _check_method(scope)
                is_passed = True
                return await self._app(scope, receive, send)
            if _is_visit(scope):
                return await _to_console(self._public_url)(scope, receive, send)
            if is_preflight(scope):
                if not FOR_ANY_PAGE.fullmatch(scope["path"]):
                    self._origins.check(scope)
                return await Whole(204)(scope, receive, send)
            identify = partial(authenticate, self._authenticators, scope)
            principal = await identify()
            _check_method(scope)
            if is_registering:
                # Below one of the service's own routes, it would never reach the tree.
                check_not_reserved(scope["path"][1:].lower())
            async with self._allowances.for_request(principal.share) as allowance:
                with ExitStack() as state[CLEANUP]:
                    state[CONTEXT] = RequestContext(principal, request_id, allowance, identify)
                    state[CONTEXT].address = partial(address_of, scope, self._public_url)
                    if tracing.tracer:
                        caller_span = header(scope, b"traceparent"), header(scope, b"tracestate")
                        state[CLEANUP].enter_context(tracing.continuing(*caller_span))
                    is_passed = True
                    return await self._app(scope, receive, send)
        except Exception as cause:
            if is_passed:
                raise
            error = error_of(cause, scope)
            if error.status == 401:
                error = with_challenge(error, scope, address_of(scope, self._public_url))
            await refuse(error, scope, receive, send)
        finally:
            # Its traceback leads back to the scope, and that cycle would keep a large body in memory.
            state.pop(ERROR, None)


def _is_visit(scope: Scope) -> bool:
    """Whether a person has opened the service's bare address in a browser."""
    is_root = scope.get("method") == "GET" and scope["path"] == "/"
    return is_root and "text/html" in header(scope, b"accept") and not header(scope, b"authorization")


def _to_console(public_url: str) -> Whole:
    # From a prefix without its last slash, a relative address would lead out of it.
    location = f"{public_url}/ui" if urlsplit(public_url).path else "ui"
    return Whole(302, [(b"location", location.encode())])


def _check_method(scope: Scope) -> None:
    """Litestar would answer OPTIONS itself, and to tool-bridge it is a wrong method like any other."""
    if scope.get("method") == "OPTIONS":
        raise not_found()


def _marking(send: Send, request_id: str, more: Headers) -> Send:
    added = [(b"x-request-id", request_id.encode()), (b"x-content-type-options", b"nosniff"), *more]

    async def send_marked(message: Any) -> None:
        if message["type"] == "http.response.start":
            message["headers"] = [*message["headers"], *added]
            metrics.requests_of(message["status"]).inc()
        elif len(body := message.get("body", b"")) > PIECE_BYTES:
            # In pieces, so that a reply which its caller does not read keeps counting against that caller.
            for start in range(0, len(body), PIECE_BYTES):
                await send(message | {"body": bytes(body[start : start + PIECE_BYTES]), "more_body": True})
                await asyncio.sleep(0)
            message = message | {"body": b""}
        elif isinstance(body, memoryview):
            message = message | {"body": bytes(body)}
        await send(message)

    return send_marked


async def refuse(error: BridgeError, scope: Scope, receive: Receive, send: Send) -> None:
    reply, kind = json_reply(error.body, error.status, error.headers), cast("str", scope["type"])

    async def send_denial(message: Any) -> None:
        await send(message | {"type": f"websocket.{message['type']}"})

    if kind == "http":
        await reply(scope, receive, send)
    elif kind != "websocket":
        raise error  # ASGI has no way to answer a type that it does not define.
    elif "websocket.http.response" in (scope.get("extensions") or {}):
        await reply(scope, receive, send_denial)
    else:
        await send({"type": "websocket.close", "code": POLICY_VIOLATION, "reason": error.body.reason})
