"""TLS contexts: with the system's certificates, a spec's private CA, and its client certificate."""

import re
import ssl
from functools import lru_cache
from tempfile import NamedTemporaryFile
from weakref import WeakKeyDictionary

from app.upstream.auth.secrets import Secret

_CERTIFICATE = re.compile(r"-----BEGIN ((?:TRUSTED |X509 )?CERTIFICATE)-----[^-]*-----END \1-----")

_anonymous: WeakKeyDictionary[ssl.SSLContext, ssl.SSLContext] = WeakKeyDictionary()


def trust(context: ssl.SSLContext, bundle: str) -> None:
    """Loads only the certificates: bundles have comments between them, in any script, which `ssl` refuses."""
    context.load_verify_locations(cadata="\n".join(match[0] for match in _CERTIFICATE.finditer(bundle)))


@lru_cache(maxsize=64)
def tls_context(ca: str | None) -> ssl.SSLContext:
    """Cached also because connections are pooled by context."""
    return _trusting(ca)


def client_context(ca: str | None, certificate: Secret) -> ssl.SSLContext:
    try:
        return _client_context(ca, certificate.value)
    except ssl.SSLError:
        raise certificate.unusable("a certificate and its unencrypted key, as PEM") from None


def without_certificate(context: ssl.SSLContext) -> ssl.SSLContext:
    """A context that trusts the same CA, and shows no client certificate."""
    return _anonymous.get(context, context)


@lru_cache(maxsize=64)
def _client_context(ca: str | None, certificate: str) -> ssl.SSLContext:
    context = _trusting(ca)
    # The ssl module reads keys only from files. An empty password keeps OpenSSL from prompting for one.
    with NamedTemporaryFile("w", encoding="utf-8") as file:
        file.write(certificate)
        file.flush()
        context.load_cert_chain(file.name, password="")
    _anonymous[context] = tls_context(ca)
    return context


def _trusting(ca: str | None) -> ssl.SSLContext:
    context = ssl.create_default_context()
    context.set_alpn_protocols(["http/1.1"])
    if ca:
        trust(context, ca)
    return context
