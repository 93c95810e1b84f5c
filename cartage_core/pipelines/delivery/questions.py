"""Where a file may be a fix of a load or a new one, and the wrong guess would post a document twice."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal

from cartage_core.errors import DecisionNeeded
from cartage_core.pipelines.delivery.entries import retire
from cartage_core.state.ledger import Ledger

Answer = Literal["ask", "same_load", "new_load"]

_FOR_GOOD = "To settle it for good, set 'key' or 'on_repeat' on the destination."


@dataclass(frozen=True)
class Question:
    file: str
    problem: str
    choices: str
    copy_of: str | None = None
    inherited: bool = False
    can_be_same: bool = True


def entries_by_file(ledger: Ledger) -> dict[str, int]:
    return dict(ledger.query("SELECT file, count(*) FROM entries WHERE state != 'closed' GROUP BY file"))


def find_questions(
    ledger: Ledger, lacking: dict[str, int], inherited: set[str], open_files: set[str]
) -> Iterator[Question]:
    """`inherited` are files that Cartage 0.5 loaded; `open_files` belong to loads that are not complete."""
    loads, in_ledger = ledger.facts.get("loads", {}), entries_by_file(ledger)
    copies = _copies(ledger, in_ledger, open_files)
    for (file,) in list(ledger.query("SELECT file FROM seen_files ORDER BY file")):
        if file in lacking and (lacking[file] < in_ledger[file] or file in open_files):
            yield _changed(file, in_ledger[file] - lacking[file], lacking[file])
        elif file not in in_ledger and file not in loads:
            if file in inherited:
                yield _inherited(file)
            elif file in copies:
                yield _copied(file, *copies[file])


def settle(ledger: Ledger, questions: list[Question], answer: Answer) -> None:
    if unsettled := [one for one in questions if answer == "ask" or (answer == "same_load" and not one.can_be_same)]:
        first = unsettled[0]
        more = f" ({len(unsettled) - 1} more files raise such a question)" if len(unsettled) > 1 else ""
        raise DecisionNeeded(f"{first.problem}{more}; nothing was sent", f"{first.choices}\n{_FOR_GOOD}")
    for question in questions:
        loads = ledger.facts.get("loads", {})
        if question.copy_of and answer == "same_load":
            ledger.write(loads=loads | {question.file: loads.get(question.copy_of, question.copy_of)})
        elif answer == "new_load":
            retire(ledger, "file = ?", question.file)
            ledger.write(loads=loads | {question.file: question.file})  # so that a rerun does not ask again


def _copies(ledger: Ledger, in_ledger: dict[str, int], open_files: set[str]) -> dict[str, tuple[str, int]]:
    """For each new file, the unfinished one whose loaded rows it repeats most, and how many."""
    if not open_files & set(in_ledger):
        return {}
    for name, files in {"is_open": open_files, "has_entries": in_ledger}.items():
        ledger.db.create_function(name, 1, partial(_is_in, set(files)))
    ledger.db.execute("CREATE INDEX entries_by_row ON entries (row)")
    found = ledger.query("""
        SELECT seen.file, entries.file, count(*) AS n FROM seen JOIN entries USING (row)
        WHERE NOT has_entries(seen.file) AND is_open(entries.file) AND state != 'closed' GROUP BY 1, 2 ORDER BY n
    """)
    return {new: (old, repeated) for new, old, repeated in found}


def _is_in(files: set[str], file: str) -> bool:
    return file in files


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


def _copied(file: str, old: str, repeated: int) -> Question:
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
