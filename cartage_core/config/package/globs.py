"""A resource's `path` as a pattern for several files."""

from __future__ import annotations

import glob
import re
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from cartage_core.storage.globs import has_wildcard

_LETTER_OR_SET = re.compile(r"\[.+?\]|[A-Za-z]")


def is_glob(part: str, folder: Path) -> bool:
    """A file that is really called `data[1].csv` is no pattern."""
    return has_wildcard(part) and "://" not in part and not (folder / part).is_file()


def matching_files(pattern: str, folder: Path) -> list[str]:
    """Sorted, without hidden files, Office's lock files and unfinished ones. A file name's case does not count."""
    parent, slash, name = pattern.rpartition("/")
    any_case = _LETTER_OR_SET.sub(lambda one: one[0] if len(one[0]) > 1 else f"[{one[0]}{one[0].swapcase()}]", name)
    found = map(Path, glob.glob(parent + slash + any_case, root_dir=folder, recursive=True))  # noqa: PTH207
    files = [path for path in found if (folder / path).is_file()]
    return [path.as_posix() for path in sorted(files) if not path.name.startswith("~$") and path.suffix != ".partial"]


def would_match(pattern: str, path: str) -> bool:
    """For a file that need not exist."""
    pattern, path = (str(PurePosixPath("/", text.casefold())) for text in (pattern, path))
    return fnmatchcase(path, pattern.replace("**/", "*")) if "**" in pattern else PurePosixPath(path).match(pattern)
