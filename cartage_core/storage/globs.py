"""What a glob matches in a local folder."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from fnmatch import translate
from pathlib import Path

_ANY_CASE = re.IGNORECASE if os.name == "nt" else re.NOFLAG


def has_wildcard(part: str) -> bool:
    return not set(part).isdisjoint("*?[")


def matches_in(folder: Path, parts: Sequence[str]) -> dict[str, Path | os.DirEntry[str]]:
    """What `Path.glob` finds, by its name within `folder`.

    Where one listing answers it, its entries stand for the paths, which take longer to make than to list.
    """
    *above, last = parts
    if any(map(has_wildcard, above)) or not has_wildcard(last) or "**" in last:
        return {"/".join(path.parts[len(folder.parts) :]): path for path in folder.glob("/".join(parts))}
    if not (within := folder.joinpath(*above)).is_dir():
        return {}
    start, fits = "".join(f"{part}/" for part in above), re.compile(translate(last), _ANY_CASE).match
    with os.scandir(within) as entries:
        return {start + entry.name: entry for entry in entries if fits(entry.name)}
