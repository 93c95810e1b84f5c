"""`make bench`: this project beside cartage 0.5.0, dpetl 0.17.0 and a minimal script. Exits 1 if a target is missed."""

import argparse
import filecmp
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.benchmarks.bookkeeping import ledger, rehearsal, retry
from tests.benchmarks.definitions import definitions, tables
from tests.benchmarks.documents import documents
from tests.benchmarks.many_files import many_files
from tests.benchmarks.measure import PEERS, header, measure, median, row, spread, workloads
from tests.benchmarks.odata import odata
from tests.benchmarks.posting import calls, requests, sessions
from tests.benchmarks.profiling import profiling
from tests.benchmarks.warehouse import warehouse
from tests.support.needs import BIN

HERE = Path(__file__).parent

# name: folder, command, output
WORKLOADS = {
    "copy_jsonl": ("migration", ["cartage", "run", "copy_jsonl"], "output/copy_jsonl.jsonl"),
    "steps_jsonl": ("migration", ["cartage", "run", "steps_jsonl"], "output/steps_jsonl.jsonl"),
    "copy_duckdb": ("migration", ["cartage", "run", "copy_duckdb"], "bench.duckdb"),
    "steps_duckdb": ("migration", ["cartage", "run", "steps_duckdb"], "bench.duckdb"),
    "package": ("package", ["dpetl", "-d", "plain.yaml", "transform"], "data/payments.csv.gz"),
    "anonymized": ("package", ["dpetl", "transform"], "data/payments.csv.gz"),
}
# name, rows, and how many times as fast as the peer; without one, the target is 1.25 times the script's time
RACES = [
    ("copy_jsonl", 1_000_000, 5),
    ("steps_jsonl", 1_000_000, 1.8),
    ("copy_duckdb", 100_000, 10),
    ("steps_duckdb", 100_000, 8),
    ("copy_jsonl", 1_000_000, None),
    ("copy_duckdb", 1_000_000, None),
    ("package", 1_000_000, 25),
    ("anonymized", 1_000_000, 20),
]


def peers(scratch, args):
    header("Workload", "Rows", "Cartage for Dagster", "Peer", "Script", "Ratio", "Target")
    for name, rows, factor in (race for race in RACES if race[0] in args.workloads):
        place, (tool, *arguments), output = WORKLOADS[name]
        rows = rows // 10 if args.quick else rows
        folder = workloads(scratch, rows) / place
        commands = {"ours": [BIN / tool, *arguments], "script": [sys.executable, HERE / "floor.py", name]}
        commands |= {"peer": [PEERS[tool], *arguments]} if factor else {}
        costs, digests = {who: [] for who in commands}, {}
        long_turns = spread(args.long_repeat, args.short_repeat)
        for turn in range(args.short_repeat):  # in turns, so that a busy minute strikes all alike
            for who, command in commands.items():
                if who == "peer" and turn not in long_turns:
                    continue
                costs[who].append(measure(command, folder))
                if who not in digests:
                    digests[who] = subprocess.check_output([sys.executable, HERE / "outputs.py", folder / output])
        if len(set(digests.values())) > 1:
            sys.exit(f"{name}: the outputs differ: {digests}")
        ours, script = median(costs["ours"]), median(costs["script"])
        if factor:
            ratio = (peer := median(costs["peer"])).seconds / ours.seconds
            yield row(
                name, f"{rows:,}", ours, peer, script, f"{ratio:.1f}x the peer's speed", factor, met=ratio >= factor
            )
        else:
            ratio = ours.seconds / script.seconds
            yield row(name, f"{rows:,}", ours, "", script, f"{ratio:.2f}x the script's time", 1.25, met=ratio <= 1.25)


