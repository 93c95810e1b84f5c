"""One commit in the git repository of the working directory, pushed to its upstream branch.

The commit is built in an index of its own: what the user has staged stays out of it, and the descriptor is
committed without its private parts while the file on disk keeps them.
"""

from __future__ import annotations

import shutil
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

from cartage_core.config.project.discovery import source_of
from cartage_core.datapackages.load.comparison import PackageFolder, Tree, TreeComparison, TreeEntry
from cartage_core.datapackages.load.publication import CheckedFile, Publication, commit_message
from cartage_core.datapackages.results import Changes, Loaded
from cartage_core.datapackages.run import PackageRun
from cartage_core.errors import CartageError, FatalRunError
from cartage_core.storage.staging import Staging


def publish_in_clone(publication: Publication, descriptor: Path, into: str | None, run: PackageRun) -> Loaded:
    """`into` is the package's folder in the repository, or None for the one where it lies."""
    clone = _Clone(descriptor, into, run)
    upstream = clone.upstream()
    publication.refuse_oversized(exempt=[path for path in publication.files if clone.is_filtered(path)])
    blobs = {path: clone.hash(path, file) for path, file in publication.files.items()}
    comparison = TreeComparison(publication, clone.folder, clone)
    changes = comparison.changes(blobs, run.warn)
    if not clone.folder.in_place:
        clone.refuse_overwriting(changes, comparison.listed)
    loaded = Loaded(repository=str(clone.root), changes=clone.folder.shown(changes))
    if run.options.dry_run:
        return loaded
    if changes and clone.folder.in_place:
        clone.commit(changes, publication)
    elif changes:
        clone.commit_copies(changes, publication)
    # A commit whose push failed last time is pushed now.
    if upstream and (changes or clone.is_unpushed([clone.folder.descriptor, *blobs])):
        clone.push(*upstream)
    elif changes:
        run.warn("The repository has no remote, so the commit was not pushed.")
    else:
        return loaded
    return replace(loaded, commit=clone.git("rev-parse", "HEAD"))


