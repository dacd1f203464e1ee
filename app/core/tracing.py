"""Turns tracing on when an OTLP endpoint is set. Until then `tracer` is None, and nothing of it is imported."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from app.core.spans import Tracer

ENDPOINTS = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")

tracer: "Tracer | None" = None

log = logging.getLogger(__name__)


@asynccontextmanager
async def exporting() -> AsyncIterator[None]:
    """Traces the process until the block ends, and then sends the spans that are still waiting."""
    global tracer
    own = _new_tracer() if tracer is None and _is_wanted() else None
    tracer = own or tracer
    try:
        yield
    finally:
        if own:
            tracer = None
            await asyncio.to_thread(own.close)


def continuing(traceparent: object, tracestate: object) -> AbstractContextManager[None]:
    """Makes the calls in the block children of a caller's span, if these name one."""
    return tracer.continuing(traceparent, tracestate) if tracer else nullcontext()


def _is_wanted() -> bool:
    exporter = os.environ.get("OTEL_TRACES_EXPORTER") or "otlp"
    is_off = os.environ.get("OTEL_SDK_DISABLED", "").lower() == "true" or "otlp" not in exporter
    return not is_off and any(map(os.environ.get, ENDPOINTS))


def _new_tracer() -> "Tracer | None":
    """A platform may set the variables for every program, so what is in the way does not stop the service."""
    protocol = os.environ.get("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL") or os.environ.get("OTEL_EXPORTER_OTLP_PROTOCOL")
    if protocol == "grpc":
        log.warning("No traces are sent: Specbridge speaks OTLP over HTTP. Use http/protobuf, usually on port 4318.")
        return None
    try:
        from app.core.spans import Tracer
    except ImportError:
        log.warning(
            "No traces are sent: an OTLP endpoint is set, but Specbridge was installed without its extra `otel`."
        )
        return None
    return Tracer()
