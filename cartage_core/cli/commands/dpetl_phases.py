"""Run one phase of `dpetl` over its packages."""

from __future__ import annotations

import logging
from argparse import Namespace
from dataclasses import fields, replace
from pathlib import Path

from cartage_core.cli.output.dpetl import Output
from cartage_core.config.package.descriptor import Package, load_package
from cartage_core.config.package.repositories import Repositories
from cartage_core.config.project.discovery import SOURCE_NAMES, WRITTEN_NAMES, find_descriptors, package_in
from cartage_core.config.secrets.masking import Masker
from cartage_core.config.secrets.variables import read_variables
from cartage_core.datapackages import workflow
from cartage_core.datapackages.results import PhaseResult
from cartage_core.datapackages.run import PackageOptions, PhaseContext
from cartage_core.errors import CartageError, FatalRunError

_DOING = {"extract": "Extracting", "validate": "Validating", "transform": "Transforming", "load": "Loading"}


def run_phase(arguments: Namespace) -> bool:
    """Whether all went well. A mistake in a package stops that package; invalid data or a failure stops the run."""
    output = Output(arguments.command, verbose=arguments.verbose, quiet=arguments.quiet)
    try:
        with Masker().guard():  # turns what nobody foresaw into an error without a traceback
            context = PhaseContext(Path.cwd(), read_variables(Path.cwd()), log=output.log)
            return _run_packages(_descriptors(arguments, context.workdir), arguments, context, output)
    except CartageError as error:
        output.error(error)
    except KeyboardInterrupt:
        output.log(logging.ERROR, "Interrupted.")
    return False


def _descriptors(arguments: Namespace, workdir: Path) -> list[Path]:
    written = arguments.command == "load"
    names = WRITTEN_NAMES if written else SOURCE_NAMES
    named = [package_in(workdir / one, written=written) or workdir / one for one in arguments.descriptor]
    if found := named or find_descriptors(workdir, written=written):
        return found
    remedy = "Run 'dpetl transform' first, or name one" if written else "Name one"
    problem = f"no descriptor: looked for {names[0]} and datapackages/*/{names[0]} in {workdir}"
    raise CartageError(problem, f"{remedy} with -d.")


def _run_packages(paths: list[Path], arguments: Namespace, context: PhaseContext, output: Output) -> bool:
    flags = {flag.name: getattr(arguments, flag.name) for flag in fields(PackageOptions) if flag.name in arguments}
    succeeded, repositories = True, Repositories()
    for path in paths:
        try:
            package = load_package(path, context.workdir)
            if arguments.command == "load":
                repositories.claim(package)
            stopped = _run_package(package, arguments.command, PackageOptions(**flags), context, output).stopped
            if stopped and arguments.command == "validate":
                succeeded = False
            elif stopped:
                raise FatalRunError("stopped, as a resource is invalid", "Correct it, or go on with --no-stop.")
        except FatalRunError:
            raise
        except CartageError as error:
            output.error(error)
            succeeded = False
    return succeeded


def _run_package(
    package: Package, phase: str, options: PackageOptions, context: PhaseContext, output: Output
) -> PhaseResult:
    for warning in package.warnings:
        output.log(logging.WARNING, warning)
    output.log(logging.INFO, f"{_DOING[phase]} package {package.label}.")
    output.log(logging.DEBUG, f"Descriptor {package.path}, with {options}.")
    with output.progress(package.label) as on_progress:
        context = replace(context, services=replace(context.services, on_progress=on_progress))
        outcome: PhaseResult = getattr(workflow, phase)(package, options, context)
    if outcome.skipped:
        output.log(logging.INFO, f"Skipped: dpetl_{phase} is disabled.")
    output.outcome(outcome, dry_run=options.dry_run)
    return outcome
