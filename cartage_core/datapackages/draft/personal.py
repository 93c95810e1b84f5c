"""Why a column looks personal, by its name or by its values. A reason never quotes a value."""

from __future__ import annotations

import importlib
import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache

import polars as pl

from cartage_core.datapackages.draft import vocabulary
from cartage_core.datapackages.draft.families import slug
from cartage_core.validation.fast_checks import CELL

_PATTERNS = {
    "e-mail addresses": r"[^\s@]@[\w-]+\.[\w.-]*\w\w",
    "phone numbers": (
        r"(?:^|[^\w+])\+[0-9]{1,3}(?:[ ()/-]*[0-9]){7,12}(?:$|[^0-9.,]|[.,](?:$|\D))"
        r"|\(0?[0-9]{2,4}\) ?[0-9][0-9 -]{5,10}[0-9]"
        r"|(?:^|[^\w./-])(?:[0-9]{3}[-. ][0-9]{3}[-. ][0-9]{4}|[0-9]{2} 9?[0-9]{4}-[0-9]{4}|0[0-9](?:[ .][0-9]{2}){4}"
        r"|0[1-9][0-9]{1,3}[ /-](?:[0-9]{6,8}|[0-9]{3,4} [0-9]{3,4}))(?:$|[^\w/-])"
    ),
    "names": r"\b(?:Mr|Mrs|Ms|Dr|Dra|Sr|Sra|Herrn?|Frau|Mme|Mlle)\.? \p{Lu}\p{Ll}",
    # So punctuated, a number of Brazil, the USA, Switzerland or Chile is known even with a wrong check digit.
    "tax numbers": (
        r"\b(?:[0-9]{3}\.[0-9]{3}\.[0-9]{3}-[0-9]{2}|[0-9]{2}\.[0-9]{3}\.[0-9]{3}/[0-9]{4}-[0-9]{2}"
        r"|[0-9]{3}-[0-9]{2}-[0-9]{4}|756\.[0-9]{4}\.[0-9]{4}\.[0-9]{2}|[0-9]{1,2}\.[0-9]{3}\.[0-9]{3}-[0-9kK])\b"
    ),
}
_SCHEMES = {
    "IBANs": "iban",
    "tax numbers": """
        ar.cuit at.vnr au.tfn be.nn bg.egn br.cnpj br.cpf ca.sin ch.ssn cl.rut cn.ric cz.rc de.idnr ee.ik es.dni es.nie
        eu.vat fi.hetu fr.nif fr.nir gb.nhs gb.utr gr.amka hr.oib ie.pps in_.aadhaar in_.pan it.codicefiscale jp.in_
        kr.rrn mx.curp mx.rfc nl.bsn no.fodselsnummer pl.nip pl.pesel pt.nif ro.cnp ru.inn se.personnummer tr.tckimlik
        za.idnr""",
}
"""Modules of python-stdnum, which knows each number's check digits."""

_WORD = r"[A-Za-z0-9][A-Za-z0-9./-]{6,32}[A-Za-z0-9]"
_SPACED = r"\b[A-Z]{2}[0-9]{2}(?: [A-Z0-9]{4}){2,7}(?: [A-Z0-9]{1,3}\b)?|\b[0-9]{1,6}(?: [0-9]{2,6}){1,6}\b"
_AMOUNT_OR_DATE = (
    r"^(?:[0-9]{1,8}|[0-9]+\.[0-9]+|[0-9]{1,3}(?:\.[0-9]{3})+"
    r"|[0-9]{1,4}[./-][0-9]{1,2}[./-][0-9]{2,4}(?:T.*)?)$"
)
_SAMPLE, _BEYOND_CHANCE = 48, 15
"""One number in ten passes a check digit by chance, which makes about 5 of a sample."""

_CAPITALISED = r"\p{Lu}[\p{L}'’.-]*"
NAME_SHAPE = rf"^{_CAPITALISED},?(?: (?:\p{{Ll}}{{1,3}} ){{0,2}}{_CAPITALISED}){{1,5}}$"
"""Two or more capitalised words, as in `Ana de Lima` or `LIMA, ANA`."""


def words_of(label: str) -> set[str]:
    return set(slug(label).split("_"))


