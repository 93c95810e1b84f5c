"""`unique`: the first record with a key passes, in the whole run."""

from __future__ import annotations

from cartage_core.config.package.table_schema import Field
from cartage_core.config.project.steps import StepSpec
from cartage_core.contracts.steps import Step, StepContext, StepResult
from cartage_core.records import Batch
from cartage_core.transforms.builtin.fields import Fields, quoted, rejecting, text_of
from cartage_core.validation.keys import KeySet, fingerprints

_REPEATS = "repeats an earlier record"


class Unique(Step):
    """The `unique` step. As in SQL, a key that is empty in every part repeats nothing."""

    def __init__(self, spec: StepSpec, context: StepContext) -> None:
        self._fields, self._names = Fields(spec, context), spec.unique or ()
        self._as_text = [Field.model_validate({"name": name}) for name in self._names]
        self._seen = KeySet()

    def apply(self, batch: Batch) -> StepResult:
        found = self._fields.find(batch, self._names)
        parts = [text_of(batch, found[name]).replace("", None) for name in self._names]
        repeated = self._seen.add(fingerprints(self._as_text, parts))
        cause = f"{quoted(self._names)} {_REPEATS}"
        problems = {
            at: (f"{self._fields.quote(self._names, key)} {_REPEATS}", cause)
            for at, *key in zip(repeated, *(part.gather(repeated) for part in parts), strict=True)
        }
        return rejecting(batch, batch, "duplicate", problems)
