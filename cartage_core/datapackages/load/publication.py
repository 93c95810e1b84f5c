"""What a commit will hold, checked before anything is sent."""

from __future__ import annotations

import hashlib
import json
import posixpath
import time
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cartage_core.config.package.descriptor import Package, Resource, load_package
from cartage_core.config.package.phases import Load
from cartage_core.config.package.publishable import PRIVATE_PREFIX, remove_credentials
from cartage_core.config.project.discovery import source_of
from cartage_core.datapackages.run import PackageRun
from cartage_core.errors import CartageError, Collector, located
from cartage_core.validation.stats import HASH_ALGORITHMS, RULES_KEY, rules_hash

_FIRST = "Run 'dpetl transform' first."


def written_package(run: PackageRun) -> Package:
    """A YAML descriptor describes the raw files. What is published is the JSON that `transform` wrote beside it."""
    given, path, source = run.package, run.package.written_path, source_of(run.package.path)
    if not path.is_file() and source.suffix == ".json":
        return given.expanded()
    if not path.is_file():
        raise CartageError(f"there is no {path.name} yet", _FIRST, location=given.at())
    written = given if path == given.path else load_package(path, run.context.workdir)
    current = given if source == given.path else load_package(source, run.context.workdir)
    _check_anonymized(written, current)
    _check_destination(given, current)
    return written


def _check_destination(given: Package, source: Package) -> None:
    """The JSON still has the `dpetl_load` of its transform, and would publish where the steward no longer wants."""
    old, new = (package.load or Load.model_validate({}) for package in (given, source))
    if any(getattr(old, key) != getattr(new, key) for key in Load.model_fields):
        problem = f"'dpetl_load' is not that of {given.path.name}"
        raise CartageError(problem, _FIRST, location=source.at("dpetl_load"))


def _check_anonymized(written: Package, source: Package) -> None:
    """After a transform that failed, the earlier output and its hashes are still in place."""
    rules = {resource.name: resource.block.get(RULES_KEY) for resource in written.resources}
    for resource in source.resources:
        if resource.withholds and rules.get(resource.name) != rules_hash(resource):
            problem = f"resource '{resource.name}' is new, or was transformed with other 'anonymize' rules or drops"
            raise CartageError(problem, _FIRST, location=resource.at("schema"))


LARGEST_FILE = 100 * 2**20
"""GitHub refuses a larger one, through its API and through git."""

_AGAIN = "Run 'dpetl transform', and publish what it writes."


@dataclass(frozen=True)
class CheckedFile:
    """A file that matches its descriptor. `blob` is git's id of the content that was checked."""

    path: Path
    size: int
    blob: str


@dataclass(frozen=True)
class Publication:
    """A descriptor without its private parts, and its files.

    `files` are keyed by their path relative to the descriptor.
    """

    descriptor: dict[str, Any]
    files: dict[str, CheckedFile]

    @property
    def text(self) -> bytes:
        return json.dumps(self.descriptor, indent=2, ensure_ascii=False).encode()

    def refuse_oversized(self, exempt: Collection[str] = ()) -> None:
        sizes = {name: file.size for name, file in self.files.items() if name not in exempt}
        if large := [f"{name} ({size / 2**20:.1f} MiB)" for name, size in sizes.items() if size > LARGEST_FILE]:
            hint = "Split the resource, or compress it more with 'format: csv.xz'."
            raise CartageError(f"larger than GitHub's limit of {LARGEST_FILE >> 20} MiB: {', '.join(large)}", hint)


def prepare(package: Package, target: Load | None) -> Publication:
    if target and target.path and not package.name:
        problem = "a package that is published into a folder needs a name"
        hint = "Give it a 'name', which tells it from the others in the repository, and transform it again."
        raise CartageError(problem, hint, location=target.at("path"))
    found, files = Collector(), dict[str, CheckedFile]()
    for resource in package.resources:
        with found.attempt(), located(resource.at("path")):
            files |= _checked_files(package, resource)
    found.raise_any()
    return Publication(_public(package.descriptor()), files)


def blob_id(content: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()


def _checked_files(package: Package, resource: Resource) -> dict[str, CheckedFile]:
    if resource.withholds:
        raise CartageError(f"resource '{resource.name}' has not been anonymized yet", _AGAIN)
    names = [posixpath.normpath(part) for part in resource.parts if "://" not in part]
    if {package.path.name, "datapackage.json"} & set(names):
        raise CartageError(f"resource '{resource.name}' has the descriptor's own path", "Give it another one.")
    algorithm, expected = resource.declared_hash
    if algorithm not in HASH_ALGORITHMS:
        raise CartageError(f"cannot check a '{algorithm}' hash", _AGAIN)
    digest = hashlib.new(algorithm, usedforsecurity=False)
    files = {name: _read(package.folder / name, digest) for name in names}
    size = sum(file.size for file in files.values())
    if files and (expected not in ("", digest.hexdigest()) or resource.bytes not in (None, size)):
        raise CartageError(f"{', '.join(names)} does not match the hash and size in the descriptor", _AGAIN)
    return files


def _read(path: Path, digest: Any) -> CheckedFile:
    try:
        with path.open("rb") as file:
            size = path.stat().st_size
            blob = hashlib.sha1(b"blob %d\0" % size, usedforsecurity=False)
            while chunk := file.read(2**20):
                blob.update(chunk)
                digest.update(chunk)
    except OSError as error:
        raise CartageError(f"cannot read {path}: {error.strerror}", _AGAIN) from None
    return CheckedFile(path, size, blob.hexdigest())


def _public(descriptor: dict[str, Any]) -> dict[str, Any]:
    for holder in (descriptor, *descriptor["resources"]):
        for key in [key for key in holder if key.startswith(PRIVATE_PREFIX)]:
            del holder[key]
    remove_credentials(descriptor)
    return descriptor


def commit_message() -> str:
    return f"update data package at: {time.strftime('%Y-%m-%dT%H:%M:%S')}"
