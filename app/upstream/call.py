"""One call to an upstream, through its token renewal and its redirects."""

from multidict import CIMultiDict
from yarl import URL

from app.core.errors import BridgeError
from app.upstream.auth import credentials, digest
from app.upstream.auth.bindings import Credential
from app.upstream.auth.grants import plan_grant
from app.upstream.auth.masking import MASK, Mask, is_credential_name, mask_of
from app.upstream.auth.secrets import Secret, login_values
from app.upstream.auth.tokens import Tokens
from app.upstream.net.addresses import origin_of, web_url
from app.upstream.net.outgoing import Answer, Budget, Outgoing, query_pairs, with_query
from app.upstream.net.transport import Transport
from app.upstream.routing import Route

MAX_REDIRECTS = 5

_REDIRECTS = frozenset({301, 302, 303, 307, 308})


class Call:
    def __init__(
        self,
        transport: Transport,
        tokens: Tokens,
        route: Route,
        secrets: list[tuple[Credential, Secret]],
        budget: Budget,
        proxy_login: tuple[str, str] | None,
    ) -> None:
        self._transport = transport
        self._tokens = tokens
        self._route = route
        self._secrets = secrets
        self._budget = budget
        # A proxy's error page may quote the request that it was sent.
        self._hidden = login_values(*proxy_login) if proxy_login else []
        self.sent_credential = False
        """Whether the last request carried one, whoever supplied it."""
        self._sent_tokens: list[str] = []
        self._refused_tokens: list[str] = []

    @property
    def mask(self) -> Mask:
        """Hides every credential used so far."""
        return mask_of(*self._hidden)

    async def run(self, request: Outgoing) -> tuple[Answer, URL]:
        """The last answer, and the URL that gave it."""
        home = origin_of(request.url)
        at_home = True
        request.network = self._route.network
        for _ in range(MAX_REDIRECTS + 1):
            if at_home:
                answer = await self._ask_with_credentials(request, home in self._route.trusted)
            else:
                self.sent_credential = False
                answer = await self._transport.exchange(request.copy(), self._budget)
            following = _redirected(request, answer) if answer.status in _REDIRECTS else None
            if following and origin_of(following.url) != home:
                at_home = False
                following = self._for_strangers(following)
            if following is None:
                return answer, request.url
            request = following
        message = f"{home} redirected more than {MAX_REDIRECTS} times. Check its URL."
        raise BridgeError("unavailable", message, reason="too_many_redirects", details={"origin": home})

    def without_credentials(self, url: URL) -> URL:
        mask = self.mask
        return with_query(url, query_pairs(url, lambda pair: mask.in_text(pair) == pair))

    async def _ask_with_credentials(self, plain: Outgoing, trusted: bool) -> Answer:
        request = await self._dress(plain)
        request.trusted = trusted
        has_certificate = request.network and request.network.client_certificate
        self.sent_credential = bool(self._secrets or has_certificate) or any(map(_is_login_header, request.headers))
        answer = await self._transport.exchange(request, self._budget)
        if answer.status != 401:
            return answer
        if self._sent_tokens and not self._refused_tokens:
            self._refused_tokens = self._sent_tokens.copy()
            return await self._ask_with_credentials(plain, trusted)
        login = next((secret for credential, secret in self._secrets if credential.type == "digest"), None)
        if login and (challenge := digest.best_challenge(answer.headers.getall("WWW-Authenticate", []))):
            self._hidden.append(digest.authorize(request, challenge, *login.pair("username", "password")))
            return await self._transport.exchange(request, self._budget)
        return answer

    async def _dress(self, plain: Outgoing) -> Outgoing:
        request = plain.copy()
        self._hidden += add_fixed_values(request, self._route)
        for credential, secret in self._secrets:
            if grant := plan_grant(credential, secret):
                token = await self._tokens.get(
                    grant, credential, secret, self._route, self._budget, self._refused_tokens
                )
                self._sent_tokens.append(token)
                self._hidden += grant.hidden
                secret = Secret(secret.name, token, {})
            self._hidden += credentials.apply(request, credential, secret)
        return request

    def _for_strangers(self, request: Outgoing) -> Outgoing | None:
        """A Location often repeats the query that it answers, key and all. None if the path holds one."""
        if self.mask.in_text(request.url.raw_path) != request.url.raw_path:
            return None
        request.url = self.without_credentials(request.url)
        request.headers = CIMultiDict(
            (name, value) for name, value in request.headers.items() if not is_credential_name(name)
        )
        return request


def _is_login_header(name: str) -> bool:
    return is_credential_name(name) and "idempotency" not in name.lower()


def add_fixed_values(request: Outgoing, route: Route, *, masked: bool = False) -> list[str]:
    """Adds the spec's `headers` and `cookies`, and returns the values that the reply must not show."""
    hidden = []
    for name, value in route.default_headers.items():
        request.headers.setdefault(name, value)
    for name, value in route.headers.items():
        request.headers[name] = value
        if is_credential_name(name):
            hidden += [value, value.rpartition(" ")[2]]
            if masked:
                request.headers[name] = MASK
    if route.cookies:
        request.put_cookies(dict.fromkeys(route.cookies, MASK) if masked else route.cookies)
        hidden += route.cookies.values()
    return hidden


def _redirected(request: Outgoing, answer: Answer) -> Outgoing | None:
    """The request that a browser would make next."""
    location = answer.headers.get("Location")
    # A well-formed Location may be signed, so it is kept byte for byte.
    url = location and web_url(location, request.url, encoded=location.isascii() and " " not in location)
    if not isinstance(url, URL):
        return None
    following = request.copy()
    following.url = url
    following.redirected = True
    status = answer.status
    if (status == 303 and request.method != "HEAD") or (status in (301, 302) and request.method == "POST"):
        following.method, following.body = "GET", None
        for name in ("Content-Type", "Content-Encoding", "Content-Language", "Content-Location"):
            following.headers.popall(name, None)
    return following
