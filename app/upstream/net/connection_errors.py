"""The ways in which an exchange gets no whole reply, each as an error that names the cause and the fix."""

import errno
import os
from typing import Any

import aiohttp
from aiohttp.http_exceptions import HttpProcessingError
from yarl import URL

from app.core.errors import BridgeError, limit_error
from app.upstream.decoding import classify
from app.upstream.net.addresses import origin_of
from app.upstream.net.compression import BadCompression
from app.upstream.net.outgoing import Answer, Budget, Outgoing

# Real servers send Link and Content-Security-Policy headers beyond aiohttp's 8 KB, and more than its 128 headers.
LONGEST_HEADER = 64 * 1024
MOST_HEADERS = 1024
MAY_HAVE_ACTED = "The request may have taken effect: check before repeating it."


class Unfinished(BridgeError):
    """The body did not arrive whole. `answer` holds as much as did."""

    def __init__(self, cause: Exception, request: Outgoing, budget: Budget, answer: Answer) -> None:
        origin = origin_of(request.url)
        if isinstance(cause, TimeoutError):
            reason, fault = "upstream_timeout", f"did not end in time. {budget.time_limit}"
        else:
            reason, fault = "reply_broken", str(cause) if isinstance(cause, BadCompression) else "was cut short"
        message = f"The reply from {origin} {fault}." + ("" if request.repeatable else f" {MAY_HAVE_ACTED}")
        if reason == "upstream_timeout" and classify(answer.headers.get("Content-Type", ""))[0] == "stream":
            message += " It is a stream, which the control field `stream` reads as events."
        details = {"origin": origin, "status": answer.status}
        super().__init__("unavailable", message, reason=reason, details=details, retryable=request.repeatable)
        self.answer = answer


class TooLarge(BridgeError):
    def __init__(self, request: Outgoing, budget: Budget) -> None:
        limit = limit_error(f"The reply from {origin_of(request.url)}", "max_reply_bytes", budget.size).body
        message = f"{limit.message} Ask for less, or have the limit raised."
        message += "" if request.repeatable else f" {MAY_HAVE_ACTED}"
        super().__init__("unavailable", message, reason="reply_too_large", details=limit.details)


class Blocked(BridgeError):
    def __init__(self, request: Outgoing) -> None:
        fate = "The request was sent, but its redirect was not followed." if request.redirected else "Not sent."
        super().__init__(
            "permission_denied",
            f"{fate} {blocked_host(request.url)}",
            reason="address_blocked",
            details=blocked_details(request.url),
        )


def blocked_details(url: URL) -> dict[str, Any]:
    return {"origin": origin_of(url), "host": url.raw_host}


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

    def failed(reason: str, message: str, retryable: bool = False) -> BridgeError:
        return BridgeError("unavailable", message, reason=reason, details={"origin": origin}, retryable=retryable)

    match error:
        case aiohttp.ClientConnectorCertificateError():
            cause = getattr(error.certificate_error, "verify_message", "not valid")
            message = f"The certificate of {origin} was refused ({cause}). A private CA goes in `network.ca`."
            return failed("certificate_refused", message)
        case aiohttp.ClientConnectorError(os_error=PrivateAddress()):
            return Blocked(request)
        case aiohttp.InvalidURL():
            return failed("no_server", f"{origin} is not a usable address. Set the spec's `baseUrl`.")
        case aiohttp.ClientHttpProxyError():
            setting = "the spec's `network`" if request.network and request.network.proxy else "HTTPS_PROXY"
            message = f"The proxy answered {error.status} when asked for {origin}. Check {setting}."
            return failed("proxy_refused", message, harmless and error.status >= 500)
        case aiohttp.ClientConnectorError():
            peer = "the proxy" if isinstance(error, aiohttp.ClientProxyConnectionError) else origin
            return failed("no_connection", f"No connection to {peer}: {_reason(error)}.", harmless)
        case aiohttp.ConnectionTimeoutError():
            return failed("no_connection", f"No connection to {origin} in time. {budget.time_limit}.", harmless)
        case TimeoutError():
            reason, message = "upstream_timeout", f"{origin} did not answer in time. {budget.time_limit}."
        case aiohttp.ClientPayloadError() | HttpProcessingError():
            reason, message = "reply_broken", f"The reply from {origin} was cut short, or is not encoded as it says."
        case aiohttp.ClientConnectionError() | OSError():
            reason, message = "connection_lost", f"{origin} closed the connection without an answer."
        case aiohttp.ClientResponseError() if "Too many headers" in error.message or "Got more than" in error.message:
            limits = f"{MOST_HEADERS} headers, or one longer than {LONGEST_HEADER} bytes"
            message = f"The reply from {origin} has more than {limits}."
            return failed("reply_too_large", message if request.repeatable else f"{message} {MAY_HAVE_ACTED}")
        case _:
            reason, message = "reply_broken", f"The reply from {origin} is not valid HTTP."
    if request.repeatable:
        return failed(reason, message, retryable=True)
    return failed(reason, f"{message} {MAY_HAVE_ACTED}")


def _reason(error: aiohttp.ClientConnectorError) -> str:
    if isinstance(error, aiohttp.ClientConnectorDNSError):
        return "the name was not found"
    if isinstance(error, aiohttp.ClientSSLError):
        return "the TLS handshake failed"
    return os.strerror(error.errno).lower() if error.errno else "it could not be reached"
