"""Where a file may be a fix of a load or a new one, and the wrong guess would post a document twice."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from cartage_core.errors import DecisionNeeded
from cartage_core.ledger.ledger import Ledger
from cartage_core.ledger.loads import Loads

Answer = Literal["ask", "same_load", "new_load"]

_FOR_GOOD = "To settle it for good, set 'key' or 'on_repeat' on the destination."


@dataclass(frozen=True)
class Question:
    """What a run cannot tell about one file, and the choices that a person has."""

    file: str
    problem: str
    choices: str
    copy_of: str | None = None
    inherited: bool = False
    can_be_same: bool = True


def find_questions(ledger: Ledger, loads: Loads, inherited: set[str], open_files: set[str]) -> Iterator[Question]:
    """`inherited` are files that Cartage 0.5 loaded; `open_files` belong to loads that are not complete."""
    held, lacking = loads.held(), loads.lacking()
    new = {file for file in loads.noted() if file not in held and file not in ledger.facts["loads"]}
    copies = loads.repeats(new, open_files & held.keys())
    for file in loads.noted():
        if file in lacking and (lacking[file] < held[file] or file in open_files):
            yield _changed(file, held[file] - lacking[file], lacking[file])
        elif file in new and file in inherited:
            yield _inherited(file)
        elif file in copies:
            yield copied(file, *copies[file])


def settle(loads: Loads, questions: list[Question], answer: Answer) -> None:
    if unsettled := [one for one in questions if answer == "ask" or (answer == "same_load" and not one.can_be_same)]:
        first = unsettled[0]
        more = f" ({len(unsettled) - 1} more files raise such a question)" if len(unsettled) > 1 else ""
        raise DecisionNeeded(
            f"{first.problem}{more}; nothing was sent", f"{first.choices}\n{_FOR_GOOD}", code="repeated_rows"
        )
    for question in questions:
        if answer == "new_load":
            loads.start_anew(question.file)
        elif question.copy_of:
            loads.join(question.file, question.copy_of)
        else:
            loads.let_go(question.file)
    loads.take_hold()


def _changed(file: str, kept: int, lacking: int) -> Question:
    if not kept:
        return Question(
            file,
            f"{file} has changed in every one of its {lacking:,} loaded rows, and its load was not complete",
            "If it is the same data (a column added, numbers reformatted), no row can be recognised: put the old file "
            "back and fix only the rejected rows.\nIf it is a new export, pass --new-load: all its rows are sent.",
            can_be_same=False,
        )
    return Question(
        file,
        f"{file} has changed: it keeps {kept:,} of its loaded rows and lacks {lacking:,}",
        "If it is an edit, pass --same-load: the kept rows are skipped, and every other row is sent, also one that was "
        "loaded before it was edited.\nIf it is a new export, pass --new-load: all its rows are sent.",
    )


def copied(file: str, old: str, repeated: int) -> Question:
    return Question(
        file,
        f"the new file {file} repeats {repeated:,} loaded rows of {old}, whose load is not complete",
        "If it is a fixed copy, pass --same-load: those rows are skipped.\n"
        "If they are new business, pass --new-load: they are sent.",
        copy_of=old,
    )


def _inherited(file: str) -> Question:
    return Question(
        file,
        f"{file} was loaded by Cartage 0.5 and has been touched since; no ledger knows which rows it had",
        "If all its rows are loaded, pass --same-load: they are recorded as loaded, and none is sent.\n"
        "If none is, pass --new-load: all are sent.",
        inherited=True,
    )
