"""Parts that would spoil an output without being invalid: copies, and those that were anonymized before."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from cartage_core.config.package.descriptor import Resource
from cartage_core.config.package.table_schema import Field
from cartage_core.datapackages.transform.anonymization import is_masked
from cartage_core.errors import FatalRunError, Location
from cartage_core.records import Batch
from cartage_core.validation.stats import file_hash


def copies_among(resource: Resource, folder: Path) -> Iterator[str]:
    """A warning for each part that repeats another, as a file that was downloaded twice does."""
    sizes = [(folder / part).stat().st_size for part in resource.parts]
    firsts: dict[str, str] = {}
    for part, size in zip(resource.parts, sizes, strict=True):
        if sizes.count(size) > 1 and (first := firsts.setdefault(file_hash([folder / part]), part)) != part:
            yield f"{part} has the very content of {first}, so the output has those rows twice."


class EarlierOutputGuard:
    """The refusal of a part that is anonymized already, beside one that is not.

    Tokens of tokens would match no others. To copy them would be to trust that no clear value looks like a token.
    """

    def __init__(self, resource: Resource) -> None:
        fields = resource.table_schema.published_fields if resource.table_schema and resource.extrapaths else ()
        self._fields = [field for field in fields if field.anonymize]
        self._verdicts: dict[str, dict[str | None, bool]] = defaultdict(dict)

    def see(self, batch: Batch) -> None:
        """Each part is judged by the first batch in which the field has a value."""
        for field in self._fields:
            verdicts = self._verdicts[field.name]
            if batch.origin.file not in verdicts and (verdict := _looks_anonymized(field, batch)) is not None:
                verdicts[batch.origin.file] = verdict
            if len(set(verdicts.values())) > 1:
                part = next(str(part) for part, is_anonymized in verdicts.items() if is_anonymized)
                problem = f"'{field.name}' is anonymized already, and would not match the other parts if it were again"
                hint = "Use the file that it was made from, or make it a resource of its own, without the rule."
                raise FatalRunError(problem, hint, location=Location(part), code="unreadable_file")


def _looks_anonymized(field: Field, batch: Batch) -> bool | None:
    assert field.anonymize
    cells = batch.frame[field.name]
    if (cells := cells.filter(cells.str.contains(r"[\d*]"))).is_empty():
        return False if (batch.frame[field.name] != "").any() else None
    if is_masked(field):
        return bool(cells.str.contains("*", literal=True).all()) if "*" in field.anonymize.method else False
    digits = 32 if field.anonymize.method == "aes_siv" else 16
    is_token = cells.str.contains(rf"^([^:]+:)?[0-9a-f]{{{digits}}}$") & cells.str.contains("[a-f]")
    return bool(is_token.any()) if field.anonymize.filter else 2 * is_token.sum() > len(cells)
