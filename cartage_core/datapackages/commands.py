"""The commands of `dpetl_extract` and `dpetl_transform.cli`."""

from __future__ import annotations

import logging
import re
import shlex
import subprocess
from collections import deque

from cartage_core.config.package.phases import Commands
from cartage_core.datapackages.run import PackageRun
from cartage_core.errors import CartageError, Collector, FatalRunError, located
from cartage_core.interrupts import hear_interrupts
from cartage_core.progress import Phase

_QUOTED = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.""", re.DOTALL)
_OPERATOR = re.compile(r"[|>]+|(?<!\S)(?:&&|<)(?!\S)")
_LAST_LINES = 5


def check_commands(commands: Commands) -> None:
    """Raise for what would not run as it is meant, before any command has run."""
    if not commands.arguments:
        problem = "there is no command to run"
        raise CartageError(problem, "List them under 'arguments'.", location=commands.at(), code="invalid_option")
    if commands.shell:
        return
    found = Collector()
    for at, command in enumerate(commands.arguments):
        with found.attempt(), located(commands.at("arguments", at)):
            _words(command)
    found.raise_any()


def run_commands(commands: Commands, run: PackageRun) -> None:
    """A command that fails is logged and the next one runs. Afterwards the failure is raised."""
    failures = []
    for at, command in enumerate(commands.arguments):
        name = _name(at + 1, command)
        run.log(f"Running {name}.")
        run.begin(Phase(f"running command {at + 1}"))
        if failure := _run(command if commands.shell else _words(command), run):
            run.log(f"{name} {failure}", logging.ERROR)
            failures.append((at, f"{name} {failure.splitlines()[0]}"))
    if failures:
        problem = "; ".join(text for _, text in failures)
        hint = f"Commands run in {run.context.workdir}; their output is in the log."
        raise FatalRunError(problem, hint, location=commands.at("arguments", failures[0][0]))


def _name(number: int, command: str) -> str:
    """Only the program is named. Arguments often hold passwords, and so do the variables that are set before it."""
    first = next(iter(command.split()), "")
    return f"command {number}" if "=" in first else f"command {number} ({first})"


def _words(command: str) -> list[str]:
    try:
        words = shlex.split(command)
    except ValueError as error:
        problem = f"cannot split this command into words: {error}"
        raise CartageError(problem, "Check its quotes.", code="invalid_option") from None
    if operator := _OPERATOR.search(_QUOTED.sub("x", command)):
        hint = "Add 'shell: true' beside 'arguments', or put quotes around it to pass it as text."
        problem = f"'{operator[0]}' needs a shell, and this command runs without one"
        raise CartageError(problem, hint, code="invalid_option")
    if not words:
        raise CartageError("this command is empty", "Remove it.", code="invalid_option")
    return words


def _run(command: str | list[str], run: PackageRun) -> str | None:
    """How it failed, if it did. Output goes through the log, so that secrets are masked."""
    try:
        process = subprocess.Popen(
            command,
            shell=isinstance(command, str),
            cwd=run.context.workdir,
            env=run.context.environ,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        )
    except OSError as error:
        return f"could not start: {error.strerror}"
    hear_interrupts()
    last: deque[str] = deque(maxlen=_LAST_LINES)
    with process:
        try:
            for line in process.stdout or ():
                last.append(line.rstrip())
                run.log(last[-1])
        except BaseException:
            process.kill()
            raise
    return "\n".join([f"ended with status {process.returncode}", *last]) if process.returncode else None
