"""The checks on an option that holds an HTTP address."""

from __future__ import annotations

from urllib.parse import urlsplit

from cartage_core.config.yaml.model import mistake


def http_address(url: str, *, example: str, logon_as: str | None = None) -> str:
    """With `logon_as`, which names the options for a logon, the address may not hold one."""
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise mistake("this is not an HTTP address", f"For example: {example}")
    if logon_as and "@" in parts.netloc:
        raise mistake("the address holds a logon", f"Give it as {logon_as}.")
    return url
