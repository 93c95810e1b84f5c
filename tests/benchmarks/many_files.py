"""A folder of thousands of short exports."""

import shutil
import subprocess
import sys
from pathlib import Path

from tests.benchmarks.measure import PEERS, header, measure, median, row, workloads
from tests.support.needs import BIN

ROWS_IN_A_FILE = 5


def project_of(scratch, files):
    folder = Path(scratch) / f"files-{files}"
    if not folder.exists():
        shutil.copytree(workloads(scratch, files * ROWS_IN_A_FILE) / "migration", folder)
        whole = folder / "data/materials/materials.csv"
        names, *lines = whole.read_bytes().splitlines(keepends=True)
        whole.unlink()
        for start in range(0, len(lines), ROWS_IN_A_FILE):
            whole.with_name(f"{start:06}.csv").write_bytes(b"".join([names, *lines[start : start + ROWS_IN_A_FILE]]))
    return folder


def many_files(scratch, args):
    files = 2_000 if args.quick else 5_000
    header(f"{files:,} files of {ROWS_IN_A_FILE} rows", "Cartage for Dagster", "Peer", "Ratio (at most 1)")
    folder, digests = project_of(scratch, files), set()
    costs = {BIN / "cartage": [], PEERS["cartage"]: []}
    for _ in range(args.short_repeat * 3):  # each takes about a second
        for tool, its_costs in costs.items():
            its_costs.append(measure([tool, "run", "copy_jsonl"], folder))
            digest = [sys.executable, Path(__file__).with_name("outputs.py"), folder / "output/copy_jsonl.jsonl"]
            digests.add(subprocess.check_output(digest))
    if len(digests) > 1:
        sys.exit(f"many_files: the outputs differ: {digests}")
    ours, peer = map(median, costs.values())
    yield row("to JSON lines", ours, peer, f"{ours.seconds / peer.seconds:.2f}", met=ours.seconds <= peer.seconds)
