"""Several installations side by side, each with a home and a database that last from one start to the next."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness.programs import Postgres
from benchmarks.ours import Ours


class Installations:
    def __init__(self, folder: Path, postgres: Postgres | None) -> None:
        self.folder, self.postgres = folder, postgres

    def start(self, name: str, *arguments: str, replica_of: str | None = None, **settings: object) -> Ours:
        """A replica has a home of its own, and needs PostgreSQL."""
        pid, url = (self.postgres.pid, self.postgres.database(replica_of or name)) if self.postgres else (None, None)
        return Ours(self.folder / name, *arguments, database_pid=pid, database_url=url, **settings)

    def copy(self, name: str, to: str) -> None:
        """Copies one that is not running."""
        if self.postgres:
            self.postgres.database(to, template=name)
        shutil.copytree(self.folder / name, self.folder / to)


@contextmanager
def installations_on(database: str, keep: Path | None = None) -> Iterator[Installations]:
    """They are deleted afterwards, unless there is a folder to `keep` them in."""
    with ExitStack() as stack:
        folder = keep.resolve() if keep else Path(stack.enter_context(TemporaryDirectory()))
        folder.mkdir(parents=True, exist_ok=True)
        postgres = stack.enter_context(Postgres(keep and folder / "postgres")) if database == "postgresql" else None
        yield Installations(folder, postgres)
