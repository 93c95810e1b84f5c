"""Whether a descriptor is true of its files: hashes, sizes, and the rules that a file was anonymized by."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cartage_core.config.package.descriptor import Resource

RULES_KEY = "anonymized_with"
HASH_ALGORITHMS = hashlib.algorithms_guaranteed - {"shake_128", "shake_256"}  # those two have no fixed length


def file_hash(files: Iterable[Path], algorithm: str = "sha256") -> str:
    digest = hashlib.new(algorithm, usedforsecurity=False)
    for path in files:
        with path.open("rb", buffering=0) as file:
            while block := file.read(2**20):
                digest.update(block)
    return f"{algorithm}:{digest.hexdigest()}"


def content_hash(content: bytes) -> str:
    """The `file_hash` of a file with these bytes."""
    return f"sha256:{hashlib.sha256(content, usedforsecurity=False).hexdigest()}"


def rules_hash(resource: Resource) -> str | None:
    """Tells an output that was written before an `anonymize` block or a `drop` was added or changed."""
    fields = resource.table_schema.fields if resource.table_schema else ()
    rules = [[field.name, field.anonymize.model_dump(exclude_none=True)] for field in fields if field.anonymize]
    rules += [[field.name, "drop"] for field in fields if field.drop]
    return f"v1:{hashlib.sha256(json.dumps(rules, sort_keys=True).encode()).hexdigest()[:16]}" if rules else None


def why_outdated(written: Resource, declared: Resource, folder: Path) -> str | None:
    """`written` is the entry that a transform wrote for `declared`."""
    files = [folder / part for part in written.parts if "://" not in part]
    if not all(path.is_file() for path in files):
        return f"{written.path} is missing"
    if written.block.get(RULES_KEY) != rules_hash(declared):
        return f"{written.path} was written with other 'anonymize' rules or dropped fields"
    if files and file_hash(files) != written.hash:
        return f"{written.path} does not match its hash"
    return None
