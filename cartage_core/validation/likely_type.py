"""The type and format that a column's cells suggest, and whether they could be read in another way.

`dpetl init`, `cartage profile` and `cartage new` all propose types by this.
"""

from __future__ import annotations

import string
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

import polars as pl

from cartage_core.validation.fast_checks import CELL
from cartage_core.validation.inference import CODE, fits
from cartage_core.validation.signs import with_minus_in_front

FieldType = dict[str, str]
"""The keys of a Table Schema field that say how its cells are read."""

TEXT: FieldType = {"type": "string"}
NUMBERS, MOMENTS = ("integer", "number"), ("date", "datetime", "time")

_DAYS = ("%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%Y/%m/%d")
_MARKS = ((".", ","), (",", "."), (",", " "), (",", "\N{NO-BREAK SPACE}"), (".", "'"))
COMPACT_DAY, _INTEGER, _NUMBER = {"type": "date", "format": "%Y%m%d"}, {"type": "integer"}, {"type": "number"}
_BOOLEAN = {"type": "boolean"}
_TYPES: tuple[FieldType, ...] = (
    COMPACT_DAY,
    _INTEGER,
    _NUMBER,
    *({"type": "number", "decimalChar": decimal, "groupChar": group} for decimal, group in _MARKS),
    _BOOLEAN,
    {"type": "date"},
    *({"type": "date", "format": day} for day in _DAYS),
    {"type": "datetime"},
    *({"type": "datetime", "format": f"{day} %H:%M:%S"} for day in ("%Y-%m-%d", *_DAYS)),
    {"type": "time"},
)
"""Of those that fit equally, the first is taken. A decimal comma comes with a group mark, for next month's sums."""

_WITH_COMMA = {"type": "number", "decimalChar": ",", "groupChar": "."}
_BESIDE_TYPED_CELLS = (
    (_WITH_COMMA, _NUMBER),
    ({"type": "date", "format": "%d.%m.%Y"}, {"type": "date"}),
)
"""Text that may stand among a workbook's number or date cells, each with the type that those arrive in.

Not dates with slashes: where Excel has made dates of some of them, it has often swapped the day and the month.
"""

_IS_CODE = 1 << len(_TYPES)
_LIKE_A_BOOLEAN = "^(?:[01]|[Aa]{4,5})$"
_OF_ANOTHER_CENTURY = r"^\s*(?:1[0-8]|2[1-9]|[03-9][0-9])[0-9]{6}\s*$"
_TO_PATTERN = bytes.maketrans(f"{string.ascii_letters}23456789".encode(), b"a" * 26 + b"A" * 26 + b"1" * 8)


@dataclass(frozen=True)
class LikelyType:
    """The type that a column most likely has.

    `misfits` is the number of cells that lack it. `rivals` would read some of its cells as other values.
    """

    type: FieldType
    misfits: int = 0
    rivals: tuple[FieldType, ...] = ()
    typed_cells: int = 0  # a workbook's number or date cells, among text that has the type

    @property
    def doubt(self) -> str:
        if not self.rivals:
            return ""
        if self.type["type"] == "number":
            return "numbers whose mark may be a decimalChar or a groupChar"
        return "dates whose format may have the day or the month first"


class Patterns:
    """Distinct cells and how often each occurs, by their pattern: that of `Ab-2045` is `Aa-1011`.

    Most questions about a cell can be put to its pattern, and a million amounts have few of those.
    """

    def __init__(self, cells: pl.Series, times: pl.Series) -> None:
        self._cells = pl.DataFrame({"cell": cells, "pattern": _patterns_of(cells), "times": times.cast(pl.Int64)})
        self.counts = self._cells.group_by("pattern").agg(pl.col("times").sum())

    def cells_like(self, patterns: pl.Series) -> pl.DataFrame:
        """The `cell`, `pattern` and `times` of those that have one of them."""
        return self._cells.filter(pl.col("pattern").is_in(patterns.implode()) if len(patterns) else False)


