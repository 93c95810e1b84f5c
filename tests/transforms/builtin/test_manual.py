"""docs/reference/steps.md: each `yaml steps` block turns the table below it into the next one."""

import csv
import io
import re

import pytest

from cartage_core.config.project.steps import Lookup, StepSpec
from tests.support.guides import FENCE, check_output
from tests.support.needs import REPOSITORY

PAGE = (REPOSITORY / "docs/reference/steps.md").read_text(encoding="utf-8")
TABLE = r"((?:\|.*\n)+)"
EXAMPLES = re.findall(rf"```yaml steps\n([^`]*)```\n\n{TABLE}\n{TABLE}(?:\n```text summary\n([^`]*)```)?", PAGE)


def cells(table):
    header, _, *rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()]
    return [header, *([None if cell == "*null*" else cell.strip('"') for cell in row] for row in rows)]


@pytest.mark.parametrize("engine", ["python", "dlt"])
@pytest.mark.parametrize(("steps", "before", "after", "summary"), EXAMPLES, ids=[one[0][2:8] for one in EXAMPLES])
def test_before_and_after(workspace, engine, steps, before, after, summary):
    for _, _, info, body in FENCE.findall(PAGE):
        if "file=" in info:
            workspace.write(info.partition("=")[2], body)
    csv.writer(text := io.StringIO()).writerows(cells(before))
    workspace.write("data/in.csv", text.getvalue().encode())
    workspace.pipeline(engine=engine)
    workspace.write("pipelines/p.yaml", f"{workspace.read('pipelines/p.yaml')}transforms:\n{steps}")

    ran = workspace.cartage("run", "p")

    assert ran.code == (1 if summary else 0), ran.text
    check_output("cartage run p", summary, ran.text)
    rows = workspace.jsonl("output/p.jsonl")
    assert [list(rows[0]), *(list(row.values()) for row in rows)] == cells(after)


def test_every_example_is_run_and_every_key_is_described():
    assert len(EXAMPLES) == PAGE.count("```yaml steps")
    keys = [info.alias or name for model in (StepSpec, Lookup) for name, info in model.model_fields.items()]
    assert [key for key in keys if f"`{key}`" not in PAGE] == []
