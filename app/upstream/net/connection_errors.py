"""The ways in which an exchange gets no whole reply, each as an error that names the cause and the fix."""

import errno
import os

import aiohttp
from aiohttp.http_exceptions import HttpProcessingError
from yarl import URL

from app.core.errors import BridgeError, over_limit
from app.upstream.net.addresses import origin_of
from app.upstream.net.outgoing import Answer, Budget, Outgoing


class Unfinished(BridgeError):
    """The deadline passed in the middle of the body."""

    def __init__(self, message: str, answer: Answer, *, retryable: bool) -> None:
        super().__init__("unavailable", message, retryable=retryable)
        self.answer = answer


class TooLarge(BridgeError):
    def __init__(self, origin: str, budget: Budget) -> None:
        reason = over_limit(f"The reply from {origin}", "max_reply_bytes", budget.size)
        super().__init__("unavailable", f"{reason} Ask for less, or have the limit raised.")


class Blocked(BridgeError):
    def __init__(self, request: Outgoing) -> None:
        fate = "The request was sent, but its redirect was not followed." if request.redirected else "Not sent."
        super().__init__("permission_denied", f"{fate} {blocked_host(request.url)}")


def blocked_host(url: URL) -> str:
    return (
        f"{origin_of(url)} is not known to have a public address, and only a document or a redirect named it. "
        f"An admin can add {url.raw_host} to SPECBRIDGE_ALLOW_HOSTS, or name the server in the spec's `baseUrl`."
    )


class PrivateAddress(OSError):
    """Always worded alike, so that the refusals of a host's several addresses merge into one of this type."""

    def __init__(self) -> None:
        super().__init__(errno.EACCES, "not a public address")


def explain(error: Exception, request: Outgoing, budget: Budget) -> BridgeError:
    origin = origin_of(request.url)
    # Failing to connect means that nothing was sent, unless an earlier request led here.
    harmless = request.repeatable or not request.redirected
    match error:
        case aiohttp.ClientConnectorCertificateError():
            reason = getattr(error.certificate_error, "verify_message", "not valid")
            message = f"The certificate of {origin} was refused ({reason}). A private CA goes in `network.ca`."
            return BridgeError("unavailable", message)
        case aiohttp.ClientConnectorError(os_error=PrivateAddress()):
            return Blocked(request)
        case aiohttp.InvalidURL():
            return BridgeError("unavailable", f"{origin} is not a usable address. Set the spec's `baseUrl`.")
        case aiohttp.ClientHttpProxyError():
            message = f"The proxy answered {error.status} when asked for {origin}. Check the spec's `network`."
            return BridgeError("unavailable", message, retryable=harmless and error.status >= 500)
        case aiohttp.ClientConnectorError():
            peer = "the proxy" if isinstance(error, aiohttp.ClientProxyConnectionError) else origin
            return BridgeError("unavailable", f"No connection to {peer}: {_reason(error)}.", retryable=harmless)
        case aiohttp.ConnectionTimeoutError():
            message = f"No connection to {origin} in time. {budget.time_limit}."
            return BridgeError("unavailable", message, retryable=harmless)
        case TimeoutError():
            message = f"{origin} did not answer in time. {budget.time_limit}."
        case aiohttp.ClientPayloadError() | HttpProcessingError():
            message = f"The reply from {origin} was cut short, or is not encoded as it says."
        case aiohttp.ClientConnectionError() | OSError():
            message = f"{origin} closed the connection without an answer."
        case _:
            message = f"The reply from {origin} is not valid HTTP."
    if request.repeatable:
        return BridgeError("unavailable", message, retryable=True)
    return BridgeError("unavailable", f"{message} The request may have taken effect: check before repeating it.")


def _reason(error: aiohttp.ClientConnectorError) -> str:
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return "the name was not found"
    if isinstance(error, aiohttp.ClientSSLError):
        return "the TLS handshake failed"
    return os.strerror(error.errno).lower() if error.errno else "it could not be reached"
