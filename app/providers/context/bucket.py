"""The way to an S3 bucket: obstore with a stored secret and nothing else, behind the address guard."""

import asyncio
import os
import re
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from datetime import timedelta
from time import monotonic
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta

from app.core.errors import BridgeError, invalid
from app.core.mount_records import Mount
from app.core.wire import END, Input, Text
from app.providers.declared.errors import blocked
from app.runtime.service import Service
from app.upstream.auth.secrets import Secret, read_secret
from app.upstream.net.addresses import has_login, origin_of, web_url
from app.upstream.net.connection_errors import MAY_HAVE_ACTED, PrivateAddress, blocked_details
from app.upstream.net.relay import Relay

if TYPE_CHECKING:
    from obstore.store import ClientConfig, S3Store

IDLE_SECONDS = 60
RETRIES = 2
_S3_CODE = re.compile(r"<Code>(\w{1,60})</Code>")
_STATUS = re.compile(r"status code: (\d{3})")


class BucketConfig(Input):
    endpoint: Text
    bucket: Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{1,254}" + END)]
    region: Annotated[str, Meta(pattern=r"^[A-Za-z0-9_-]{1,64}" + END)] = "us-east-1"
    prefix: Annotated[Text, Meta(max_length=500)] = ""


class Bucket:
    """A client that connects when it is first used, and lets go when it has been idle."""

    def __init__(
        self, service: Service, mount: Mount, config: BucketConfig, secret: str, seconds: float, ca: str | None
    ) -> None:
        url = web_url(config.endpoint)
        if url is None or has_login(config.endpoint) or url.query_string:
            message = "`config.providerConfig.endpoint` must look like https://host, with no user, password or query."
            raise invalid(message, "bad_config", field="providerConfig.endpoint")
        self.url = url
        self.config = config
        self.seconds = seconds
        self._vault, self._secret_name, self._ca, self._path = service.vault, secret, ca, mount.path
        self._relay = Relay(url, None if mount.is_trusted else service.upstreams.allowed_hosts, seconds)
        self._proxy: str | None = None
        self._made: tuple[str, S3Store] | None = None
        self._changing = asyncio.Lock()
        self._users, self._used_at, self._is_closed = 0, 0.0, False

    @asynccontextmanager
    async def using(self, *, writes: bool = False) -> AsyncIterator["S3Store"]:
        """Turns the block's failures into our errors. obstore's own words may quote the request and its key."""
        from obstore.exceptions import BaseError

        self._users += 1
        try:
            yield await self._client()
        except (BaseError, OSError) as error:
            raise self._explained(error, writes) from None
        finally:
            self._users, self._used_at = self._users - 1, monotonic()
            if self._is_closed:
                await self.tidy()

    async def tidy(self) -> None:
        async with self._changing:
            if self._proxy and not self._users and (self._is_closed or monotonic() > self._used_at + IDLE_SECONDS):
                self._proxy = self._made = None
                await self._relay.close()

    async def close(self) -> None:
        self._is_closed = True
        await self.tidy()

    async def _client(self) -> "S3Store":
        secret = read_secret(self._vault.get, self._secret_name)
        async with self._changing:
            self._proxy = self._proxy or await self._relay.start()
            if self._made is None or self._made[0] != secret.value:
                self._made = secret.value, self._new_client(secret, self._proxy)
            return self._made[1]

    def _new_client(self, secret: Secret, proxy: str) -> "S3Store":
        from obstore.store import S3Store

        key_id, key = secret.pair("accessKeyId", "secretAccessKey")
        token = secret.part("sessionToken")
        # Without both, obstore would ask the instance's metadata service for its role.
        if not (key_id and key and re.fullmatch(r"[!-~]+", key_id + token)):
            raise secret.unusable("a JSON object with `accessKeyId` and `secretAccessKey`")
        seconds = timedelta(seconds=self.seconds)
        options: ClientConfig = {"allow_http": True, "proxy_url": proxy, "timeout": seconds, "connect_timeout": seconds}
        if self._ca:
            options["root_certificate"] = self._ca
        with _without_aws_variables():
            return S3Store(
                self.config.bucket,
                prefix=self.config.prefix.strip("/") or None,
                config={"session_token": token} if token else {},
                endpoint=str(self.url).rstrip("/"),
                region=self.config.region,
                access_key_id=key_id,
                secret_access_key=key,
                disable_bulk_delete=True,
                client_options=options,
                retry_config={"max_retries": RETRIES, "retry_timeout": seconds / 2},
            )

    def _explained(self, error: Exception, writes: bool) -> BridgeError:
        from obstore.exceptions import PermissionDeniedError, UnauthenticatedError

        if isinstance(self._relay.failure, PrivateAddress):
            return blocked(self._path, blocked_details(self.url))
        said, code, status = str(error), _S3_CODE.search(str(error)), _STATUS.search(str(error))
        answer = f" ({(code or status)[1]})" if code or status else ""  # type: ignore[index]
        is_passing = False
        if isinstance(error, PermissionDeniedError | UnauthenticatedError) or (status and status[1] in ("401", "403")):
            reason, fault = "upstream_refused", f"refused the key in the secret `{self._secret_name}`{answer}."
        elif isinstance(error, FileNotFoundError) or (status and status[1] == "404"):
            reason, fault = "upstream_refused", f"has no bucket `{self.config.bucket}`{answer}."
        elif (status and status[1] == "421") or "redirect" in said.lower():
            reason, fault = "upstream_refused", "redirects elsewhere. Check `endpoint` and `region`."
        elif status:
            reason, fault, is_passing = "upstream_refused", f"refused the request{answer}.", status[1] >= "429"
        elif self._relay.failure:
            reason, fault, is_passing = "no_connection", "could not be reached.", True
        elif isinstance(error, TimeoutError) or "timed out" in said:
            reason, fault, is_passing = "upstream_timeout", f"did not answer in {self.seconds:g} s.", True
        elif "certificate" in said.lower():
            reason, fault = (
                "certificate_refused",
                "has a certificate that was refused. A private CA goes in `network.ca`.",
            )
        else:
            reason, fault = "reply_broken", "did not answer as an S3 server does."
        is_unknown = writes and reason in ("upstream_timeout", "reply_broken")
        message = f"The S3 server of /{self._path}, {origin_of(self.url)}, {fault}"
        return BridgeError(
            "unavailable",
            f"{message} {MAY_HAVE_ACTED}" if is_unknown else message,
            reason=reason,
            details={"mount": self._path},
            retryable=is_passing and not is_unknown,
        )


@contextmanager
def _without_aws_variables() -> Iterator[None]:
    """Hides `AWS_*` from a new client, which has no setting against taking a token or an endpoint from them."""
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("AWS_")}
    try:
        yield
    finally:
        os.environ.update(hidden)
