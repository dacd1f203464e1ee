"""Our side of an authorization-code flow with another server."""

import hashlib
import hmac
from base64 import urlsafe_b64encode
from secrets import token_urlsafe
from time import time

from yarl import URL


class Flow:
    """One flow's state, nonce and PKCE verifier. All derive from one secret, so only its holder can finish the flow."""

    def __init__(self, secret: str = "") -> None:
        self.secret = secret or f"{int(time())}.{token_urlsafe(32)}"
        self.state, self.nonce, self.verifier = (
            _encoded(hmac.digest(self.secret.encode(), use, "sha256")) for use in (b"state", b"nonce", b"verifier")
        )

    def began_within(self, seconds: float) -> bool:
        began = self.secret.partition(".")[0][:12]
        return began.isdecimal() and time() < int(began) + seconds

    def start_url(self, endpoint: URL, client_id: str, redirect_uri: str, **more: str | None) -> str:
        query = {"response_type": "code", "client_id": client_id, "redirect_uri": redirect_uri, "state": self.state}
        query["code_challenge"] = _encoded(hashlib.sha256(self.verifier.encode()).digest())
        query["code_challenge_method"] = "S256"
        return str(endpoint.update_query(query | {name: value for name, value in more.items() if value}))


def _encoded(content: bytes) -> str:
    return urlsafe_b64encode(content).decode().rstrip("=")
