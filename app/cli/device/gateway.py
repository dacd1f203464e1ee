"""The device's way to the service. It follows no redirect, so the key and the API are offered to one address only."""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any, TypeVar

import aiohttp
import msgspec
from yarl import URL

from app.cli.client import CONNECT_SECONDS, JSON, Client
from app.cli.failures import Unreachable
from app.core.device_frames import SOCKET_PATH
from app.core.errors import BridgeError
from app.settings import Settings
from app.upstream.net.proxies import ProxyVariables

REQUEST_SECONDS = 30
HEARTBEAT_SECONDS = 20
UNKNOWN_KEY = b'{"code":"permission_denied","message":"","retryable":false}'

Shape = TypeVar("Shape")


class Gateway:
    def __init__(self, settings: Settings, client: Client, device_id: str) -> None:
        self.url = client.url
        self.device_id = device_id
        self._client = client
        # Not among the session's headers, which aiohttp also shows to a proxy.
        self._headers = {"Authorization": f"Bearer {client.key}"}
        tracing = aiohttp.TraceConfig()
        tracing.on_request_redirect.append(self._refuse_redirect)
        self._session = aiohttp.ClientSession(
            proxy=ProxyVariables(settings).proxy_for(URL(client.url)),
            timeout=aiohttp.ClientTimeout(total=REQUEST_SECONDS, connect=CONNECT_SECONDS),
            trace_configs=[tracing],
        )

    @asynccontextmanager
    async def socket(self) -> AsyncIterator[aiohttp.ClientWebSocketResponse]:
        url, query = self.url + SOCKET_PATH, {"deviceId": self.device_id}
        with self._reaching():
            # The service bounds a call's size.
            async with self._session.ws_connect(
                url, params=query, headers=self._headers, heartbeat=HEARTBEAT_SECONDS, max_msg_size=0
            ) as ws:
                yield ws

    async def post(self, action: str, fields: dict[str, Any], shape: type[Shape]) -> Shape:
        url, body = f"{self.url}/~device/mailbox/{action}", msgspec.json.encode(fields | {"deviceId": self.device_id})
        with self._reaching():
            async with self._session.post(url, data=body, headers=self._headers | {"Content-Type": JSON}) as response:
                content = await response.read()
            if response.status != 200:
                raise self._client.refusal(response.status, content)
            return msgspec.json.decode(content, type=shape)

    async def aclose(self) -> None:
        await self._session.close()

    async def _refuse_redirect(self, _: object, __: object, redirect: aiohttp.TraceRequestRedirectParams) -> None:
        redirect.response.close()
        raise Unreachable(f"{self.url} answers with a redirect, which is not followed. Check the address.")

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except aiohttp.WSServerHandshakeError as error:
            # aiohttp does not keep a refusal's body. A 403 that is not JSON is a proxy's.
            if error.status == 401:
                raise self._client.refusal(401, UNKNOWN_KEY) from None
            if error.status == 403 and error.headers and error.headers.get("Content-Type") == JSON:
                scope = f"device/{self.device_id.lower()}/**:register"
                message = f"The key in {self._client.key_source} may not `register`. Use one with the scope {scope}."
                raise BridgeError("permission_denied", message, reason="may_not_register") from None
            advice = " Check the address, and that any proxy passes `Upgrade` on." * (error.status < 429)
            raise Unreachable(f"{self.url} refused the WebSocket with HTTP {error.status}.{advice}") from None
        except aiohttp.ClientHttpProxyError as error:
            # Its own text would show the proxy's password.
            raise Unreachable(f"The proxy refused a connection to {self.url} with HTTP {error.status}.") from None
        except (aiohttp.ClientError, OSError) as error:
            cause = getattr(error, "strerror", None) or str(error) or "no answer in time"
            raise Unreachable(f"No answer from the service at {self.url} ({cause}).") from None
        except msgspec.MsgspecError:
            raise Unreachable(f"{self.url} does not answer as Specbridge does. Check the address.") from None
