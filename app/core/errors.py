"""The one error that callers see, whichever entrance they use."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from difflib import get_close_matches
from math import ceil
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

Code = Literal[
    "invalid_argument", "permission_denied", "not_found", "conflict", "rate_limited", "internal", "unavailable"
]

STATUS: dict[Code, int] = {
    "invalid_argument": 400,
    "permission_denied": 403,
    "not_found": 404,
    "conflict": 409,
    "rate_limited": 429,
    "internal": 500,
    "unavailable": 503,
}
MAX_FAULTS_LENGTH = 2000


class UpstreamAnswer(Struct):
    status: int
    body: Any


class ApprovalLink(Struct, omit_defaults=True, rename="camel", kw_only=True):
    id: str
    url: str | None = None
    """Where a person decides it. There is none where the service has no address."""
    expires_at: datetime


class ErrorBody(Struct, omit_defaults=True):
    code: Code
    message: str
    retryable: bool
    reason: str = ""
    """A stable name for the cause, for programs to act on. Where there is nothing to add, it is the code."""
    details: dict[str, Any] = {}
    """What a program needs to act on that reason, under camelCase names."""
    upstream: UpstreamAnswer | None = None
    approval: ApprovalLink | None = None


class BridgeError(Exception):
    def __init__(
        self,
        code: Code,
        message: str,
        *,
        reason: str | None = None,
        details: dict[str, Any] | None = None,
        retryable: bool = False,
        status: int | None = None,
        headers: dict[str, str] | None = None,
        upstream: UpstreamAnswer | None = None,
        approval: ApprovalLink | None = None,
    ) -> None:
        super().__init__(message)
        self.body = ErrorBody(code, message, retryable, reason or code, details or {}, upstream, approval)
        self.status = status or STATUS[code]
        self.headers = headers or {}

    def without_headers(self) -> ErrorBody:
        """Its body for a caller that gets no headers, with `Retry-After` among the details."""
        if (seconds := retry_after(self.headers)) is None:
            return self.body
        return replace(self.body, details=self.body.details | {"retryAfterSeconds": seconds})

    def __reduce__(self) -> tuple[Any, ...]:
        """Lets it come back from a child process, whatever its class's constructor takes."""
        return _rebuilt, (type(self), self.args), vars(self)


class BadArguments(BridgeError):
    """Refuses a call for faults in its arguments. Each is an argument's place, such as `body.tags[0]`, and the rest
    of a sentence about it."""

    def __init__(self, *faults: tuple[str, str], more: bool = False) -> None:
        said = " ".join(f"`{place}` {text}" for place, text in faults)
        said = said if len(said) <= MAX_FAULTS_LENGTH else said[: MAX_FAULTS_LENGTH - 1] + "…"
        super().__init__(
            "invalid_argument",
            f"Invalid arguments: {said}{' There are more faults.' if more else ''}",
            reason="bad_arguments",
            details={"arguments": [place for place, _ in faults]},
        )
        self._faults, self._more = faults, more

    def renamed(self, rename: Callable[[str], str]) -> "BadArguments":
        """Says the same to a caller that gave the arguments under other names."""
        return BadArguments(*((rename(place), text) for place, text in self._faults), more=self._more)


def retry_after(headers: Mapping[str, str]) -> int | None:
    """Reads `Retry-After`, which holds seconds or a date, as seconds from now."""
    asked = next((value for name, value in headers.items() if name.lower() == "retry-after"), "")
    with suppress(ValueError, OverflowError):
        if asked.isdecimal():
            return min(int(asked), 10**9)
        # Imported here, since every command and child process loads this module.
        from email.utils import parsedate_to_datetime

        at = parsedate_to_datetime(asked)
        return max(0, ceil((at.replace(tzinfo=at.tzinfo or UTC) - datetime.now(UTC)).total_seconds()))
    return None


def _rebuilt(kind: type[BridgeError], args: tuple[Any, ...]) -> BridgeError:
    return kind.__new__(kind, *args)


def invalid(message: str, reason: str | None = None, **details: Any) -> BridgeError:
    return BridgeError("invalid_argument", message, reason=reason, details=details)


def not_found() -> BridgeError:
    """Refuses what is absent and what is forbidden alike, so that a caller learns nothing of what it may not see."""
    return BridgeError(
        "not_found",
        "Not found, or not open to this key. Read /~help, or find endpoints with the catalog's search.",
        reason="absent_or_hidden",
    )


def limit_error(what: str, setting: str, value: float, advice: str = "", **details: Any) -> BridgeError:
    """Refuses input that is over the limit in the named setting."""
    message = f"{over_limit(what, setting, value)} {advice}".rstrip()
    return invalid(message, "over_limit", setting=f"SPECBRIDGE_{setting.upper()}", limit=value, **details)


def over_limit(what: str, setting: str, value: float) -> str:
    return f"{what} is over the limit: SPECBRIDGE_{setting.upper()} is {value}."


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or nothing."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = get_close_matches(name.casefold()[:100], by_folded, n=1)
    return f" Did you mean `{by_folded[nearest[0]]}`?" if nearest else ""