@dataclass
class TypeEvidence:
    """How many cells fit each set of types, which has a bit for each. It holds no cell."""

    counts: Counter[int] = field(default_factory=Counter)

    def add(self, patterns: Patterns, *, parse: bool = False) -> None:
        """Empty cells say nothing. With `parse`, cells are read as by `trim` and a `schema` step, which take more."""
        written = pl.col("pattern").str.strip_chars() if parse else pl.col("pattern")
        kinds = patterns.counts.with_columns(cell=written).filter(CELL != "")
        numbers = _marks(with_minus_in_front(kinds["cell"]) if parse else kinds["cell"], _of_kind(NUMBERS))
        is_code = kinds["cell"].str.contains(CODE) & (numbers > 0)
        kinds = kinds.with_columns(marks=numbers + is_code.cast(pl.Int64) * _IS_CODE)
        self._count_in(kinds["marks"], kinds["times"])

        # A date or a boolean hangs on the cell itself. 11.11.1111 is a day in each format that has its pattern.
        full = _with_two_digits(kinds["cell"]) if parse else kinds["cell"]
        moments = _marks(full.str.replace_all("0", "1", literal=True), _of_kind(MOMENTS))
        possible = [one for one in _of_kind(MOMENTS) if (moments & _bit(one) > 0).any()]
        unsure = kinds.filter((moments > 0) | kinds["cell"].str.contains(_LIKE_A_BOOLEAN))
        found = patterns.cells_like(unsure["pattern"]).filter(~CELL.str.contains(_OF_ANOTHER_CENTURY))
        if not found.is_empty():
            cells = found["cell"].str.strip_chars() if parse else found["cell"]
            if (full != kinds["cell"]).filter(moments > 0).any():
                cells = _with_two_digits(cells)
            before = found["pattern"].replace_strict(unsure["pattern"], unsure["marks"])
            self._count_in(before, -found["times"])
            self._count_in(before + _marks(cells, [_BOOLEAN, *possible]), found["times"])

    def pass_over(self, cells: int) -> None:
        """So many of the cells that have no type turn out to stand for an empty one."""
        self.counts[0] -= cells

    def __add__(self, other: TypeEvidence) -> TypeEvidence:
        return TypeEvidence(self.counts + other.counts)

    def likely(
        self, *, has_number_cells: bool, may_mix: bool = False, share: float = 1, among: Collection[str] = ()
    ) -> LikelyType:
        """The type that fits most cells, if it fits this `share` of them. `among` are the kinds of type to consider.

        Number cells come with a decimal point in every locale. With `may_mix`, they and date cells may stand among
        text. One leading zero makes a column one of codes, unless only some kinds are asked for.
        """
        kinds = set(among or (one["type"] for one in _TYPES))
        if not among and any(fitting & _IS_CODE for fitting in +self.counts):
            kinds -= set(NUMBERS)
        best = max(_of_kind(kinds), key=self._count)
        count, total = self._count(best), self.counts.total()
        if may_mix:
            for text, typed in _BESIDE_TYPED_CELLS:
                typed_cells = self._count(typed, but_not=text)
                both = self._count(text) + typed_cells
                if text["type"] in kinds and both > count and both >= share * total and typed_cells:
                    return LikelyType(text, total - both, typed_cells=typed_cells)
        if not count or count < share * total:
            return LikelyType(TEXT)
        others = [one for one in _of_kind([best["type"]]) if _meaning(one) != _meaning(best)]
        if best == _NUMBER and has_number_cells:  # only a cell with the other mark shows that some are text
            others = [one for one in others if self._count(one, but_not=best)]
        rivals = {_meaning(one): one for one in reversed(others) if self._is_rival(one, best)}
        if may_mix and best.get("groupChar") == "," and self._has_only_unsure_commas(best):
            rivals[_meaning(_WITH_COMMA)] = _WITH_COMMA
        return LikelyType(best, total - count, tuple(rivals.values()))

    def _has_only_unsure_commas(self, grouped: FieldType) -> bool:
        """Beside the text 1,250, a 2.5 settles nothing: it may be a number cell. It takes a 1,250.5 to do that."""
        return self._count(grouped, but_not=_NUMBER) == self._count(grouped, _WITH_COMMA, but_not=_NUMBER)

    def _is_rival(self, other: FieldType, best: FieldType) -> bool:
        """It reads a cell as another value, and the cells do not all speak against it."""
        is_ruled_out = self._count(best, but_not=other) and not self._count(other, but_not=best)
        return not is_ruled_out and bool(self._count(best, other, but_not=_INTEGER))

    def _count(self, *types: FieldType, but_not: FieldType | None = None) -> int:
        wanted, unwanted = sum(map(_bit, types)), _bit(but_not) if but_not else 0
        return sum(count for fitting, count in self.counts.items() if fitting & (wanted | unwanted) == wanted)

    def _count_in(self, marks: pl.Series, times: pl.Series) -> None:
        self.counts.update(dict(pl.DataFrame({"marks": marks, "times": times}).group_by("marks").sum().iter_rows()))


def _patterns_of(cells: pl.Series) -> pl.Series:
    """Translating all cells as one text is many times quicker than any replacing in Polars. Other scripts stay."""
    if cells.is_empty():
        return cells
    text = cells.str.join("\0").cast(pl.Binary).item()
    if text.count(b"\0") >= len(cells):
        return _patterns_of(cells.str.replace_all("\0", "?", literal=True))
    return pl.Series([text.translate(_TO_PATTERN).decode()]).str.split("\0")[0]  # type: ignore[no-any-return]


def _with_two_digits(cells: pl.Series) -> pl.Series:
    """1/2/2026 as 01/02/2026."""
    for one_digit in (r"^()([0-9][./:-])", *[r"([./ -])([0-9](?:[./: -]|$))"] * 2):
        cells = cells.str.replace_all(one_digit, "${1}0${2}")
    return cells


def _of_kind(kinds: Collection[str]) -> list[FieldType]:
    return [one for one in _TYPES if one["type"] in kinds]


def _bit(field_type: FieldType) -> int:
    return 1 << _TYPES.index(field_type)


def _meaning(field_type: FieldType) -> str:
    return field_type.get("decimalChar", ".") + field_type.get("format", "")


def _marks(cells: pl.Series, types: Iterable[FieldType]) -> pl.Series:
    """For each cell, the bits of the types that it has."""
    bits = (fits(**one).cast(pl.Int64) * _bit(one) for one in types)
    return cells.to_frame("cell").select(pl.sum_horizontal(bits)).to_series()
