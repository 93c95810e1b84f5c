"""dlt's working folder: kept as `dlt.tar.gz` between runs, tidied, and read. Nothing here imports dlt."""

from __future__ import annotations

import io
import json
import shutil
import tarfile
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cartage_core.state.checkpoint import ARCHIVE
from cartage_core.state.folder import StateFolder

_STATE = "state.json"
_PACKAGES = ("load", "normalize")
_TYPE_MARKERS = "".join(map(chr, range(0xF026, 0xF036)))
"""dlt's JSON starts a date, a time or a decimal with one of these private-use characters."""


@contextmanager
def dlt_folder(folder: StateFolder, under: Path | None = None, *, restore: bool = True) -> Iterator[Path]:
    """dlt's working folder for one run or command, with the stored state in it.

    A run that holds the lock works `under` the project, where the next one clears away what a killed run left.
    But dlt writes a file's path into DuckDB's SQL unescaped, so it cannot work in a path with a quote or a wildcard.
    """
    if under and set("'*?[").isdisjoint(str(under.resolve() / folder.run_name / folder.env)):
        workdir = under / "work" / folder.run_name / folder.env
        shutil.rmtree(workdir, ignore_errors=True)
        workdir.mkdir(parents=True, mode=0o700)
    else:
        workdir = Path(tempfile.mkdtemp(prefix="cartage-"))
    try:
        if restore:
            _unpack(folder, workdir)
        yield workdir
    finally:
        shutil.rmtree(workdir, ignore_errors=True)


def _unpack(folder: StateFolder, workdir: Path) -> None:
    data = folder.store.get(folder.key(ARCHIVE))
    if data is None:
        return
    try:
        # Inflating all of it first has gzip check the length and the checksum; tarfile stops short of both.
        with tarfile.open(fileobj=io.BytesIO(zlib.decompress(data, wbits=31)), mode="r:") as archive:
            for member in archive:
                _extract(archive, member, workdir)
    except (tarfile.TarError, zlib.error) as error:
        raise folder.damaged(ARCHIVE, "it is not a whole archive" if data else "it is empty") from error


def _extract(archive: tarfile.TarFile, member: tarfile.TarInfo, workdir: Path) -> None:
    """Plain files and folders inside `workdir` only. tarfile's own filter for that came with Python 3.11.4."""
    path = (workdir / member.name).resolve()
    if not path.is_relative_to(workdir.resolve()):
        raise tarfile.TarError(f"{member.name} lies outside the archive's folder")
    (path if member.isdir() else path.parent).mkdir(parents=True, exist_ok=True)
    if member.isfile() and (content := archive.extractfile(member)):
        path.write_bytes(content.read())


def pack_dlt_state(folder: StateFolder, workdir: Path) -> None:
    """Cursors and schemas only, even while dlt has records there."""
    if not any(workdir.iterdir()):
        return
    packed = io.BytesIO()
    with tempfile.TemporaryDirectory() as copy, tarfile.open(fileobj=packed, mode="w:gz") as archive:
        packages = {workdir / folder.run_name: _PACKAGES}
        shutil.copytree(workdir, copy, ignore=lambda at, _: packages.get(Path(at), ()), dirs_exist_ok=True)
        _tidy(Path(copy, folder.run_name))
        archive.add(copy, arcname=".")
    folder.store.put(folder.key(ARCHIVE), packed.getvalue())


def renamed_dlt_state(data: bytes, old: str, new: str) -> bytes:
    """The archive for another run name. dlt finds its state by folder, and keeps the name in `state.json` too."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=io.BytesIO(data)) as source, tarfile.open(fileobj=packed, mode="w:gz") as target:
        for member in source:
            content = file.read() if (file := source.extractfile(member)) else b""
            if member.name == f"./{old}/{_STATE}":
                content = json.dumps(json.loads(content) | {"pipeline_name": new}).encode()
            member.name, member.size = member.name.replace(f"./{old}", f"./{new}", 1), len(content)
            member.pax_headers = {}
            target.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def cursors(dlt_dir: Path, run_name: str) -> dict[str, dict[str, Any]]:
    """By resource, each cursor's last value."""
    return {
        name: {cursor: _readable(kept.get("last_value")) for cursor, kept in resource["incremental"].items()}
        for source in _sources(dlt_dir, run_name)
        for name, resource in source.get("resources", {}).items()
        if resource.get("incremental")
    }


def keeps_source_state(dlt_dir: Path, run_name: str) -> bool:
    """Whether a source remembers anything from run to run, a cursor or otherwise."""
    sources = _sources(dlt_dir, run_name)
    return any(source.keys() - {"resources"} or any(source.get("resources", {}).values()) for source in sources)


def _sources(dlt_dir: Path, run_name: str) -> list[dict[str, Any]]:
    path = dlt_dir / run_name / _STATE
    return list(json.loads(path.read_bytes()).get("sources", {}).values()) if path.exists() else []


def _readable(value: Any) -> Any:
    return value.lstrip(_TYPE_MARKERS) if isinstance(value, str) else value


@contextmanager
def pipelines_folder(kept: Path | None, name: str) -> Iterator[Path]:
    """Where the dlt pipeline `name` works: `kept`, if there is one. Afterwards it holds only cursors and schemas."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = kept or Path(scratch)
        _tidy(folder / name)
        try:
            yield folder
        finally:
            _tidy(folder / name)


def _tidy(folder: Path) -> None:
    """Drop records, the trace, and the paths by which dlt would look for a DuckDB file where it first ran."""
    for packages in _PACKAGES:
        if (folder / packages).exists():
            shutil.rmtree(folder / packages)
    (folder / "trace.pickle").unlink(missing_ok=True)
    if (path := folder / _STATE).exists():
        state = json.loads(path.read_bytes())
        for key in ("initial_cwd", "last_run_context"):
            state.get("_local", {}).pop(key, None)
        path.write_text(json.dumps(state))