class _Clone(Tree):
    """The git repository of the working directory. Its own methods take paths relative to the package's `folder`."""

    descriptor_names = "datapackage*.json"  # in place, a descriptor keeps its own name

    def __init__(self, descriptor: Path, into: str | None, run: PackageRun) -> None:
        super().__init__()
        self._run = run
        self.root = run.context.workdir
        try:
            self.root = Path(self.git("rev-parse", "--show-toplevel"))
        except FatalRunError as error:
            hint = "Work in a clone, or give 'dpetl_load' an 'owner' and a 'repo'."
            raise CartageError(error.message, hint) from None
        self.folder = self._package_folder(descriptor, into)

    def _package_folder(self, descriptor: Path, into: str | None) -> PackageFolder:
        own, workdir = descriptor.parent.resolve(), self._run.context.workdir.resolve()
        target = own if into is None else (self.root / into).resolve()
        if not target.is_relative_to(self.root):
            shown = descriptor.parent if into is None else into
            raise CartageError(f"{shown} is outside the repository {self.root}", "Run the command in its own clone.")
        path = "/".join(target.relative_to(self.root).parts)
        if target == own:
            return PackageFolder(path, descriptor.name, in_place=True, source=source_of(descriptor).name)
        if target in (self.root, workdir) or target.parent == workdir / "datapackages":
            problem = f"dpetl looks for packages in '{path or '.'}', and would take the published copy for one"
            raise CartageError(problem, "Use a folder such as 'published/<name>'.", code="output_clash")
        return PackageFolder(path)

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

    def _list(self, tree_id: str | None) -> dict[str, TreeEntry]:
        tree_id = tree_id or self._id("HEAD")
        lines = self.git("ls-tree", "-z", tree_id).split("\0") if tree_id else []
        rows = [line.partition("\t") for line in lines if line]
        return {name: TreeEntry(*about.split()[1:]) for about, _, name in rows}

    def _read(self, blob: str) -> bytes:
        return self.git("cat-file", "blob", blob).encode()

    def is_filtered(self, path: str) -> bool:
        """As with Git LFS or git-crypt."""
        return not self.git("check-attr", "filter", "--", self.folder.full(path)).endswith((": unspecified", ": unset"))

    def hash(self, path: str, file: CheckedFile, *flags: str) -> str:
        """Unless a filter is set, the bytes go in as they are: converted line ends would break the hash."""
        how = f"--path={self.folder.full(path)}" if self.is_filtered(path) else "--no-filters"
        return self.git("hash-object", *flags, how, "--", str(file.path.absolute()))

    def commit(self, changes: Changes, publication: Publication) -> None:
        blobs = {path: self._store(path, publication) for path in (*changes.added, *changes.changed)}
        nothing = "0" * len(self._id("HEAD"))
        lines = [f"100644 {blob}\t{self.folder.full(path)}\0" for path, blob in blobs.items()]
        lines += [f"0 {nothing}\t{self.folder.full(path)}\0" for path in changes.deleted]
        update, entries = ("update-index", "-z", "--index-info"), "".join(lines).encode()
        with tempfile.TemporaryDirectory() as folder:
            index = str(Path(folder, "index"))
            self.git("read-tree", self._id("HEAD") or "--empty", GIT_INDEX_FILE=index)
            self.git(*update, stdin=entries, GIT_INDEX_FILE=index)
            self.git("commit", "--message", commit_message(), GIT_INDEX_FILE=index)
        self.git(*update, stdin=entries)

    def refuse_overwriting(self, changes: Changes, listed: set[str]) -> None:
        """On disk, a copy replaces only an earlier copy that is as it was committed."""
        copies = {*changes.changed, *changes.deleted} & listed
        paths = [self.folder.full(path) for path in copies]
        diff = ("diff", "--name-only", "--no-renames", "-z", "HEAD", "--", *paths)
        edited = self.git(*diff, GIT_LITERAL_PATHSPECS="1").split("\0") if paths else []
        for path in (*changes.added, *changes.changed, *changes.deleted):
            full = self.folder.full(path)
            if (self.root / full).exists() and (path not in copies or full in edited):
                hint = "Move it away or undo the edit, or use another 'path' in 'dpetl_load'."
                problem = f"{full} is in the way: it was edited, or was not published by this package"
                raise CartageError(problem, hint, code="output_clash")

    def commit_copies(self, changes: Changes, publication: Publication) -> None:
        """The files on disk follow the commit. Otherwise git would show them as deleted."""
        folder = self.root / self.folder.path
        with Staging() as staging:
            for path in (*changes.added, *changes.changed):
                stream = staging.stage(folder / path).stream
                if file := publication.files.get(path):
                    with file.path.open("rb") as source:
                        shutil.copyfileobj(source, stream)
                else:
                    stream.write(publication.text)
            self.commit(changes, publication)
            staging.commit()
        for path in changes.deleted:
            (folder / path).unlink(missing_ok=True)

    def is_unpushed(self, paths: list[str]) -> bool:
        commits = "@{upstream}..HEAD" if self._id("@{upstream}") else "HEAD"
        return bool(self.git("rev-list", "-1", commits, "--", *map(self.folder.full, paths), GIT_LITERAL_PATHSPECS="1"))

    def push(self, remote: str, ref: str) -> None:
        try:
            self.git("push", "--", remote, f"HEAD:{ref}")
        except FatalRunError as error:
            hint = "The commit is kept. If the branch has moved, run 'git pull --rebase --autostash'; then load again."
            raise FatalRunError(error.message, hint, code="call_failed") from None

    def _store(self, path: str, publication: Publication) -> str:
        if file := publication.files.get(path):
            return self.hash(path, file, "-w")
        return self.git("hash-object", "-w", "--stdin", stdin=publication.text)

    def _id(self, revision: str) -> str:
        return self.git("rev-parse", "--quiet", "--verify", revision, optional=True)
