"""The core's remedies, as a step words them."""

import pytest

from cartage_dagster.steps import PackageConfig, PipelineConfig, for_dagster

WHERE = "\nIn the Launchpad, run config goes under ops.p.config."


@pytest.mark.parametrize(
    ("config", "said", "shown"),
    [
        (
            PipelineConfig,
            "If it's Ana's, pass --same-load: no",
            "If it's Ana's, pass the run config 'same_load: true': no",
        ),
        (PipelineConfig, "Use --engine.", "Use the run config 'engine'."),
        (PackageConfig, "--no-validate takes it", "the run config 'no_validate: true' takes it"),
    ],
)
def test_a_flag_becomes_its_run_config(config, said, shown):
    assert for_dagster(said, "p", config()) == shown + WHERE


@pytest.mark.parametrize("said", ["Run 'cartage state reset p --env prd --resend'.", "a--resend", "Pass --no-stop."])
def test_a_command_a_value_and_another_steps_flag_stay(said):
    assert for_dagster(said, "p", PipelineConfig()) == said


def test_a_flag_without_run_config_is_explained():
    assert "CARTAGE_ENV takes the place of --env" in for_dagster("Use another --env.", "p", PipelineConfig())
