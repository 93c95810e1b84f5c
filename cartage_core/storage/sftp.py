"""Logging in to an SFTP server, and only to one whose host key is known."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import paramiko
from fsspec.implementations.sftp import SFTPFileSystem

from cartage_core.errors import FatalRunError

_SECONDS = 60
_ALGORITHMS = {
    "ssh-ed25519": ["ssh-ed25519"],
    "ssh-rsa": ["rsa-sha2-512", "rsa-sha2-256", "ssh-rsa"],
    **{f"ecdsa-sha2-nistp{bits}": [f"ecdsa-sha2-nistp{bits}"] for bits in (256, 384, 521)},
}
"""Those by which a server proves each type of key."""


@contextmanager
def open_sftp(host: str, port: int, login: Mapping[str, Any], host_key: str | None, known_hosts: Path) -> Iterator[Any]:
    """An fsspec file system. `login` has arguments of paramiko's `connect`. A `host_key` replaces `known_hosts`."""
    name = host if port == 22 else f"[{host}]:{port}"
    trusted = host_key.split() if host_key else _listed(name, known_hosts)
    # A server has several keys, and must be asked for one of a type that we know.
    others = [one for kind, algorithms in _ALGORITHMS.items() if kind not in trusted for one in algorithms]
    arguments = {
        **dict.fromkeys(("timeout", "banner_timeout", "auth_timeout"), _SECONDS),
        **dict.fromkeys(("allow_agent", "look_for_keys"), not {"password", "key_filename"} & login.keys()),
        "disabled_algorithms": {"keys": others if _ALGORITHMS.keys() & trusted else []},
        **login,
    }
    with ExitStack() as stack:
        policy = _OnlyTrusted(trusted, "'host_key'" if host_key else str(known_hosts), stack)
        try:
            files = SFTPFileSystem(
                host, **arguments | {"port": port, "host_key_policy": policy}, skip_instance_cache=True
            )
        except paramiko.AuthenticationException:
            hint = "Check the user's name, and 'password', or 'key_file' and its 'passphrase'."
            raise FatalRunError(f"{name} refused the login", hint, code="unreachable") from None
        except paramiko.IncompatiblePeer as error:
            hint = "Check that the server still has a host key of the type that is known for it."
            raise FatalRunError(f"cannot agree with {name}: {error}", hint, code="unreachable") from None
        files.ftp.get_channel().settimeout(arguments["timeout"])
        yield files


class _OnlyTrusted(paramiko.MissingHostKeyPolicy):  # type: ignore[misc]
    """The check of a server's key, before any password is sent. fsspec loads no keys, so every key is "missing"."""

    def __init__(self, trusted: Collection[str], place: str, stack: ExitStack) -> None:
        self._trusted, self._place, self._stack = trusted, place, stack

    def missing_host_key(self, client: Any, hostname: str, key: Any) -> None:
        self._stack.callback(client.close)  # fsspec leaves it open, also when the login fails
        if key.get_base64() not in self._trusted and key.fingerprint not in self._trusted:
            verdict = f"differs from the one in {self._place}" if self._trusted else f"is not in {self._place}"
            problem = f"the host key of {hostname} {verdict}: it is {key.get_name()} {key.fingerprint}"
            hint = "Have the server's owner confirm that fingerprint, and only then set it as 'host_key'."
            raise FatalRunError(problem, hint, code="unreachable")


def _listed(name: str, known_hosts: Path) -> list[str]:
    """The types and keys that the file has for a host. paramiko's own reader fails on lines that start with `@`."""
    text = known_hosts.read_text("utf-8", "replace") if known_hosts.exists() else ""
    entries = [words for line in text.splitlines() if len(words := line.split()) >= 3]
    revoked = {word for words in entries if words[0] == "@revoked" for word in words[3:4]}
    found = [(kind, key) for hosts, kind, key, *_ in entries if key not in revoked and _names(hosts, name)]
    return [word for pair in found for word in pair]


def _names(hosts: str, name: str) -> bool:
    if hosts.startswith("|1|"):
        return bool(paramiko.HostKeys.hash_host(name, hosts) == hosts)
    return not hosts.startswith("#") and name in hosts.lower().split(",")
