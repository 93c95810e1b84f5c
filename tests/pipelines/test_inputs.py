"""No output replaces an input."""

import os

import pytest

from tests.support.assets import TO_ORDERS, materialize, orders

INPUTS = [
    *("data/a.csv", "maps/m.csv", "schemas/s.json", "schemas/fields.json", "steps.py", "helpers/more.py", ".env"),
    *("cartage.yaml", "connections.yaml", "pipelines/p.yaml", "sap/Z_ONE.yaml", ".cartage/secrets.yaml"),
    *("other/b.csv", "live/a.csv", "kept/p/prd/state.json", ".cartage/state/gone/dev/ledger.jsonl"),
]


@pytest.fixture
def project(workspace):
    for name in ("data/a.csv", "other/b.csv", "live/a.csv"):
        workspace.write(name, "a,b\n1,x\n")
    for name in ("helpers/more.py", ".env", "sap/Z_ONE.yaml", ".cartage/secrets.yaml", *INPUTS[-2:]):
        workspace.write(name, "\n")
    workspace.write("maps/m.csv", "old,new\nx,y\n")
    workspace.write("schemas/s.json", '{"fields": [{"$ref": "fields.json#/a"}]}')
    workspace.write("schemas/fields.json", '{"a": {"name": "a"}}')
    workspace.write("steps.py", "def same(row):\n    return row\n")
    workspace.settings(state={"prd": {"path": "kept"}})
    workspace._connections["files"]["envs"]["prd"] = {"path": "live"}
    workspace.connection("others", "filesystem", path="other")
    workspace.connection("root", "file", path=".")
    workspace.pipeline("q", source={"connection": "others", "path": "*.csv"})
    write_to(workspace, "output/p.csv")
    return workspace


def write_to(workspace, file, **keys):
    steps = [{"map": "steps:same"}, {"schema": "schemas/s.json"}, {"lookup": {"field": "b", "file": "maps/m.csv"}}]
    workspace.pipeline(transforms=steps, destination={"connection": "root", "file": file, "format": "csv"}, **keys)


def refused(ran):
    return ran.code == 2 and "cannot write" in ran.text


LINKS = [(name, link) for name in ("data/a.csv", "steps.py", "other/b.csv") for link in (os.symlink, os.link)]


@pytest.mark.parametrize(("name", "link"), [*((name, None) for name in INPUTS), *LINKS])
def test_nothing_writes_over_an_input(project, name, link):
    target = project.root / name
    if link:
        link(target, target := project.root / "link.csv")
    write_to(project, str(target.relative_to(project.root)))
    before = project.read(name)
    for command in (["ledger", "export"], ["rejects", "export", "--force"], ["report"]):
        assert refused(ran := project.cartage(*command, "p", "-o", target)), ran.text
    assert refused(project.run()) and refused(project.run("--dry-run")) and refused(project.cartage("validate", "p"))
    assert project.read(name) == before


@pytest.mark.parametrize(
    ("pattern", "file"),
    [("*.csv", "data/new.csv"), ("**/*.csv", "data/x/y/{run_id}.csv"), ("../data/*.csv", "other/../data/{date}.csv")],
)
def test_an_output_that_the_source_would_match_is_refused_before_it_exists(project, pattern, file):
    write_to(project, file, source={"connection": "files", "path": pattern})
    assert refused(project.run())
    assert "matches the source at pipelines/p.yaml" in materialize(project, "p").failures["p"]
    assert refused(project.cartage("ledger", "export", "p", "-o", project.root / "data/keys.csv"))
    assert [path.name for path in (project.root / "data").iterdir()] == ["a.csv"]


@pytest.mark.parametrize("file", ["data/below/p.csv", "data/p.txt", "other/p.csv", "kept/p.csv"])
def test_a_rerun_replaces_its_own_output_also_where_another_pipeline_reads_it(project, file):
    write_to(project, file)
    assert [project.run(pipeline=name).code for name in "pqpq"] == [0] * 4
    assert project.cartage("validate").code == 0
    assert len(project.jsonl("output/q.jsonl")) == (2 if file.startswith("other") else 1)


def test_a_reader_that_depends_on_the_writer_lets_it_have_the_file(project):
    assert project.run().code == 0  # into another file
    write_to(project, "other/b.csv")
    assert "depends_on: [p]" in project.run().err
    project.pipeline("q", source={"connection": "others", "path": "*.csv"}, depends_on=["p"])
    assert project.run().code == 0


def test_a_table_of_keys_for_another_pipeline_can_be_exported_again(workspace):
    workspace.write("data/a.csv", orders(1))
    workspace.pipeline(destination=TO_ORDERS | {"key": "order"})
    workspace.pipeline("q", transforms=[{"lookup": {"field": "order", "file": "keys.csv", "to": "SALESDOCUMENT"}}])
    assert workspace.run().code == 0
    for _ in range(2):
        assert workspace.cartage("ledger", "export", "p", "-o", workspace.root / "keys.csv").code == 0
    assert refused(workspace.cartage("report", "p", "-o", workspace.root / "keys.csv"))


def test_the_files_of_a_data_package_are_inputs(workspace):
    resource = {"name": "r", "path": "r.csv", "schema": "s.json"}
    workspace.write("datapackages/d/datapackage.yaml", {"name": "d", "resources": [resource]})
    workspace.write("datapackages/d/s.json", '{"fields": [{"name": "a"}]}')
    workspace.write("datapackages/d/r.csv", "a\n1\n")
    workspace.pipeline()
    for name in ("datapackage.yaml", "s.json", "r.csv"):
        assert refused(workspace.cartage("report", "p", "-o", workspace.root / "datapackages/d" / name))


@pytest.mark.parametrize("name", ["given.csv", "expected.csv", "map.csv"])
def test_the_files_of_a_pipelines_tests_are_inputs(project, name):
    project.write(name, "a\n1\n")
    tests = [{"given": "given.csv", "expect": "expected.csv", "lookups": {"b": "map.csv"}}]
    write_to(project, name, tests=tests)
    assert refused(project.run()) and refused(project.cartage("ledger", "export", "p", "-o", project.root / name))
    assert project.read(name) == "a\n1\n"


def test_no_command_writes_over_what_is_read_back_but_a_destination_may(workspace):
    workspace.write("data/a.csv", "a\n1\n")
    read_back = {"source": {"type": "filesystem", "path": "output/p.csv"}, "match": ["a"]}
    workspace.pipeline(destination={"connection": "exports", "format": "csv", "read_back": read_back})
    assert [workspace.run().code, workspace.run().code, workspace.cartage("reconcile", "p").code] == [0, 0, 0]
    for command in (["ledger", "export"], ["rejects", "export", "--force"], ["report"]):
        assert refused(workspace.cartage(*command, "p", "-o", workspace.root / "output/p.csv"))
