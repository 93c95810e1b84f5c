"""`cartage validate`."""

import pytest

from tests.support.sap import MATERIALS


def test_the_json_shape(workspace):
    workspace.pipeline()
    ran = workspace.cartage("validate", "--json")
    (verdict,) = ran.json
    labels = ["pipeline file", "environment", "transforms", "connections, secrets and adapters"]
    assert (ran.code, verdict["pipeline"]) == (0, "p")
    assert [(check["label"], check["ok"]) for check in verdict["checks"]] == [(label, True) for label in labels]


def test_every_problem_is_reported_with_its_line(workspace):
    workspace.write("steps.py", "def keep(record, limit):\n    return True\n")
    workspace.write(
        "pipelines/p.yaml",
        """\
        name: p
        source:
          connection: files
          path: "*.csv"
          incremantal: true
        transforms:
          - filter: steps:kep
          - filter: steps:keep
            with: { limt: 3 }
        destinations:
          - connection: sap
            bapi: BAPI_MATERIAL_SAVEDATA
            mapping: { material: HEADDATA.MATERIAL }
            comit: per_batch
          - connection: export
          - connection: exports
            file: ${env:NOT_SET_ANYWHERE}
            fromat: csv
        schedule:
          airflow: { schedule: "61 25 * * *" }
          dagster: { schedule: "0 3 * * *", timezone: Europe/Berln }
          perfect: {}
        """,
    )
    ran = workspace.cartage("validate")
    assert ran.code == 2
    for line in (5, 7, 8, 14, 15, 17, 18, 20, 21, 22):
        assert ran.out.count(f"pipelines/p.yaml:{line}: ") == 1, (line, ran.out)
    for meant in ("incremental", "keep", "commit", "exports", "format", "prefect"):
        assert f"Did you mean '{meant}'?" in ran.out


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"name": "2nd"}, "cannot be a pipeline's name"),
        ({"source": {"path": "x"}}, "either 'connection' or 'type'"),
        ({"source": {"connection": "files"}}, "'path' is missing"),
        ({"source": {"connection": "files", "path": "/etc/*"}}, "not a usable pattern"),
        ({"source": {"connection": "files", "path": "x", "batch_size": 0}}, "'batch_size' is not valid"),
        ({"source": {"connection": "exports", "path": "x"}}, "unknown source type 'file'"),
        ({"source": {"type": "dlt", "ref": "nowhere:rows"}}, "cannot import 'nowhere:rows'"),
        ({"destinations": [{"connection": "exports"}] * 2}, "two destinations are called 'exports'"),
        ({"destinations": [{"connection": "exports"}, {"connection": "exports", "name": "b"}]}, "is also written"),
        (
            {"destinations": [{"connection": "exports"}], "destination": {"connection": "exports"}},
            "either 'destination'",
        ),
        ({"transforms": [{"map": "a:b", "filter": "a:b"}]}, "exactly one thing"),
        ({"transforms": [{"lookup": {"field": "a", "pipeline": "absent"}}]}, "no pipeline 'absent'"),
        ({"engine": "pyton"}, "Did you mean 'python'?"),
        ({"shedule": {}}, "Did you mean 'schedule'?"),
    ],
)
def test_mistakes_in_a_pipeline(workspace, keys, message):
    workspace.write(
        "pipelines/p.yaml",
        {
            "name": "p",
            "source": {"connection": "files", "path": "x"},
            **({} if "destinations" in keys else {"destination": {"connection": "exports"}}),
            **keys,
        },
    )
    ran = workspace.cartage("validate")
    assert ran.code == 2 and message in ran.out and "pipelines/p.yaml:" in ran.out


def test_two_pipelines_with_one_name(workspace):
    workspace.pipeline(destination={"connection": "sap", **MATERIALS})
    workspace.write("pipelines/q.yaml", workspace.read("pipelines/p.yaml"))
    assert "pipelines/q.yaml:1: the name 'p' is also used at pipelines/p.yaml:1" in workspace.cartage("validate").out
    assert workspace.run().code == 2


def test_environments_do_not_inherit(workspace):
    workspace.pipeline()
    assert "has no settings for environment 'prd'" in workspace.cartage("validate", "-e", "prd").out
    assert "Did you mean 'prd'?" in workspace.cartage("validate", "-e", "prod").out


def test_a_typo_in_another_environment_shows_without_its_secrets(workspace):
    workspace.pipeline()
    workspace.write(
        "connections.yaml",
        """\
        connections:
          files: { type: filesystem, envs: { dev: { path: data } } }
          exports:
            type: file
            envs:
              dev: { path: out }
              prd: { pth: "${secret:folder}" }
        """,
    )
    ran = workspace.cartage("validate")
    assert "connections.yaml:7: unknown option 'pth'" in ran.out and "secret" not in ran.out


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"default_env": "qa"}, "cartage.yaml:5: 'qa' is not listed"),
        ({"environments": []}, "cartage.yaml:2: 'environments' is not valid"),
        ({"state": {"dev": {"conection": "x"}}}, "Did you mean 'connection'?"),
        ({"state": {"dev": {"connection": "sap"}}}, "cannot hold state"),
        ({"orchestrators": {"airflow": {"dag_dir": "x"}}}, "Did you mean 'dags_dir'?"),
    ],
)
def test_mistakes_in_the_project_file(workspace, settings, message):
    workspace.pipeline()
    workspace.settings(**settings)
    ran = workspace.cartage("validate")
    assert ran.code == 2 and message in ran.text


def test_damaged_state_fails_the_check(workspace):
    workspace.pipeline()
    workspace.write(".cartage/state/p/dev/state.json", "")
    assert "state.json is damaged: it is empty" in workspace.cartage("validate").out


@pytest.mark.parametrize(
    ("keys", "code"),
    [
        ("- a list", "invalid_yaml"),
        ("shedule: {}", "unknown_option"),
        ("on_rejects: maybe", "invalid_option"),
        ("schedule: {dagster: {env: qa}}", "unknown_name"),
        ("depends_on: absent", "bad_dependency"),
        ("transforms: [{trim: '${secret:absent}'}]", "unresolved_reference"),
        ("transforms: [{map: 'absent:f'}]", "bad_user_code"),
    ],
)
def test_each_problem_has_its_code(workspace, keys, code):
    workspace.pipeline()
    workspace.write("pipelines/p.yaml", workspace.read("pipelines/p.yaml") + keys)
    (verdict,) = workspace.cartage("validate", "--json").json
    assert [one for check in verdict["checks"] for one in check["codes"]] == [code]
