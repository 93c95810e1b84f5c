"""The table files in a folder, and which of them are months of one export."""

from __future__ import annotations

import glob
import re
import unicodedata
from collections.abc import Collection, Sequence
from pathlib import Path, PurePosixPath

from cartage_core.config.package.globs import matching_files
from cartage_core.tables.file import split_name, split_suffix
from cartage_core.tables.formats import find_format

_MONTHS = (
    "jan(?:uary|uar|eiro|vier)?|feb(?:ruary|ruar|rero)?|f[eé]v(?:ereiro|rier)?|mar(?:ch|[cç]o|zo|s)?|m(?:ä|ae)rz"
    "|apr(?:il)?|a[bv]r(?:il)?|ma[iy]o?|jun(?:e|i|ho|io)?|jul(?:y|i|ho|io)?|juin|juillet"
    "|aug(?:ust)?|ago(?:sto)?|ao[uû]t|sep(?:t|tember|tiembre|tembre)?|set(?:embro)?|o[ck]t(?:ober|ubre|obre)?|out(?:ubro)?"
    "|nov(?:ember|embro|iembre|embre)?|d[eé][cz](?:ember|embro|embre)?|enero|diciembre"
)
_PIECE = rf"(?:[0-9]+|(?<![^\W\d_])(?:{_MONTHS})(?![^\W\d_]))"
_PERIOD = re.compile(rf"{_PIECE}(?:[-_. (]*{_PIECE}\)?)*", re.IGNORECASE)
"""What changes in a name from one export to the next."""

_NOTES = re.compile(r"read[-_ ]?me|licen[cs]e|leia[-_ ]?me", re.IGNORECASE)


def is_table_file(path: str) -> bool:
    """By its name. Whatever else lies in the folder is never published by a draft."""
    extension, compression = split_name(path)
    known = find_format(extension or ("csv" if compression else None))
    is_note = _NOTES.match(PurePosixPath(path).name)
    return bool(known and known.reader and known.always_table and (extension or compression) and not is_note)


def family_of(path: str, raw: str) -> str:
    """What the names of one export have in common. `raw` is the folder, with a slash at its end or empty."""
    stem, suffix = split_suffix(path.removeprefix(raw))
    return f"{_PERIOD.sub('*', stem)}{suffix}".casefold()


def path_for(files: Sequence[str], raw: str, folder: Path) -> list[str]:
    """A glob that will match next month's file too, if one matches just these. Otherwise the files themselves."""
    stem, suffix = split_suffix(files[0].removeprefix(raw))
    periods = [_PERIOD.findall(split_suffix(file.removeprefix(raw))[0]) for file in files]
    if len(files) == 1 and not any(re.search(r"[0-9]{4}|[^\W\d_]|^0[0-9]", period) for period in periods[0]):
        return list(files)
    wildcards = ["[0-9]*" if all(one[0].isdigit() for one in spelt) else "*" for spelt in zip(*periods, strict=True)]
    pieces = zip(map(glob.escape, _PERIOD.split(stem)), [*wildcards, suffix], strict=True)
    pattern = glob.escape(raw) + "".join(fixed + varying for fixed, varying in pieces)
    return [pattern] if set(matching_files(pattern, folder)) == set(files) else list(files)


def resource_name(paths: Sequence[str], files: Sequence[str], raw: str, taken: Collection[str]) -> str:
    """`paths` is what `path_for` gave for `files`."""
    stem = split_suffix(files[0].removeprefix(raw))[0]
    stem = stem if list(paths) == [files[0]] else _PERIOD.sub(" ", stem)
    return unique(_ascii_slug(stem) or _ascii_slug(raw) or "table", taken)


def package_name(folder: Path) -> str:
    return _ascii_slug(folder.name) or "package"


def slug(text: str) -> str:
    """In lower case, without accents on Latin letters, and with `_` between words."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)
    bare = re.sub(r"(?<=[A-Za-z])[\u0300-\u036f]+", "", unicodedata.normalize("NFKD", spaced))
    return "_".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFC", bare).casefold()))


def unique(name: str, taken: Collection[str]) -> str:
    candidates = (name, *(f"{name}_{number}" for number in range(2, len(taken) + 2)))
    return next(candidate for candidate in candidates if candidate not in taken)


def _ascii_slug(text: str) -> str:
    """The standard allows no other letters in the name of a package or a resource."""
    return "_".join(re.findall(r"[a-z0-9]+", slug(text)))
