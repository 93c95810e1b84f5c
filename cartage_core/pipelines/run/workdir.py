"""dlt's working folder for one run."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cartage_core.dlt_support.archive import unpack_dlt_state
from cartage_core.pipelines.environment import LOCAL_FOLDER, Environment
from cartage_core.state.folder import StateFolder


@contextmanager
def dlt_folder(
    environment: Environment, folder: StateFolder, *, holds_lock: bool, restore: bool = True
) -> Iterator[Path]:
    """A real run works inside the project, where the next one clears away what a killed run left of its data."""
    if holds_lock:
        workdir = environment.project.root / LOCAL_FOLDER / "work" / folder.run_name / folder.env
        shutil.rmtree(workdir, ignore_errors=True)
        workdir.mkdir(parents=True, mode=0o700)
    else:
        workdir = Path(tempfile.mkdtemp(prefix="cartage-"))
    try:
        if restore:
            unpack_dlt_state(folder, workdir)
        yield workdir
    finally:
        shutil.rmtree(workdir, ignore_errors=True)
