"""Keys that are compared despite differences in spelling, where the YAML says `ignore`."""

from __future__ import annotations

from collections.abc import Collection

import polars as pl

from cartage_core.config.project.steps import Difference


def ignoring(text: pl.Expr, differences: Collection[Difference]) -> pl.Expr:
    """The text in a form that is equal for all of its spellings. `000` is `0`, and so differs from an empty cell."""
    if "spaces" in differences:
        text = text.str.replace_all(r"\s+", "")
    if "leading_zeros" in differences:
        text = text.str.replace(r"^0+(.)", "${1}")
    if "case" in differences:
        text = text.str.to_uppercase()  # unlike lower case, this makes Straße and STRASSE alike
    return text
