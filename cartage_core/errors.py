"""Errors that stop a command. Each gives the place, the problem and the remedy."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from cartage_core.codes import ErrorCode


@dataclass(frozen=True, slots=True)
class Location:
    """A file as the user knows it, and a line in it."""

    file: str
    line: int | None = None

    def __str__(self) -> str:
        return self.file if self.line is None else f"{self.file}:{self.line}"


class CartageError(Exception):
    """The project is wrong, and a person has to change it."""

    exit_code = 2
    code: ErrorCode = "invalid_project"

    def __init__(
        self, message: str, hint: str | None = None, *, location: Location | None = None, code: ErrorCode | None = None
    ) -> None:
        super().__init__(message)
        self.code = code or self.code
        self.message = message
        self.hint = hint
        self.location = location
        self.trace: str | None = None  # the traceback as text, with secrets masked

    def __str__(self) -> str:
        problem = f"{self.location}: {self.message}" if self.location else self.message
        return f"{problem}\n{self.hint}" if self.hint else problem

    @property
    def problems(self) -> list[CartageError]:
        """The single errors that this one stands for."""
        return [self]


class FatalRunError(CartageError):
    """A run cannot go on. `result` holds the counts up to that point, if it had started."""

    exit_code = 3
    code: ErrorCode = "run_failed"
    retryable = True

    def __init__(
        self,
        message: str,
        hint: str | None = None,
        *,
        location: Location | None = None,
        code: ErrorCode | None = None,
        result: Any = None,
    ) -> None:
        super().__init__(message, hint, location=location, code=code)
        self.result = result


class DecisionNeeded(FatalRunError):
    """Going on could lose a record or post one twice. Trying again changes nothing until a person has decided."""

    code: ErrorCode = "decision_needed"
    retryable = False


class ResendUnconfirmed(DecisionNeeded):
    """Starting over would create documents a second time."""

    code: ErrorCode = "resend_unconfirmed"

    def __init__(self, message: str) -> None:
        super().__init__(message, "Pass --resend if that is intended.")


class Problems(CartageError):
    """Several mistakes, reported together."""

    def __init__(self, errors: Iterable[CartageError]) -> None:
        self._errors = list({str(one): one for error in errors for one in error.problems}.values())
        super().__init__("\n".join(map(str, self._errors)))

    @property
    def problems(self) -> list[CartageError]:
        return self._errors


class Collector:
    """Gathers the errors of independent checks, so that none hides the next."""

    def __init__(self, errors: Iterable[CartageError] = ()) -> None:
        self.errors = list(errors)

    def add(self, error: CartageError) -> None:
        self.errors.extend(error.problems)

    @contextmanager
    def attempt(self) -> Iterator[None]:
        try:
            yield
        except CartageError as error:
            self.add(error)

    def raise_any(self) -> None:
        if self.errors:
            raise self.errors[0] if len(self.errors) == 1 else Problems(self.errors)


@contextmanager
def located(location: Location | None) -> Iterator[None]:
    """Give `location` to errors that name no place of their own."""
    try:
        yield
    except CartageError as error:
        for problem in error.problems:
            problem.location = problem.location or location
        raise


def suggest(name: object, known: Iterable[str]) -> str:
    """The remedy for an unknown name: the closest known one, else the choices."""
    choices = {choice.casefold(): choice for choice in known}
    if close := difflib.get_close_matches(str(name).casefold(), choices, n=1):
        return f"Did you mean '{choices[close[0]]}'?"
    shown = sorted(choices.values())
    if not shown:
        return "There are none to choose from."
    return f"Choose from: {', '.join(shown[:20])}{', ...' if len(shown) > 20 else ''}"
