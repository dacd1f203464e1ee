"""An OpenID provider on loopback, and what a browser and an OAuth client do, without the browser."""

import hashlib
import secrets
import time
import weakref
from base64 import b64decode, urlsafe_b64encode
from contextlib import contextmanager
from urllib.parse import parse_qsl, urlencode, urlsplit

import httpx
import jwt
from cryptography.hazmat.primitives.asymmetric import ec

from benchmarks.harness.programs import free_port
from tests.support.api import Answer, Api
from tests.support.hosted import Hosted
from tests.support.server import Client, ok

CLIENT = {"clientId": "bridge", "clientSecret": "bridge-secret"}
CALLBACK = "http://127.0.0.1:9/callback"


def challenge_of(verifier):
    return urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).decode().rstrip("=")


def query_of(url):
    return dict(parse_qsl(urlsplit(url).query))


class Provider(Api):
    """It checks PKCE, and its codes and refresh tokens work once. At `/me` it is also an API that names its caller.

    Whoever is in `next_subject` signs in at once. `people` holds each subject's claims.
    """

    def __init__(self):
        super().__init__()
        self.answer = self._answer
        self.people, self.next_subject, self.refreshes = {}, None, 0
        self.key = self.signing_key = ec.generate_private_key(ec.SECP256R1())
        self.codes, self.access, self.refresh = {}, {}, {}
        self.reset()

    def reset(self):
        self.forged, self.signing_key = {}, self.key
        self.lifetime, self.gives_refresh, self.is_down = 3600, True, False

    @property
    def settings(self):
        return {
            "oidc_issuer": self.url,
            "oidc_client_id": CLIENT["clientId"],
            "oidc_client_secret": CLIENT["clientSecret"],
        }

    def person(self, **claims):
        subject = secrets.token_hex(4)
        self.people[subject] = {"sub": subject, "preferred_username": f"name-{subject}"} | claims
        return subject

    def _answer(self, request):
        path = urlsplit(request.target).path
        if self.is_down:
            return Answer({}, 503)
        if path == "/.well-known/openid-configuration":
            names = {"authorization_endpoint": "authorize", "token_endpoint": "token", "jwks_uri": "keys"}
            urls = {name: f"{self.url}/{end}" for name, end in (names | {"userinfo_endpoint": "me"}).items()}
            return Answer({"issuer": self.url, "scopes_supported": ["openid", "groups", "phone"]} | urls)
        if path == "/keys":
            return Answer({"keys": [jwt.algorithms.ECAlgorithm.to_jwk(self.key.public_key(), True) | {"kid": "k"}]})
        if path == "/authorize":
            self.codes[code := secrets.token_hex(8)] = self.next_subject, request.query
            back = urlencode({"code": code, "state": request.query["state"]})
            return Answer({}, 302, {"Location": f"{request.query['redirect_uri']}?{back}"})
        if path == "/token":
            return self._token(dict(parse_qsl(request.body.decode())), request.headers.get("Authorization", ""))
        subject = self.access.get(request.headers.get("Authorization", "").removeprefix("Bearer "))
        return Answer(self.people[subject]) if subject in self.people else Answer({}, 401)

    def _token(self, form, login):
        if b64decode(login.removeprefix("Basic ")).decode() != ":".join(CLIENT.values()):
            return Answer({"error": "invalid_client"}, 401)
        if form["grant_type"] == "refresh_token":
            self.refreshes += 1
            subject, asked = self.refresh.pop(form["refresh_token"], None), {}
        else:
            subject, asked = self.codes.pop(form["code"], (None, {}))
            proof = challenge_of(form["code_verifier"]), form["redirect_uri"]
            subject = subject if proof == (asked.get("code_challenge"), asked.get("redirect_uri")) else None
        if subject not in self.people:
            return Answer({"error": "invalid_grant"}, 400)
        access, refresh, present = f"at-{secrets.token_hex(8)}", f"rt-{secrets.token_hex(8)}", int(time.time())
        self.access[access] = self.refresh[refresh] = subject
        claims = {"iss": self.url, "aud": CLIENT["clientId"], "sub": subject, "iat": present, "exp": present + 60}
        id_token = jwt.encode(
            claims | {"nonce": asked.get("nonce")} | self.forged, self.signing_key, "ES256", {"kid": "k"}
        )
        issued = {"access_token": access, "id_token": id_token, "expires_in": self.lifetime}
        return Answer(issued | ({"refresh_token": refresh} if self.gives_refresh else {}))


