"""The parts of a descriptor that say how to fetch its data, and so may hold credentials, and their copies."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

REQUEST_KEYS = ("headers", "params", "auth", "cookies")
_LOGIN = re.compile(r"(?<=://)[^/]*@")


def remove_credentials(package: dict[str, Any]) -> None:
    for source in sources_of(package):
        for key in _request_keys(source):
            del source[key]
        if isinstance(path := source.get("path"), str):
            source["path"] = _LOGIN.sub("", path.partition("?")[0] if "method" in source else path)


def _request_keys(source: dict[str, Any]) -> list[str]:
    """In a request, any mapping counts: it may be a body, or `headers` misspelt."""
    is_request = "method" in source
    return [key for key, value in source.items() if key in REQUEST_KEYS or (is_request and isinstance(value, dict))]


def sources_of(package: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Those of the package and of its resources."""
    for holder in (package, *package["resources"]):
        sources = holder.get("sources")
        yield from (one for one in (sources if isinstance(sources, list) else [sources]) if isinstance(one, dict))


def requests_and_commands(package: dict[str, Any]) -> list[Any]:
    requests = [source[key] for source in sources_of(package) for key in _request_keys(source)]
    return requests + [resource.get("dpetl_extract") for resource in package["resources"]]


def anchor_keys(unknown: Mapping[str, Any], private: list[Any]) -> list[str]:
    """The `unknown` keys that lend a value to something `private`. A YAML alias is the very object it names."""
    lent = set(map(id, _texts(private)))
    return [key for key in sorted(unknown.keys() - {"sources"}) if lent.intersection(map(id, _texts(unknown[key])))]


def _texts(data: Any) -> Iterator[str]:
    if isinstance(data, dict | list):
        for item in data.values() if isinstance(data, dict) else data:
            yield from _texts(item)
    elif isinstance(data, str) and len(data) > 1:  # Python keeps one object for each shorter text
        yield data