def workbook(scratch, args):
    """The script applies no number format, so its cells differ, and ours are compared with what was written."""
    rows = 20_000 if args.quick else 100_000
    header(f"{rows * 10:,} cells of xlsx", "Cartage for Dagster", "fastexcel", "Ratio (at most 2)")
    folder = Path(scratch) / f"workbook-{rows}"
    if not folder.exists():
        subprocess.run([sys.executable, HERE / "workbook.py", folder, str(rows)], check=True)
    commands = [[sys.executable, HERE / "floor.py", "workbook"], [BIN / "cartage", "run", "workbook"]]
    turns = [[measure(command, folder) for command in commands] for _ in range(args.repeat)]
    if not filecmp.cmp(folder / "output/workbook.jsonl", folder / "expected.jsonl", shallow=False):
        sys.exit("workbook: the output differs from what the sheet shows")
    script, ours = map(median, zip(*turns, strict=True))
    ratio = ours.seconds / script.seconds
    yield row("to JSON lines", ours, script, f"{ratio:.2f}", met=ratio <= 2)
    blank = median([measure([BIN / "cartage", "run", "blank"], folder) for _ in range(args.repeat)])
    yield row(f"{rows * 10:,} blank rows, quicker than that", blank, "", "", met=blank.seconds < ours.seconds)


def start(scratch, args):
    header("Command", "Cartage for Dagster", "Peer")
    for tool, peer in PEERS.items():
        ours, theirs = (
            median([measure([one, "--help"], Path(scratch)) for _ in range(9)]) for one in (BIN / tool, peer)
        )
        yield row(f"`{tool} --help`", ours, theirs, met=ours.seconds <= theirs.seconds)


def scale(scratch, args):
    few = 20_000 if args.quick else 1_000_000
    header("Workload", f"{few:,} rows", f"{few * 10:,} rows", "Ratio (at most 11, under 1 GB)")
    for name in args.workloads:
        place, (tool, *arguments), _ = WORKLOADS[name]
        costs = {few: [], few * 10: []}
        for rows in [few, few, few * 10, few] * args.long_repeat:  # in turns, as above
            costs[rows].append(measure([BIN / tool, *arguments], workloads(scratch, rows) / place))
        small, large = map(median, costs.values())
        ratio = large.seconds / small.seconds
        yield row(name, small, large, f"{ratio:.1f}", met=ratio <= 11 and large.megabytes < 1000)


def rejects(scratch, args):
    header("200,000 rows", "All filtered", "All rejected", "Added (under 100 MB)")
    folder, costs = workloads(scratch, 200_000) / "migration", []
    (folder / "steps/strict.py").write_text(
        "def drop(row):\n    return False\n\ndef fail(row):\n    raise ValueError(row['material'])\n"
    )
    for function, exits in [("drop", 0), ("fail", 1)]:
        pipeline = (folder / "pipelines/copy_jsonl.yaml").read_text()
        (folder / "strict.yaml").write_text(f"{pipeline}transforms: [filter: 'steps.strict:{function}']\n")
        costs.append(measure([BIN / "cartage", "run", "strict.yaml", "--json"], folder, exits))
    added = costs[1].megabytes - costs[0].megabytes
    yield row("`run --json`", *costs, f"{added:.0f} MB", met=added < 100)


PARTS = {
    part.__name__: part
    for part in (
        peers,
        workbook,
        many_files,
        profiling,
        start,
        calls,
        sessions,
        requests,
        odata,
        warehouse,
        tables,
        definitions,
        rehearsal,
        retry,
        documents,
        rejects,
        scale,
        ledger,
    )
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--repeat", type=int, default=5)
    parser.add_argument("--short-repeat", type=int, default=11, help="for runs that are set beside a peer's")
    parser.add_argument("--long-repeat", type=int, default=2, help="for the peers, and for 10M rows")
    parser.add_argument("--quick", action="store_true", help="small inputs and one run each: every ratio, roughly")
    parser.add_argument("--scratch", help="a folder that keeps the generated inputs between calls")
    args = parser.parse_args()
    if args.quick:
        args.repeat = args.short_repeat = args.long_repeat = 1
    results = []
    with tempfile.TemporaryDirectory() as temporary:
        for name in args.parts:
            started = time.monotonic()
            results += PARTS[name](args.scratch or temporary, args)
            print(f"\nThe part '{name}' took {time.monotonic() - started:.0f} s.", flush=True)
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
