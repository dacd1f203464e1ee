"""Collects a configuration's mistakes and warnings, each with its file and line."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from app.admin.config.shapes import Remark
from app.core.errors import BridgeError
from ingest.common.values import Path
from ingest.load.lines import Lines

BAD_FILE = "bad_config_file"
MOST = 50


class Remarks:
    def __init__(self, file: str, text: str) -> None:
        self.file = file
        self.mistakes: list[Remark] = []
        self.warnings: list[Remark] = []
        self._text = text
        self._passing = 0

    @cached_property
    def _lines(self) -> Lines:
        return Lines(self._text)

    def at(self, path: Path, message: str, reason: str = "", details: dict[str, Any] | None = None) -> Remark:
        return Remark(self.file, self._lines.of(path), message, reason, details or {})

    def beside(self, file: str, line: int, message: str, reason: str = "") -> Remark:
        """Makes a remark in a file that the configuration names."""
        return Remark(os.path.normpath(os.path.join(os.path.dirname(self.file), file)), line, message, reason)

    def refuse(self, path: Path, message: str, reason: str = "") -> None:
        self.mistakes.append(self.at(path, message, reason))

    def warn(self, path: Path, message: str, reason: str, details: dict[str, Any] | None = None) -> None:
        self.warnings.append(self.at(path, message, reason, details))

    @contextmanager
    def checking(self, *path: str) -> Iterator[None]:
        """Takes a refusal in the block for a mistake at a place, or at the field below it that the refusal names."""
        try:
            yield
        except BridgeError as error:
            self._passing += error.body.retryable
            below = str(error.body.details.get("field", "")).split(".")
            self.refuse((*path, *below), str(error), error.body.reason)

    def stop_on_mistakes(self) -> None:
        if not self.mistakes:
            return
        distinct = {(each.file != self.file, each.file, each.line, each.message): each for each in self.mistakes}
        shown = [distinct[place] for place in sorted(distinct)][:MOST]
        lines = [f"{each.file}:{each.line}: {each.message}" for each in shown]
        lines += [f"And {len(distinct) - MOST} more."] * (len(distinct) > MOST)
        is_passing = self._passing == len(self.mistakes)
        raise BridgeError(
            "unavailable" if is_passing else "invalid_argument",
            "\n".join(["Nothing was changed.", *lines]),
            reason=BAD_FILE,
            details={"mistakes": shown},
            retryable=is_passing,
        )
