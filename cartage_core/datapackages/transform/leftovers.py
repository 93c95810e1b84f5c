"""Outputs that the descriptor no longer lists. One from before a field was anonymized holds clear values."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from cartage_core.config.package.descriptor import Resource
from cartage_core.config.project.discovery import written_entries
from cartage_core.datapackages.run import PackageRun
from cartage_core.datapackages.transform.entries import Entry
from cartage_core.datapackages.transform.plan import input_files
from cartage_core.tables.resources import is_table
from cartage_core.validation.stats import file_hash


def remove_leftovers(run: PackageRun, entries: Iterable[Entry]) -> None:
    """`entries` are about to replace those of the written descriptor, which is all that knows of the old files."""
    folder, listed = run.package.folder, {entry["path"] for entry in entries if "path" in entry}
    for earlier in _unlisted_outputs(run.package.written_path, listed):
        path = folder / str(earlier.path)
        in_use = (folder / name for name in (*listed, *input_files(run.package)))
        if not path.is_file() or any(other.exists() and other.samefile(path) for other in in_use):
            continue
        if _is_built_in(earlier) and file_hash([path]) == earlier.hash:
            path.unlink()
            run.log(f"Removed {earlier.path}, which is no longer an output.")
        else:
            reason = "as something else has written to it. Delete it if it holds clear values"
            run.warn(f"{earlier.path} is no longer an output. It was left, {reason}.")


def _unlisted_outputs(descriptor: Path, listed: set[str]) -> Iterator[Resource]:
    """What was published as it is was an input, and is not among them."""
    for entry in written_entries(descriptor):
        if isinstance(entry.get("path"), str) and entry["path"] not in listed:
            with suppress(ValueError):
                earlier = Resource.model_validate(entry)
                if earlier.transform and (earlier.transform.cli or is_table(earlier)):
                    yield earlier


def _is_built_in(earlier: Resource) -> bool:
    """A result of commands may be an input that they changed in place."""
    settings = earlier.transform
    assert settings
    if settings.cli and not (settings.cli.pre_process and is_table(earlier)):
        return False
    return earlier.path == str(PurePosixPath(settings.path, f"{earlier.name}.{settings.format}"))
