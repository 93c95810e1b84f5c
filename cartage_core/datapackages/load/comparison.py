"""How a publication differs from what a repository holds, and the guard on the files of other packages there."""

from __future__ import annotations

import json
import posixpath
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import astuple, dataclass
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from cartage_core.datapackages.load.publication import Publication
from cartage_core.datapackages.results import Changes
from cartage_core.errors import CartageError

DESCRIPTOR = "datapackage.json"
_OWN_FOLDER = "Give each package its own 'path' or 'repo' in 'dpetl_load'."


class TreeEntry(NamedTuple):
    """A name in a committed folder: git's `kind` of object, such as blob or tree, and its id."""

    kind: str
    id: str


class Tree(ABC):
    """The files of a repository's newest commit. Paths start at its root, which is ""."""

    descriptor_names = DESCRIPTOR
    """The pattern of the files that are taken for a package's descriptor."""

    def __init__(self) -> None:
        self._folders: dict[str, dict[str, TreeEntry]] = {}
        self._descriptors: dict[str, dict[str, Any]] = {}

    @abstractmethod
    def _list(self, tree_id: str | None) -> dict[str, TreeEntry]:
        """The entries of a folder, or for None of the root."""

    @abstractmethod
    def _read(self, blob: str) -> bytes: ...

    def listing(self, folder: str) -> dict[str, TreeEntry]:
        if folder not in self._folders:
            if not folder:
                self._folders[folder] = self._list(None)
            else:
                entry = self.entry(folder)
                self._folders[folder] = self._list(entry.id) if entry and entry.kind == "tree" else {}
        return self._folders[folder]

    def entry(self, path: str) -> TreeEntry | None:
        folder, name = posixpath.split(path)
        return self.listing(folder).get(name)

    def blob(self, path: str) -> str | None:
        entry = self.entry(path)
        return entry.id if entry and entry.kind == "blob" else None

    def descriptor(self, path: str) -> dict[str, Any]:
        """One that is absent or not readable lists nothing, so nothing is deleted."""
        if path not in self._descriptors:
            blob = self.blob(path)
            content = self._read(blob) if blob else b"{}"
            try:
                parsed = json.loads(content)
            except ValueError:
                parsed = None
            self._descriptors[path] = parsed if isinstance(parsed, dict) else {}
        return self._descriptors[path]


class EmptyTree(Tree):
    """The files of a repository that has no commit."""

    def _list(self, tree_id: str | None) -> dict[str, TreeEntry]:
        return {}

    def _read(self, blob: str) -> bytes:
        raise KeyError(blob)


@dataclass(frozen=True)
class PackageFolder:
    """Where a package goes in a repository.

    `in_place` is for files that are committed where they lie on disk. The descriptor of their inputs, `source`, is then
    in the folder too, and is no other package.
    """

    path: str
    descriptor: str = DESCRIPTOR
    in_place: bool = False
    source: str = DESCRIPTOR

    def full(self, name: str) -> str:
        return posixpath.join(self.path, name)

    def shown(self, changes: Changes) -> Changes:
        """With paths from the repository's root, unless the files are in place."""
        return changes if self.in_place else Changes(*(tuple(map(self.full, names)) for names in astuple(changes)))


