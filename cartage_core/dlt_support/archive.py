"""dlt's own state, kept as `dlt.tar.gz`."""

from __future__ import annotations

import io
import json
import tarfile
import zlib
from pathlib import Path

from cartage_core.state.checkpoint import ARCHIVE, STATE
from cartage_core.state.folder import StateFolder


def unpack_dlt_state(folder: StateFolder, workdir: Path) -> bool:
    """False if there is none."""
    data = folder.store.get(folder.key(ARCHIVE))
    if data is None:
        return False
    try:
        # Inflating all of it first has gzip check the length and the checksum; tarfile stops short of both.
        with tarfile.open(fileobj=io.BytesIO(zlib.decompress(data, wbits=31)), mode="r:") as archive:
            for member in archive:
                _extract(archive, member, workdir)
    except (tarfile.TarError, zlib.error) as error:
        raise folder.damaged(ARCHIVE, "it is not a whole archive" if data else "it is empty") from error
    return True


def _extract(archive: tarfile.TarFile, member: tarfile.TarInfo, workdir: Path) -> None:
    """Plain files and folders inside `workdir` only. tarfile's own filter for that came with Python 3.11.4."""
    path = (workdir / member.name).resolve()
    if not path.is_relative_to(workdir.resolve()):
        raise tarfile.TarError(f"{member.name} lies outside the archive's folder")
    (path if member.isdir() else path.parent).mkdir(parents=True, exist_ok=True)
    if member.isfile() and (content := archive.extractfile(member)):
        path.write_bytes(content.read())


def pack_dlt_state(folder: StateFolder, workdir: Path) -> None:
    if not any(workdir.iterdir()):
        return
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        archive.add(workdir, arcname=".")
    folder.store.put(folder.key(ARCHIVE), packed.getvalue())


def renamed_dlt_state(data: bytes, old: str, new: str) -> bytes:
    """The archive for another run name. dlt finds its state by folder, and keeps the name in `state.json` too."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=io.BytesIO(data)) as source, tarfile.open(fileobj=packed, mode="w:gz") as target:
        for member in source:
            content = file.read() if (file := source.extractfile(member)) else b""
            if member.name == f"./{old}/{STATE}":
                content = json.dumps(json.loads(content) | {"pipeline_name": new}).encode()
            member.name, member.size = member.name.replace(f"./{old}", f"./{new}", 1), len(content)
            member.pax_headers = {}
            target.addfile(member, io.BytesIO(content))
    return packed.getvalue()
