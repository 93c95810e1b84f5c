"""The projects that `cartage init` creates: the files in `shared/`, and those of one folder in `templates/`."""

from __future__ import annotations

from pathlib import Path
from typing import Literal

from cartage_core.config.project.discovery import check_layout
from cartage_core.errors import CartageError

Template = Literal["demo", "sap", "cutover", "warehouse", "package"]

FIRST_COMMANDS: dict[Template, tuple[str, ...]] = {
    "demo": ("cartage validate", "cartage plan materials", "cartage run materials", "dagster dev"),
    "sap": ("cartage run --all --dry-run", "cartage run --all", "cartage report --all", "dagster dev"),
    "cutover": (
        "pip install mock-sap==0.22.0",
        "mock-sap --port 8000 --quiet &",
        "cartage run --all",
        "cartage reconcile --all",
        "cartage report --all",
        "dagster dev",
    ),
    "warehouse": ("cartage run --all --partition 2026-01-01..2026-01-02", "cartage status", "dagster dev"),
    "package": ("dpetl validate", "dpetl transform", "dagster dev"),
}

_HERE = Path(__file__).parent
_FILLED_IN = ".j2"
_HIDDEN = ("gitignore", "env")  # with their dots they would act on this repository, or be ignored by it
_PRIVATE = ".env"


def create_project(folder: Path, template: Template = "demo") -> list[Path]:
    """Write a template into `folder`. If any of its files is there already, nothing is written."""
    if folder.is_file():
        raise CartageError(f"{folder} is a file", "Name a folder.")
    check_layout(folder)
    files = _files(template)
    if existing := [str(name) for name in files if (folder / name).exists()]:
        raise CartageError(f"{folder} already has {', '.join(existing)}", "Nothing was written. Choose another folder.")
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch(0o600 if name.name == _PRIVATE else 0o666)
        (folder / name).write_bytes(content)
    return [folder / name for name in files]


def _files(template: Template) -> dict[Path, bytes]:
    """The content of each file, by its path in the project."""
    from jinja2 import Environment, StrictUndefined

    from cartage_core.starter.origin import installed_origin
    from cartage_core.transforms.anonymize.tokens import KEY_VARIABLE, new_key

    jinja = Environment(trim_blocks=True, keep_trailing_newline=True, undefined=StrictUndefined)
    values = {"template": template, "origin": installed_origin(), "key_variable": KEY_VARIABLE, "new_key": new_key()}
    files = {}
    for part in (_HERE / "shared", _HERE / "templates" / template):
        for path in sorted(part.rglob("*")):
            name = path.relative_to(part)
            if not path.is_file() or "__pycache__" in name.parts:
                continue
            content = path.read_bytes()
            if name.suffix == _FILLED_IN:
                name, content = name.with_suffix(""), jinja.from_string(content.decode()).render(values).encode()
            files[name.with_name(f".{name.name}") if name.name in _HIDDEN else name] = content
    return files
