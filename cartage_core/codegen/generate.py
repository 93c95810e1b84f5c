"""Choose what to generate, and compare the result with the files on disk."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from cartage_core import registry
from cartage_core.codegen.rendering import TemplateOrchestrator
from cartage_core.config.package.descriptor import load_package
from cartage_core.config.project.discovery import SOURCE_NAMES, descriptor_in
from cartage_core.config.project.pipeline import Pipeline
from cartage_core.config.project.project import Project
from cartage_core.config.schedule.scheduled import Scheduled, check_orchestrators
from cartage_core.errors import CartageError, Location
from cartage_core.storage.atomic import Replacement


def generate_files(
    project: Project, target: str, names: Sequence[str], out_dir: Path | None, cwd: Path
) -> dict[Path, str]:
    """The text of each file. Without `names`, of every pipeline and package."""
    orchestrator = registry.load("orchestrator", target)()
    named = {model.path: model for model in (_find(project, name, cwd) for name in names)}
    models = list(named.values()) or project.members()
    check_orchestrators(project.settings.orchestrators, *(model.schedule for model in models))
    if not isinstance(orchestrator, TemplateOrchestrator):  # a plugin's contract covers pipelines only
        models = [model for model in models if isinstance(model, Pipeline)]
    return {Path(path): text for path, text in orchestrator.generate(project, models, out_dir).items()}


def template_context(project: Project, target: str, name: str, out_dir: Path | None, cwd: Path) -> dict[str, Any]:
    return dict(registry.load("orchestrator", target)().context(project, _find(project, name, cwd), out_dir))


def _find(project: Project, name: str, cwd: Path) -> Scheduled:
    """A pipeline, else a package by its descriptor, its folder or its name."""
    for place in (cwd / name, project.root / name):
        descriptor = place if place.is_file() and place.name in SOURCE_NAMES else descriptor_in(place, SOURCE_NAMES)
        if descriptor:
            return load_package(descriptor.resolve(), project.root)
    try:
        project.pipeline_file(name, cwd)
    except CartageError:
        for package in project.readable_packages():
            if name in (package.label, package.folder.name):
                return package
        project.members()  # a descriptor that cannot be read may be the one that is meant
        raise
    return project.pipeline(name, cwd)


def stale(files: Mapping[Path, str]) -> list[Path]:
    """Those that are absent or differ. Line ends do not count, as git may have changed them."""
    return [
        path
        for path, text in files.items()
        if not path.is_file() or path.read_text(encoding="utf-8", errors="replace") != text
    ]


def write_file(path: Path, text: str) -> None:
    """At once, because a scheduler may be reading the folder."""
    try:
        with Replacement(path) as file:
            file.write(text.encode())
    except OSError as error:
        hint = "Check the output folder."
        raise CartageError(f"cannot write it: {error.strerror}", hint, location=Location(str(path))) from None
