"""The web console at /ui: static files, which reach the service only through its public API."""

import asyncio
from pathlib import Path

from litestar import Response, get
from litestar.params import FromPath
from litestar.status_codes import HTTP_302_FOUND
from litestar.types import ControllerRouterHandler, Scope

from app.core.errors import not_found

PAGE = "/index.html"
FOLDER = Path(__file__).with_name("console_files")
MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
FILES = {f"/{file.relative_to(FOLDER).as_posix()}": file for file in FOLDER.rglob("*") if file.suffix in MEDIA_TYPES}

POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self' blob:",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    # With no policy allowed, the browser refuses every way of turning a string into markup.
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
)
HEADERS = {
    "content-security-policy": "; ".join(POLICY),
    "cross-origin-opener-policy": "same-origin",
    "referrer-policy": "no-referrer",
    "cache-control": "no-cache",
}


@get(["/ui", "/ui/{name:path}"], include_in_schema=False)
async def console_file(scope: Scope, name: FromPath[str] = PAGE) -> Response[bytes]:
    # The page names its files relative to /ui, so that it works under any prefix that a proxy adds.
    if name == PAGE and (depth := scope["raw_path"].count(b"/") - 1):
        return Response(b"", status_code=HTTP_302_FOUND, headers={"location": "../" * depth + "ui"})
    if name not in FILES:
        raise not_found()
    file = FILES[name]
    return Response(await asyncio.to_thread(file.read_bytes), media_type=MEDIA_TYPES[file.suffix], headers=HEADERS)


ROUTES: list[ControllerRouterHandler] = [console_file]
