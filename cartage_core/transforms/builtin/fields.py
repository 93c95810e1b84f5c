"""Find the fields that a step names in the data, and speak of their values."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence

from cartage_core.codes import RejectCode
from cartage_core.config.project.steps import StepSpec
from cartage_core.contracts.steps import StepContext, StepResult
from cartage_core.errors import CartageError, Location, suggest
from cartage_core.records import Batch
from cartage_core.tables.detect.title_rows import folded

_LONGEST_QUOTE = 80


class Fields:
    """Names match despite letter case and surrounding spaces."""

    def __init__(self, spec: StepSpec, context: StepContext) -> None:
        self._spec = spec
        self._optional = set(map(folded, spec.optional))
        self._withheld = set(map(folded, context.withheld))
        self._seen: dict[str, str] = {}

    def find(self, batch: Batch, names: Iterable[str], *path: Hashable) -> dict[str, str]:
        """Each name, and its spelling in the batch. `path` leads from the step's kind to where the names stand.

        A field may be absent if it is optional, or if these are dicts and earlier ones had it.
        """
        present, found = batch.fields, {}
        for at, name in enumerate(names):
            location = self._spec.at(self._spec.kind, *path, name, at)
            if (field := matching(name, present, location)) is not None:
                self._seen[name] = field
            elif batch and folded(name) not in self._optional and (batch.is_columnar or name not in self._seen):
                raise self._absent(batch, name, present, location)
            found[name] = self._seen.get(name, name)
        return found

    def is_withheld(self, names: Iterable[str]) -> bool:
        return not self._withheld.isdisjoint(map(folded, names))

    def quote(self, names: Sequence[str], values: Iterable[str | None]) -> str:
        """`'plant': '0010'`, or the names alone where no message may show the values."""
        if self.is_withheld(names):
            return quoted(names)
        return f"{quoted(names)}: {quoted((value or '')[:_LONGEST_QUOTE] for value in values)}"

    def _absent(self, batch: Batch, name: str, present: list[str], location: Location | None) -> CartageError:
        data = batch.origin.file or batch.origin.resource or "the data"
        problem = f"the {self._spec.kind} step names the field '{name}', which {data} does not have at this point"
        hint = f"{suggest(name, present)}\nIf the data may lack it, add 'optional: [{name}]' to the step."
        return CartageError(problem, hint, location=location)


def matching(name: str, present: Sequence[str], location: Location | None) -> str | None:
    if name in present:
        return name
    alike = [field for field in present if folded(str(field)) == folded(name)]
    if len(alike) > 1:
        raise CartageError(f"'{name}' could mean any of {quoted(alike)}", "Spell it exactly.", location=location)
    return alike[0] if alike else None


def quoted(texts: Iterable[str]) -> str:
    return ", ".join(map(repr, texts))


def rejecting(before: Batch, after: Batch, code: RejectCode, problems: Mapping[int, tuple[str, str]]) -> StepResult:
    """`after`, less the records that have a message and a cause. Their rejects show them as they were `before`."""
    if not problems:
        return StepResult(after)
    errors = [
        before.reject(at, "transform", code, message, cause=cause) for at, (message, cause) in sorted(problems.items())
    ]
    return StepResult(after.take([at for at in range(len(after)) if at not in problems]), errors=errors)
