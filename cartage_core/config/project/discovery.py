"""Find the files of a project: `cartage.yaml` and descriptors. Packages need no `cartage.yaml`."""

from __future__ import annotations

from pathlib import Path

PROJECT_FILE = "cartage.yaml"
ENV_VARIABLE = "CARTAGE_ENV"
SOURCE_NAMES = ("datapackage.yaml", "datapackage.yml")
WRITTEN_NAMES = ("datapackage.json",)


def find_descriptors(folder: Path, names: tuple[str, ...] = SOURCE_NAMES) -> list[Path]:
    """The descriptor in `folder` or, without one, those in `datapackages/*/`, sorted."""
    if own := descriptor_in(folder, names):
        return [own]
    return [found for one in sorted(folder.glob("datapackages/*")) if (found := descriptor_in(one, names))]


def descriptor_in(folder: Path, names: tuple[str, ...]) -> Path | None:
    return next((folder / name for name in names if (folder / name).is_file()), None)


def find_root(start: Path) -> Path | None:
    """The closest folder with `cartage.yaml`, from `start` upward."""
    start = start.resolve()
    return next((folder for folder in [start, *start.parents] if (folder / PROJECT_FILE).is_file()), None)
