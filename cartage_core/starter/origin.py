"""Where this copy was installed from, as a requirement for a new project's `pyproject.toml`.

Installers record that in `direct_url.json` (PEP 610), unless they were asked for a package by its name.
"""

from __future__ import annotations

import json
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit
from urllib.request import url2pathname

from cartage_core.state.provenance import git_status

_DISTRIBUTION = "cartage-dagster"
_PACKAGES = ("cartage_core", "cartage_dagster")
_URL_CHARACTERS = "%/:@+=&,;~[]!$'()*"  # no quote, backslash or space, which would end the TOML string or the URL
_INSTALLED_FROM = "Where the copy of Cartage for Dagster that made this project was installed from."
_LOCAL = "That is a path on one machine. To deploy, put a URL here that the deployment can reach."
_NO_COMMIT = "No commit is named, because that copy is not a commit that is checked out there."
_LOGIN_LEFT_OUT = "The URL's login and query are left out. Give the installer its credentials in another way."
_NO_RECORD = (
    "Cartage for Dagster is missing here: its installer kept no record of where it came from.",
    f'Before you deploy, add "{_DISTRIBUTION} @ git+<URL>@<commit>", or the URL of its wheel.',
)


@dataclass(frozen=True)
class InstalledFrom:
    """A requirement, or None if the source is not known, and what its reader should be told."""

    requirement: str | None
    notes: tuple[str, ...]


def installed_origin() -> InstalledFrom:
    """That of the running copy."""
    copy = next(iter(metadata.distributions(name=_DISTRIBUTION)), None)
    if copy is None or not (recorded := copy.read_text("direct_url.json")):
        return InstalledFrom(None, _NO_RECORD)  # a bare name would install whatever an index has under it
    record = json.loads(recorded)
    if "dir_info" in record:
        record = _as_commit(record, copy.files or ()) or record
    url = _without_credentials(record["url"])
    notes = [_INSTALLED_FROM]
    if url != record["url"]:
        notes.append(_LOGIN_LEFT_OUT)
    if url.startswith("file:"):
        notes.append(_LOCAL)
    if "dir_info" in record:
        notes.append(_NO_COMMIT)
    if vcs := record.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    options = {
        "sha256": record.get("archive_info", {}).get("hashes", {}).get("sha256"),
        "subdirectory": record.get("subdirectory"),
    }
    fragment = "&".join(f"{name}={quote(value)}" for name, value in options.items() if value)
    url = quote(url, _URL_CHARACTERS) + (f"#{fragment}" if fragment else "")
    return InstalledFrom(f"{_DISTRIBUTION} @ {url}", tuple(notes))


def _without_credentials(url: str) -> str:
    """A token may stand as the user, the password or in the query. The user of SSH, such as `git`, is no secret."""
    parts = urlsplit(url)
    user = f"{parts.username}@" if parts.scheme == "ssh" and parts.username else ""
    return f"{parts.scheme}://{user}{parts.netloc.rpartition('@')[2]}{parts.path}"


def _as_commit(record: dict[str, Any], installed: Iterable[metadata.PackagePath]) -> dict[str, Any] | None:
    """The record of a folder as that of a git URL, if this copy is the commit that is checked out there.

    No commit is recorded for a folder, and it may have moved to another since. So the installed files are compared with
    it. An editable copy has none: it runs the folder itself.
    """
    folder = Path(url2pathname(urlsplit(record["url"]).path), record.get("subdirectory", ""))
    commit, is_changed = git_status(folder)
    if commit is None or is_changed:
        return None
    for file in installed:
        is_ours = file.parts[0] in _PACKAGES and file.suffix != ".pyc"
        if is_ours and not ((folder / file).is_file() and (folder / file).read_bytes() == file.read_binary()):
            return None
    asked = ["git", "ls-files", "--full-name", "-z", "pyproject.toml"]
    tracked = subprocess.run(asked, cwd=folder, capture_output=True, text=True, check=False).stdout.rstrip("\0")
    if not tracked:
        return None
    depth = Path(tracked).parent.parts
    clone = (folder.resolve() / "pyproject.toml").parents[len(depth)]
    return {"url": clone.as_uri(), "vcs_info": {"vcs": "git", "commit_id": commit}, "subdirectory": "/".join(depth)}
