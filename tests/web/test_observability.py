import json
import logging
import re

import pytest
from prometheus_client.parser import text_string_to_metric_families

from app.core.logs import Formatter
from tests.support.api import document
from tests.support.server import Client, Server, ok, refused, scope
from tests.support.steps import add_pets, metric

FORGERY = 'x" level="error\n{"level": "error", "message": "forged"}\r\x1b[2J\x85\u2028'


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("observed") / "home", log_format="json", log_level="debug") as server:
        yield server


def series(admin):
    families = text_string_to_metric_families(admin.get("/metrics").text)
    return {(sample.name, *sorted(sample.labels.items())) for family in families for sample in family.samples}


def test_metrics_count_calls_and_do_not_grow_with_names(service, api):
    admin = service.admin

    def exercise(name):
        tool = add_pets(admin, name, baseUrl=api.url)
        agent = admin.holder(scope("apis/**"), owner=name)
        ok(agent.call(tool))
        for path in (f"/{name}", f"/apis/{name}/absent", f"/catalog/{name}", f"/admin/specs/{name}/x/refresh"):
            refused(agent.call(path), 404, "not_found")

    exercise("first")
    known = series(admin)
    calls = metric(admin, "specbridge_call_seconds_count", area="apis", outcome="ok")
    misses = metric(admin, "specbridge_http_requests_total", status="404")
    exercise("second")
    assert series(admin) == known
    assert metric(admin, "specbridge_call_seconds_count", area="apis", outcome="ok") == calls + 1
    assert metric(admin, "specbridge_http_requests_total", status="404") == misses + 4


def test_metrics_need_a_key_and_health_does_not(service):
    stranger = Client(service.url, "unknown")
    refused(stranger.get("/metrics"), 401, "permission_denied")
    refused(service.admin.holder(scope("apis/**")).get("/metrics"), 404, "not_found")
    assert service.admin.holder(scope("system/status", "read")).get("/metrics").status_code == 200
    assert ok(stranger.get("/livez")) == {"live": True}
    assert ok(stranger.get("/readyz"))["ready"] and ok(stranger.get("/healthz"))["healthy"]


def test_every_reply_has_a_request_id_of_its_own(service):
    admin = service.admin
    replies = [admin.get(path) for path in ("/healthz", "/~help", "/absent", "/admin/specs", "/admin/export")]
    replies += [admin.put("/"), admin.post("/~mcp"), Client(service.url, "unknown").get("/~help")]
    assert len({reply.headers["x-request-id"] for reply in replies}) == len(replies)


@pytest.mark.parametrize(("given", "is_kept"), [("trace-1.a:b", True), ('a" level="error', False), ("a" * 101, False)])
def test_a_plain_request_id_is_kept_and_logged(service, given, is_kept):
    used = service.admin.post("/catalog/info", headers={"x-request-id": given}).headers["x-request-id"]
    assert (used == given) == is_kept
    [line] = [json.loads(line) for line in service.log.splitlines() if f'"{used}"' in line]
    assert (line["tool"], line["outcome"], line["key_id"]) == ("/catalog/info", "ok", "admin")


def test_neither_a_caller_nor_a_document_can_forge_a_log_line(service):
    start = len(service.log)
    operation = {"operationId": FORGERY, "tags": [FORGERY], "parameters": [{"$ref": FORGERY}]}
    ok(service.admin.upload(document({"GET /a": operation}, title=FORGERY), domain="forger"))
    service.admin.call("/" + "".join(f"%{byte:02x}" for byte in FORGERY.encode()))
    lines = [json.loads(line) for line in service.log[start:].splitlines()]
    assert [(line["level"], line["tool"]) for line in lines] == [
        ("info", "POST /admin/specs"),
        ("info", f"/{FORGERY.lower()}"),
    ]


def test_a_text_line_quotes_every_value():
    failure = (ValueError, ValueError(FORGERY), None)
    event = logging.makeLogRecord(
        {"levelname": "INFO", "msg": FORGERY, "fields": {"tool": FORGERY}, "exc_info": failure}
    )
    line = Formatter(as_json=False).format(event)
    assert line.isascii() and line.isprintable()
    assert re.sub(r'"(\\.|[^"\\])*"', "_", line) == "time=_ level=_ message=_ tool=_ traceback=_"
