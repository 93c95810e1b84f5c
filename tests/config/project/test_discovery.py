"""A project in the layout of cartage 0.16."""

import pytest

from cartage_dagster import build_definitions

SETTINGS = "project: old\nenvironments: [dev]\ndefault_env: dev\n"


@pytest.mark.parametrize("command", ["validate", "run --all", "status", "generate", "schema", "init"])
def test_it_is_named_and_the_project_around_it_is_not_taken_for_it(workspace, command):
    workspace.write("old/.cartage/config.yaml", SETTINGS)
    workspace.root /= "old"
    ran = workspace.cartage(*command.split())
    assert ran.code == 2 and "layout of cartage 0.16" in ran.err and "sap_bapi to sap" in ran.err
    assert [path.name for path in workspace.root.iterdir()] == [".cartage"]


def test_dagster_says_the_same(workspace):
    workspace.write("old/.cartage/config.yaml", SETTINGS)
    with pytest.raises(Exception, match=r"layout of cartage 0\.16"):
        build_definitions(workspace.root / "old")


def test_a_converted_project_may_keep_the_old_file(workspace):
    workspace.write(".cartage/config.yaml", SETTINGS)
    assert workspace.cartage("validate").code == 0
