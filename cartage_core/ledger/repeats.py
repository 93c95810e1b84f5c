"""Where a file may be a fix of a load or a new one, and the wrong guess would post a document twice."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from cartage_core.errors import DecisionNeeded
from cartage_core.ledger.entries import Entry
from cartage_core.ledger.ledger import Ledger
from cartage_core.ledger.lineage import Tracer
from cartage_core.ledger.loads import Loads
from cartage_core.state.hashing import digest

if TYPE_CHECKING:
    from cartage_core.ledger.spool import Respelling, Spool

Answer = Literal["ask", "same_load", "new_load"]

_FILES_NAMED = 20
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
    held, lacking, missing = loads.held(open_files), loads.lacking(), loads.missing()
    new = {file for file in loads.noted() if file not in held and file not in ledger.facts["loads"]}
    copies = loads.repeats(new, open_files & held.keys())
    for file in loads.noted():
        if file in missing and (respelt := loads.respelt(file)):
            yield _respelt(file, respelt, lacking.get(file, 0) - respelt)
        elif file in lacking and (lacking[file] < held[file] or file in open_files or file in loads.rounded):
            yield _changed(file, held[file] - lacking[file], lacking[file])
        elif file in new and file in inherited:
            yield _inherited(file)
        elif file in copies:
            yield _copied(file, *copies[file])


def settle(loads: Loads, questions: list[Question], answer: Answer) -> None:
    if unsettled := [one for one in questions if answer == "ask" or (answer == "same_load" and not one.can_be_same)]:
        first, others = unsettled[0], unsettled[1:]
        hint = [first.choices, _FOR_GOOD]
        if others:
            hint.append(f"A flag also answers for {len(others):,} more files. Move aside those that need the other:")
            hint += [f"  {other.problem}" for other in others[:_FILES_NAMED]]
        raise DecisionNeeded(f"{first.problem}; nothing was sent", "\n".join(hint), code="repeated_rows")
    for question in questions:
        if answer == "new_load":
            loads.start_anew(question.file)
        elif question.copy_of:
            loads.join(question.file, question.copy_of)
            loads.respell(question.file)
        else:
            loads.respell(question.file)
            loads.let_go(question.file)
    loads.take_hold()


def settle_respellings(
    ledger: Ledger, spool: Spool, tracer: Tracer, answer: Answer, unchanged_since: Callable[[str], str | None]
) -> int:
    """A new key that is a loaded one in another spelling, or that an unchanged file or a fix gives in place of one.

    Returns how many keys were taken for loaded ones.
    """
    corrected = {tracer.like(row): source for (source, _), (row, _) in tracer.corrected.items()}
    refixed = spool.keys_corrected_anew(corrected) if corrected else []
    if refixed and answer == "ask":
        raise _loaded_under_another_key(refixed)
    asked = {one.row.key for one in refixed}
    same = [one for one in spool.keys_read_anew(unchanged_since) if one.row.key not in asked]
    same += refixed if answer == "same_load" else []
    for one in same:
        spool.respell(one.row.key or (), one.entry_id)
    unsure = spool.respellings()
    if unsure and answer == "ask":
        first, more = unsure[0], f" ({len(unsure) - 1:,} more keys do)" if len(unsure) > 1 else ""
        other = (
            f"the loaded key {', '.join(first.key)}" if first.is_loaded else f"{', '.join(first.key)} in another file"
        )
        key, place = ", ".join(first.row.key or ()), first.row.trace.source or "a record"
        problem = f"the key {key} at {place} differs only in spelling from {other}{more}"
        hint = (
            "If it is the same, as after a spreadsheet has saved the file, pass --same-load: it is not sent again.\n"
            "If it is another record, pass --new-load: it is sent."
        )
        raise DecisionNeeded(f"{problem}; nothing was sent", hint, code="repeated_rows")
    if answer == "same_load":
        for one in unsure:
            spool.respell(one.row.key or (), one.entry_id)
        same += unsure
    if spellings := [Entry(id=digest(one.row.key), state="closed", of=one.entry_id) for one in same]:
        ledger.write(spellings)
    return len(same)


def _loaded_under_another_key(refixed: list[Respelling]) -> DecisionNeeded:
    first, more = refixed[0], f" ({len(refixed) - 1:,} more fixed rows are)" if len(refixed) > 1 else ""
    place, old, new = first.row.trace.source or "a record", ", ".join(first.key), ", ".join(first.row.key or ())
    problem = f"{place} is loaded under the key {old}, and with its fix it now has the key {new}{more}"
    hint = (
        "If that document was reversed, free the row with 'cartage ledger release'.\n"
        "If it is to stand for the new key too, pass --same-load: it is not sent again.\n"
        "To have both documents, pass --new-load: it is sent."
    )
    return DecisionNeeded(f"{problem}; nothing was sent", hint, code="repeated_rows")


def _respelt(file: str, respelt: int, lacking: int) -> Question:
    also = f", and lacks {lacking:,} others" if lacking > 0 else ""
    return Question(
        file,
        f"{file} has changed: it spells {respelt:,} of its loaded rows differently{also}",
        "If they are the same rows, as after a spreadsheet has saved the file, pass --same-load: they are skipped, and "
        "every other new row is sent.\n"
        "If it is a new export, pass --new-load: all its rows are sent.",
    )


def _changed(file: str, kept: int, lacking: int) -> Question:
    if not kept:
        return Question(
            file,
            f"{file} has changed in every one of its {lacking:,} loaded rows, and may still be the same load",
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
