"""The parts of a descriptor that say how to fetch its data, and so may hold credentials."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

REQUEST_KEYS = ("headers", "params", "auth", "cookies")
_LOGIN = re.compile(r"(?<=://)[^/]*@")


def remove_credentials(package: dict[str, Any]) -> None:
    for source in sources_of(package):
        for key in REQUEST_KEYS:
            source.pop(key, None)
        if isinstance(source.get("path"), str):
            source["path"] = _LOGIN.sub("", source["path"])


def sources_of(package: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Those of the package and of its resources."""
    for holder in (package, *package["resources"]):
        sources = holder.get("sources")
        yield from (one for one in (sources if isinstance(sources, list) else [sources]) if isinstance(one, dict))


def anchor_keys(package: dict[str, Any], unknown: set[str]) -> list[str]:
    """The `unknown` keys that lend a value to a request or a command. A YAML alias is the very object it names."""
    private = [source.get(key) for source in sources_of(package) for key in REQUEST_KEYS]
    private += [resource.get("dpetl_extract") for resource in package["resources"]]
    lent = set(map(id, _texts(private)))
    return [key for key in sorted(unknown - {"sources"}) if lent.intersection(map(id, _texts(package[key])))]


def _texts(data: Any) -> Iterator[str]:
    if isinstance(data, dict | list):
        for item in data.values() if isinstance(data, dict) else data:
            yield from _texts(item)
    elif isinstance(data, str) and len(data) > 1:  # Python keeps one object for each shorter text
        yield data
