"""Traces, as they arrive over OTLP from a real process."""

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from benchmarks.harness.mcp import Mcp
from tests.support.api import Answer, Api
from tests.support.server import Server, ok
from tests.support.steps import CREDENTIAL, add_pets, bind_credential

CALLER = "b7ad6b7169203331"


def parent(trace, flags="01"):
    return {"traceparent": f"00-{trace * 32}-{CALLER}-{flags}"}


def tree(spans, trace, parent_id=CALLER):
    below = [span for span in spans if (span.trace_id.hex(), span.parent_span_id.hex()) == (trace * 32, parent_id)]
    return [(span.name, tree(spans, trace, span.span_id.hex())) for span in below]


def test_each_call_is_a_span_below_its_callers(home, api, monkeypatch):
    with Api() as receiver:
        receiver.answer = Answer(b"", headers={"Content-Type": "application/x-protobuf"})
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.url)
        with Server(home) as server:
            admin, tool = server.admin, add_pets(server.admin, "zoo", baseUrl=api.url)
            bind_credential(admin, "zoo")
            one = tool.replace("list_pets", "get_pet")
            ok(admin.post(one, json={"petId": "private-value"}, headers=parent("1") | {"tracestate": "a=b"}))
            script = f"await call('{tool}', {{}})\nawait call('{one}', {{'petId': 'private-value'}})"
            ok(admin.post("/catalog/run", json={"code": script}, headers=parent("2")))
            Mcp(admin).call("list_pets", meta=parent("3"))
            message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "list_pets"}}
            ok(
                admin.post(
                    "/~mcp", json=message, headers=parent("4") | {"accept": "application/json, text/event-stream"}
                )
            )
            ok(admin.post(tool, json={}, headers=parent("5", flags="00")))
            ok(admin.post(tool, json={}, headers={"traceparent": "nonsense"}))
            admin.post("/apis/private-value", json={}, headers=parent("6"))
            admin.post(tool, json={"limit": "private-value"}, headers=parent("7"))
            api.answer = Answer({"echo": "private-value"}, 500)
            admin.post(tool, json={}, headers=parent("8"))
    # The last spans are sent as the service stops.
    sent = b"".join(request.body for request in receiver.received)
    groups = ExportTraceServiceRequest.FromString(sent).resource_spans
    spans = [span for group in groups for scope in group.scope_spans for span in scope.spans]
    request = [("GET", [])]
    assert set(receiver.targets) == {"/v1/traces"}
    assert tree(spans, "1") == [(one, request)]
    assert tree(spans, "2") == [("/catalog/run", [(tool, request), (one, request)])]
    assert tree(spans, "3") == tree(spans, "4") == tree(spans, "8") == [(tool, request)]
    assert (tree(spans, "5"), tree(spans, "6"), tree(spans, "7")) == ([], [("unknown tool", [])], [(tool, [])])
    assert {span.trace_id.hex()[0] for span in spans if span.status.code == span.status.STATUS_CODE_ERROR} == set("678")
    assert not any(text.encode() in sent for text in ("private-value", CREDENTIAL, admin.key))

    own = next(span for span in spans if span.name == "GET" and span.trace_id.hex() == "1" * 32)
    first, unsampled = api.received[0].headers, api.received[5].headers
    assert (first["traceparent"], first["tracestate"]) == (f"00-{'1' * 32}-{own.span_id.hex()}-01", "a=b")
    assert unsampled["traceparent"].startswith(f"00-{'5' * 32}-") and unsampled["traceparent"].endswith("-00")


def test_without_an_endpoint_nothing_is_passed_on(admin, api, pets):
    ok(admin.post(pets.tools["GET /pets"], json={}, headers=parent("1")))
    assert "traceparent" not in api.received[0].headers
