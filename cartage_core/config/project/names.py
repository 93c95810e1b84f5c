"""Names that users give, in a form that folders, tasks and assets can have."""

from __future__ import annotations

import hashlib
import re
import unicodedata


def identifier(text: str) -> str:
    """ASCII letters, digits and `_`. Accents are dropped; other scripts leave a hash, so that names stay apart."""
    letters = "".join(char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char))
    name = re.sub(r"[^A-Za-z0-9_]+", " ", letters).strip().replace(" ", "_")
    if name and all(char.isascii() for char in letters if char.isalnum()):
        return name
    return f"{name}_{hashlib.sha256(text.encode()).hexdigest()[:8]}".lstrip("_")
