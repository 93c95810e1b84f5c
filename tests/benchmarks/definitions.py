"""How loading grows with the project: `python tests/benchmarks/definitions.py`. Exits 1 above 12 times.

Every pipeline has a schedule and a sensor. The time is the CPU time of what a code server does after its imports:
build the definitions, resolve them, and take the snapshot that the UI gets.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SIZES, ROUNDS, MOST = (100, 1000), 5, 12
PIPELINE = """\
name: p{number}
source: {{connection: files, path: "p{number}/*.csv", incremental: true}}
transforms: [{{rename: {{MATNR: material}}}}]
destination: {{connection: sap, bapi: BAPI_MATERIAL_SAVEDATA, mapping: {{material: HEADDATA.MATERIAL}}}}
schedule: {{dagster: {{schedule: "{minute} 3 * * *", timezone: Europe/Brussels}}}}
"""
CONNECTIONS = """\
connections:
  files: {type: filesystem, envs: {dev: {path: data}}}
  sap: {type: sap, envs: {dev: {transport: mock}}}
"""


def write_project(root, size):
    (root / "pipelines").mkdir()
    (root / "cartage.yaml").write_text("{project: big, environments: [dev], default_env: dev}")
    (root / "connections.yaml").write_text(CONNECTIONS)
    for number in range(size):
        (root / "pipelines" / f"p{number}.yaml").write_text(PIPELINE.format(number=number, minute=number % 60))


def load(root):
    from dagster._core.remote_representation.external_data import RepositorySnap

    from cartage_dagster import build_definitions

    started = time.process_time()
    snapshot = RepositorySnap.from_def(build_definitions(root).get_repository_def())
    assert len(snapshot.schedules) == len(snapshot.sensors) == len(list(Path(root, "pipelines").iterdir()))
    return time.process_time() - started


def main():
    with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
        for root, size in zip((small, large), SIZES, strict=True):
            write_project(Path(root), size)
        rounds = [
            [subprocess.check_output([sys.executable, __file__, root]) for root in (small, large)]
            for _ in range(ROUNDS)
        ]
    few, many = (statistics.median(map(float, times)) for times in zip(*rounds, strict=True))
    print(f"{SIZES[0]} pipelines: {few:.2f} s, {SIZES[1]}: {many:.2f} s, ratio {many / few:.1f}")
    return many / few > MOST


if __name__ == "__main__":
    if sys.argv[1:]:
        print(load(sys.argv[1]))
    else:
        sys.exit(main())
