"""Takes the public URL's path prefix off a request, unless a proxy already has."""

from urllib.parse import unquote, urlsplit

from app.core.mount_records import RESERVED
from app.runtime.authentication import header
from app.web.asgi import Scope


class Prefix:
    def __init__(self, public_url: str) -> None:
        prefix = unquote(urlsplit(public_url).path)
        # With a prefix such as /apis, a request that comes without it could not be told from one that has it.
        self._prefix = "" if prefix[1:].partition("/")[0].lower() in RESERVED else prefix

    def take_off(self, scope: Scope) -> None:
        prefix = self._prefix
        if not prefix or not f"{scope['path']}/".startswith(f"{prefix}/") or header(scope, b"x-forwarded-prefix"):
            return
        scope["path"] = scope["path"].removeprefix(prefix) or "/"
        scope["raw_path"] = b"/" + b"/".join(scope["raw_path"].split(b"/")[prefix.count("/") + 1 :])
