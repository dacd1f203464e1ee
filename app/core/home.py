"""The files that a service keeps in its home for the local command line."""

import os
from pathlib import Path

ADMIN_KEY = "admin.key"
SECRET_KEY = "secret.key"
ADDRESS = "address"
INDEX = "index"


def read(home: Path, name: str) -> str | None:
    file = home / name
    return file.read_text().strip() if file.exists() else None


def write(home: Path, name: str, text: str) -> None:
    """For the owner's eyes only, and whole or not at all."""
    draft = home / f"{name}.{os.getpid()}"
    with open(draft, "w", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        file.write(text + "\n")
        file.flush()
        os.fsync(file.fileno())
    draft.replace(home / name)
