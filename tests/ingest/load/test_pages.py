import html
import json

import pytest

from ingest.load.pages import find_leads, is_viewer
from tests.ingest.builders import openapi

SITE = "https://a.example"
PAGE = f"{SITE}/docs/index.html"
DOCUMENT = openapi(info={"title": "Érable </p>", "version": "1"})
TEXT = json.dumps(DOCUMENT)
TWO = '[{"url":"v1/api.json","name":"Old"},{"url":"/v2/api.json?a=1\\u0026b=2","name":"New"}]'


def page(body):
    return f"<!DOCTYPE html><html><body>{body}</body></html>".encode()


def script(code):
    return page(f"<script>{code}</script>")


@pytest.mark.parametrize(
    ("content", "first"),
    [
        (script("SwaggerUIBundle({oauth2RedirectUrl: '/back', url: '/api.json'})"), "/api.json"),
        (script('SwaggerUIBundle({\n // url: "/old.json",\n url: location.origin + "/api.json"})'), "/api.json"),
        (script("SwaggerUIBundle({url: `${location.origin}/api.json`})"), "/api.json"),
        (script("SwaggerUIBundle({url: resolveUrl('./json')})"), "/docs/json"),
        (script('SwaggerUIBundle({"url": "\\/open\\u002Dapi"})'), "/open-api"),
        (script(f"var configObject = JSON.parse('{{\"urls\":{TWO}}}'); SwaggerUIBundle()"), "/docs/v1/api.json"),
        (script(f'SwaggerUIBundle({{urls: {TWO}, "urls.primaryName": "New"}})'), "/v2/api.json?a=1&b=2"),
        (page('<!-- <redoc spec-url="/old"> --><redoc spec-url="../api.yaml"></redoc>'), "/api.yaml"),
        (script('Redoc.init("/api.json", {}, element)'), "/api.json"),
        (page('<script id="api-reference" data-url="/api.json"></script>'), "/api.json"),
        (page(f"""<script id="api-reference" data-configuration="{html.escape('{"url":"/a"}')}"></script>"""), "/a"),
        (page('<script src="/static/drf-yasg/swagger-ui-init.js"></script>'), "/docs/index.html?format=openapi"),
        (page('<div id="swagger-ui" data-source="/v1.json"></div><script src="/swagger.js"></script>'), "/v1.json"),
    ],
    ids=range(13),
)
def test_a_page_names_its_document(content, first):
    assert is_viewer(content)
    assert find_leads(content, PAGE).urls[0] == SITE + first


def test_the_address_of_the_page_may_choose_the_document():
    content = script(f"SwaggerUIBundle({{urls: {TWO}}})")
    assert find_leads(content, f"{PAGE}?urls.primaryName=New").urls == [f"{SITE}/v2/api.json?a=1&b=2"]
    assert find_leads(content, f"{PAGE}?url=/mine.json").urls[0] == f"{SITE}/mine.json"


def test_only_a_pages_own_scripts_are_leads():
    sources = ["swagger-ui-bundle.js", "https://cdn.example/start.js", "data:,x", "./swagger-initializer.js"]
    content = page("".join(f'<script src="{source}"></script>' for source in sources))
    assert find_leads(content, PAGE).urls == [f"{SITE}/docs/swagger-initializer.js"]


def test_the_demonstration_that_swagger_ui_ships_with_is_no_lead():
    code = b'SwaggerUIBundle({url: "https://petstore.swagger.io/v2/swagger.json", "configUrl": "/v3/config"})'
    assert find_leads(code, PAGE).urls == [f"{SITE}/v3/config"]


@pytest.mark.parametrize(
    "content",
    [
        f'window.onload = function() {{ var options = {{"swaggerDoc": {TEXT}, "customOptions": {{}}}}; }}'.encode(),
        script(f'const __redoc_state = {{"menu": {{}}, "spec": {{"data": {TEXT}}}}};'),
        script(f"Redoc.init({TEXT}, {{}})"),
        script(f"Scalar.createApiReference('#app', {{content: {json.dumps(TEXT)}}})"),
        page(f'<script id="api-reference" type="application/json">{TEXT}</script>'),
        TEXT.encode(),
    ],
    ids=range(6),
)
def test_a_file_may_hold_the_document(content):
    assert json.loads(find_leads(content, PAGE).document) == DOCUMENT


def test_other_downloads_are_no_viewers():
    assert not is_viewer(page("<form>Sign in</form>"))
    assert not is_viewer(TEXT.encode())