class TreeComparison:
    """A publication against a tree. Names are relative to the package's folder.

    `listed` are those of the descriptor that is committed there, and of its files.
    """

    def __init__(self, publication: Publication, folder: PackageFolder, tree: Tree) -> None:
        self._publication, self._folder, self._tree = publication, folder, tree
        self._previous = tree.descriptor(folder.full(folder.descriptor))
        self.listed = {folder.descriptor, *_listed_names(self._previous)}

    def changes(self, blobs: Mapping[str, str], warn: Callable[[str], None]) -> Changes:
        """`blobs` are the ids of the files to be. Raises if the commit would touch what is not the package's."""
        self._refuse_another_package()
        previous, new, descriptor = self._previous, self._publication.descriptor, self._folder.descriptor
        differing = [name for name, blob in blobs.items() if self._committed(name) != blob]
        says_more = {**previous, "updated_at": None} != {**new, "updated_at": None}
        if says_more or (differing and new != previous):
            differing.append(descriptor)
        deleted = tuple(self._deleted(warn))
        for name in (*blobs, descriptor):
            # Packages that are in place can share a file on disk: each may then commit it.
            is_shared = self._folder.in_place and (name in self.listed or name not in differing)
            if not is_shared and (owner := self._other_owner(name)):
                problem = f"{self._folder.full(name)} belongs to the package of {owner}"
                raise CartageError(problem, _OWN_FOLDER, code="output_clash")
        added = tuple(name for name in differing if not self._committed(name))
        for name in added:
            self._refuse_displacing(self._folder.full(name), set(map(self._folder.full, deleted)))
        return Changes(added, tuple(name for name in differing if name not in added), deleted)

    def _deleted(self, warn: Callable[[str], None]) -> Iterator[str]:
        for name in filter(self._committed, sorted(self.listed - {self._folder.descriptor, *self._publication.files})):
            if owner := self._other_owner(name):
                warn(f"{self._folder.full(name)} stays in the repository, as {owner} lists it.")
            else:
                yield name

    def _committed(self, name: str) -> str | None:
        return self._tree.blob(self._folder.full(name))

    def _refuse_another_package(self) -> None:
        """A package needs a name to be published into a folder, so one without it there is somebody else's."""
        theirs, ours = self._previous.get("name"), self._publication.descriptor.get("name")
        is_comparable = self._previous if self._folder.path else theirs and ours
        if is_comparable and theirs != ours and not self._folder.in_place:
            where = f"folder '{self._folder.path}'" if self._folder.path else "the repository"
            what = f"package '{theirs}'" if theirs else "a package without a name"
            hint = f"{_OWN_FOLDER} After a rename, first change the name in its {DESCRIPTOR}."
            raise CartageError(f"{where} holds {what}, whose files '{ours}' would delete", hint, code="output_clash")

    def _other_owner(self, name: str) -> str | None:
        """Another package's descriptor that is this file or lists it. A descriptor lists only files below itself."""
        path, own = self._folder.full(name), set(map(self._folder.full, {*self.listed, self._folder.source}))
        for folder in ("", *_folders_above(path)):
            for file in self._tree.listing(folder):
                other = posixpath.join(folder, file)
                if fnmatchcase(file, self._tree.descriptor_names) and other not in own:
                    theirs = {file, *_listed_names(self._tree.descriptor(other))}
                    if posixpath.relpath(f"/{path}", f"/{folder}") in theirs:
                        return other
        return None

    def _refuse_displacing(self, path: str, deleted: set[str]) -> None:
        """git lets a new file take the place of a folder, and a new folder that of a file."""
        entries = {folder: self._tree.entry(folder) for folder in _folders_above(path) if folder not in deleted}
        blocking = [folder for folder, entry in entries.items() if entry and entry.kind != "tree"]
        if blocking or self._tree.entry(path):
            problem = f"{path} would take the place of '{blocking[0] if blocking else path + '/'}' in the repository"
            raise CartageError(problem, "Use another path, or remove that first.", code="output_clash")


def _folders_above(path: str) -> list[str]:
    return [str(folder) for folder in PurePosixPath(path).parents[:-1]]


def _listed_names(descriptor: dict[str, Any]) -> Iterator[str]:
    resources = descriptor.get("resources")
    if not isinstance(resources, list):
        return
    for resource in (one for one in resources if isinstance(one, dict)):
        for path in _as_list(resource.get("path")) + _as_list(resource.get("extrapaths")):
            if isinstance(path, str) and not re.match(r"/|\.\./|\w+:", normal := posixpath.normpath(path)):
                yield normal


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
