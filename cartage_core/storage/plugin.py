"""A store on top of a plugin's `get`, `put` and `delete`."""

from __future__ import annotations

import hashlib
import io
from typing import IO, Any, cast

from cartage_core.contracts.storage import Store, StoreCapabilities, Version


class PluginStore(Store):
    """A plugin's state backend as a store.

    With no conditional write underneath, `swap` compares and then writes: it narrows a race, but cannot end it.
    """

    capabilities = StoreCapabilities()

    def __init__(self, backend: Any, name: str) -> None:
        self._backend = backend
        self._name = name

    def url(self, key: str) -> str:
        return f"{self._name}:{key}"

    def get(self, key: str) -> bytes | None:
        return cast(bytes | None, self._backend.get(key))

    def open(self, key: str) -> IO[bytes] | None:
        data = self.get(key)
        return None if data is None else io.BytesIO(data)

    def put(self, key: str, data: bytes | IO[bytes]) -> None:
        self._backend.put(key, data if isinstance(data, bytes) else data.read())

    def delete(self, key: str) -> None:
        if self.get(key) is not None:
            self._backend.delete(key)

    def read(self, key: str) -> Version | None:
        data = self.get(key)
        return None if data is None else Version(data, hashlib.sha256(data).hexdigest(), None)

    def swap(self, key: str, data: bytes, tag: str | None) -> str | None:
        found = self.read(key)
        if (found.tag if found else None) != tag:
            return None
        self.put(key, data)
        return hashlib.sha256(data).hexdigest()
