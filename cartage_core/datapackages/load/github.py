"""One commit on the default branch of a GitHub repository, which is created if need be."""

from __future__ import annotations

import base64
import time
from dataclasses import replace
from typing import Any

from github import Github, GithubException, InputGitTreeElement, UnknownObjectException
from github.GitCommit import GitCommit
from github.GithubObject import NotSet
from github.Repository import Repository

from cartage_core.config.package.phases import Load
from cartage_core.datapackages.load.client import connect, refusal
from cartage_core.datapackages.load.comparison import EmptyTree, PackageFolder, Tree, TreeComparison, TreeEntry
from cartage_core.datapackages.load.publication import Publication, blob_id, commit_message
from cartage_core.datapackages.results import Changes, Loaded
from cartage_core.datapackages.run import PackageRun
from cartage_core.errors import CartageError, FatalRunError

_NO_FILES = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
"""The id of the empty tree. git knows it without storing it, and GitHub answers 404 for it."""
_WAITS_FOR_A_BRANCH = (1, 2, 4, 8)
"""Seconds between the attempts at a branch that has moved, or that is not there yet."""


def publish_on_github(publication: Publication, target: Load, run: PackageRun) -> Loaded:
    publication.refuse_oversized()
    folder = PackageFolder(target.path or "")
    with connect(target, run) as github:
        repository = find_repository(github, target, run)
        loaded = Loaded(repository=f"{target.owner}/{target.repo}", created=repository is None)
        owner: Any = None if repository else future_owner(github, target)
        head = read_head(repository) if repository else None
        if run.options.dry_run:
            return replace(loaded, changes=folder.shown(_changes(publication, folder, head or EmptyTree(), run)))
        if repository is None:
            repository = _create(github, owner, target, run)
        elif head is None:
            _seed(repository, target)
        changes, commit = _Committer(repository, publication, folder, run).commit(head or await_head(repository))
        if commit is None:
            return loaded
        return replace(loaded, changes=folder.shown(changes), commit=commit.sha, url=commit.html_url)


def _changes(publication: Publication, folder: PackageFolder, tree: Tree, run: PackageRun) -> Changes:
    blobs = {path: file.blob for path, file in publication.files.items()}
    return TreeComparison(publication, folder, tree).changes(blobs, run.warn)


def _create(github: Github, owner: Any, target: Load, run: PackageRun) -> Repository:
    """The name is taken if the request was repeated after a lost reply, or if another package was quicker."""
    try:
        created: Repository = owner.create_repo(target.repo, private=target.visibility == "private", auto_init=True)
    except GithubException as error:
        if error.status == 422 and (found := find_repository(github, target, run)):
            return found
        raise
    return created


def _seed(repository: Repository, target: Load) -> None:
    """The git endpoints refuse to work on an empty repository. As in `_create`, the file may be there by now."""
    try:
        repository.create_file("README.md", "Initial commit", f"# {target.repo}\n")
    except GithubException as error:
        if error.status not in (409, 422) or read_head(repository) is None:
            raise


class _Committer:
    """The making of one commit through GitHub's API. It sends each file once, however often it has to start again."""

    def __init__(
        self, repository: Repository, publication: Publication, folder: PackageFolder, run: PackageRun
    ) -> None:
        self._repository, self._publication, self._folder, self._run = repository, publication, folder, run
        self._sent: set[str] = set()

    def commit(self, head: Head) -> tuple[Changes, GitCommit | None]:
        """If the branch moves meanwhile, the commit is built again on its new head."""
        waits = iter(_WAITS_FOR_A_BRANCH)
        while changes := _changes(self._publication, self._folder, head, self._run):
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
        entries = [
            InputGitTreeElement(self._folder.full(path), "100644", "blob", sha=blob) for path, blob in blobs.items()
        ]
        base = NotSet if head.commit.tree.sha == _NO_FILES else head.commit.tree
        tree = self._repository.create_git_tree(entries, base)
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


class Head(Tree):
    """The newest commit of the default branch.

    Folders are listed one at a time, because GitHub cuts a recursive listing short.
    """

    def __init__(self, repository: Repository) -> None:
        super().__init__()
        self._repository = repository
        self.ref = repository.get_git_ref(f"heads/{repository.default_branch}")
        self.commit = repository.get_git_commit(self.ref.object.sha)

    def _read(self, blob: str) -> bytes:
        """Not through the contents API, which gives nothing for a file over 1 MB."""
        return base64.b64decode(self._repository.get_git_blob(blob).content)

    def _list(self, tree_id: str | None) -> dict[str, TreeEntry]:
        tree_id = tree_id or self.commit.tree.sha
        if tree_id == _NO_FILES:
            return {}
        tree = self._repository.get_git_tree(tree_id)
        if tree.truncated:
            problem = "a folder of the repository is too large for GitHub to list"
            raise FatalRunError(problem, "Use another folder.", code="over_limit")
        return {entry.path: TreeEntry(entry.type, entry.sha) for entry in tree.tree}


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
