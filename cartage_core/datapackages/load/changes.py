"""How a publication differs from what a repository holds."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from typing import Any

from cartage_core.datapackages.load.publication import Publication
from cartage_core.datapackages.results import Changes


def compare(
    publication: Publication,
    name: str,
    blobs: Mapping[str, str],
    previous: dict[str, Any],
    committed: Callable[[str], str | None],
) -> Changes:
    """`name` is the descriptor's, `blobs` are the ids of the files to be, and `committed` gives a path's id now."""
    differing = [path for path, blob in blobs.items() if committed(path) != blob]
    deleted = [path for path in publication.dropped(previous) if path != name and committed(path)]
    if (differing and publication.descriptor != previous) or not publication.repeats(previous):
        differing.append(name)
    return Changes(
        added=tuple(path for path in differing if not committed(path)),
        changed=tuple(path for path in differing if committed(path)),
        deleted=tuple(deleted),
    )


def commit_message() -> str:
    return f"update data package at: {time.strftime('%Y-%m-%dT%H:%M:%S')}"
