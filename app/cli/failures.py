"""Turns failures that a user can mend into errors with a next step, and prints them."""

from collections.abc import Iterator
from contextlib import contextmanager

from app.cli.advice import Advice
from app.cli.output import say, styled, suggest
from app.core.errors import BridgeError, invalid
from app.settings import SetupError


class Unreachable(BridgeError):
    """Nothing answers at the address, or something that is not the service."""

    def __init__(self, message: str) -> None:
        super().__init__("unavailable", message, reason="service_unreachable", retryable=True)


@contextmanager
def explained() -> Iterator[None]:
    """Raises a `BridgeError` in place of a file, encoding or set-up error."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        raise invalid(f"{where}{error.strerror or error}. Check the path and its permissions.") from error
    except UnicodeEncodeError as error:
        raise invalid("An argument is not valid text. Check the terminal's encoding.") from error
    except SetupError as error:
        raise invalid(str(error)) from error


@contextmanager
def if_not_found(message: str) -> Iterator[None]:
    """Rewords a `not_found`. The service never says what it did not find, but a command knows what it asked for."""
    try:
        yield
    except BridgeError as error:
        if error.body.code != "not_found":
            raise
        raise BridgeError("not_found", message, reason=error.body.reason) from None


def stops_everything(error: BridgeError) -> bool:
    """Whether the next file would fail in the same way."""
    return isinstance(error, Unreachable) or error.status == 401


def print_error(advice: Advice, about: object = None) -> None:
    say(styled("Error:", fg="red", bold=True), " ", f"{about}: " if about else "", advice.text, err=True)
    suggest(*advice.commands, title="To mend it:", err=True)
