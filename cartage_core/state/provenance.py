"""Where a run came from: who started it, from which commit of the project, and with which files."""

from __future__ import annotations

import getpass
import os
import socket
import subprocess
from pathlib import Path

from cartage_core.contracts.context import Services
from cartage_core.results import Provenance

_COMMIT_VARIABLE = "CARTAGE_COMMIT"  # for a project that is deployed without its git folder
_DEFINITIONS = (".yaml", ".yml", ".py")


def who() -> str:
    """The login name and the machine."""
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # as in a container whose user id has no name
        user = "unknown"
    return f"{user}@{socket.gethostname()}"


def new_provenance(root: Path, services: Services) -> Provenance:
    """Of a run that starts now, and has read no file yet."""
    commit, uncommitted = git_status(root)
    return {
        "by": f"{services.launched_by}, as {who()}" if services.launched_by else who(),
        "commit": commit or os.environ.get(_COMMIT_VARIABLE) or None,
        "uncommitted": uncommitted,
        "files": [],
    }


def git_status(root: Path) -> tuple[str | None, bool]:
    """The commit that is checked out, and whether the project differs from it.

    Of the files that git does not track, only YAML and Python count: exports and reports lie there too.
    """
    if not any((folder / ".git").exists() for folder in (root, *root.parents)):
        return None, False
    status = ["status", "--porcelain=v2", "--branch", "--untracked-files=all", "-z", "--", ".", ":!.cartage"]
    try:
        done = subprocess.run(["git", "--no-optional-locks", *status], cwd=root, capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return None, False
    lines = done.stdout.decode(errors="replace").split("\0")
    commit = lines[0].removeprefix("# branch.oid ")
    if commit == "(initial)":
        return None, False
    is_changed = any(line[:2] in ("1 ", "2 ", "u ") for line in lines)
    return commit, is_changed or any(line.startswith("? ") and line.endswith(_DEFINITIONS) for line in lines)
