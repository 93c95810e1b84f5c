"""The demo, in `.demo/`. Dagster loads `defs` from here, and `python -m cartage_dagster.demo` materializes it."""

import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import dagster as dg

from cartage_core.starter import create_project
from cartage_dagster.build import build_definitions
from cartage_dagster.deployment import working_directory

_SHOWN = ("read", "filtered", "skipped", "ok", "rejected")


def _demo_project(folder: Path) -> Path:
    """Several of Dagster's processes may load this module at once, so the copy appears whole or not at all."""
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=f"{folder.name}-") as scratch:
            create_project(Path(scratch, "demo"))
            with suppress(OSError):
                Path(scratch, "demo").rename(folder)
    return folder


defs = build_definitions(_demo_project(working_directory() / ".demo"))


def main() -> int:
    quiet = {"loggers": {"console": {"config": {"log_level": "ERROR"}}}}
    result = defs.resolve_implicit_global_asset_job_def().execute_in_process(quiet, raise_on_error=False)
    lines = ["The demo project is in .demo/ (delete it to start over). These assets were materialized:", ""]
    for event in result.get_asset_materialization_events():
        lines.append(_line(event.step_materialization_data.materialization))
    for check in (check for check in result.get_asset_check_evaluations() if not check.passed):
        lines += ["", f"{check.severity.value}: {check.asset_key.to_user_string()}: {check.description}"]
    dagster = os.path.relpath(Path(sys.executable).with_name("dagster"))
    lines += ["", f"To see the graph, run '{dagster} dev' and open http://127.0.0.1:3000"]
    sys.stdout.write("\n".join(lines) + "\n")
    return 0 if result.success else 1


def _line(made: dg.AssetMaterialization) -> str:
    values = {name: value.value for name, value in made.metadata.items()}
    counts = ", ".join(f"{name} {values[name]}" for name in _SHOWN if name in values)
    rows = f"{values.get('dagster/row_count', 0)} rows"
    return f"  {made.asset_key.to_user_string():<36} {counts or rows}"


if __name__ == "__main__":
    sys.exit(main())
