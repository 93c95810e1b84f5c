"""The option `incremental` of a source that reads everything in each run."""

from __future__ import annotations

from pydantic import AfterValidator

from cartage_core.config.yaml.model import mistake


def not_incremental(source: str, narrowed_by: str) -> AfterValidator:
    """`source` is what the message calls it, and `narrowed_by` its option that chooses rows."""

    def check(incremental: bool) -> bool:
        if incremental:
            hint = f"Narrow it with '{narrowed_by}'. A destination with a 'key' skips what it has loaded."
            raise mistake(f"{source} reads everything in each run, and cannot be incremental", hint)
        return incremental

    return AfterValidator(check)