class Browser(Client):
    """Keeps cookies, and sends what the console does. With a key, it is a console that is signed in with that."""

    def __init__(self, url, key=None):
        super().__init__(url, key)
        self.headers["x-specbridge-session"] = "1"
        if key is None:
            del self.headers["authorization"]

    def leave_for(self, provider, subject, url):
        """Signs in at the provider, and gives the URL that it sends the browser back to."""
        provider.next_subject = subject
        return httpx.get(url, trust_env=False, verify=False).headers["location"]

    def sign_in(self, provider, subject):
        return self.get(self.leave_for(provider, subject, self.get("/~oauth/sign-in").headers["location"]))

    def start_connecting(self, link):
        return self.post(f"/~oauth/connect/{link.rpartition('/')[2]}")

    def connect(self, provider, subject, link):
        return self.get(self.leave_for(provider, subject, ok(self.start_connecting(link))["url"]))


class App(httpx.Client):
    """An OAuth client that has registered, unless it is given a `client_id`."""

    def __init__(self, url, client_id=None, **metadata):
        super().__init__(base_url=url, trust_env=False, verify=False, timeout=60)
        weakref.finalize(self, self._transport.close)
        self.url, self.verifier, self.login = url, secrets.token_urlsafe(40), {"client_id": client_id}
        if client_id is None:
            wanted = {"client_name": "Notes", "redirect_uris": [CALLBACK], "token_endpoint_auth_method": "none"}
            answer = self.post("/~oauth/register", json=wanted | metadata)
            assert answer.status_code == 201, answer.text
            self.login = {
                name: value for name, value in answer.json().items() if name in ("client_id", "client_secret")
            }

    def query(self, **more):
        asked = {
            "response_type": "code",
            "client_id": self.login["client_id"],
            "redirect_uri": CALLBACK,
            "state": "s 1",
        }
        asked |= {"code_challenge": challenge_of(self.verifier), "code_challenge_method": "S256"}
        return {name: value for name, value in (asked | more).items() if value is not None}

    def ask(self, **more):
        return self.get("/~oauth/authorize", params=self.query(**more))

    def code(self, giver, narrowing=None, **more):
        query = self.ask(**more).headers["location"].partition("#/consent?")[2]
        answer = ok(giver.post(f"/~oauth/consent?{query}", json={"allow": True, "narrowing": narrowing}))
        return query_of(answer["url"])["code"]

    def redeem(self, code, **more):
        form = {"grant_type": "authorization_code", "code": code, "code_verifier": self.verifier}
        return self.post("/~oauth/token", data=self.login | form | {"redirect_uri": CALLBACK} | more)

    def refresh(self, token, **more):
        return self.post(
            "/~oauth/token", data=self.login | {"grant_type": "refresh_token", "refresh_token": token} | more
        )

    def acting_for(self, giver, narrowing=None, **more):
        """Gives a client with a new access token. Its `refresh_token` is the other one."""
        issued = ok(self.redeem(self.code(giver, narrowing, **more)))
        client = Client(self.url, issued["access_token"])
        client.refresh_token = issued["refresh_token"]
        return client


@contextmanager
def public_site(home, **settings):
    """A service that knows its own address."""
    port = free_port()
    with Hosted(home, port, **{"public_url": f"http://127.0.0.1:{port}", "secret_key": "shared"} | settings) as site:
        yield site


def on(replica, client):
    """Gives the same caller at another replica."""
    return Client(replica.url, client.key)


def reason(response):
    body = response.json()
    return response.status_code, body.get("reason") or body.get("error")
