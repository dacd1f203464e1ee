"""Finding out that a credential cannot work when it is bound or its secret is replaced, rather than at a call."""

from collections.abc import Iterator
from contextlib import contextmanager

from multidict import CIMultiDict
from yarl import URL

from app.core.errors import BridgeError, invalid
from app.core.upstream_settings import DEFAULT_BINDING, UpstreamSettings
from app.upstream.auth import aws, credentials
from app.upstream.auth.bindings import OAUTH_TYPES, Credential, complete, scheme_for
from app.upstream.auth.grants import client_in, login_of
from app.upstream.auth.secrets import Secret, SecretReader, proxy_login, read_secret
from app.upstream.net.outgoing import Outgoing
from app.upstream.net.tls import client_context
from ingest.model import Outline, Security


def check_bindings(settings: UpstreamSettings, outline: Outline, secrets: SecretReader) -> None:
    """Refuses a scheme that is not supported, and a secret of the wrong shape. A secret may be stored later."""
    for credential in _credentials(settings, outline):
        if refusal := credential.refusal:
            raise BridgeError("invalid_argument", refusal.message, reason=refusal.reason, details=refusal.details)
    _check_secrets(settings, outline, secrets)


def check_replacement(name: str, value: str, domain: str, settings: UpstreamSettings, outline: Outline) -> None:
    """Refuses a new value that a collection with these settings in force could not use."""
    try:
        _check_secrets(settings, outline, {name: value}.get)
    except BridgeError as error:
        message = f"Not stored, since the spec `{domain}` uses it. {error} Another kind needs another name."
        raise invalid(message, error.body.reason, domain=domain, **error.body.details) from None


def _credentials(settings: UpstreamSettings, outline: Outline) -> Iterator[Credential]:
    """Those that this document's calls can carry. Others may be for another collection's schemes."""
    any_scheme: Security = [{name: []} for name in outline.security_schemes]
    for label, binding in settings.auth.items():
        if label in outline.security_schemes or label == DEFAULT_BINDING or binding.always:
            yield complete(label, binding, scheme_for(label, any_scheme, outline))


def _check_secrets(settings: UpstreamSettings, outline: Outline, secrets: SecretReader) -> None:
    for credential in _credentials(settings, outline):
        binding = credential.binding
        for name in filter(None, [binding.secret, *binding.keys.values()]):
            with _refusing(f"auth.{credential.label}"):
                (_try_client if binding.per_user else try_out)(credential, read_secret(secrets, name))
    if network := settings.network:
        with _refusing("network.proxySecret"):
            proxy_login(secrets, network)
        if network.client_certificate:
            with _refusing("network.clientCertificate"):
                client_context(None, read_secret(secrets, network.client_certificate))


def _try_client(credential: Credential, secret: Secret) -> None:
    """A binding that becomes `perUser` may still name the token that everyone shared."""
    if credential.type not in OAUTH_TYPES:
        message = (
            f"`auth.{credential.label}` takes each caller's own token, so it has no use for `secret`. "
            "Set that to null. If it is an OAuth client, set `issuer`, or `authorizationUrl` and `tokenUrl`."
        )
        raise invalid(message, "bad_setting", field=f"auth.{credential.label}.secret")
    client_in(secret)


def try_out(credential: Credential, secret: Secret) -> None:
    """Takes the steps of a call, so that the two cannot disagree."""
    if credential.type == "awsSigV4":
        aws.keys_of(secret)
    elif not credential.refusal and not login_of(credential, secret):
        credentials.apply(Outgoing("GET", URL("https://example.invalid"), CIMultiDict()), credential, secret)


@contextmanager
def _refusing(field: str) -> Iterator[None]:
    try:
        yield
    except BridgeError as error:
        if error.body.reason == "secret_unusable":
            details = error.body.details | {"field": field}
            message = f"For `{field}`, the secret `{details['secret']}` must hold {details['wanted']}."
            raise BridgeError("invalid_argument", message, reason="secret_unusable", details=details) from None
        if error.body.reason != "secret_missing":
            raise
