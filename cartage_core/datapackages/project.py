"""A project as orchestrators see it: pipelines, data packages, or both. It needs no `cartage.yaml` for packages."""

from __future__ import annotations

from pathlib import Path

from cartage_core.config.descriptors import load_package
from cartage_core.config.project import PROJECT_FILE, Project, load_project
from cartage_core.config.scheduled import Scheduled
from cartage_core.config.settings import ProjectSettings
from cartage_core.datapackages.discover import find_descriptors
from cartage_core.errors import CartageError, Collector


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
