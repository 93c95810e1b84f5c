"""Orders from three files in no particular order, beside the same orders from one joined file."""

import json
import random
import sys
from pathlib import Path
from statistics import mean

from tests.benchmarks.measure import Cost, header, measure, row
from tests.support.documents import ITEMS, SCHEDULES, TO_SAP
from tests.support.needs import BIN
from tests.support.projects import Workspace

HEADS = {"order": "ORDER_HEADER_IN.PURCH_NO_C", "customer": "ORDER_PARTNERS[].PARTN_NUMB"}
FIELDS = {
    "items.item": "ORDER_ITEMS_IN[].ITM_NUMBER",
    "items.material": "ORDER_ITEMS_IN[].MATERIAL",
    "items.plant": "ORDER_ITEMS_IN[].PLANT",
    "schedules.quantity": "ORDER_SCHEDULES_IN[].REQ_QTY",
    "schedules.date": "ORDER_SCHEDULES_IN[].REQ_DATE",
}


def write(folder, count):
    """Each order has five items, and each item two schedule lines."""
    chance, workspace = random.Random(0), Workspace(folder)
    orders = [(f"A{number}", chance.randrange(1, 5000)) for number in range(count)]
    items = [(*one, 10 * n, f"M{chance.randrange(10**5)}", 1000 + n) for one in orders for n in range(1, 6)]
    lines = [(*one, chance.randrange(1, 500), f"2027-0{n}-{chance.randrange(10, 29)}") for one in items for n in (1, 2)]
    names = ["order", "customer", "item", "material", "plant", "quantity", "date"]
    tables = {
        "orders": (orders, (0, 1)),
        "items": (items, (0, 2, 3, 4)),
        "schedules": (lines, (0, 2, 5, 6)),
        "joined": (lines, range(7)),
    }
    for name, (rows, columns) in tables.items():
        chance.shuffle(rows)
        text = "".join(",".join(str(one[at]) for at in columns) + "\n" for one in [names, *rows])
        (folder / f"data/{name}.csv").write_text(text)
    source = {"connection": "files", "path": "orders.csv", "children": {"items": ITEMS, "schedules": SCHEDULES}}
    workspace.pipeline("tables", source=source, destination=TO_SAP | {"mapping": HEADS | FIELDS})
    flat = {name.partition(".")[2]: target for name, target in FIELDS.items()}
    joined = TO_SAP | {"mapping": HEADS | flat, "group_by": "order"}
    workspace.pipeline("joined", source={"connection": "files", "path": "joined.csv"}, destination=joined)


def rehearsed(scratch, count, name):
    folder = Path(scratch) / f"orders-{count}"
    if not folder.exists():
        write(folder, count)
    cost = measure(["sh", "-c", f"exec {BIN / 'cartage'} run {name} --dry-run --json > result.json"], folder)
    if json.loads((folder / "result.json").read_text())["documents"]["not_sent"] != count:
        sys.exit(f"{name}: not all of the {count:,} orders passed")
    return cost


def documents(scratch, args):
    count = 2_000 if args.quick else 200_000
    header("Orders with 5 items and 10 schedule lines, rehearsed", "Three files", "Beside", "Ratio", "Target")
    # On both sides of the long run, and as long in all, since the machine's speed drifts.
    tenths = [rehearsed(scratch, count // 10, "tables") for _ in range(args.repeat)]
    tables = rehearsed(scratch, count, "tables")
    tenths += [rehearsed(scratch, count // 10, "tables") for _ in range(args.repeat)]
    tenth = Cost(mean(one.seconds for one in tenths), max(one.megabytes for one in tenths))
    joined = rehearsed(scratch, count, "joined")
    ratio = tables.seconds / joined.seconds
    met = ratio <= 1.5 and tables.megabytes < 1000
    yield row(f"{count:,}, beside one joined file", tables, joined, f"{ratio:.2f}", "1.5, under 1 GB", met=met)
    ratio = tables.seconds / tenth.seconds
    yield row(f"{count:,}, beside a tenth of them", tables, tenth, f"{ratio:.1f}", 11, met=ratio <= 11)
