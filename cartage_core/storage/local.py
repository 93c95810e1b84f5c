"""A store in a folder."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import IO

from cartage_core.contracts.storage import Store, StoreCapabilities
from cartage_core.storage.atomic import Replacement


class LocalStore(Store):
    """Each key is a file under `base`."""

    capabilities = StoreCapabilities(local=True, lists_folders=True)

    def __init__(self, base: Path) -> None:
        self.base = base

    def path(self, key: str) -> Path:
        return self.base / key

    def url(self, key: str) -> str:
        return str(self.base / key)

    def get(self, key: str) -> bytes | None:
        path = self.base / key
        return path.read_bytes() if path.exists() else None

    def open(self, key: str) -> IO[bytes] | None:
        path = self.base / key
        return path.open("rb") if path.exists() else None

    def put(self, key: str, data: bytes | IO[bytes]) -> None:
        with Replacement(self.base / key) as file:
            if isinstance(data, bytes):
                file.write(data)
            else:
                shutil.copyfileobj(data, file)

    def delete(self, key: str) -> None:
        (self.base / key).unlink(missing_ok=True)

    def keys(self, folder: str) -> list[str]:
        found = (path for path in (self.base / folder).rglob("*") if path.is_file())
        return sorted(path.relative_to(self.base).as_posix() for path in found)

    def folders(self) -> list[str]:
        return sorted(path.name for path in self.base.glob("*") if path.is_dir())
