"""One commit on the default branch of a GitHub repository."""

from __future__ import annotations

import base64
import time
from dataclasses import replace
from typing import Any

from github import GithubException, InputGitTreeElement
from github.GitCommit import GitCommit
from github.Repository import Repository

from cartage_core.config.package.phases import Load
from cartage_core.datapackages.load.changes import commit_message, compare
from cartage_core.datapackages.load.client import connect, refusal
from cartage_core.datapackages.load.publication import Publication, blob_id, refuse_oversized
from cartage_core.datapackages.load.repository import Head, await_head, find_repository, future_owner, read_head
from cartage_core.datapackages.results import Changes, Loaded
from cartage_core.datapackages.run import PackageRun
from cartage_core.errors import CartageError, FatalRunError

_DESCRIPTOR = "datapackage.json"
_WAITS_FOR_A_MOVED_BRANCH = (1, 2, 4, 8)


def publish_on_github(publication: Publication, target: Load, run: PackageRun) -> Loaded:
    refuse_oversized(publication.files)
    with connect(target, run) as github:
        repository = find_repository(github, target, run)
        loaded = Loaded(repository=f"{target.owner}/{target.repo}", created=repository is None)
        owner: Any = None if repository else future_owner(github, target)
        head = read_head(repository) if repository else None
        if run.options.dry_run:
            return replace(loaded, changes=_changes(publication, head))
        if repository is None:
            repository = owner.create_repo(target.repo, private=target.visibility == "private", auto_init=True)
        elif head is None:  # the git endpoints refuse to work on an empty repository
            repository.create_file("README.md", "Initial commit", f"# {target.repo}\n")
        changes, commit = _Committer(repository, publication, run).commit(head or await_head(repository))
        return replace(loaded, changes=changes, commit=commit.sha, url=commit.html_url) if commit else loaded


def _changes(publication: Publication, head: Head | None) -> Changes:
    previous = head.descriptor(_DESCRIPTOR) if head else {}
    theirs, ours = previous.get("name"), publication.descriptor.get("name")
    if theirs and ours and theirs != ours:
        hint = f"Give each package its own 'repo'. After a rename, first change the name in its {_DESCRIPTOR}."
        raise CartageError(f"the repository holds package '{theirs}', whose files '{ours}' would delete", hint)
    blobs = {path: file.blob for path, file in publication.files.items()}
    return compare(publication, _DESCRIPTOR, blobs, previous, head.blob if head else lambda path: None)


class _Committer:
    def __init__(self, repository: Repository, publication: Publication, run: PackageRun) -> None:
        self._repository, self._publication, self._run = repository, publication, run
        self._sent: set[str] = set()

    def commit(self, head: Head) -> tuple[Changes, GitCommit | None]:
        """If the branch moves meanwhile, the commit is built again on its new head."""
        waits = iter(_WAITS_FOR_A_MOVED_BRANCH)
        while changes := _changes(self._publication, head):
            commit = self._build(changes, head)
            try:
                head.ref.edit(commit.sha, force=False)
                return changes, commit
            except GithubException as error:
                if error.status not in (409, 422):
                    raise
                if (seconds := next(waits, None)) is None:
                    hint = "Nothing was published. If the branch is protected, let these credentials push to it."
                    raise FatalRunError(f"cannot update the branch. {refusal(error)}", hint) from None
                self._run.warn(f"{refusal(error)}. Building the commit again in {seconds} s.")
            time.sleep(seconds)
            head = Head(self._repository)
        return changes, None

    def _build(self, changes: Changes, head: Head) -> GitCommit:
        blobs = {path: self._send(path) for path in (*changes.added, *changes.changed)} | dict.fromkeys(changes.deleted)
        entries = [InputGitTreeElement(path, "100644", "blob", sha=blob) for path, blob in blobs.items()]
        tree = self._repository.create_git_tree(entries, head.commit.tree)
        return self._repository.create_git_commit(commit_message(), tree, [head.commit])

    def _send(self, path: str) -> str:
        file = self._publication.files.get(path)
        content = file.path.read_bytes() if file else self._publication.text
        blob = blob_id(content)
        if file and blob != file.blob:
            raise FatalRunError(f"{path} changed while it was being published", "Run 'dpetl load' again.")
        if blob not in self._sent:
            self._run.log(f"Sending {path} ({len(content):,} bytes).")
            try:
                self._repository.create_git_blob(base64.b64encode(content).decode(), "base64")
            except GithubException as error:
                if error.status not in (413, 422):
                    raise
                hint = "The API may refuse files well below 100 MiB. Split the resource, or publish from a clone."
                raise CartageError(f"cannot send {path}. {refusal(error)}", hint) from None
            self._sent.add(blob)
        return blob
