"""The cursors of a store's pages. Each is the last path of its page, so entries that come and go shift nothing."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from contextlib import suppress

from app.core.errors import BadArguments
from app.providers.context.arguments import is_entry_path
from app.tools.paging import Options, Paged


def cursor_after(path: str | None) -> str | None:
    return path and urlsafe_b64encode(path.encode()).decode().rstrip("=")


def window(opts: Paged | None) -> tuple[str, int]:
    """Gives the path after which a page begins, and its length."""
    asked = Options(opts=opts)
    if not asked.cursor:
        return "", asked.limit
    with suppress(ValueError):
        after = urlsafe_b64decode(asked.cursor + "==").decode()
        if is_entry_path(after.removesuffix("/")) and asked.cursor == cursor_after(after):
            return after, asked.limit
    raise BadArguments(("opts.cursor", "must be the one that the previous page gave."))
