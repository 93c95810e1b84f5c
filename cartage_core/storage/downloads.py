"""Where a remote file lies while it is read."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


@contextmanager
def nameless_file() -> Iterator[tuple[IO[bytes], Path]]:
    """For a download. Where the system offers a path to a file without a name, a killed run leaves no copy behind."""
    descriptors = Path("/proc/self/fd")
    with tempfile.TemporaryFile() if descriptors.is_dir() else tempfile.NamedTemporaryFile() as copy:
        yield copy, descriptors / str(copy.fileno()) if descriptors.is_dir() else Path(copy.name)
