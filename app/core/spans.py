"""Spans, made with OpenTelemetry's SDK. They hold only what is set on them: no exception's text, and no URL."""

from collections.abc import Iterator, Mapping, MutableMapping
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.metadata import version

from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import Span, SpanKind, StatusCode, get_current_span, set_span_in_context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from app.core.errors import BridgeError

Attributes = Mapping[str, str | int | None]

# Apart from the SDK's own, so that a program which embeds the service keeps its tracing as it is.
_parent: ContextVar[Context | None] = ContextVar("parent_span", default=None)


class Tracer:
    def __init__(self) -> None:
        own = Resource.create({"service.name": "specbridge", "service.version": version("specbridge")})
        self._provider = TracerProvider(resource=own.merge(OTELResourceDetector().detect()), shutdown_on_exit=False)
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        self._tracer = self._provider.get_tracer("specbridge")
        self._headers = TraceContextTextMapPropagator()

    def close(self) -> None:
        self._provider.shutdown()

    @contextmanager
    def continuing(self, traceparent: object, tracestate: object) -> Iterator[None]:
        given = {"traceparent": traceparent, "tracestate": tracestate}
        carrier = {name: value for name, value in given.items() if value and isinstance(value, str)}
        with _below(self._headers.extract(carrier, _parent.get() or Context())):
            yield

    @contextmanager
    def call(self) -> Iterator[Span]:
        span = self._start("call", SpanKind.INTERNAL if self._is_in_a_call else SpanKind.SERVER)
        try:
            with _below(set_span_in_context(span, Context())):
                yield span
        finally:
            span.end()

    @contextmanager
    def request(self, method: str, host: str, port: int | None, headers: MutableMapping[str, str]) -> Iterator[Span]:
        """Spans a request to an upstream, and names the span in its headers. One outside any call is left alone."""
        if not self._is_in_a_call:
            yield get_current_span(Context())
            return
        span = self._start(method, SpanKind.CLIENT)
        self.describe(span, {"http.request.method": method, "server.address": host, "server.port": port})
        # An API may have a parameter of that name, which is then its caller's to set.
        is_named = "traceparent" not in headers
        if is_named:
            self._headers.inject(headers, set_span_in_context(span, Context()))
        try:
            yield span
        except BridgeError as error:
            self.describe(span, {}, error.body.reason)
            raise
        finally:
            span.end()
            if is_named:
                # The request may be sent again, or redirected.
                headers.pop("traceparent", None)
                headers.pop("tracestate", None)

    def describe(self, span: Span, attributes: Attributes, failure: str | None = None) -> None:
        span.set_attributes({name: value for name, value in attributes.items() if value is not None})
        if failure:
            span.set_attribute("error.type", failure)
            span.set_status(StatusCode.ERROR)

    @property
    def _is_in_a_call(self) -> bool:
        parent = get_current_span(_parent.get() or Context()).get_span_context()
        return parent.is_valid and not parent.is_remote

    def _start(self, name: str, kind: SpanKind) -> Span:
        return self._tracer.start_span(name, _parent.get() or Context(), kind)


@contextmanager
def _below(parent: Context) -> Iterator[None]:
    before = _parent.get()
    _parent.set(parent)
    try:
        yield
    finally:
        _parent.set(before)
