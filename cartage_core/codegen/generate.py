"""Generating files: choose the pipelines and packages, render a template for each, and compare with what is on disk."""

from __future__ import annotations

import os
import re
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, Generic

import jinja2

from cartage_core import registry
from cartage_core.config.package.descriptor import Package, load_package
from cartage_core.config.project.dependencies import Task
from cartage_core.config.project.discovery import SOURCE_NAMES, package_in
from cartage_core.config.project.names import identifier
from cartage_core.config.project.pipeline import Pipeline
from cartage_core.config.project.project import Project
from cartage_core.config.schedule.scheduled import (
    S,
    Scheduled,
    active_phases,
    check_orchestrators,
    check_schedules,
    checked_settings,
    schedule_settings,
)
from cartage_core.errors import CartageError, Collector, Location
from cartage_core.storage.atomic import Replacement
from cartage_core.version import __version__


class TemplateOrchestrator(Generic[S]):
    """A generator that renders one file for each pipeline or data package that has a schedule block for it."""

    model: type[S]
    base_template: ClassVar[str]
    override: ClassVar[str]
    folder_key: ClassVar[str] = "out_dir"  # the setting, and the variable, that names the folder of the files

    def generate(self, project: Project, pipelines: Sequence[Scheduled], out_dir: Path | None) -> dict[Path, str]:
        found, files, owners = Collector(), {}, dict[str, Scheduled]()
        templates = _environment(project)
        for one in (one for one in pipelines if self.model.orchestrator in one.schedule):
            with found.attempt():
                context = self.context(project, one, out_dir)
                path = self.file(context)
                if (first := owners.setdefault(str(path).casefold(), one)) is not one:
                    problem = f"{project.relative(path)} is also generated from {project.relative(first.path)}"
                    hint = "Give each its own name or dag_id."
                    raise CartageError(problem, hint, location=one.schedule.location, code="output_clash")
                files[path] = _render(project, templates, self._template_names(one), context)
        found.raise_any()
        return files

    def context(self, project: Project, pipeline: Scheduled, out_dir: Path | None) -> dict[str, Any]:
        settings = checked_settings(self.model, project.settings, pipeline)
        shared = self._shared_context(project, settings, out_dir)
        if isinstance(pipeline, Package):
            shared |= _package_context(project, pipeline, settings.command, self.model.orchestrator)
        else:
            shared |= {"pipeline": pipeline.name, "pipeline_path": project.relative(pipeline.path)}
        shared["partitioned"] = isinstance(pipeline, Pipeline) and pipeline.partitions is not None
        return shared | self.own_context(project, pipeline, settings)

    def graph(self, project: Project, tasks: Sequence[Task], out_dir: Path | None) -> dict[Path, str]:
        """One file with all of `tasks`, under the project's settings."""
        orchestrator, defaults = self.model.orchestrator, project.settings.orchestrators
        check_schedules(defaults, environments=project.settings.environments)
        settings, name = schedule_settings(self.model, defaults), f"{identifier(project.settings.project)}_graph"
        context = self._shared_context(project, settings, out_dir) | self.file_context(settings, name)
        context |= {
            "pipeline_path": "pipelines/",
            "partitioned": any(one.pipeline.partitions for one in tasks),
            "tasks": [self.task_context(project, one, settings) for one in tasks],
        }
        for one in (one for one in project.members() if orchestrator in one.schedule):
            if self.file(self.context(project, one, out_dir)) == self.file(context):
                problem, hint = f"'{name}' is the name of the project's graph", "Give this one another name or dag_id."
                raise CartageError(problem, hint, location=one.schedule.location, code="output_clash")
        templates = [f"{orchestrator}/graph.py.j2", f"cartage/{orchestrator}_graph.py.j2"]
        return {self.file(context): _render(project, _environment(project), templates, context)}

    def own_context(self, project: Project, scheduled: Scheduled, settings: S) -> dict[str, Any]:
        """The orchestrator's own variables, for the file of one pipeline or package."""
        raise NotImplementedError

    def file_context(self, settings: S, name: str) -> dict[str, Any]:
        """Those of them that a graph has too."""
        raise NotImplementedError

    def task_context(self, project: Project, task: Task, settings: S) -> dict[str, Any]:
        """With --tolerate a task fails exactly when `cartage run --all` would hold back what depends on it."""
        arguments = [project.relative(task.pipeline.path), *task.pipeline.arguments(task.route), "--tolerate"]
        return {"name": task.route.run_name, "after": list(task.after), "arguments": arguments}

    def _shared_context(self, project: Project, settings: S, out_dir: Path | None) -> dict[str, Any]:
        folder = out_dir.resolve() if out_dir else os.path.normpath(project.root / getattr(settings, self.folder_key))
        return {
            "cartage_version": __version__,
            self.folder_key: str(folder),
            "schedule": settings.schedule,
            "command": settings.command,
            "project_dir": settings.project_dir or Path(os.path.relpath(project.root, folder)).as_posix(),
        }

    def file(self, context: dict[str, Any]) -> Path:
        return Path(context["out_dir"], f"{context['name']}.py")

    def _template_names(self, scheduled: Scheduled) -> list[str]:
        """Packages have an override of their own: one that was written for pipelines would run the wrong command."""
        orchestrator = self.model.orchestrator
        if isinstance(scheduled, Package):
            return [f"{orchestrator}/package.py.j2", f"cartage/{orchestrator}_package.py.j2"]
        return [f"{orchestrator}/{self.override}", f"cartage/{self.base_template}"]


