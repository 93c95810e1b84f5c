"""`cartage profile` beside a run that copies the same rows to JSON lines."""

import json
import subprocess
import sys

from tests.benchmarks.measure import header, measure, median, row, workloads
from tests.support.needs import BIN


def profiling(scratch, args):
    rows = 100_000 if args.quick else 1_000_000
    header(f"{rows:,} rows", "`cartage profile`", "`cartage run`", "Ratio (at most 2)")
    folder = workloads(scratch, rows) / "migration"
    [file] = folder.glob("data/**/*.csv")
    copy = [BIN / "cartage", "run", "copy_jsonl"]
    for name, subject in {"The file": file, "The pipeline": "copy_jsonl"}.items():
        command = [BIN / "cartage", "profile", subject, "--json"]
        found = json.loads(subprocess.check_output(command, cwd=folder))
        if (found["rows"], found["columns"][0]["distinct"]) != (rows, rows):
            sys.exit(f"profiling: {subject} has {rows:,} rows, each with its own key, and the profile does not say so")
        turns = [[measure(one, folder) for one in (command, copy)] for _ in range(args.repeat)]
        ours, copying = map(median, zip(*turns, strict=True))
        ratio = ours.seconds / copying.seconds
        yield row(name, ours, copying, f"{ratio:.2f}", met=ratio <= 2)
