"""Find a project and what it holds: pipelines, data packages, or both. Packages need no `cartage.yaml`."""

from __future__ import annotations

from pathlib import Path

from cartage_core.config.package.descriptor import load_package
from cartage_core.config.project.project import PROJECT_FILE, Project, ProjectSettings, load_project
from cartage_core.config.schedule.scheduled import Scheduled
from cartage_core.errors import CartageError, Collector

SOURCE_NAMES = ("datapackage.yaml", "datapackage.yml")
WRITTEN_NAMES = ("datapackage.json",)


def find_descriptors(folder: Path, names: tuple[str, ...] = SOURCE_NAMES) -> list[Path]:
    """The descriptor in `folder` or, without one, those in `datapackages/*/`, sorted."""
    if own := descriptor_in(folder, names):
        return [own]
    return [found for one in sorted(folder.glob("datapackages/*")) if (found := descriptor_in(one, names))]


def descriptor_in(folder: Path, names: tuple[str, ...]) -> Path | None:
    return next((folder / name for name in names if (folder / name).is_file()), None)


def open_project(start: Path, env: str | None = None) -> Project:
    """The closest folder, from `start` upward, that has `cartage.yaml` or descriptors.

    Descriptors alone declare no environments, so there `env` is as good as any.
    """
    start = start.resolve()
    if not start.is_dir():
        raise CartageError(f"the folder {start} does not exist", "Check the path of the project.")
    for folder in (start, *start.parents):
        if (folder / PROJECT_FILE).is_file():
            return load_project(folder)
        if find_descriptors(folder):
            only = env or "default"
            settings = {"project": folder.name or "packages", "environments": [only], "default_env": only}
            return Project(folder, ProjectSettings.model_validate(settings), {})
    problem = f"no {PROJECT_FILE}, datapackage.yaml or datapackages/*/datapackage.yaml in {start} or above it"
    raise CartageError(problem, "Name the project's folder, or make one with 'cartage init'.")


def scheduled_in(project: Project) -> list[Scheduled]:
    """Every pipeline and package. The mistakes of all files are reported together."""
    found, models = Collector(), list[Scheduled]()
    with found.attempt():
        models += project.pipelines() if (project.root / PROJECT_FILE).is_file() else []
    for path in find_descriptors(project.root):
        with found.attempt():
            models.append(load_package(path, project.root))
    found.raise_any()
    return models
