"""Gets a person's consent in their browser: OAuth's authorization-code flow, with a loopback redirect and PKCE."""

import os
import secrets
import sys
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import Empty, SimpleQueue
from socket import gethostname
from threading import Thread
from urllib.parse import parse_qsl, urlsplit

import msgspec
from yarl import URL

from app.cli.client import Client
from app.cli.logins import Login, ask
from app.cli.output import command, note, say, styled
from app.core.errors import BridgeError, invalid
from app.people.flows import Flow

WAIT_SECONDS = 900
PASTING = "If the browser is on another machine, it ends at a page that does not load. Paste that page's address here."


def log_in(login: Login, *, opens_browser: bool) -> None:
    url, flow = login.url, Flow()
    _check_issuer(url)
    answers = SimpleQueue[dict[str, str]]()

    def take(address: str) -> bool:
        """Whether an address is the answer to this login."""
        with suppress(ValueError):
            answer = dict(parse_qsl(urlsplit(address).query))
            if secrets.compare_digest(answer.get("state", "").encode(), flow.state.encode()):
                answers.put(answer)
                return True
        return False

    with _listener(take) as listener:
        redirect_uri = f"http://127.0.0.1:{listener.server_port}/callback"
        client_id = _register(url, redirect_uri)
        start = flow.start_url(URL(f"{url}/~oauth/authorize"), client_id, redirect_uri, scope="admin", resource=url)
        say("To log in, open this in a browser:\n\n  ", styled(start, fg="cyan"), f"\n\n{PASTING}", err=True)
        Thread(target=listener.serve_forever, args=(0.05,), daemon=True).start()
        Thread(target=_read_pasted, args=(take,), daemon=True).start()
        if opens_browser and _has_desktop():
            Thread(target=webbrowser.open, args=(start,), daemon=True).start()
        try:
            answer = answers.get(timeout=WAIT_SECONDS)
        except Empty:
            raise invalid(f"No answer came in {WAIT_SECONDS // 60} minutes. Log in again.", "login_timeout") from None
        finally:
            listener.shutdown()
    code = _code_in(answer, url)
    if earlier := login.begin(client_id, code=code, code_verifier=flow.verifier, redirect_uri=redirect_uri):
        with suppress(BridgeError):
            login.revoke(earlier)


def _check_issuer(url: str) -> None:
    """Refuses a service that names another as its issuer, since it could have that one's code sent to itself."""
    issuer = Client(url, "", "").get("/.well-known/oauth-authorization-server").get("issuer")
    if issuer != url:
        advice = f"If you trust that address, run `{command('login', '--url', str(issuer))}`."
        raise invalid(f"The service at {url} says that its public address is {issuer}. {advice}", "other_issuer")


def _register(url: str, redirect_uri: str) -> str:
    metadata = {
        "client_name": f"specbridge command on {gethostname()[:60]}",
        "redirect_uris": [redirect_uri],
        "grant_types": ["authorization_code", "refresh_token"],
        "token_endpoint_auth_method": "none",
    }
    return str(msgspec.json.decode(ask(url, "register", metadata))["client_id"])


def _code_in(answer: dict[str, str], url: str) -> str:
    if answer.get("iss") != url:
        raise invalid(f"The answer does not come from {url}, so it was not used.", "other_issuer")
    if "code" not in answer:
        said = answer.get("error_description") or answer.get("error")
        why = "It was declined in the browser" if said == "access_denied" else f"The service said: {said}"
        raise BridgeError("permission_denied", f"You are not logged in. {why}.", reason="login_refused")
    return answer["code"]


def _listener(take: Callable[[str], bool]) -> ThreadingHTTPServer:
    class Callback(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            is_answer = take(self.path)
            text = "You can close this tab, and go back to the terminal." if is_answer else "This is not the login."
            with suppress(ConnectionError):
                self.send_response(200 if is_answer else 400)
                self.send_header("Content-Type", "text/plain")
                self.end_headers()
                self.wfile.write(text.encode())

        def log_message(self, *_: object) -> None:
            """Logs nothing, since the request's line holds the code."""

    return ThreadingHTTPServer(("127.0.0.1", 0), Callback)


def _read_pasted(take: Callable[[str], bool]) -> None:
    # Unbuffered, since Python cannot exit while a thread holds the lock of `sys.stdin`.
    with suppress(OSError), open(0, "rb", buffering=0, closefd=False) as typed:
        for line in typed:
            if take(address := line.decode(errors="replace").strip()):
                return
            if address:
                note("That is not the answer to this login. Paste the whole address, which has `state=` in it.")


def _has_desktop() -> bool:
    """Whether a graphical browser can open. Otherwise Python starts a text one, which lacks JavaScript."""
    return sys.platform in ("darwin", "win32") or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
