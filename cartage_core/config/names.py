"""Free text, such as the name of a data package, as a name that orchestrators accept."""

from __future__ import annotations

import hashlib
import keyword
import re
import unicodedata

_RESERVED_BY_DAGSTER = {
    "arg_dict", "bool", "conf", "config", "context", "dict", "float", "input",
    "input_arg_dict", "int", "meta", "output", "output_arg_dict", "str", "type",
}  # fmt: skip


def identifier(text: str) -> str:
    """ASCII letters, digits and `_`. Accents are dropped; other scripts leave a hash, so that names stay apart."""
    letters = "".join(char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char))
    name = re.sub(r"[^A-Za-z0-9_]+", " ", letters).strip().replace(" ", "_")
    if name and all(char.isascii() for char in letters if char.isalnum()):
        return name
    return f"{name}_{hashlib.sha256(text.encode()).hexdigest()[:8]}".lstrip("_")


def dagster_name(text: str) -> str:
    """For an op, job, group, input or output."""
    name = identifier(text)
    return f"{name}_" if name in _RESERVED_BY_DAGSTER or keyword.iskeyword(name) else name
