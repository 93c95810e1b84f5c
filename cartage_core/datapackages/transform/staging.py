"""A package's new files wait beside the old ones, and replace them only when all are good."""

from __future__ import annotations

import getpass
import glob
import hashlib
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock

from cartage_core.errors import FatalRunError
from cartage_core.storage.atomic import Replacement, partials_in


class Staging:
    def __init__(self, undo: ExitStack) -> None:
        self._undo = undo
        self._waiting: dict[Path, Replacement] = {}
        self._is_final = False

    def stage(self, path: Path) -> Replacement:
        for leftover in partials_in(path.parent, glob.escape(path.name)):  # of a killed run
            leftover.unlink()
        self._waiting[path] = replacement = Replacement(path)
        self._undo.callback(replacement.discard)
        return replacement

    def file_of(self, path: Path) -> Path:
        """Where the newest content for `path` is."""
        return self._waiting[path].partial if path in self._waiting else path

    def expose(self, at_risk: Callable[[], Iterable[Path]]) -> None:
        """Put the staged files in place, for commands to read, but so that it can all be taken back.

        `at_risk` lists the existing files that the commands may write.
        """
        existing = {path for path in (*self._waiting, *at_risk()) if path.exists()}
        exposed = list(self._waiting)
        self._undo.callback(lambda: self._remove({*exposed, *at_risk()} - existing))
        for path in existing:
            backup = Replacement.backup_of(path)
            self._undo.callback(backup.discard)
            self._undo.callback(self._restore, backup)
        self._move_into_place()

    def commit(self) -> None:
        self._move_into_place()
        self._is_final = True

    def _move_into_place(self) -> None:
        for replacement in self._waiting.values():
            replacement.commit()
        self._waiting.clear()

    def _restore(self, backup: Replacement) -> None:
        if not self._is_final:
            backup.commit()

    def _remove(self, paths: Iterable[Path]) -> None:
        for path in () if self._is_final else paths:
            path.unlink(missing_ok=True)


@contextmanager
def staging_for(descriptor: Path) -> Iterator[Staging]:
    """Without a `commit`, nothing has changed afterwards. Runs on one machine take turns."""
    name = hashlib.sha256(bytes(descriptor.resolve())).hexdigest()[:16]
    try:
        with FileLock(Path(tempfile.gettempdir(), f"dpetl-{_user()}-{name}.lock")), ExitStack() as undo:
            yield Staging(undo)
    except OSError as error:
        problem = f"cannot use {error.filename or 'a file'}: {error.strerror or error}"
        raise FatalRunError(problem, "Check the permissions and the free space.") from error


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user often has no name
        return "user"
