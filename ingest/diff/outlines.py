"""Changes to where a document's calls go, and to how they are authorized."""

from collections.abc import Iterator

from msgspec.structs import replace

from ingest.common.excerpts import clip, listing
from ingest.diff.differences import Note
from ingest.model import Document, SecurityScheme


def outline_changes(old: Document, new: Document) -> Iterator[Note]:
    yield from server_changes(old.outline.servers, new.outline.servers)
    before, after = old.outline.security_schemes, new.outline.security_schemes
    required = {name for operation in new.operations for names in operation.security or () for name in names}
    for name in before | after:
        subject = f"The security scheme `{clip(name)}`"
        if name not in after:
            yield name in required, f"{subject} was removed."
        elif name not in before:
            yield False, f"{subject} was added: {_described(after[name])}."
        elif replace(before[name], description="", scopes=[]) != replace(after[name], description="", scopes=[]):
            yield name in required, f"{subject} is now {_described(after[name])}. It was {_described(before[name])}."
        elif before[name] != after[name]:
            yield False, f"{subject} is described differently."


def server_changes(old: list[str], new: list[str]) -> Iterator[Note]:
    """Calls go to the first server. Credentials are bound to its origin, so leaving that breaks them."""
    if old[:1] != new[:1]:
        breaking = bool(old) and "://" in old[0] and (not new or old[0].split("/")[:3] != new[0].split("/")[:3])
        before, after = (clip(servers[0], 200) if servers else "none" for servers in (old, new))
        yield breaking, f"The server is now {after}. It was {before}."
    elif old != new:
        yield False, f"The other servers are now: {listing(new[1:])}."


def _described(scheme: SecurityScheme) -> str:
    place = f"in the {scheme.location} {scheme.name}" if scheme.location else None
    urls = [f"{flow} at {url}" for flow, url in scheme.token_urls.items()]
    others = {"refresh": scheme.refresh_url, "discovery": scheme.discovery_url, "sign-in": scheme.authorization_url}
    urls += [f"{use} at {url}" for use, url in others.items() if url]
    return clip(
        ", ".join(filter(None, [scheme.declared or scheme.type, place, *urls, scheme.region, scheme.service])), 400
    )
