"""Whole processes, timed, and the workloads that they run."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from tests.support.needs import REPOSITORY

GENERATOR = REPOSITORY.parent / "shared/bench/make_workloads.py"
PEERS = {name: REPOSITORY / f".envs/peer-{name}/bin/{name}" for name in ("cartage", "dpetl")}
ENVIRONMENT = {"ANONYMIZE_SECRET_KEY": "00" * 32, "RUNTIME__DLTHUB_TELEMETRY": "false"}


@dataclass
class Cost:
    seconds: float
    megabytes: float

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def median(costs):
    return Cost(statistics.median(cost.seconds for cost in costs), max(cost.megabytes for cost in costs))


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
        started = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - started, os.waitstatus_to_exitcode(status)
        if process.returncode != exits:
            log.seek(0)
            sys.exit(f"{command} exited {process.returncode}:\n{log.read()[-3000:].decode()}")
    return Cost(seconds, usage.ru_maxrss / 1024)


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
