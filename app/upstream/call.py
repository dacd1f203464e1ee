"""One call to an upstream, through its token renewal and its redirects."""

from urllib.parse import unquote

from multidict import CIMultiDict
from yarl import URL

from app.core.errors import BridgeError
from app.upstream.auth import aws, credentials, digest
from app.upstream.auth.bindings import OAUTH_TYPES, Credential, described_prefix
from app.upstream.auth.masking import MASK, Mask, is_credential_name, mask_of
from app.upstream.auth.secrets import Secret, login_values
from app.upstream.auth.tokens import Tokens
from app.upstream.cookies import Jar
from app.upstream.error_replies import one_line
from app.upstream.net.addresses import origin_of
from app.upstream.net.connection_errors import Unfinished
from app.upstream.net.outgoing import Answer, Budget, Outgoing, Take, query_pairs, with_query
from app.upstream.net.transport import Transport
from app.upstream.redirects import became_a_read, redirected
from app.upstream.routing import Route
from app.upstream.spliced import Spliced, hash_of

MAX_REDIRECTS = 5
ANYTHING = "*/*"

# Challenges that name a way to log in, not a word to put before a key.
_NOT_PREFIXES = frozenset({"basic", "digest", "negotiate", "ntlm", "oauth"})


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
        self.jar: Jar | None = None
        self.take: Take | None = None
        self.notice: str | None = None
        self.read_after_write = False
        self._last_sent: Outgoing | None = None
        self._sent_tokens: list[str] = []
        self._refused_tokens: list[str] = []

    @property
    def mask(self) -> Mask:
        """Hides every credential used so far."""
        return mask_of(*self._hidden)

    @property
    def sent_credential(self) -> bool:
        """Whether the last request carried one, whoever supplied it."""
        request = self._last_sent
        if request is None:
            return False
        has_certificate = request.network and request.network.client_certificate
        return bool(self._secrets or has_certificate) or any(map(_is_login_header, request.headers))

    async def run(self, request: Outgoing) -> tuple[Answer, URL]:
        """The last answer, and the URL that gave it."""
        home = origin_of(request.url)
        at_home = True
        request.network = self._route.network
        for _ in range(MAX_REDIRECTS + 1):
            answer = await self._ask(request, at_home)
            following = redirected(request, answer)
            if following and origin_of(following.url) != home:
                at_home = False
                following = self._for_strangers(following)
            if following is None:
                return answer, request.url
            if became_a_read(request, following):
                self.read_after_write = True
                target = self.mask.in_text(str(following.url.with_query(None)))
                self.notice = (
                    f"The {request.method} was answered {answer.status}, and may have taken effect. "
                    f"This is the reply to a GET of {one_line(target)}, without the body."
                )
            request = following
        message = f"{home} redirected more than {MAX_REDIRECTS} times. Check its URL."
        raise BridgeError("unavailable", message, reason="too_many_redirects", details={"origin": home})

    def missing_prefix(self, refusal: Answer) -> tuple[str, str] | None:
        """The setting and the word that a refused key seems to need before it, by the document or by the challenge."""
        challenge = refusal.headers.get("WWW-Authenticate", "").partition(" ")[0]
        asked = challenge if challenge.isalpha() and challenge.lower() not in _NOT_PREFIXES else None
        for credential, secret in self._secrets if self.sent_credential else ():
            if credential.type in ("apiKey", "bearer") and credential.name.lower() == "authorization":
                wanted = described_prefix(credential.scheme) or asked
                if wanted and not (credential.prefix + secret.token()).startswith(f"{wanted} "):
                    return f"auth.{credential.label}.prefix", self.mask.in_text(wanted)
        return None

    def without_credentials(self, url: URL) -> URL:
        mask = self.mask
        return with_query(url, query_pairs(url, lambda pair: mask.in_text(pair) == pair))

    async def _ask(self, plain: Outgoing, at_home: bool) -> Answer:
        try:
            return await (self._ask_with_credentials(plain) if at_home else self._exchange(plain.copy(), at_home))
        except BridgeError as error:
            # Whatever failed now, an earlier request of this call has reached the server.
            if plain.redirected and not plain.repeatable:
                error.body.retryable = False
            raise

    async def _ask_with_credentials(self, plain: Outgoing) -> Answer:
        request = await self._dress(plain)
        answer = await self._exchange(request, at_home=True)
        accept = self._route.accept
        if answer.status == 406 and plain.method == "GET" and plain.headers.get("Accept") == accept != ANYTHING:
            # Django REST framework refuses the type of a download that its own description promises.
            plain = plain.copy()
            plain.headers["Accept"] = ANYTHING
            return await self._ask_with_credentials(plain)
        if answer.status != 401:
            return answer
        if self._sent_tokens and not self._refused_tokens:
            self._refused_tokens = self._sent_tokens.copy()
            return await self._ask_with_credentials(plain)
        login = next((secret for credential, secret in self._secrets if credential.type == "digest"), None)
        if login and (challenge := digest.best_challenge(answer.headers.getall("WWW-Authenticate", []))):
            # Dressed anew, since some servers tie the challenge to a cookie.
            request = await self._dress(plain)
            self._hidden.append(await digest.authorize(request, challenge, *login.pair("username", "password")))
            return await self._exchange(request, at_home=True)
        return answer

    async def _exchange(self, request: Outgoing, at_home: bool) -> Answer:
        if at_home:
            request.trusted = bool(self._route.trusted) and origin_of(request.url) in self._route.trusted
        else:
            self._add_cookies(request, at_home)
        if isinstance(request.body, Spliced):
            # Signing may have read the files through.
            self._budget.renew()
        self._last_sent = request if at_home else None
        request.take = self.take
        try:
            answer = await self._transport.exchange(request, self._budget)
        except Unfinished as error:
            self._take_cookies(request, error.answer, at_home)
            raise
        self._take_cookies(request, answer, at_home)
        return answer

    async def _dress(self, plain: Outgoing) -> Outgoing:
        request = plain.copy()
        self._add_cookies(request, at_home=True)
        self._hidden += add_fixed_values(request, self._route)
        for credential, secret in self._secrets:
            if credential.type == "awsSigV4":
                await aws.load_signer()
                if isinstance(request.body, Spliced) and not request.body.sha256:
                    request.body.sha256 = await hash_of(request.body, "sha256")
            elif credential.type in OAUTH_TYPES and (
                issued := await self._tokens.get(
                    credential, secret.name, self._route, self._budget, self._refused_tokens
                )
            ):
                token, grant = issued
                self._sent_tokens.append(token)
                self._hidden += grant.hidden
                secret = Secret(secret.name, token, {})
            self._hidden += credentials.apply(request, credential, secret)
        return request

    def _add_cookies(self, request: Outgoing, at_home: bool) -> None:
        if self.jar:
            self.jar.put_into(request, at_home=at_home)
            self._hidden += self.jar.hidden()

    def _take_cookies(self, request: Outgoing, answer: Answer, at_home: bool) -> None:
        # Without `keepCookies`, they matter only if another request follows.
        if (self.jar or 300 <= answer.status < 400 or answer.status == 401) and "Set-Cookie" in answer.headers:
            self.jar = self.jar or Jar()
            self.jar.receive(request.url, answer.headers.getall("Set-Cookie"), at_home=at_home)
            self._hidden += self.jar.hidden()

    def _for_strangers(self, request: Outgoing) -> Outgoing | None:
        """A Location often repeats the query that it answers, key and all. None if the path holds one."""
        if self._route.may_redirect_to and not self._route.may_redirect_to(request.url.raw_host or ""):
            return None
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
    hidden = list(route.hidden)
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
    if route.query_keys:
        hidden += [unquote(pair.partition("=")[2]) for pair in route.query_keys]
        if masked:
            request.url = with_query(request.url, [route.shown(pair) for pair in query_pairs(request.url, bool)])
    return hidden
