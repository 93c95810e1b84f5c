"""What may be shown or stored of a record."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from cartage_core.config.secrets.masking import MASK, Masker
from cartage_core.records import SOURCE, Record
from cartage_core.results import Reject
from cartage_core.tables.detect.title_rows import folded

_PARTICULARS = re.compile(r"'[^']*'|\"[^\"]*\"|\d+")


class Redactor:
    """Takes secrets, and the clear values of anonymized fields, out of what is shown or stored."""

    def __init__(self, masker: Masker, withheld: Collection[str]) -> None:
        self._masker = masker
        self._withheld = set(map(folded, withheld))

    def record(self, record: Any) -> Any:
        if self._withheld and isinstance(record, dict):
            record = {name: MASK if self._withholds(name) else value for name, value in record.items()}
        return self._masker.mask(record)

    def without_secrets(self, value: Any) -> Any:
        """For data whose keys are our own, and are no names of fields."""
        return self._masker.mask(value)

    def reject(self, reject: Reject, original: Record | None) -> Reject:
        row = original or {}
        # In a line with too many or too few cells, any cell may be the one that must not be seen.
        shifted = reject.stage == "source" and bool(self._withheld)
        withheld = [n for n, value in row.items() if shifted or self._withholds(n) or self._masker.holds_secret(value)]
        clear = [v for one in (row, reject.record or {}) for n, v in one.items() if self._withholds(n) and v]
        message, details, record = reject.message, reject.details, None if shifted else self.record(reject.record)
        if clear:
            personal = Masker()
            for value in clear:
                personal.hide(str(value).strip())
            message, details = personal.mask(message), personal.mask(details)
            record = record and {n: value if n == SOURCE else personal.mask(value) for n, value in record.items()}
        message = self._masker.mask(message)
        return replace(
            reject,
            message=message,
            cause=self._masker.mask(reject.cause) or _PARTICULARS.sub("…", message),
            details=self._masker.mask(details),
            record=record,
            original=None if original is None else {n: value for n, value in row.items() if n not in withheld},
            withheld=withheld,
        )

    def _withholds(self, name: object) -> bool:
        return bool(self._withheld) and folded(str(name)) in self._withheld
