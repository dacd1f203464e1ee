"""Reads a configuration file from disk, with the documents, overlays and secret values that it names."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from app.admin.config.reading import looks_like_config, read_config
from app.admin.config.remarks import Remarks
from app.admin.config.shapes import Config, Remark, SentDocument, Submission, Value
from ingest.load.files import pack
from ingest.load.parse import decode
from ingest.rows import IngestError

Place = tuple[str, ...]


def is_config(path: Path) -> bool:
    try:
        return path.is_file() and looks_like_config(decode(path.read_bytes()))
    except (OSError, IngestError):
        return False


def gather(file: Path, environment: Mapping[str, str]) -> Submission:
    try:
        text = decode(file.read_bytes())
    except IngestError as error:
        remarks = Remarks(str(file), "")
        remarks.mistakes.append(Remark(str(file), error.details.get("line", 1), str(error), error.reason))
        remarks.stop_on_mistakes()
    remarks, sent = Remarks(str(file), text), Submission(config=text, file_name=str(file))
    config = read_config(text, remarks)

    def add_text(at: Place, name: str) -> None:
        with _reading(at, name, remarks):
            sent.files[name] = decode((file.parent / name).read_bytes())

    for at, value in _values(config):
        if value.file:
            add_text(at, value.file)
        elif value.env and environment.get(value.env):
            sent.env[value.env] = environment[value.env]
        else:
            remarks.refuse(at, f"The variable {value.env} is not set, or is empty.", "missing_input")
    for domain, spec in config.specs.items():
        for name, collection in spec.collections.items():
            at = "specs", domain, "collections", name
            if collection.source and not collection.is_downloaded:
                with _reading((*at, "source"), collection.source, remarks):
                    source = pack(file.parent / collection.source)
                    sent.documents[collection.source] = SentDocument(content=source.content, entry=source.entry)
            for index, overlay in enumerate(collection.overlays):
                if isinstance(overlay, str):
                    add_text((*at, "overlays", str(index)), overlay)
    remarks.stop_on_mistakes()
    return sent


def _values(config: Config) -> Iterator[tuple[Place, Value]]:
    for name, secret in config.secrets.items():
        if secret.env or secret.file:
            yield ("secrets", name), secret
        yield from ((("secrets", name, "parts", part), value) for part, value in secret.parts.items())
    yield from ((("keys", name, "secret"), key.secret) for name, key in config.keys.items() if key.secret)


@contextmanager
def _reading(at: Place, name: str, remarks: Remarks) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        advice = "A path starts from the configuration's folder, and has `/` between its names."
        remarks.refuse(at, f"{name[:300]} cannot be read: {cause}. {advice}", "missing_input")
    except IngestError as error:
        remarks.mistakes.append(remarks.beside(name, error.details.get("line", 1), str(error), error.reason))
