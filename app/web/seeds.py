"""The documents and configuration files that `serve` is given."""

import os
from collections.abc import Callable
from pathlib import Path

from app.admin.config.gathering import gather, is_config
from app.admin.config.reading import read_config
from app.admin.config.remarks import Remarks
from app.admin.config.shapes import Submission
from app.admin.config.starting import apply_at_start
from app.admin.parts import Admin
from app.providers.standard import mount_standard
from app.runtime.service import Service
from app.settings import Settings, SetupError


class Seeds:
    def __init__(self, paths: list[Path], *, mock: bool, prune: bool) -> None:
        """Reads the configuration files, and refuses options that do not fit them."""
        files = list(dict.fromkeys(filter(is_config, paths)))
        configs, documents = [gather(file, os.environ) for file in files], [path for path in paths if path not in files]
        if mock and configs and not documents:
            raise SetupError("--mock is for documents. In a configuration file, give a spec `settings: {mock: true}`.")
        if prune and not configs:
            raise SetupError("--prune needs a configuration file.")
        if prune and len({_name_of(each) for each in configs}) < len(configs):
            raise SetupError(
                "With --prune, each configuration file needs a `name` of its own, or they prune each other."
            )
        self._documents, self._configs, self._mock, self._prune = documents, configs, mock, prune

    async def load(self, settings: Settings, say: Callable[[str], None]) -> None:
        async with Service(settings) as service:
            admin = Admin(service)
            async for line in admin.seeder.seed(self._documents, mock=self._mock):
                say(line)
            if self._configs:
                await mount_standard(service)
            for sent in self._configs:
                async for line in apply_at_start(service, admin.applier, sent, prune=self._prune):
                    say(line)


def _name_of(sent: Submission) -> str:
    return read_config(sent.config, Remarks(sent.file_name, "")).name
