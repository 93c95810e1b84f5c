"""Whole processes, timed, and the workloads that they run."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tests.support.needs import REPOSITORY

GENERATOR = REPOSITORY.parent / "shared/bench/make_workloads.py"
PEERS = {name: REPOSITORY / f".envs/peer-{name}/bin/{name}" for name in ("cartage", "dpetl")}
ENVIRONMENT = {"ANONYMIZE_SECRET_KEY": "00" * 32, "RUNTIME__DLTHUB_TELEMETRY": "false"}
# A process's peak memory starts at that of its parent, so the parent is this small one.
LAUNCHER = """
import os, sys, time

started = time.perf_counter()
process = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, 2, 1)])
_, status, usage = os.wait4(process, 0)
print(os.waitstatus_to_exitcode(status), time.perf_counter() - started, usage.ru_maxrss)
"""


@dataclass
class Cost:
    seconds: float
    megabytes: float

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def median(costs):
    return Cost(statistics.median(cost.seconds for cost in costs), max(cost.megabytes for cost in costs))


def spread(count, turns):
    """That many of the turns, at even distances."""
    return {int((at + 0.5) * turns / count) for at in range(count)}


def measure(command, folder, exits=0):
    """From a clean slate: no state, no output and no database from an earlier run."""
    for made in (".cartage", "output", "data" if (folder / "raw").is_dir() else "output"):
        shutil.rmtree(folder / made, ignore_errors=True)
    (folder / "bench.duckdb").unlink(missing_ok=True)
    return timed(command, folder, exits)


def timed(command, folder, exits=0):
    environment = os.environ | ENVIRONMENT | {"BENCH_DUCKDB": str(folder / "bench.duckdb")}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    os.sync()
    with tempfile.TemporaryFile() as log:
        launcher = [sys.executable, "-S", "-c", LAUNCHER, *command]
        code, seconds, kilobytes = subprocess.check_output(launcher, cwd=folder, env=environment, stderr=log).split()
        if int(code) != exits:
            log.seek(0)
            sys.exit(f"{command} exited {int(code)}:\n{log.read()[-3000:].decode()}")
    return Cost(float(seconds), int(kilobytes) / 1024)


def workloads(scratch, rows):
    folder = Path(scratch) / str(rows)
    if not folder.exists():
        if not GENERATOR.exists():
            sys.exit(f"The workloads come from {GENERATOR}, which is absent.")
        subprocess.run([sys.executable, GENERATOR, folder, "--rows", str(rows)], check=True)
    return folder


def row(*cells, met):
    print("| " + " | ".join(map(str, cells)) + f" | {'met' if met else 'MISSED'} |", flush=True)
    return met


def header(*names):
    print("\n| " + " | ".join(names) + " | |\n" + "|---" * (len(names) + 1) + "|")
