"""What stops a run before it starts, by the command and in Dagster alike."""

import pytest

from cartage_dagster import CartageConnection
from tests.support.assets import materialize


@pytest.fixture(autouse=True)
def two_destinations(workspace):
    workspace.write("data/a.csv", "id\n1\n")
    workspace.connection("copies", "file", path="${env:COPIES:-output}")
    workspace.pipeline(destinations=[{"connection": "exports"}, {"connection": "copies"}])


def test_two_destinations_that_write_one_file_are_refused(workspace):
    problem = "output/p.jsonl is also written by the destination at pipelines/p.yaml:"
    for ran in (workspace.run(), workspace.run("--destination", "exports")):
        assert ran.code == 2 and problem in ran.text
    failures = materialize(workspace).failures
    assert sorted(failures) == ["p__copies", "p__exports"] and all(problem in text for text in failures.values())
    assert not (workspace.root / "output").exists()


def test_a_replaced_resource_keeps_the_files_apart(workspace):
    assert materialize(workspace, resources={"copies": CartageConnection(settings={"path": "copies"})}).success
    assert workspace.jsonl("output/p.jsonl") == workspace.jsonl("copies/p.jsonl") == [{"id": "1"}]


def test_a_destination_runs_without_the_secrets_of_the_others(workspace):
    workspace.connection("copies", "file", path="${secret:absent}")
    assert workspace.run("--destination", "exports").code == 0
