"""The address of a documentation page, given to the service."""

from tests.ingest.builders import openapi, operation
from tests.support.api import Answer
from tests.support.server import ok, refused

PAGE = b'<!DOCTYPE html><div id="swagger-ui"></div><script src="start.js"></script>'


def serve(api, files):
    api.answer = lambda request: Answer(files[request.target]) if request.target in files else Answer({}, 404)


def test_a_page_leads_to_its_document_now_and_at_each_refresh(admin, api, domain):
    files = {
        "/ui/docs": PAGE,
        "/ui/start.js": b'SwaggerUIBundle({configUrl: "/config"})',
        "/config": {"urls": [{"url": "/specs/a.json", "name": "A"}, {"url": "/specs/b.json", "name": "B"}]},
        "/specs/a.json": openapi({"/oaks": {"$ref": "oaks.json"}}),
        "/specs/oaks.json": {"get": operation()},
        "/specs/b.json": openapi({"/other": {"get": operation()}}),
    }
    serve(api, files)
    report = ok(admin.post("/admin/specs", params={"domain": domain, "url": f"{api.url}/ui/docs"}))
    assert report["changes"]["added"] == ["GET /oaks"]

    files["/specs/oaks.json"] = {"get": operation(), "put": operation()}
    assert ok(admin.post(f"/admin/specs/{domain}/docs/refresh"))["changes"]["added"] == ["PUT /oaks"]

    del files["/specs/a.json"]
    assert "a.json" in refused(admin.post(f"/admin/specs/{domain}/docs/refresh"), 400, "invalid_argument")


def test_leads_are_followed_only_so_far(admin, api, domain):
    api.answer = lambda request: Answer(f'<html>swagger<script>url: "/{len(api.received)}"</script>'.encode())
    response = admin.post("/admin/specs", params={"domain": domain, "url": f"{api.url}/docs"})
    assert "HTML page" in refused(response, 400, "invalid_argument")
    assert len(api.received) == 9
