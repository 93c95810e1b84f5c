"""Where descriptors are looked for when none is named."""

from __future__ import annotations

from pathlib import Path

SOURCE_NAMES = ("datapackage.yaml", "datapackage.yml")
WRITTEN_NAMES = ("datapackage.json",)


def find_descriptors(folder: Path, names: tuple[str, ...] = SOURCE_NAMES) -> list[Path]:
    """The descriptor in `folder` or, without one, those in `datapackages/*/`, sorted."""
    if own := descriptor_in(folder, names):
        return [own]
    return [found for one in sorted(folder.glob("datapackages/*")) if (found := descriptor_in(one, names))]


def descriptor_in(folder: Path, names: tuple[str, ...]) -> Path | None:
    return next((folder / name for name in names if (folder / name).is_file()), None)
