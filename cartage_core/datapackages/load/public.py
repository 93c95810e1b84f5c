"""A descriptor without its instructions and credentials."""

from __future__ import annotations

import re
from typing import Any

from cartage_core.config.descriptors import Package
from cartage_core.config.published import PRIVATE_PREFIX

_REQUEST_KEYS = ("headers", "params", "auth", "cookies")
_USER_IN_URL = re.compile(r"(?<=://)[^/]*@")


def public_descriptor(package: Package) -> dict[str, Any]:
    descriptor, requests = package.descriptor(), list[Any]()
    for holder in (descriptor, *descriptor["resources"]):
        for key in [key for key in holder if key.startswith(PRIVATE_PREFIX)]:
            del holder[key]
        sources = holder.get("sources")
        for source in sources if isinstance(sources, list) else [sources]:
            if isinstance(source, dict):
                requests += [source.pop(key) for key in _REQUEST_KEYS if key in source]
                if isinstance(source.get("path"), str):
                    source["path"] = _USER_IN_URL.sub("", source["path"])
    # A key that only holds YAML anchors has a copy of what was just removed.
    private = [
        *requests,
        *(r.block[key] for r in package.resources for key in r.block if key.startswith(PRIVATE_PREFIX)),
    ]
    for key in (package.model_extra or {}).keys() - {"sources"}:
        if _holds_any(package.block[key], [one for one in private if isinstance(one, dict)]):
            del descriptor[key]
    return descriptor


def _holds_any(data: Any, private: list[dict[str, Any]]) -> bool:
    if isinstance(data, dict):
        is_merged_in = bool(data) and any(data.items() <= one.items() for one in private)
        return is_merged_in or _holds_any(list(data.values()), private)
    return isinstance(data, list) and any(_holds_any(item, private) for item in data)
