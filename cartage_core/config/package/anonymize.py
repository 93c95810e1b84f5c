"""The `anonymize` block of a field, and the guard against one that would be overlooked."""

from __future__ import annotations

import difflib
import re
from collections.abc import Hashable
from typing import Any

from pydantic import Field, field_validator

from cartage_core.config.yaml.model import Model, Text, mistake
from cartage_core.errors import suggest

_TOKENS = ("sha256", "aes_siv")
_LABEL = re.compile(r"([^:|]+):\s*(\d+)\s*")
_STEM = re.compile(r"an+on+[iy]m", re.IGNORECASE)


class Anonymize(Model):
    """The rule by which one field is anonymized."""

    method: Text = Field(description="sha256, aes_siv, or a mask in square brackets such as '[###-***]'.")
    context: Text | None = Field(None, description="A field whose value makes aes_siv tokens differ.")
    annotation: Text | None = Field(None, description="LABEL:n, joined by |. Labels tokens of values with n digits.")
    filter: Text | None = Field(None, description="A condition; only rows that meet it are anonymized.")

    @field_validator("method", mode="before")
    @classmethod
    def _quoted(cls, method: Any) -> Any:
        if isinstance(method, list):
            raise mistake("YAML reads this mask as a list", "Put quotes around it: method: '[###-***]'.")
        return method

    @field_validator("method")
    @classmethod
    def _known_method(cls, method: str) -> str:
        if method not in _TOKENS and not re.fullmatch(r"\[.+\]", method, re.DOTALL):
            hint = f"{suggest(method, _TOKENS)} A mask goes in square brackets: '[###-***]'."
            raise mistake(f"unknown anonymization method '{method}'", hint)
        return method

    @field_validator("context", "annotation", mode="before")
    @classmethod
    def _empty_is_absent(cls, text: Any) -> Any:
        return None if text == "" else text

    @field_validator("annotation")
    @classmethod
    def _labels_and_counts(cls, annotation: str | None) -> str | None:
        if annotation is not None and not all(map(_LABEL.fullmatch, annotation.split("|"))):
            raise mistake(f"'{annotation}' is not of the form LABEL:digits", "For example: CPF:11|CNPJ:14")
        return annotation


def refuse_stray_anonymize(data: Any, *keys: Hashable, on_field: bool = False) -> None:
    """Raise if unknown keys hide a misspelt or misplaced `anonymize`: ignoring it would publish clear values."""
    entries = data.items() if isinstance(data, dict) else enumerate(data) if isinstance(data, list) else ()
    for key, value in entries:
        close = difflib.get_close_matches(str(key).lower(), ["anonymize"], cutoff=0.8)
        is_block = (close or _STEM.match(str(key))) and isinstance(value, dict | list)
        is_order = str(key).lower() in ("anonymize", "anonymise") and value
        if is_block or is_order or (on_field and (close or (key == "method" and value in _TOKENS))):
            hint = "Write 'anonymize:' directly on the field, or directly under its 'custom:'."
            raise mistake(f"'{key}' here would anonymize nothing", hint, *keys, key)
        refuse_stray_anonymize(value, *keys, key, on_field=on_field and key == "custom")
