"""Where state is kept: bytes under keys with forward slashes."""

from __future__ import annotations

from dataclasses import dataclass
from typing import IO, Protocol


class Store(Protocol):
    def url(self, key: str) -> str:
        """How messages name the key."""

    def get(self, key: str) -> bytes | None: ...

    def open(self, key: str) -> IO[bytes] | None: ...

    def put(self, key: str, data: bytes | IO[bytes]) -> None:
        """All or nothing."""

    def delete(self, key: str) -> None: ...

    def folders(self) -> list[str]:
        """The names at the top level."""


@dataclass(frozen=True)
class Version:
    """An object as it was read. `age` is in seconds, by the store's own clock if it has one."""

    data: bytes
    tag: str
    age: float | None


class RemoteStore(Store, Protocol):
    """A store that several machines share, where the file system's locks and appends are not to be had."""

    def read(self, key: str) -> Version | None: ...

    def swap(self, key: str, data: bytes, tag: str | None) -> str | None:
        """Write only if the object still has `tag`, or with None does not exist. Returns the new tag, else None."""

    def delete_all(self, keys: list[str]) -> None: ...
