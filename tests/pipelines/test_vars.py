import pytest

from cartage_core.config.project.project import load_project
from cartage_core.pipelines.environment import open_environment

SETTINGS = "project: test\nenvironments: [dev, prd]\ndefault_env: dev\nvars:\n"


def test_a_var_keeps_its_spelling_stays_text_in_an_expression_and_is_not_masked(workspace):
    workspace.write("cartage.yaml", SETTINGS + """  dev: {plant: 0010, owner: "O'Neil' OR 'a' = 'a", folder: data}""")
    workspace.connection("files", "filesystem", path="./${var:folder}")
    workspace.write("data/a.csv", "owner\nO'Neil' OR 'a' = 'a\nO'Neil' OR 'a' = 'a\nO'Neil\n")
    steps = [{"where": "owner = '${var:owner}'"}, {"derive": {"plant": "'${var:plant}'"}}, {"unique": "plant"}]
    workspace.pipeline(transforms=steps)
    ran = workspace.cartage("run", "p")
    assert "filtered 1" in ran.text and "'plant': '0010' repeats" in ran.text
    assert workspace.jsonl("output/p.jsonl")[0]["plant"] == "0010"
    checked = workspace.cartage("validate")
    assert checked.code == 0 and "${var:plant} has no value in prd" in checked.text


@pytest.mark.parametrize(
    ("declared", "problem"),
    [
        ("dev: {plant: 1}", "Did you mean 'plant'?"),
        ("prd: {plants: 1}", "${var:plants} has no value"),
        ("prod: {plants: 1}", "'prod' is not listed"),
        ("dev: {plants: '${secret:x}'}", "cannot hold a reference"),
        ("dev: {my plants: 1}", "cannot name a var"),
        ("dev: {plants: [1]}", "must be text"),
    ],
)
def test_mistakes(workspace, declared, problem):
    workspace.write("cartage.yaml", f"{SETTINGS}  {declared}")
    workspace.pipeline(transforms=[{"defaults": {"plant": "${var:plants}"}}])
    ran = workspace.cartage("validate")
    assert ran.code == 2 and problem in ran.text


def test_a_run_lays_its_own_values_over_the_vars(workspace):
    workspace.settings(vars={"dev": {"table": "a", "day": "b"}, "prd": {"day": "c"}})
    own = {"var:table": "T001", "partition:key": "2026"}
    with open_environment(load_project(workspace.root), None, values=own) as environment:
        assert environment.references.resolve("${var:table} ${var:day} ${partition:key}") == "T001 b 2026"
        assert environment.beside("prd").references.resolve("${var:day}") == "c"


@pytest.mark.parametrize(("answer", "ids"), [(["forget", "--yes"], [("1",), ("2",)]), (["move"], [("2",)])])
def test_a_ledger_does_not_follow_a_var_to_another_table_unasked(warehouse, answer, ids):
    project = warehouse.workspace
    warehouse.pipeline({"connection": "files", "path": "*.csv", "incremental": True}, dataset_name="${var:dataset}")
    project.settings(vars={"dev": {"dataset": "trial"}})
    project.write("data/a.csv", "id\n1\n")
    warehouse.load()
    project.settings(vars={"dev": {"dataset": "live"}})
    project.write("data/a.csv", "id\n1\n2\n")
    ran = project.run()
    assert ran.code == 3 and "dataset trial" in ran.err and "dataset live" in ran.err
    assert project.cartage("ledger", *answer, "p").code == 0
    warehouse.load()
    assert warehouse.sql("select id from live.t order by id") == ids


@pytest.mark.parametrize("reference", ["${env:DATASET}", "${env:DATASET:-other}", "${secret:dataset}"])
def test_nor_does_it_follow_any_other_reference(warehouse, monkeypatch, reference):
    def name(dataset):
        for variable in ("DATASET", "CARTAGE_SECRET__DATASET"):
            monkeypatch.setenv(variable, dataset)

    project = warehouse.workspace
    warehouse.pipeline({"connection": "files", "path": "*.csv", "incremental": True}, dataset_name=reference)
    name("trial_one")
    project.write("data/a.csv", "id\n1\n")
    warehouse.load()
    project.write("data/a.csv", "id\n1\n2\n")
    name("live_one")
    ran = project.run()
    assert (ran.code, "dataset_name ****" in ran.err, "trial_one" in ran.text) == (3, True, False)
    name("trial_one")
    warehouse.load()
    assert warehouse.sql("select id from trial_one.t order by id") == [("1",), ("2",)]
