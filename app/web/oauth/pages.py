"""What a browser brings and is answered, on its way between the console and other servers."""

from collections.abc import Mapping, Sequence
from html import escape
from urllib.parse import urlsplit

from litestar.datastructures import Cookie
from litestar.response.base import ASGIResponse

from app.core.errors import invalid
from app.upstream.error_replies import one_line
from app.web.console import HEADERS

PRIVATE = HEADERS | {"cache-control": "no-store"}
STYLES = ("base", "layout", "controls", "content")


def code_in(query: Mapping[str, str]) -> str:
    """Gives the code with which another server has sent a browser back."""
    if not query.get("code"):
        said = one_line(query.get("error_description") or query.get("error") or "nothing")
        raise invalid(f"The other server gave no code. It said: {said}", "no_code")
    return query["code"]


def redirect(location: str, cookies: Sequence[Cookie] = ()) -> ASGIResponse:
    headers = {"location": location, "cache-control": "no-store", "referrer-policy": "no-referrer"}
    return ASGIResponse(status_code=302, headers=headers, cookies=cookies)


def notice(
    address: str, status: int, title: str, text: str, *, facts: str = "", link: tuple[str, str] | None = None
) -> ASGIResponse:
    """Makes a page that says how it ended. `link` is a label and a URL, and by default leads to the console."""
    files, (label, url) = escape(f"{urlsplit(address).path}/ui"), link or ("Open the console", f"{address}/ui")
    styles = "".join(f'<link rel="stylesheet" href="{files}/styles/{name}.css">' for name in STYLES)
    page = f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark"><title>{escape(title)} · Specbridge</title>
<link rel="icon" href="{files}/icon.svg">{styles}
<main class="sign-in"><section class="card"><h1>{escape(title)}</h1><p>{escape(text)}</p>
{f"<pre>{escape(facts)}</pre>" if facts else ""}<p><a class="button" href="{escape(url)}">{escape(label)}</a></p>
</section></main></html>"""
    return ASGIResponse(body=page.encode(), status_code=status, media_type="text/html", headers=PRIVATE)
