"""Whether a caller still has access, for what outlasts their request: a queued call, or a link to an entry."""

from sqlalchemy import Connection

from app.core.people import PERSON
from app.storage import grants, keys, people


def has_access(connection: Connection, principal_id: str, holder: str, is_key: bool) -> bool:
    """Checks a principal's grant, and its key or person. Of another authenticator's callers, nothing is known here."""
    if principal_id != holder and not grants.holder_of(connection, principal_id):
        return False
    if is_key:
        key = keys.by_id(connection, holder)
        return key is not None and key.is_valid
    return not holder.startswith(PERSON) or people.has_role(connection, holder)
