"""The tokens that `login` saves in the home, one file for each service, and their renewal."""

import hashlib
import time
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import msgspec
from msgspec import Struct

from app.cli.client import Client, ForeignReply
from app.cli.output import command
from app.core import home
from app.core.errors import BridgeError

FOLDER = "logins"
ANSWER_SECONDS = 60
EARLY_SECONDS = 60


class Tokens(Struct, rename="camel"):
    url: str
    client_id: str
    access_token: str
    refresh_token: str
    renew_at: float


class Issued(Struct):
    access_token: str
    refresh_token: str
    expires_in: float


class Refusal(Struct):
    error: str
    error_description: str = ""


class Login:
    """One service's saved tokens. Each request reads them anew, so a long command follows what others do to them."""

    def __init__(self, home_path: Path, url: str) -> None:
        self.url = url
        self.file = home_path / FOLDER / f"{hashlib.sha256(url.encode()).hexdigest()[:16]}.json"

    def token(self) -> str:
        """Gives an access token that is still valid."""
        if time.time() < (tokens := self._read()).renew_at:
            return tokens.access_token
        # A refresh token that is used twice ends the grant, so only the first to get here may use it.
        with self._lock():
            if time.time() >= (tokens := self._read()).renew_at:
                tokens = self._exchange(
                    tokens.client_id, grant_type="refresh_token", refresh_token=tokens.refresh_token
                )
            return tokens.access_token

    def begin(self, client_id: str, **proof: str) -> Tokens | None:
        """Exchanges a code, and saves the tokens. Gives those that they replace."""
        with self._lock():
            earlier = self._saved()
            self._exchange(client_id, grant_type="authorization_code", **proof)
            return earlier

    def forget(self) -> Tokens | None:
        with self._lock():
            tokens = self._saved()
            self.file.unlink(missing_ok=True)
            return tokens

    def revoke(self, tokens: Tokens) -> None:
        ask(self.url, "revoke", {"client_id": tokens.client_id, "token": tokens.refresh_token, "client_secret": ""})

    def ended(self, why: str) -> BridgeError:
        message = f"The login at {self.url} does not work. {why} Run `{command('login', '--url', self.url)}`."
        return BridgeError("permission_denied", message, reason="login_ended", status=401)

    def _exchange(self, client_id: str, **proof: str) -> Tokens:
        try:
            content = ask(self.url, "token", {"client_id": client_id, "resource": self.url} | proof)
        except BridgeError as error:
            if error.body.reason in ("invalid_grant", "invalid_client", "unauthorized_client"):
                raise self.ended("It has expired or was disconnected, or its person has no role now.") from None
            raise
        try:
            issued = msgspec.json.decode(content, type=Issued)
        except msgspec.DecodeError:
            raise ForeignReply(f"{self.url} answered without tokens. Check the address.", b"") from None
        renew_at = time.time() + max(issued.expires_in - EARLY_SECONDS, issued.expires_in / 2)
        tokens = Tokens(self.url, client_id, issued.access_token, issued.refresh_token, renew_at)
        home.write(self.file.parent, self.file.name, msgspec.json.encode(tokens).decode())
        return tokens

    def _read(self) -> Tokens:
        if tokens := self._saved():
            return tokens
        raise self.ended(f"{self.file} is gone or damaged.")

    def _saved(self) -> Tokens | None:
        try:
            tokens = msgspec.json.decode(self.file.read_bytes(), type=Tokens)
        except (FileNotFoundError, msgspec.DecodeError, UnicodeError):
            return None
        return tokens if tokens.url == self.url else None

    def _lock(self) -> AbstractContextManager[Any]:
        from filelock import FileLock

        for folder in (self.file.parent.parent, self.file.parent):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return FileLock(self.file.with_suffix(".lock"), mode=0o600)


def ask(url: str, endpoint: str, fields: dict[str, Any]) -> bytes:
    """Posts to one of the service's OAuth endpoints. A refusal's `reason` is OAuth's `error`."""
    client, route = Client(url, "", ""), f"/~oauth/{endpoint}"
    if endpoint == "register":
        body, headers = msgspec.json.encode(fields), {}
    else:
        body, headers = urlencode(fields).encode(), {"Content-Type": "application/x-www-form-urlencoded"}
    try:
        # Bounded, since other commands may be waiting for the lock.
        with client.open("POST", route, body, None, headers, lambda link: link.settimeout(ANSWER_SECONDS)) as response:
            return b"".join(client.chunks(response))
    except ForeignReply as reply:
        try:
            refusal = msgspec.json.decode(reply.content, type=Refusal)
        except (msgspec.DecodeError, UnicodeError):
            raise reply from None
        is_passing = refusal.error == "temporarily_unavailable"
        message = f"{url} refused the login: {refusal.error_description or refusal.error}"
        code: Any = "unavailable" if is_passing else "permission_denied"
        raise BridgeError(code, message, reason=refusal.error, retryable=is_passing) from None
