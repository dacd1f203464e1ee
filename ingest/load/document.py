"""An upload becomes one parsed document."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ingest.common.findings import Findings
from ingest.common.limits import too_deep
from ingest.load.bundle import bundle, may_refer_to_files
from ingest.load.dialects import Dialect, detect, unwrapped
from ingest.load.parse import check_nesting
from ingest.load.upload import Upload
from ingest.rows import IngestError, Limits, MissingFiles


def load(upload: Upload, findings: Findings) -> tuple[dict[str, Any], Dialect]:
    root, content = upload.open_root()
    document = unwrapped(root.value)
    dialect = detect(document, lambda: upload.text(upload.root))
    if dialect.family != "postman" and may_refer_to_files(content):
        document = bundle(upload, root, dialect.family == "swagger", findings)
        if upload.missing:
            raise MissingFiles(list(upload.missing))
        check_nesting(document, upload.limits)
    for problem in upload.repeated_keys:
        findings.add_located(problem)
    if upload.overlays:
        # Imported here, since most documents have none.
        from ingest.load.overlays import overlaid

        document = overlaid(document, upload, findings)
        try:
            dialect = detect(document)
        except IngestError as error:
            raise IngestError(f"The overlays leave no API description. {error}", "bad_overlay") from error
    return document, dialect


@contextmanager
def bounded_depth(limits: Limits) -> Iterator[None]:
    """Files that each keep to the nesting limit can still include one another to any depth."""
    try:
        yield
    except RecursionError as error:
        raise too_deep(limits) from error
