"""The demo project. It exists once, in `project/`."""

from __future__ import annotations

import shutil
from pathlib import Path

from cartage_core.errors import CartageError

_TEMPLATE = Path(__file__).with_name("project")
_RENAMED = {"gitignore": ".gitignore"}  # under its real name it would act on this repository


def create_project(folder: Path) -> list[Path]:
    """Copy the demo into `folder`. If any of its files is there already, nothing is written."""
    sources = sorted(path for path in _TEMPLATE.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    copies = {
        path: folder / path.relative_to(_TEMPLATE).with_name(_RENAMED.get(path.name, path.name)) for path in sources
    }
    if folder.is_file():
        raise CartageError(f"{folder} is a file", "Name a folder.")
    if existing := [str(copy.relative_to(folder)) for copy in copies.values() if copy.exists()]:
        raise CartageError(f"{folder} already has {', '.join(existing)}", "Nothing was written. Choose another folder.")
    for source, copy in copies.items():
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, copy)
    return list(copies.values())
