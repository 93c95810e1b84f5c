"""`sha256` and `aes_siv`: the same value always gives the same token."""

from __future__ import annotations

import hashlib
import re
import secrets
from collections.abc import Callable, Sequence

KEY_VARIABLE = "ANONYMIZE_SECRET_KEY"

Digest = Callable[[bytes, str], bytes]
"""Makes a token's bytes from a value and its context."""


def new_key() -> str:
    return secrets.token_hex(32)


class Token:
    """A digest in hex, with `LABEL:` in front where the value has as many digits as a label asks for."""

    def __init__(self, digest: Digest, size: int, labels: Sequence[tuple[str, int]]) -> None:
        self._digest = digest
        self._size = size
        self._bare = f"[0-9a-f]{{{2 * size}}}"
        self._labels = {digits: (f"{label}:", f"{re.escape(label)}:{self._bare}") for label, digits in labels}
        self.patterns = [f"{re.escape(label)}:{self._bare}" for label, _ in labels] or [self._bare]

    def conceal(self, value: str, context: str) -> tuple[str, str]:
        token = self._digest(value.encode(), context)[: self._size].hex()
        label = self._labels and self._labels.get(len(value) if value.isdigit() else sum(map(str.isdigit, value)))
        return (label[0] + token, label[1]) if label else (token, self._bare)


def sha256(labels: Sequence[tuple[str, int]]) -> Token:
    return Token(lambda value, _: hashlib.sha256(value).digest(), 8, labels)


def aes_siv(key: str, labels: Sequence[tuple[str, int]]) -> Token:
    """Only the synthetic IV is kept, so the token is a keyed hash that nobody can decrypt."""
    from cryptography.hazmat.primitives.ciphers.aead import AESSIV

    cipher = AESSIV(hashlib.sha512(key.encode()).digest())
    return Token(lambda value, context: cipher.encrypt(value, [context.encode()] if context else None), 16, labels)
