"""Find the files of a project: `cartage.yaml` and descriptors. Packages need no `cartage.yaml`."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

from cartage_core.errors import CartageError

PROJECT_FILE = "cartage.yaml"
ENV_VARIABLE = "CARTAGE_ENV"
SOURCE_NAMES = ("datapackage.yaml", "datapackage.yml")
WRITTEN_NAMES = ("datapackage.json",)
_BESIDE_JSON = ".transformed.json"
_SETTINGS_OF_0_16 = ".cartage/config.yaml"
_CHANGES_FROM_0_16 = f"""\
This program reads the layout of Cartage 0.5. To convert the project:
- Move {_SETTINGS_OF_0_16} to {PROJECT_FILE}, and .cartage/connections.yaml to connections.yaml.
- Change the connection type sap_bapi to sap, and file_export to file.
- Give a dlt destination such as duckdb 'type: dlt', and 'destination: duckdb' in each environment.
- Give a filesystem connection 'path' in place of 'bucket_url'.
- Turn each SAP mapping around: here it is 'field: PARAMETER.FIELD'.
- Move secrets from ~/.cartage/secrets.yaml to .cartage/secrets.yaml in the project.
Then 'cartage validate' names what else differs. Convert between loads: what 0.16 has loaded may be sent again."""


def find_descriptors(folder: Path, *, written: bool = False) -> list[Path]:
    """The descriptor in `folder` or, without one, those in `datapackages/*/`, sorted.

    With `written` they are the JSON ones, for `load`.
    """
    if own := descriptor_in(folder, WRITTEN_NAMES if written else SOURCE_NAMES):
        return [own]
    inner = [package_in(one, written=written) for one in sorted(folder.glob("datapackages/*"))]
    return list(filter(None, inner)) or list(filter(None, [package_in(folder, written=written)]))


def package_in(folder: Path, *, written: bool = False) -> Path | None:
    """A `datapackage.json` with no YAML beside it describes inputs too, unless a transform wrote it."""
    as_json = descriptor_in(folder, WRITTEN_NAMES)
    if written:
        return as_json
    return descriptor_in(folder, SOURCE_NAMES) or (as_json if as_json and not written_entries(as_json) else None)


def descriptor_in(folder: Path, names: tuple[str, ...]) -> Path | None:
    return next((folder / name for name in names if (folder / name).is_file()), None)


def source_of(descriptor: Path) -> Path:
    """The descriptor that this one is transformed from, or else itself."""
    if descriptor.suffix != ".json":
        return descriptor
    names = f"{descriptor.stem}.yaml", f"{descriptor.stem}.yml", descriptor.name.replace(_BESIDE_JSON, ".json")
    return descriptor_in(descriptor.parent, names) or descriptor


def written_for(descriptor: Path) -> Path:
    """Where a transform describes its outputs. A JSON descriptor of inputs is never overwritten."""
    source = source_of(descriptor)
    return source.with_suffix(_BESIDE_JSON if source.suffix == ".json" else ".json")


def written_entries(descriptor: Path) -> list[dict[str, Any]]:
    """The resources of a descriptor that a transform wrote. Any other file has none."""
    try:
        content = json.loads(descriptor.read_bytes())
        entries = list(content["resources"]) if "updated_at" in content else []
        return entries if any(entry.get("hash", "").startswith("sha256:") for entry in entries) else []
    except (OSError, ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return []


def find_root(start: Path) -> Path | None:
    """The closest folder with `cartage.yaml`, from `start` upward."""
    start = start.resolve()
    for folder in (start, *start.parents):
        check_layout(folder)
        if (folder / PROJECT_FILE).is_file():
            return folder
    return None


def check_layout(folder: Path) -> None:
    """Raise if `folder` is a project of cartage 0.16. To pass over it could run another project, further up."""
    # Path.is_file would raise where a folder on the way up has a .cartage that is closed to this user.
    if not (folder / PROJECT_FILE).is_file() and os.path.isfile(folder / _SETTINGS_OF_0_16):  # noqa: PTH113
        problem = f"{folder} has the layout of cartage 0.16: {_SETTINGS_OF_0_16}, and no {PROJECT_FILE}"
        raise CartageError(problem, _CHANGES_FROM_0_16, code="other_layout")
