"""What the ledger and the account cost, against a mock in the same process that answers at once."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from tests.benchmarks.measure import PEERS, header, measure, median, row, timed, workloads
from tests.support.needs import BIN

CARTAGE = BIN / "cartage"
IN_BATCHES = "  commit: per_batch\n"  # or each record waits for the disk, and that is all that is measured


def pipeline(folder, name, more=""):
    text = (folder / "pipelines/steps_sap.yaml").read_text().replace("name: steps_sap", f"name: {name}")
    (folder / f"pipelines/{name}.yaml").write_text(text.replace("format: csv,", "incremental: true,") + more)


def counts(command, folder):
    return json.loads(subprocess.run([*command, "--json"], cwd=folder, stdout=subprocess.PIPE).stdout)


def rehearsal(scratch, args):
    header("100,000 rows to SAP", "Our dry run", "The peer's real run", "Ratio", "Target")
    folder = workloads(scratch, 100_000) / "migration"
    commands = [[CARTAGE, "run", "steps_sap", "--dry-run"], [PEERS["cartage"], "run", "steps_sap"]]
    ours, peer = map(
        median, zip(*([measure(one, folder) for one in commands] for _ in range(args.repeat)), strict=True)
    )
    if counts(commands[1], folder)["ok"] != counts(commands[0], folder)["not_sent"]:
        sys.exit("steps_sap: the counts differ")
    ratio = ours.seconds / peer.seconds
    yield row("steps_sap", ours, peer, f"{ratio:.2f}", 1.5, met=ratio <= 1.5)


def retry(scratch, args):
    """A step rejects every row for as long as a file is there."""
    rows = 6_000 if args.quick else 30_000
    header(f"{rows:,} rows to SAP", "`retry`", "A clean load", "Ratio", "Target")
    folder = workloads(scratch, rows) / "migration"
    step = "import os\nCLOSED = os.path.exists('closed')\ndef gate(row):\n    assert not CLOSED\n    return row\n"
    (folder / "steps/gate.py").write_text(step)
    pipeline(folder, "gated", IN_BATCHES)
    text = (folder / "pipelines/gated.yaml").read_text()
    (folder / "pipelines/gated.yaml").write_text(text.replace("filter: steps.rows:in_use", "map: steps.gate:gate"))
    retries, loads = [], []
    for _ in range(args.long_repeat):
        loads.append(measure([CARTAGE, "run", "gated"], folder))
        (folder / "closed").touch()
        measure([CARTAGE, "run", "gated"], folder, exits=1)
        (folder / "closed").unlink()
        retries.append(timed([CARTAGE, "retry", "gated"], folder))
    if counts([CARTAGE, "report", "gated"], folder)["destinations"][0]["account"]["loaded"] != rows:
        sys.exit("retry: not every row is loaded")
    ratio = median(retries).seconds / median(loads).seconds
    yield row("all rejected before", median(retries), median(loads), f"{ratio:.2f}", 1.2, met=ratio <= 1.2)


def project(scratch, rows):
    """A copy of the workload, with the one pipeline."""
    folder = Path(scratch) / f"ledger-{rows}"
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(workloads(scratch, rows) / "migration", folder, ignore=shutil.ignore_patterns(".cartage", "output"))
    pipeline(folder, "kept", IN_BATCHES + "  key: material\n")
    for path in folder.glob("pipelines/*"):
        if path.stem != "kept":
            path.unlink()
    return folder


def ledger(scratch, args):
    """Each turn posts a new file of 100 records, beside the large ledger and beside none."""
    rows = 34_000 if args.quick else 1_120_000  # a tenth of them is filtered
    header(f"A ledger of over {rows * 0.89:,.0f} entries", "With it", "With an empty one", "Ratio", "Target")
    large, empty = project(scratch, rows), project(scratch, 100)
    (sample,) = (workloads(scratch, 100) / "migration/data/materials").glob("*.csv")
    head, *lines = sample.read_text().splitlines(keepends=True)
    first = measure([CARTAGE, "run", "kept"], large)
    yield row("posting them", first, "", "", "under 1 GB", met=first.megabytes < 1000)
    commands = {"100 new records": ["run", "kept"], "`status`": ["status"], "`report`": ["report", "kept"]}
    costs = {name: ([], []) for name in commands}
    for turn in range(args.repeat):
        (large / f"data/materials/new-{turn}.csv").write_text(head + "".join(f"N{turn}{line}" for line in lines))
        shutil.rmtree(empty / ".cartage", ignore_errors=True)
        for name, command in commands.items():
            for folder, found in zip((large, empty), costs[name], strict=True):
                found.append(timed([CARTAGE, *command], folder))
    for name, (beside, alone) in costs.items():
        ratio = median(beside).seconds / median(alone).seconds
        yield row(name, median(beside), median(alone), f"{ratio:.2f}", 2, met=ratio <= 2)
