import json

from tests.support.api import PETS, Answer, document
from tests.support.server import ok, refused

FIXES = """\
overlay: 1.1.0
info: {title: Fixes, version: '1'}
actions:
  - target: $.paths['/wages']  # Not for agents.
    remove: true
  - target: $.paths['/pets'].get.summary
    update: Browse the zebras
"""
WITHOUT_WAGES = {name: operation for name, operation in PETS.items() if name != "GET /wages"}


def test_overlays_change_the_tools_and_leave_the_original(admin, pets):
    route = f"/admin/specs/{pets.domain}/pets"
    info = ok(admin.patch(route, json={"overlays": [FIXES]}))
    assert (info["countMethods"], info["revision"], info["settings"]["overlays"]) == (4, 1, [FIXES])
    refused(admin.call(pets.tools["GET /wages"]), 404, "not_found")
    assert [hit["path"] for hit in admin.catalog("search", query="zebras", spec=pets.domain)["endpoints"]] == ["/pets"]
    assert "/wages" in ok(admin.get(f"{route}/document"))["paths"]
    assert "/wages" not in ok(admin.get(f"{route}/document?form=bundled"))["paths"]

    assert "overlays" not in ok(admin.patch(route, json={"overlays": None}))["settings"]
    assert admin.tools(pets.report) == pets.tools


def test_overlays_outlive_uploads_refreshes_and_rollbacks(admin, api, domain):
    api.answer, route = Answer(document(PETS)), f"/admin/specs/{domain}/pets"
    fields = {"domain": domain, "url": f"{api.url}/pets.json"}
    report = ok(admin.post("/admin/specs", params=fields, files={"overlay": FIXES.encode("utf-16")}))
    assert (report["countMethods"], report["problems"]) == (4, [])

    api.answer = Answer(document(WITHOUT_WAGES))
    refreshed = ok(admin.post(f"{route}/refresh?refuseBreaking=1"))
    [problem] = refreshed["problems"]
    assert (refreshed["revision"], refreshed["differences"], problem["reason"]) == (2, [], "overlay_unmatched")
    assert problem["details"] == {"overlay": 0, "action": 0, "target": "$.paths['/wages']", "line": 4}
    assert ok(admin.get(route))["problems"] == [problem]

    rolled_back = ok(admin.post(f"{route}/rollback"))
    assert (rolled_back["countMethods"], rolled_back["problems"]) == (4, [])
    assert ok(admin.upload(document(PETS), domain=domain, name="pets.json"))["countMethods"] == 4


def test_a_preview_shows_what_an_overlay_would_break(admin, pets):
    files = {"file": ("pets.json", json.dumps(document(PETS))), "overlay": FIXES}
    preview = ok(admin.post("/admin/specs", params={"domain": pets.domain, "preview": 1}, files=files))
    assert [each["endpoint"] for each in preview["differences"] if each["breaking"]] == ["GET /wages"]
    assert admin.tools(pets.report) == pets.tools


def test_a_scheme_can_be_added_and_bound_in_one_patch(admin, api, pets):
    scheme = {"components": {"securitySchemes": {"key": {"type": "apiKey", "in": "header", "name": "X-Key"}}}}
    overlay = {"overlay": "1.0.0", "actions": [{"target": "$", "update": scheme | {"security": [{"key": []}]}}]}
    patch = {"overlays": [overlay], "auth": {"key": {"secret": pets.domain}}, "~secrets": {pets.domain: "s3cret-value"}}
    ok(admin.patch(f"/admin/specs/{pets.domain}/pets", json=patch))
    ok(admin.call(pets.tools["GET /pets"]))
    assert api.received[-1].headers["X-Key"] == "s3cret-value"


def test_a_refused_patch_changes_nothing(admin, pets):
    route = f"/admin/specs/{pets.domain}"
    before = ok(admin.get(route))
    gutting = {"overlay": "1.1.0", "actions": [{"target": "$.openapi", "remove": True}]}
    for target, patch, words in (
        ("/pets", {"overlays": [FIXES, "actions: []"], "mock": True}, "Overlay 2, line 1"),
        ("/pets", {"overlays": [gutting]}, "leave no API description"),
        ("/pets", {"overlays": [FIXES], "timeout": -1}, "`timeout`"),
        ("/pets", {"overlays": FIXES}, "Expected `array`"),
        ("", {"overlays": [FIXES]}, "on its collection"),
    ):
        assert words in refused(admin.patch(route + target, json=patch), 400, "invalid_argument")
    assert ok(admin.get(route)) == before
