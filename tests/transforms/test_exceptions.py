"""Where a pipeline anonymizes, no output has the text of an exception from the user's function."""

import pytest

from tests.support.assets import materialize

CODE = """\
import sys
from cartage_core import CartageError
def look_up(mail):
    return {}[mail.partition("@")[0].upper()]
def one(row):
    return look_up(row["mail"])
def some(rows):
    return [one(row) for row in rows]
def frame(rows):
    return look_up(rows["mail"][0])
def ours(rows):
    raise CartageError(rows["mail"][0].upper())
def leave(row):
    sys.exit(row["mail"].upper())
"""
ANONYMIZE = {"anonymize": {"mail": {"method": "sha256"}}}
STEPS = [{"map": "steps:one"}, {"filter": "steps:one"}, {"batch": "steps:some"}, {"frame": "steps:frame"}]


@pytest.fixture(autouse=True)
def data(workspace):
    workspace.write("steps.py", CODE)
    workspace.write("data/a.csv", "id,mail\n1,ana.lima@example.org\n")


def stored(workspace):
    return b"".join(path.read_bytes() for path in (workspace.root / ".cartage").rglob("*") if path.is_file()).decode()


@pytest.mark.parametrize("on_error", ["record", "fail"])
@pytest.mark.parametrize("step", STEPS, ids=str)
def test_its_place_is_shown_and_its_text_only_on_request(workspace, step, on_error):
    workspace.pipeline(transforms=[step | {"on_error": on_error}, ANONYMIZE])
    for command in ("plan", "run"):
        ran = workspace.cartage("--debug", "-v", command, "p")
        assert "KeyError at steps.py:4" in ran.text and "ANA.LIMA" not in ran.text
        ran = workspace.cartage(command, "p", "--json", "--show-values")
        assert "KeyError at steps.py:4: 'ANA.LIMA'" in ran.err and "ANA.LIMA" not in ran.out
    log = materialize(workspace).log
    assert "KeyError" in log and "ANA.LIMA" not in log + stored(workspace)


@pytest.mark.parametrize("step", [{"frame": "steps:ours"}, {"map": "steps:leave"}], ids=str)
def test_other_ways_out_of_a_function(workspace, step):
    workspace.pipeline(transforms=[step, ANONYMIZE])
    for command in ("plan", "run"):
        ran = workspace.cartage("--debug", command, "p")
        assert ran.code == 3 and "ANA.LIMA" not in ran.text + stored(workspace)


def test_under_dlt_and_in_a_retry(workspace):
    workspace.connection("wh", "dlt", destination="duckdb", credentials="wh.duckdb")
    workspace.pipeline(transforms=[STEPS[3], ANONYMIZE], engine="dlt", destination={"connection": "wh"})
    ran = workspace.cartage("--debug", "run", "p")
    assert "steps.py:4" in ran.text and "ANA.LIMA" not in ran.text
    workspace.pipeline("q", transforms=[STEPS[0], ANONYMIZE])
    assert workspace.run(pipeline="q").code == 1
    assert "ANA.LIMA" in workspace.cartage("retry", "q", "--show-values").err
    assert "ANA.LIMA" not in stored(workspace)


@pytest.mark.parametrize("before", [[], [{"select": ["id", "mail"]}], [{"rename": {"id": "number"}}]], ids=str)
def test_a_file_without_its_header_has_no_cell_listed(workspace, before):
    workspace.write("data/a.csv", "Zelda,z@example.org\nYann,y@example.org\n")
    workspace.pipeline(transforms=[*before, ANONYMIZE])
    ran = workspace.cartage("--debug", "run", "p")
    assert ran.code == 2 and "Has it a header?" in ran.err
    assert "Zelda" not in ran.text + stored(workspace) and "example" not in ran.text
