"""One commit in the git repository of the working directory, pushed to its upstream branch.

The commit is built in an index of its own: what the user has staged stays out of it, and the descriptor is
committed without its private parts while the file on disk keeps them.
"""

from __future__ import annotations

import posixpath
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from cartage_core.datapackages.load.publication import CheckedFile, Publication, commit_message, read_previous
from cartage_core.datapackages.results import Changes, Loaded
from cartage_core.datapackages.run import PackageRun
from cartage_core.errors import CartageError, FatalRunError


def publish_in_clone(publication: Publication, descriptor: Path, run: PackageRun) -> Loaded:
    clone = _Clone(descriptor.parent, run)
    upstream = clone.upstream()
    publication.refuse_oversized(exempt=[path for path in publication.files if clone.is_filtered(path)])
    blobs = {path: clone.blob(path, file) for path, file in publication.files.items()}
    changes = publication.compare(descriptor.name, blobs, clone.descriptor(descriptor.name), clone.committed)
    loaded = Loaded(repository=str(clone.root), changes=changes)
    if run.options.dry_run:
        return loaded
    if changes:
        clone.commit(changes, publication)
    # A commit whose push failed last time is pushed now.
    if upstream and (changes or clone.is_unpushed([descriptor.name, *blobs])):
        clone.push(*upstream)
    elif changes:
        run.warn("The repository has no remote, so the commit was not pushed.")
    else:
        return loaded
    return replace(loaded, commit=clone.git("rev-parse", "HEAD"))


class _Clone:
    """Paths are relative to the package's folder."""

    def __init__(self, folder: Path, run: PackageRun) -> None:
        self._run = run
        self.root = run.context.workdir
        try:
            self.root = Path(self.git("rev-parse", "--show-toplevel"))
        except FatalRunError as error:
            hint = "Work in a clone, or give 'dpetl_load' an 'owner' and a 'repo'."
            raise CartageError(error.message, hint) from None
        if not folder.resolve().is_relative_to(self.root):
            raise CartageError(f"{folder} is outside the repository {self.root}", "Run the command in its own clone.")
        self._folder = folder.resolve().relative_to(self.root).as_posix()

    def git(self, *arguments: str, stdin: bytes = b"", optional: bool = False, **variables: str) -> str:
        """The command's output. If it is `optional`, a failure gives nothing."""
        environ = {**self._run.context.environ, **variables}
        try:
            done = subprocess.run(["git", *arguments], input=stdin, cwd=self.root, env=environ, capture_output=True)
        except OSError as error:
            raise CartageError(f"cannot run git: {error.strerror}", "Install git, or name a 'repo'.") from None
        if done.returncode and not optional:
            reason = (done.stderr or done.stdout).decode(errors="replace").strip()
            problem = f"git {arguments[0]} failed: {reason}"
            raise FatalRunError(problem, "Correct that, and run 'dpetl load' again.", code="call_failed")
        return "" if done.returncode else done.stdout.decode(errors="replace").strip()

    def upstream(self) -> tuple[str, str] | None:
        """The remote and its branch, or None if there is no remote at all."""
        branch = self.git("symbolic-ref", "--short", "HEAD", optional=True)
        if not branch or self._id("MERGE_HEAD") or self._id("CHERRY_PICK_HEAD"):
            raise CartageError("git is not on a branch, or is in the middle of a merge", "Finish that first.")
        remote, ref = (self.git("config", f"branch.{branch}.{key}", optional=True) for key in ("remote", "merge"))
        if not (remote and ref) and self.git("remote"):
            raise CartageError(f"branch '{branch}' has no upstream", "Push it once with 'git push -u'.")
        return (remote, ref) if remote and ref else None

    def committed(self, path: str) -> str | None:
        listing = self.git("ls-tree", "HEAD", "--", self._full(path), optional=True, GIT_LITERAL_PATHSPECS="1").split()
        return listing[2] if listing[1:2] == ["blob"] else None

    def descriptor(self, name: str) -> dict[str, Any]:
        blob = self.committed(name)
        return read_previous(self.git("cat-file", "blob", blob).encode()) if blob else {}

    def is_filtered(self, path: str) -> bool:
        """As with Git LFS or git-crypt."""
        return not self.git("check-attr", "filter", "--", self._full(path)).endswith((": unspecified", ": unset"))

    def blob(self, path: str, file: CheckedFile, *flags: str) -> str:
        """Unless a filter is set, the bytes go in as they are: converted line ends would break the hash."""
        how = f"--path={self._full(path)}" if self.is_filtered(path) else "--no-filters"
        return self.git("hash-object", *flags, how, "--", str(file.path.absolute()))

    def commit(self, changes: Changes, publication: Publication) -> None:
        blobs = {path: self._store(path, publication) for path in (*changes.added, *changes.changed)}
        nothing = "0" * len(self._id("HEAD"))
        lines = [f"100644 {blob}\t{self._full(path)}\0" for path, blob in blobs.items()]
        lines += [f"0 {nothing}\t{self._full(path)}\0" for path in changes.deleted]
        update, entries = ("update-index", "-z", "--index-info"), "".join(lines).encode()
        with tempfile.TemporaryDirectory() as folder:
            index = str(Path(folder, "index"))
            self.git("read-tree", self._id("HEAD") or "--empty", GIT_INDEX_FILE=index)
            self.git(*update, stdin=entries, GIT_INDEX_FILE=index)
            self.git("commit", "--message", commit_message(), GIT_INDEX_FILE=index)
        self.git(*update, stdin=entries)

    def is_unpushed(self, paths: list[str]) -> bool:
        commits = "@{upstream}..HEAD" if self._id("@{upstream}") else "HEAD"
        return bool(self.git("rev-list", "-1", commits, "--", *map(self._full, paths), GIT_LITERAL_PATHSPECS="1"))

    def push(self, remote: str, ref: str) -> None:
        try:
            self.git("push", "--", remote, f"HEAD:{ref}")
        except FatalRunError as error:
            hint = "The commit is kept. If the branch has moved, run 'git pull --rebase --autostash'; then load again."
            raise FatalRunError(error.message, hint, code="call_failed") from None

    def _store(self, path: str, publication: Publication) -> str:
        if file := publication.files.get(path):
            return self.blob(path, file, "-w")
        return self.git("hash-object", "-w", "--stdin", stdin=publication.text)

    def _id(self, revision: str) -> str:
        return self.git("rev-parse", "--quiet", "--verify", revision, optional=True)

    def _full(self, path: str) -> str:
        return posixpath.normpath(f"{self._folder}/{path}")
