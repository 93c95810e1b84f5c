"""One commit on the default branch of a GitHub repository, which is created if need be."""

from __future__ import annotations

import base64
import posixpath
import time
from dataclasses import replace
from typing import Any

from github import Github, GithubException, InputGitTreeElement, UnknownObjectException
from github.GitCommit import GitCommit
from github.GitTreeElement import GitTreeElement
from github.Repository import Repository

from cartage_core.config.package.phases import Load
from cartage_core.datapackages.load.client import connect, refusal
from cartage_core.datapackages.load.publication import Publication, blob_id, commit_message, read_previous
from cartage_core.datapackages.results import Changes, Loaded
from cartage_core.datapackages.run import PackageRun
from cartage_core.errors import CartageError, FatalRunError

_DESCRIPTOR = "datapackage.json"
_WAITS_FOR_A_BRANCH = (1, 2, 4, 8)
"""Seconds between the attempts at a branch that has moved, or that is not there yet."""


def publish_on_github(publication: Publication, target: Load, run: PackageRun) -> Loaded:
    publication.refuse_oversized()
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
    return publication.compare(_DESCRIPTOR, blobs, previous, head.blob if head else lambda path: None)


class _Committer:
    def __init__(self, repository: Repository, publication: Publication, run: PackageRun) -> None:
        self._repository, self._publication, self._run = repository, publication, run
        self._sent: set[str] = set()

    def commit(self, head: Head) -> tuple[Changes, GitCommit | None]:
        """If the branch moves meanwhile, the commit is built again on its new head."""
        waits = iter(_WAITS_FOR_A_BRANCH)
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
                    problem = f"cannot update the branch. {refusal(error)}"
                    raise FatalRunError(problem, hint, code="call_failed") from None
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
            problem = f"{path} changed while it was being published"
            raise FatalRunError(problem, "Run 'dpetl load' again.", code="file_changed")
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


def find_repository(github: Github, target: Load, run: PackageRun) -> Repository | None:
    try:
        repository = github.get_repo(f"{target.owner}/{target.repo}")
    except UnknownObjectException:
        return None
    if target.visibility == "private" and not repository.private:
        hint = "Make it private, or write 'visibility: public'."
        problem = f"{repository.full_name} is public, but the package's visibility is private"
        raise CartageError(problem, hint, location=target.at("visibility"))
    if target.visibility == "public" and repository.private:
        run.warn(f"{repository.full_name} is private and stays so, although the package's visibility is public.")
    return repository


def future_owner(github: Github, target: Load) -> Any:
    """The account in which to create the repository. GitHub would put it under the token's user whatever we ask."""
    if target.level == "orgs":
        return github.get_organization(str(target.owner))
    try:
        user = github.get_user()
        if user.login.lower() == str(target.owner).lower():
            return user
        reason = f"the token belongs to '{user.login}'"
    except GithubException as error:
        if error.status != 403:
            raise
        reason = "these credentials cannot create a personal repository"
    hint = "Create it by hand, or give the credentials access to it. For an organisation, write 'level: orgs'."
    raise CartageError(f"{target.owner}/{target.repo} was not found, and {reason}", hint)


class Head:
    """The newest commit of the default branch.

    Folders are listed one at a time, because GitHub cuts a recursive listing short.
    """

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self.ref = repository.get_git_ref(f"heads/{repository.default_branch}")
        self.commit = repository.get_git_commit(self.ref.object.sha)
        self._folders: dict[str, dict[str, GitTreeElement]] = {}

    def blob(self, path: str) -> str | None:
        return self._id(path, "blob")

    def descriptor(self, path: str) -> dict[str, Any]:
        """Read as a blob, because the contents API gives nothing for a file over 1 MB."""
        blob = self.blob(path)
        return read_previous(base64.b64decode(self._repository.get_git_blob(blob).content)) if blob else {}

    def _id(self, path: str, kind: str) -> str | None:
        folder, name = posixpath.split(path)
        if folder not in self._folders:
            self._folders[folder] = self._list(self._id(folder, "tree") if folder else self.commit.tree.sha)
        entry = self._folders[folder].get(name)
        return entry.sha if entry and entry.type == kind else None

    def _list(self, tree_id: str | None) -> dict[str, GitTreeElement]:
        if tree_id is None:
            return {}
        tree = self._repository.get_git_tree(tree_id)
        if tree.truncated:
            problem = "a folder of the repository is too large for GitHub to list"
            raise FatalRunError(problem, "Use another folder.", code="over_limit")
        return {entry.path: entry for entry in tree.tree}


def read_head(repository: Repository) -> Head | None:
    """None if the repository is empty, or still being created."""
    try:
        return Head(repository)
    except GithubException as error:
        if error.status in (404, 409):
            return None
        raise


def await_head(repository: Repository) -> Head:
    for seconds in _WAITS_FOR_A_BRANCH:
        if head := read_head(repository):
            return head
        time.sleep(seconds)
    return Head(repository)
