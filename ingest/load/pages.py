"""Finds the document behind a page of Swagger UI, Redoc or Scalar. No script is run, and nothing is fetched."""

import html
import json
import re
from contextlib import suppress
from itertools import islice
from urllib.parse import parse_qs, urljoin, urlsplit

from msgspec import Struct

from ingest.common.values import mapping
from ingest.load.dialects import looks_like_description
from ingest.load.parse import is_page

_MOST = 20
"""Of each kind of thing that is looked for in one file."""

_VIEWER = re.compile(r"swagger|redoc|scalar|rapi-?doc|api-?reference|elements-api|openapi", re.IGNORECASE)
_COMMENT = re.compile(r"^[ \t]*+//.*|<!--(?s:.*?)(?:-->|\Z)", re.MULTILINE)
_SCRIPT = re.compile(r"<script\b([^<>]*+)>(.*?)(?:</script|\Z)", re.IGNORECASE | re.DOTALL)
_INLINE = re.compile(
    r"""(?:\b(?:swaggerDoc|spec|content|data)["']?\s*+:|\bspec\s*+=|Redoc\.init\()\s*+(?:JSON\.\w+\(){0,2}"""
    r"""(?=\{\s*+"|"\{|"(?:openapi|swagger):)"""
)
# `url: "/a"`, `spec-url="/a"`, `url: location.origin + "/a"`, `url: resolve("./a")`, `Redoc.init("/a")`, or an
# attribute that the page's own script reads, such as Gitea's `data-source="/a"`.
_ADDRESS = re.compile(
    r"""(?:\b(?P<key>config|spec|discovery|apiDescription|openapi|swagger)?_?url\\?["']?\s*+[:=]|Redoc\.init\("""
    r"""|\bdata-(?:source|spec|openapi|swagger)\s*+=)"""
    r"""\s*+(?:[\w.]++(?:\s*+\+\s*+|\())?\\?["'`](?:\$\{[\w.]++\})?(?P<url>[^"'`<>\n]{1,2000}+)""",
    re.IGNORECASE,
)
_LIST = re.compile(r"""\b(?:urls|sources)["']?\s*+[:=]\s*+\[([^\[\]]*+)\]""")
_PRIMARY_NAME = re.compile(r"""urls\.primaryName["']\s*+:\s*+["']([^"']*+)""")
_LIBRARY = re.compile(r"bundle|standalone|preset|jquery|polyfill|\.min\.js|(swagger-ui|scalar|redoc|api-reference)\.js")
# Where the pages of these frameworks look without saying so.
_IMPLIED = {"drf-yasg": "?format=openapi", "springfox": "swagger-resources"}
_DEMONSTRATION_HOST = "petstore.swagger.io"


class Leads(Struct):
    document: bytes | None = None
    """The API description, if the file is one or holds one."""
    urls: list[str] = []
    """Else the addresses of the description, or of a script or configuration that may name it, best first."""


def is_viewer(content: bytes) -> bool:
    """Whether a download is an HTML page that may show an API description."""
    return is_page(content[:1000].decode("utf-8-sig", "replace")) and bool(_VIEWER.search(content.decode("latin-1")))


def find_leads(content: bytes, page_url: str) -> Leads:
    """`content` is the page at `page_url`, or a file that it led to. Either way, addresses are relative to the page."""
    text = content.decode(json.detect_encoding(content), "replace")
    is_html = is_page(text)
    if not is_html and looks_like_description(text):
        return Leads(content)
    if (inline := _inline_document(text, is_html)) is not None:
        return Leads(inline.encode(errors="replace"))
    text, asked = _COMMENT.sub("", text), parse_qs(urlsplit(page_url).query)
    named = _addresses(html.unescape(text) if "&quot;" in text else text, asked.get("urls.primaryName", [""])[0])
    urls = _absolute(named, page_url)
    # Some pages are written for the application's top, wherever they are served.
    urls += _absolute([f"/{name}" for name in named if name[0].isalnum() and "//" not in name], page_url)
    if is_html:
        implied = [address for framework, address in _IMPLIED.items() if framework in text]
        urls = _absolute(asked.get("url", []), page_url) + urls + _absolute(implied, page_url)
        urls += _own_scripts(text, page_url)
    # Swagger UI comes with this address filled in, and many leave it beside their own.
    hosts = {_DEMONSTRATION_HOST} - {urlsplit(page_url).hostname}
    return Leads(urls=[url for url in dict.fromkeys(urls) if urlsplit(url).hostname not in hosts])


def _inline_document(text: str, is_html: bool) -> str | None:
    for script in _SCRIPT.finditer(text) if is_html else ():
        if re.search("json|yaml|api-reference", script[1]) and looks_like_description(script[2]):
            with suppress(ValueError, RecursionError):
                if not script[2].lstrip().startswith("{") or _is_description(json.loads(script[2])):
                    return script[2]
    for start in (found.end() for found in islice(_INLINE.finditer(text), _MOST)):
        with suppress(ValueError, RecursionError):
            value, end = json.JSONDecoder(strict=False).raw_decode(text, start)
            if _is_description(value):
                return text[start:end]
            if type(value) is str and looks_like_description(value):
                return value
    return None


def _is_description(value: object) -> bool:
    return "info" in mapping(value) and not mapping(value).keys().isdisjoint(("openapi", "swagger"))


def _addresses(text: str, asked_name: str) -> list[str]:
    """Of a list of documents, only the one that the page opens with: no other may stand in for it."""
    if listed := _LIST.search(text):
        name = asked_name or next((found[1] for found in _PRIMARY_NAME.finditer(text)), "")
        entries = [entry for entry in listed[1].split("},") if _ADDRESS.search(entry)]
        chosen = [entry for entry in entries if name and re.search(f"[\"']{re.escape(name)}[\"']", entry)] or entries
        text = chosen[0] if chosen else text
    found = sorted(islice(_ADDRESS.finditer(text), _MOST), key=lambda each: (each["key"] or "").lower() != "config")
    return [address for each in found if (address := _unescaped(each["url"]))]


def _unescaped(written: str) -> str:
    plain = re.sub(r"\\u(00[0-7][0-9a-fA-F])", lambda found: chr(int(found[1], 16)), written)
    return plain.replace("\\", "").replace("&amp;", "&").strip()


def _own_scripts(text: str, page_url: str) -> list[str]:
    """The page's scripts on its own host, but for the viewer itself. The last is the likeliest to start it."""
    tags = (
        re.search(r"""\bsrc\s*=\s*["']?([^"'\s]+)""", script[1]) for script in islice(_SCRIPT.finditer(text), _MOST)
    )
    urls = _absolute([_unescaped(tag[1]) for tag in tags if tag and not _LIBRARY.search(tag[1])], page_url)
    return [url for url in reversed(urls) if urlsplit(url).netloc == urlsplit(page_url).netloc]


def _absolute(addresses: list[str], page_url: str) -> list[str]:
    urls = []
    for address in addresses:
        with suppress(ValueError):
            if urlsplit(url := urljoin(page_url, address)).scheme in ("http", "https"):
                urls.append(url)
    return urls
