"""Find or create the GitHub repository, and read the head of its default branch."""

from __future__ import annotations

import base64
import posixpath
import time
from typing import Any

from github import Github, GithubException, UnknownObjectException
from github.GitTreeElement import GitTreeElement
from github.Repository import Repository

from cartage_core.config.package.phases import Load
from cartage_core.datapackages.load.publication import read_previous
from cartage_core.datapackages.run import PackageRun
from cartage_core.errors import CartageError, FatalRunError

_WAITS_FOR_A_BRANCH = (1, 2, 4, 8)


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
    """Folders are listed one at a time, because GitHub cuts a recursive listing short."""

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
            raise FatalRunError("a folder of the repository is too large for GitHub to list", "Use another folder.")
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
