"""What a state store is."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import IO


@dataclass(frozen=True, kw_only=True)
class StoreCapabilities:
    """What a store can do."""

    local: bool = False  # keys are files on this machine, with their locks and appends
    conditional_writes: bool = False  # of two `swap`s from one version, only one succeeds
    lists_folders: bool = False


@dataclass(frozen=True)
class Version:
    """An object as it was read. `age` is in seconds, by the store's own clock if it has one."""

    data: bytes
    tag: str
    age: float | None


class Store:
    """Where state is kept: bytes under keys with forward slashes."""

    capabilities: StoreCapabilities

    def url(self, key: str) -> str:
        """How messages name the key."""
        raise NotImplementedError

    def fit_to_lease(self, seconds: float) -> None:
        """Before its first use: give up on a request in time to renew a lease of this length."""

    def prove(self) -> str | None:
        """Try what the lock relies on, and say what held. Raises FatalRunError if it does not."""
        return None

    def get(self, key: str) -> bytes | None:
        raise NotImplementedError

    def open(self, key: str) -> IO[bytes] | None:
        raise NotImplementedError

    def put(self, key: str, data: bytes | IO[bytes]) -> None:
        """All or nothing."""
        raise NotImplementedError

    def delete(self, key: str) -> None:
        raise NotImplementedError

    def delete_all(self, keys: list[str]) -> None:
        for key in keys:
            self.delete(key)

    def folders(self) -> list[str]:
        """With `lists_folders`: the names at the top level."""
        return []

    def keys(self, folder: str) -> list[str]:
        """With `lists_folders`: all the keys in a folder, at any depth. Its name ends in a slash."""
        return []

    def path(self, key: str) -> Path:
        """Of a local store."""
        raise NotImplementedError

    def read(self, key: str) -> Version | None:
        """Of a store that is not local."""
        raise NotImplementedError

    def swap(self, key: str, data: bytes, tag: str | None) -> str | None:
        """Of a store that is not local: write only if the object still has `tag`, or with None does not exist.

        Returns the new tag, else None.
        """
        raise NotImplementedError
