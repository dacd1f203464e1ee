"""The jobs that the service runs in a child process, so that parsing never holds its interpreter lock.

Each imports its parser when it runs, since the service imports this module only to name them.
"""

from ingest.common.sources import PackedSource
from ingest.diff.differences import Comparison
from ingest.rows import CollectionRows, Limits, Source


def read(source: Source, domain: str, name: str, strict: bool, limits: Limits) -> tuple[CollectionRows, PackedSource]:
    from ingest.pipeline import ingest

    return ingest(source, domain, name, limits, strict), PackedSource.of(source)


def difference(old: PackedSource | None, new: PackedSource, limits: Limits) -> Comparison:
    from ingest.pipeline import compare

    return compare(old.unpack() if old else None, new.unpack(), limits)


def export(source: PackedSource, form: str, limits: Limits) -> bytes:
    from ingest.export import bundled, resolved

    return (resolved if form == "resolved" else bundled)(source.unpack(), limits)