def _package_context(project: Project, package: Package, command: str, orchestrator: str) -> dict[str, Any]:
    if "command" not in (package.schedule.get(orchestrator) or {}):
        command = re.sub(r"cartage(?=(\.exe)?['\"]?\s*$)", "dpetl", command)
    path, written = project.relative(package.path), project.relative(package.written_path)
    phases = [[f"--descriptor={written if phase == 'load' else path}", phase] for phase in active_phases(package)]
    if not phases:
        problem = "every phase of this package is switched off"
        raise CartageError(problem, "Remove 'dpetl_schedule'.", location=package.at("dpetl_schedule"))
    return {"command": command, "package": package.label, "package_path": path, "phases": phases}


def _environment(project: Project) -> jinja2.Environment:
    built_in = jinja2.PrefixLoader({"cartage": jinja2.PackageLoader("cartage_core.codegen")})
    templates = jinja2.Environment(
        loader=jinja2.ChoiceLoader([built_in, jinja2.FileSystemLoader(project.root / "templates", "utf-8-sig")]),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.filters["py"] = _python_literal
    return templates


def _python_literal(value: Any) -> str:
    return str(value) if isinstance(value, jinja2.Undefined) else repr(value)


def _render(project: Project, templates: jinja2.Environment, names: list[str], context: dict[str, Any]) -> str:
    override = Location(f"templates/{names[0]}")
    try:
        text = templates.select_template(names).render(context)
    except Exception as error:
        # Jinja puts the template's own file and line into the traceback.
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.endswith(".j2")]
        place = Location(project.relative(Path(frames[-1].filename)), frames[-1].lineno) if frames else override
        hint = "'cartage generate --show-context' lists the variables."
        problem = f"the template failed: {type(error).__name__}: {error}"
        raise CartageError(problem, hint, location=place, code="bad_user_code") from None
    try:
        compile(text, names[0], "exec", dont_inherit=True)
    except SyntaxError as error:
        problem = f"the template gives invalid Python: {error.msg}, in line {error.lineno} of the result"
        hint = "Write values with the 'py' filter, and keep the indentation of the block."
        raise CartageError(problem, hint, location=override, code="bad_user_code") from None
    return text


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


def generate_graph(
    project: Project, target: str, names: Sequence[str], out_dir: Path | None, cwd: Path, table: str | None = None
) -> dict[Path, str]:
    """One file that runs the named pipelines and all that they need. Without `names`, every pipeline."""
    orchestrator = registry.load("orchestrator", target)()
    if not isinstance(orchestrator, TemplateOrchestrator):
        raise CartageError(f"the plugin '{target}' writes no graphs", "Use airflow, dagster or prefect.")
    pipelines = [one for name in names for one in project.pipeline(name, cwd).of_table(table)]
    wanted = [route.run_name for one in pipelines for route in one.routes]
    return orchestrator.graph(project, project.graph.tasks(wanted or None), out_dir)


def template_context(project: Project, target: str, name: str, out_dir: Path | None, cwd: Path) -> dict[str, Any]:
    return dict(registry.load("orchestrator", target)().context(project, _find(project, name, cwd), out_dir))


def _find(project: Project, name: str, cwd: Path) -> Scheduled:
    """A pipeline, else a package by its descriptor, its folder or its name."""
    for place in (cwd / name, project.root / name):
        descriptor = place if place.is_file() and place.name in SOURCE_NAMES else package_in(place)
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


def is_stale(path: Path, text: str) -> bool:
    """Whether the file is absent or differs. Line ends do not count, as git may have changed them."""
    return not path.is_file() or path.read_text(encoding="utf-8", errors="replace") != text


def write_file(path: Path, text: str) -> None:
    """At once, because a scheduler may be reading the folder."""
    try:
        with Replacement(path) as file:
            file.write(text.encode())
    except OSError as error:
        hint = "Check the output folder."
        raise CartageError(f"cannot write it: {error.strerror}", hint, location=Location(str(path))) from None
