"""Counts what a reconciliation finds, and lists its differences with nothing in them that must not be seen."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO, Any

from cartage_core.config.secrets.masking import MASK
from cartage_core.contracts.finding import Difference, Finding
from cartage_core.errors import CartageError
from cartage_core.pipelines.controls.lines import ABSENT, lines_of_rows
from cartage_core.pipelines.reconcile.pairs import Pair
from cartage_core.pipelines.reconcile.values import canonical
from cartage_core.pipelines.run.start import Run
from cartage_core.records import line_of
from cartage_core.state.folder import json_line
from cartage_core.state.hashing import digest, key_text, row_digest
from cartage_core.state.reconciliation import Acceptance, Kind, Reconciliation

LISTED = 1000
"""How many lines of each kind a result holds. All of them are in its file."""


class Listing:
    """Fills in a reconciliation. The documents that `accept` names are accepted for the `reason`."""

    def __init__(self, run: Run, found: Reconciliation, path: Path, accept: Collection[str], reason: str) -> None:
        self._run, self._found, self._path, self._reason = run, found, path, reason
        self._accept, self._unmet = set(accept), set(accept)
        self._accepted = {one["mark"]: one for one in found.acceptances}
        self._listed = Counter[tuple[str, bool]]()
        self._file: IO[bytes] | None = None

    def add(self, kind: Kind, pair: Pair, finding: Finding | None = None) -> None:
        found = self._found
        found.documents[kind] += 1
        if kind in ("equal", "unchecked"):
            return
        source = pair.rows[0].trace.source if pair.rows else pair.entry.get("source") if pair.entry else None
        key = self._key(pair) or source or (pair.entry["id"] if pair.entry else pair.rows[0].trace.row)
        accepted = None if kind == "gone" else self._acceptance(kind, pair, finding, {key, source})
        if accepted:
            found.accepted += 1
        elif kind != "gone":
            found.unaccepted[kind] = found.unaccepted.get(kind, 0) + 1
        about = {"kind": kind, "key": key, "new_key": ",".join(pair.created.values()) or None}
        for one in self._differences(kind, pair, finding):
            told = {"field": one.field or None, "sent": one.sent, "found": one.found, "source": one.source or source}
            self._list(self._run.counts.redactor.without_secrets(about | told) | {"accepted": accepted})

    def end(self) -> None:
        if self._unmet:
            problem = f"there is no difference to accept for {', '.join(sorted(self._unmet))}"
            raise CartageError(problem, "Give a key as 'cartage reconcile' lists it.", code="unknown_name")
        order = list(self._found.documents)
        lines = self._found.differences
        lines.sort(key=lambda line: (bool(line["accepted"]), order.index(line["kind"]), line_of(line["source"])))
        self._found.acceptances = list(self._accepted.values())

    def close(self) -> None:
        if self._file:
            self._file.close()

    def _key(self, pair: Pair) -> str | None:
        """None for one that is anonymized: a rejected row still has it in the clear."""
        named = dict(zip(self._run.parts.key, pair.key or (), strict=False))
        return ",".join(named.values()) if self._run.counts.redactor.record(named) == named else None

    def _acceptance(
        self, kind: Kind, pair: Pair, finding: Finding | None, names: set[str | None]
    ) -> dict[str, Any] | None:
        """It holds for the document as it stands: another value, here or in the system, is a new difference."""
        if pair.is_dismissed:
            return {"reason": "Its rejects were dismissed.", "by": None, "run_id": None}
        rows = sorted(row_digest(line.record) for line in lines_of_rows(pair.rows))
        seen = finding and [finding.matches, sorted(digest([one.sent, one.found]) for one in finding.differences)]
        mark = self._run.tracer.seal(
            digest([kind, pair.key, pair.entry and pair.entry["id"], pair.created, rows, seen])
        )
        if not self._accept.isdisjoint(names):
            self._unmet -= names
            by = self._found.provenance["by"] if self._found.provenance else ""
            self._accepted[mark] = Acceptance(mark=mark, reason=self._reason, by=by, run_id=self._found.run_id)
        accepted = self._accepted.get(mark)
        return {name: value for name, value in accepted.items() if name != "mark"} if accepted else None

    def _differences(self, kind: Kind, pair: Pair, finding: Finding | None) -> Iterator[Difference]:
        if finding and kind == "different":
            yield from (self._withholding(one, pair) for one in finding.differences)
        elif finding and kind == "doubled":
            numbers = " and ".join(dict.fromkeys(",".join(keys.values()) for keys in finding.matches))
            yield self._withholding(Difference("", None, f"{len(finding.matches)} times: {numbers}"), pair)
        else:
            yield Difference("", None, None)

    def _withholding(self, difference: Difference, pair: Pair) -> Difference:
        """A difference names its target and not its field. So whatever may be an anonymized field's is left out."""
        withheld = self._run.parts.chain.withheld
        if not withheld:
            return difference
        values = (line.get(name) for line in lines_of_rows(pair.rows) for name in withheld)
        texts = {text.casefold() for one in values if one is not ABSENT for text in (key_text(one), canonical(one))}
        sent = difference.sent
        if sent and not any(text and text in form.casefold() for text in texts for form in (sent, canonical(sent))):
            return difference
        return Difference(difference.field, sent and MASK, difference.found and MASK, difference.source)

    def _list(self, line: dict[str, Any]) -> None:
        if self._file is None:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._file, self._found.differences_path = self._path.open("wb"), str(self._path)
        self._file.write(json_line(line))
        self._listed[sort := (line["kind"], bool(line["accepted"]))] += 1
        if line["kind"] != "gone" and self._listed[sort] <= LISTED:
            self._found.differences.append(line)
