"""dlt's working folder for one run."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cartage_core.pipelines.site import LOCAL_FOLDER, Site
from cartage_core.state.dlt_archive import unpack_dlt_state
from cartage_core.state.place import Place


@contextmanager
def dlt_folder(site: Site, place: Place, *, holds_lock: bool, restore: bool = True) -> Iterator[Path]:
    """A real run works inside the project, where the next one clears away what a killed run left of its data."""
    if holds_lock:
        folder = site.project.root / LOCAL_FOLDER / "work" / place.run_name / place.env
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True, mode=0o700)
    else:
        folder = Path(tempfile.mkdtemp(prefix="cartage-"))
    try:
        if restore:
            unpack_dlt_state(place, folder)
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
