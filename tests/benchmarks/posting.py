"""Posting to the mock behind HTTP: what a call costs, what sessions gain, and the requests of a ledger on S3."""

import json
import subprocess
import sys
import urllib.request
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmarks.measure import PEERS, header, measure, median, row, workloads
from tests.support.needs import BIN, free_port, wait_for_port
from tests.support.posting import Orders, once
from tests.support.projects import Workspace
from tests.support.s3 import Bucket
from tests.support.sap import serve

CARTAGE = BIN / "cartage"


@contextmanager
def served(folder, latency_ms):
    """A mock in a process of its own. Gives its URL, and the text of a pipeline that posts to it."""
    command = [CARTAGE, "sap", "mock", "--port", "0", "--quiet", "--latency-ms", str(latency_ms)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as mock:
        try:
            url, name = mock.stdout.readline().split()[-1], f"mock{mock.pid}"
            with (folder / "connections.yaml").open("a") as file:
                file.write(f"  {name}: {{ type: sap, envs: {{ dev: {{ transport: mock, url: '{url}' }} }} }}\n")
            yield (
                url,
                (folder / "pipelines/steps_sap.yaml").read_text().replace("connection: sap", f"connection: {name}"),
            )
        finally:
            mock.kill()


def check_committed(url, runs):
    with urllib.request.urlopen(f"{url}/committed") as reply:
        times = {document["times"] for document in json.load(reply)["documents"]}
    if times != {runs}:
        sys.exit(f"after {runs} runs, the mock holds its documents {times} times")


def calls(scratch, args):
    rows = 1_000 if args.quick else 3_000
    header(f"{rows:,} rows to the HTTP mock with no latency", "Cartage for Dagster", "Peer", "Ratio", "Target")
    folder = workloads(scratch, rows) / "migration"
    with served(folder, 0) as (_, pipeline):
        (folder / "http.yaml").write_text(pipeline)
        commands = [[tool, "run", "http.yaml"] for tool in (CARTAGE, PEERS["cartage"])]
        turns = [[measure(command, folder) for command in commands] for _ in range(args.repeat)]
    ours, peer = map(median, zip(*turns, strict=True))
    ratio = ours.seconds / peer.seconds
    yield row("ledger on", ours, peer, f"{ratio:.2f}", 1, met=ratio <= 1)


def sessions(scratch, args):
    """Start-up takes as long with many sessions as with one, so few rows cannot reach the targets."""
    rows = 1_000 if args.quick else 10_000
    header(f"{rows:,} rows to SAP at 20 ms a call", "1 session", "These", "Ratio", "Target")
    folder = workloads(scratch, rows) / "migration"
    with served(folder, 20) as (url, pipeline):

        def cost(count, repeat):
            (folder / "slow.yaml").write_text(f"{pipeline}  sessions: {count}\n")
            return median([measure([CARTAGE, "run", "slow.yaml"], folder) for _ in range(repeat)])

        one = cost(1, 1)
        for count, repeat, target in [(8, 1, 6), (32, args.repeat, 24)]:
            ratio = one.seconds / (many := cost(count, repeat)).seconds
            yield row(f"{count} sessions", one, many, f"{ratio:.1f}x", target, met=ratio >= target)
        check_committed(url, 2 + args.repeat)


def requests(scratch, args):
    """All that moto logs during the run, also for the lock, the checkpoint and the history."""
    records, port = 300 if args.quick else 1_000, free_port()
    header(f"State on S3, {records:,} records at 20 ms a call", "PUTs", "Other requests", "PUTs a record", "Target")
    with TemporaryDirectory() as temporary, (log := Path(temporary, "moto.log")).open("w") as file:
        command = [BIN / "moto_server", "-H", "127.0.0.1", "-p", str(port)]
        with subprocess.Popen(command, stdout=file, stderr=file) as moto:
            try:
                wait_for_port(port, moto)
                for count, target in [(1, 1.1), (8, 0.4)]:
                    bucket = Bucket(f"http://127.0.0.1:{port}")
                    _post(Workspace(Path(temporary, str(count))), bucket, count, records)
                    asked = [line for line in log.read_text().splitlines() if f"/{bucket.name}" in line]
                    puts = sum(f"PUT /{bucket.name}/" in line for line in asked)
                    each = puts / records
                    yield row(
                        f"`sessions: {count}`", puts, len(asked) - puts, f"{each:.2f}", target, met=0 < each <= target
                    )
            finally:
                moto.kill()


def _post(workspace, bucket, sessions, records):
    with serve(latency_ms=20) as mock:
        orders = Orders(workspace, mock, bucket)
        orders.pipeline(sessions=sessions)
        orders.file(*range(records))
        measure([CARTAGE, "run", "p"], workspace.root)
        if orders.committed != once(*range(records)):
            sys.exit("the mock does not hold each record once")
