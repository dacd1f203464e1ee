"""Joins a description's files into one document.

Schemas from other files move to the document's named schemas, so that they can be shared and recursive. Anything else
is copied to where it is referred to.
"""

import posixpath
import re
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from ingest.common.findings import Findings
from ingest.common.limits import check_expansion
from ingest.common.names import unique
from ingest.common.values import Path, local_reference, mapping, pointer
from ingest.load.parse import decode
from ingest.load.references import Dangling, Place, Resolver
from ingest.load.roles import Role, role_of_item, role_of_member
from ingest.load.upload import Upload

_EXTERNAL_REFERENCE = re.compile(rb"""\$ref["']?\s*:\s*+(?:[>|][-+]?\s+)?+["']?[^\s"'#{]""")

Key = tuple[str, Path]


def may_refer_to_files(content: bytes) -> bool:
    """Judged without parsing. It can be wrong only by saying yes."""
    may_be_utf16_or_utf32 = b"\0" in content
    return bool(_EXTERNAL_REFERENCE.search(decode(content).encode() if may_be_utf16_or_utf32 else content))


def bundle(upload: Upload, root: Place, is_swagger: bool, findings: Findings) -> dict[str, Any]:
    """A reference that leads nowhere is reported and stays as it was written."""
    return _Bundler(upload, root, ("definitions",) if is_swagger else ("components", "schemas"), findings).run()


class _Bundler:
    def __init__(self, upload: Upload, root: Place, home: Path, findings: Findings) -> None:
        self._upload = upload
        self._root = root
        self._home = home
        self._findings = findings
        self._resolver = Resolver(root, upload.open)
        self._names: dict[Key, str] = {}
        self._taken: set[str] = set()
        self._pending: list[Place] = []
        self._copies: dict[tuple[Key, Role], tuple[Any, int]] = {}
        self._copying: set[Key] = set()
        self._size = 0

    def run(self) -> dict[str, Any]:
        self._findings.origins[()] = self._root.file, ()
        self._keep_declared_names()
        document: dict[str, Any] = self._walk(self._root.value, "object", self._root.file, (), ())
        moved = {}
        while self._pending:
            place = self._pending.pop()
            name = self._names[place.file, place.path]
            self._findings.origins[*self._home, name] = place.file, place.path
            moved[name] = self._walk(place.value, "schema", place.file, place.path, (*self._home, name))
        if moved:
            owner = document
            for step in self._home:
                owner[step] = dict(mapping(owner.get(step)))
                owner = owner[step]
            owner.update(sorted(moved.items()))
        return document

    def _keep_declared_names(self) -> None:
        """`Pet: {$ref: pet.yaml}` among the named schemas makes `Pet` the name of that file's schema."""
        try:
            declared = self._resolver.follow(self._resolver.resolve(pointer(self._home), self._root.file, ()))
        except Dangling:
            return
        self._taken.update(mapping(declared.value))
        for name, node in mapping(declared.value).items():
            self._names[declared.file, (*declared.path, name)] = name
            if mapping(node).keys() == {"$ref"} and type(node["$ref"]) is str:
                with suppress(Dangling):
                    target = self._resolver.resolve(node["$ref"], declared.file, (*declared.path, name))
                    is_declared = (target.file, target.path[:-1]) == (declared.file, declared.path)
                    if target.file != self._root.file and not is_declared and self._claim(target, name):
                        self._pending.append(target)

    def _claim(self, target: Place, name: str) -> bool:
        is_new = (target.file, target.path) not in self._names
        self._names.setdefault((target.file, target.path), name)
        return is_new

    def _walk(self, node: Any, role: Role, file: str, at: Path, to: Path) -> Any:
        """Copy a value, which is at `at` in `file`, for the place `to` in the bundle."""
        self._size += len(node) if type(node) is str else 1
        if type(node) is list:
            role = role_of_item(role)
            return [self._walk(item, role, file, (*at, str(i)), (*to, str(i))) for i, item in enumerate(node)]
        if type(node) is not dict:
            return node
        copy = {
            key: self._walk(item, role_of_member(role, key, item), file, (*at, key), (*to, key))
            for key, item in node.items()
        }
        if role == "data":
            return copy
        if role == "schema" and mapping(mapping(copy.get("discriminator")).get("mapping")):
            targets = copy["discriminator"]["mapping"]
            mapped = {value: self._mapped(target, file, at) for value, target in targets.items()}
            copy["discriminator"] = copy["discriminator"] | {"mapping": mapped}
        if role == "schema" and "defaultMapping" in mapping(copy.get("discriminator")):
            default = self._mapped(copy["discriminator"]["defaultMapping"], file, at)
            copy["discriminator"] = copy["discriminator"] | {"defaultMapping": default}
        return self._replace(copy, role, file, at, to) if type(node.get("$ref")) is str else copy

    def _replace(self, node: dict[str, Any], role: Role, file: str, at: Path, to: Path) -> Any:
        reference = node["$ref"]
        if file == self._root.file and reference.startswith("#"):
            return node
        # A file that only an extension refers to is not worth a download or a problem.
        if role == "extension" and self._upload.needs_download(file, reference.partition("#")[0]):
            return node
        try:
            target = self._resolver.resolve(reference, file, at)
            if role == "schema" or target.file == self._root.file:
                return node | {"$ref": self._local_reference(target)}
            copy = self._copy(target, role, to)
        except Dangling as cause:
            # A `#/...` that its own file cannot answer often means the root file. The reader will try that.
            if role != "extension" and not reference.startswith("#"):
                self._findings.dangling(to, reference, str(cause), cause.reason)
            return node
        del node["$ref"]
        return copy | node if node and type(copy) is dict else copy

    def _copy(self, target: Place, role: Role, to: Path) -> Any:
        key = target.file, target.path
        if key in self._copying:
            raise Dangling("it leads back to itself")
        self._findings.origins[to] = key
        if (key, role) in self._copies:
            copy, size = self._copies[key, role]
            self._size += size
            check_expansion("The description's references", self._size, self._upload.size, self._upload.limits)
            return copy
        self._copying.add(key)
        size_before = self._size
        copy = self._walk(target.value, role, target.file, target.path, to)
        self._copying.remove(key)
        self._copies[key, role] = copy, self._size - size_before
        return copy

    def _local_reference(self, target: Place) -> str:
        path = target.path
        if target.file != self._root.file:
            if (target.file, path) not in self._names:
                name = self._names[target.file, path] = self._free_name(target)
                self._taken.add(name)
                self._pending.append(target)
            path = (*self._home, self._names[target.file, path])
        return local_reference(path)

    def _free_name(self, target: Place) -> str:
        """The schema's own name or its file's, and after that the name with its folder's in front."""
        folder, file = posixpath.split(unquote(target.file.partition("?")[0]))
        parts = [posixpath.basename(folder), posixpath.splitext(file)[0], *target.path[-1:]]
        options = (re.sub(r"[^A-Za-z0-9_.-]+", "_", "_".join(parts[-n:])).strip("_") or "schema" for n in (1, 2, 3))
        names = list(options)
        return next((name for name in names if name not in self._taken), None) or unique(names[-1], self._taken, "_")

    def _mapped(self, target: Any, file: str, at: Path) -> Any:
        """A discriminator's mapping holds references without `$ref`, or else the names of schemas."""
        if type(target) is str and re.search(r"[#/]|\.(json|ya?ml)$", target):
            with suppress(Dangling):
                return self._local_reference(self._resolver.resolve(target, file, at))
        return target
