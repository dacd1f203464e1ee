"""The secret values and overlays that came with a configuration."""

from app.admin.config.remarks import Remarks
from app.admin.config.shapes import CollectionEntry, Config, Submission, Value
from app.core.errors import BridgeError, invalid
from app.core.secret_values import LONGEST, as_text
from ingest.rows import Overlay


def value_of(value: Value, sent: Submission) -> str:
    found = sent.env.get(value.env) if value.env else sent.files.get(value.file or "")
    if found is None:
        raise not_sent(value.env or value.file or "", "env" if value.env else "files")
    # An editor ends a file with a line break, which is no part of a token.
    found = found.rstrip("\r\n")
    if not found.strip() or len(found) > LONGEST:
        raise invalid(f"{value.env or value.file} must hold 1 to {LONGEST:,} characters.", "missing_input")
    return found


def secret_values(config: Config, sent: Submission, remarks: Remarks) -> dict[str, str]:
    """Gives those of the secrets that have a value."""
    values = {}
    for name, secret in config.secrets.items():
        with remarks.checking("secrets", name):
            if secret.parts:
                values[name] = as_text({part: value_of(value, sent) for part, value in secret.parts.items()})
            elif secret.env or secret.file:
                values[name] = value_of(secret, sent)
    return values


def overlays_of(entry: CollectionEntry, sent: Submission) -> list[Overlay]:
    for name in entry.overlays:
        if isinstance(name, str) and name not in sent.files:
            raise not_sent(name, "files")
    return [sent.files[each] if isinstance(each, str) else each for each in entry.overlays] or entry.settings.overlays


def not_sent(name: str, field: str) -> BridgeError:
    return invalid(f"{name[:300]} was not sent with the file. Put it in the request's `{field}`.", "missing_input")
