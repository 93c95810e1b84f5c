"""Sets of keys, at 16 bytes a key however long it is."""

from __future__ import annotations

from collections.abc import Sequence

import polars as pl

from cartage_core.config.package.table_schema import Field

_LONGEST_RUN = 2_000_000
"""Merging needs room for a second copy, so long runs stay apart."""


class KeySet:
    """A set of keys. Holds fingerprints in a few sorted runs, which a sorted batch searches quickly."""

    def __init__(self) -> None:
        self._runs: list[pl.Series] = []

    def add(self, keys: pl.Series) -> pl.Series:
        """Return the positions of the keys that had been added before, or that come earlier in `keys`."""
        ordered = keys.drop_nulls().sort()
        known = self._holds(ordered)
        fresh = ordered.filter(~known & ordered.ne_missing(ordered.shift()))
        self._keep(fresh)
        if len(fresh) == len(ordered):
            return pl.Series(dtype=pl.UInt32)
        return (keys.is_not_null() & (~keys.is_first_distinct() | _among(keys, ordered.filter(known)))).arg_true()

    def lacks(self, keys: pl.Series) -> pl.Series:
        """The positions of the keys that are not in the set."""
        ordered = keys.drop_nulls().unique().sort()
        return _among(keys, ordered.filter(~self._holds(ordered))).arg_true()

    def _holds(self, ordered: pl.Series) -> pl.Series:
        held = pl.repeat(False, len(ordered), eager=True)
        for run in self._runs:
            if len(ordered) and run[0] <= ordered[-1] and ordered[0] <= run[-1]:
                held |= _among(ordered, run)
        return held

    def _keep(self, run: pl.Series) -> None:
        while self._runs and len(self._runs[-1]) < min(2 * len(run), _LONGEST_RUN - len(run)):
            run = pl.concat([self._runs.pop(), run]).sort()
        if len(run):
            self._runs.append(run)


def fingerprints(fields: Sequence[Field], spellings: Sequence[pl.Series]) -> pl.Series:
    """128 bits for each row, equal where the typed values are. Null where every part of the key is missing."""
    frame = pl.DataFrame({str(at): column for at, column in enumerate(spellings)})
    parts = [_trimmed(pl.nth(at)) if field.type == "number" else pl.nth(at) for at, field in enumerate(fields)]
    sized = [pl.format("{}:{}", part.str.len_bytes(), part).fill_null("-") for part in parts]
    key = pl.when(pl.any_horizontal(pl.all().is_not_null())).then(parts[0] if len(parts) == 1 else pl.concat_str(sized))
    keys = frame.select(key).to_series()
    # A whole number stands for itself. Ids mostly rise, and then a batch needs no sorting and no search.
    numbers = keys.cast(pl.UInt64, strict=False)
    if [field.type for field in fields] != ["integer"] and numbers.count():
        numbers = numbers.set(numbers.cast(pl.String).ne_missing(keys), None)  # `007` is not `7`
    numbers = numbers.cast(pl.UInt128)
    return numbers if numbers.count() == keys.count() else numbers.fill_null(_hashed(keys))


def _hashed(keys: pl.Series) -> pl.Series:
    high, low = (pl.first().hash(seed).cast(pl.UInt128) for seed in (1, 2))
    fingerprint = pl.when(pl.first().is_not_null()).then(high * pl.lit(2**64, pl.UInt128) + low)
    return keys.to_frame().select(fingerprint).to_series()


def _trimmed(number: pl.Expr) -> pl.Expr:
    """`+01.50` is `1.5`."""
    signed = number.str.replace(r"^\+?(-?)0*([0-9])", "${1}${2}").str.replace(r"\.0*$|(\.[0-9]*[1-9])0+$", "${1}")
    return signed.replace("-0", "0")


def _among(keys: pl.Series, ordered: pl.Series) -> pl.Series:
    if ordered.is_empty() or keys.is_empty():
        return pl.repeat(False, len(keys), eager=True)
    return (ordered.gather(ordered.search_sorted(keys).clip(upper_bound=len(ordered) - 1)) == keys).fill_null(False)
