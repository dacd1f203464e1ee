"""The control fields of a call, which say how to make it and what to keep of its reply."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from app.core.devices import LONGEST_TTL_SECONDS, Delivery
from app.core.errors import invalid, limit_error
from app.core.wire import Input, Text
from ingest.model import Effect

MOST_PAGES = 1000
MOST_EVENTS = 10_000
STREAM_SECONDS = 10

Seconds = Annotated[float, Meta(gt=0)]


class Destination(Input):
    """Where a call goes."""

    mock: bool | None = None
    origin: str | None = None


class Expected(Destination):
    """`~expect`: what the caller was told of a call."""

    effect: Effect | None = None


class Stream(Input):
    events: Annotated[int, Meta(ge=1, le=MOST_EVENTS)] | None = None
    seconds: Seconds | None = None


class Controls(Struct, frozen=True):
    dry_run: bool = False
    select: str | None = None
    expect: Expected | None = None
    pages: int | None = None
    next: str | None = None
    stream: Stream | None = None
    wait: float | None = None
    timeout: float | None = None
    save: bool = False
    approval: str | None = None
    delivery: Delivery | None = None


NO_CONTROLS = Controls()
# Each field's type, and how to say that.
FORMS: dict[str, tuple[Any, str]] = {
    "dry_run": (bool, "true or false"),
    "select": (str, "a JMESPath expression, such as `items[].id`"),
    "expect": (Expected, 'an object, such as {"mock": true}'),
    "pages": (Annotated[int, Meta(ge=1, le=MOST_PAGES)], f"a number of pages from 1 to {MOST_PAGES}"),
    "next": (str, "the `next` of an earlier result"),
    "stream": (Stream | bool, f'{{"events": 5, "seconds": 10}}, with either left out and at most {MOST_EVENTS} events'),
    "wait": (Annotated[float, Meta(ge=0)], "a number of seconds"),
    "timeout": (Seconds, "a number of seconds above 0"),
    "save": (bool, "true or false"),
    "approval": (Annotated[Text, Meta(max_length=100)], "the `id` of an approval"),
    "delivery": (
        Delivery,
        f"realtime, mailbox or fallback, with a `ttlSeconds` from 1 to {LONGEST_TTL_SECONDS} "
        "and an idempotency key of up to 255 characters",
    ),
}
FIELDS = frozenset(f"~{name}" for name in FORMS)
EXCLUSIVE = (("pages", "stream"), ("pages", "wait"), ("stream", "wait"), ("stream", "next"))
# These read a tool's own reply, which a queued call does not have.
NOT_QUEUED = ("select", "pages", "next", "stream", "wait", "save")


def take_controls(arguments: dict[str, Any], max_seconds: float, mark: str) -> Controls:
    """Removes the control fields from the arguments, and returns them. Errors put `mark` before their names."""
    values = {}
    for field in list(filter(FIELDS.__contains__, arguments)):
        # Models fill in the optional fields that they have no use for.
        if (given := arguments.pop(field)) is not None and given is not False:
            values[field[1:]] = _read(field[1:], given, mark)
    if not values:
        return NO_CONTROLS
    if values.get("stream") is True:
        values["stream"] = Stream()
    values["next"] = values.get("next") or None
    if values.get("wait") == 0 and values.get("stream"):
        del values["wait"]
    controls = Controls(**values)
    for one, other in EXCLUSIVE:
        if getattr(controls, one) and getattr(controls, other):
            raise invalid(f"`{mark}{one}` and `{mark}{other}` cannot be combined. Nothing was sent.", "bad_control")
    if controls.delivery and controls.delivery.mode != "realtime":
        for name in filter(values.get, NOT_QUEUED):
            raise invalid(f"A call that may be queued cannot have `{mark}{name}`. Nothing was sent.", "bad_control")
    times = {"wait": controls.wait, "timeout": controls.timeout, "stream": controls.stream and controls.stream.seconds}
    for name, seconds in times.items():
        if (seconds or 0) > max_seconds:
            raise limit_error(f"The time in `{mark}{name}`", "max_call_seconds", max_seconds)
    return controls


def _read(name: str, value: Any, mark: str) -> Any:
    shape, words = FORMS[name]
    if name == "delivery" and isinstance(value, str):
        value = {"mode": value}
    try:
        return msgspec.convert(value, shape, strict=name not in ("pages", "wait", "timeout"))
    except msgspec.ValidationError:
        raise invalid(f"`{mark}{name}` must be {words}.", "bad_control", control=name) from None