def is_personal_label(label: str) -> bool:
    words = words_of(label)
    words |= {word.rstrip("0123456789") for word in words}
    if words & vocabulary.PERSONAL or vocabulary.PERSONAL_PARTS.search(slug(label)):
        return True
    return bool(words & vocabulary.PEOPLE) and not words & vocabulary.THINGS


def personal_values(cells: pl.Series) -> set[str]:
    """What `cells` hold of the things that cannot be mistaken. One such value among any others is enough."""
    distinct = cells.unique(maintain_order=True).to_frame("cell")
    found = {kind for kind, pattern in _PATTERNS.items() if distinct.select(CELL.str.contains(pattern).any()).item()}
    found.update(_checked_numbers(distinct))
    pairs = _extracted(distinct, rf"{_CAPITALISED},?(?: (?:d[aeo]s? |van |von )?{_CAPITALISED})+")
    firsts = pairs.select(CELL.str.extract(r"^(?:[^ ]+, )?(\p{L}+)")).to_series()
    return found | {"names"} if _given_names(firsts).any() else found


def mostly_names(label: str, cells: pl.Series) -> bool:
    """Places and products are spelt like people, so this asks for most values, and a label that names no thing."""
    distinct = cells.filter(cells != "").unique()
    if distinct.is_empty() or words_of(label) & vocabulary.THINGS:
        return False
    first_words = distinct.str.extract(r"^(\p{L}+)(?: [\p{L} .'’-]+)?$").fill_null("")
    return 2 * (distinct.str.contains(NAME_SHAPE) | _given_names(first_words)).sum() >= len(distinct)


def _given_names(texts: pl.Series) -> pl.Series:
    bare = texts.str.normalize("NFKD").str.replace_all(r"\p{M}", "").str.to_lowercase()
    return bare.is_in(list(vocabulary.GIVEN_NAMES))


def _extracted(cells: pl.DataFrame, pattern: str) -> pl.DataFrame:
    found = cells.filter(CELL.str.contains(pattern)).select(CELL.str.extract_all(pattern))
    return found.select(CELL.explode().drop_nulls().unique(maintain_order=True))


def _checked_numbers(cells: pl.DataFrame) -> Iterator[str]:
    """Numbers are judged among those of their own shape, so a single one stands out in a column of other things."""
    numbers = pl.concat([_extracted(cells, _WORD), _extracted(cells, _SPACED)])
    numbers = numbers.filter(CELL.str.count_matches("[0-9]") >= 4, ~CELL.str.contains(_AMOUNT_OR_DATE))
    shape = CELL.str.replace_all(r"\B[A-Za-z]\B|[0-9]", "9").str.replace_all("[A-Za-z]", "A")
    groups = dict(numbers.group_by(shape.alias("shape")).agg(CELL).iter_rows())
    lengths = set(cells.filter(CELL.str.contains("^[0-9]+$")).select(CELL.str.len_bytes().unique()).to_series())
    for form, members in groups.items():
        # The largest few in a column of counts are no numbers of their own kind.
        if form.isdigit() and len(members) < 6 and {len(form) - 1, len(form) - 2} <= lengths:
            continue
        for sample in _samples(members):
            yield from (kind for kind, is_valid in _checks() if _pass(sample, is_valid))


def _samples(numbers: list[str]) -> list[list[str]]:
    """All of a few. Of many, some from all over, and the last ones."""
    if len(numbers) <= _SAMPLE:
        return [numbers]
    return [numbers[:: math.ceil(len(numbers) / _SAMPLE)], numbers[-_SAMPLE // 2 :]]


def _pass(sample: Sequence[str], is_valid: Callable[[str], bool]) -> bool:
    passed = sum(1 for number in sample if is_valid(number))
    return 2 * passed >= len(sample) or passed >= _BEYOND_CHANCE


@cache
def _checks() -> list[tuple[str, Callable[[str], bool]]]:
    from stdnum import luhn

    def is_card(number: str) -> bool:
        digits = number.replace(" ", "").replace("-", "")
        return len(digits) in (15, 16) and digits[0] in "23456" and luhn.is_valid(digits)

    modules = [(kind, f"stdnum.{name}") for kind, names in _SCHEMES.items() for name in names.split()]
    return [*((kind, importlib.import_module(name).is_valid) for kind, name in modules), ("card numbers", is_card)]
