"""The pages on orchestration: their examples run, and they name every setting."""

import dataclasses

import pytest

from cartage_core.config.schedule.scheduled import ORCHESTRATORS
from cartage_core.config.schedule.settings import DagsterSchedule, Freshness, Sensor
from cartage_dagster import CartageAsset, CartageConnection, CartageProjectComponent, CartageResource
from cartage_dagster.metadata import COUNTS
from cartage_dagster.steps import PackageConfig, PipelineConfig
from tests.support.guides import run_guide
from tests.support.needs import REPOSITORY


@pytest.mark.parametrize(
    "page", ["generate", *(pytest.param(page, marks=pytest.mark.slow) for page in ("dagster", "deployment"))]
)
def test_the_examples_run(page, tmp_path):
    run_guide(f"docs/reference/{page}.md", tmp_path)


def undocumented(page, names):
    text = (REPOSITORY / "docs/reference" / page).read_text(encoding="utf-8")
    return [name for name in names if f"`{name}`" not in text]


def test_every_setting_is_documented():
    assert undocumented("generate.md", [name for model in ORCHESTRATORS.values() for name in model.model_fields]) == []
    models = (DagsterSchedule, Sensor, Freshness, PipelineConfig, PackageConfig, CartageResource, CartageConnection)
    names = {name for model in models for name in model.model_fields} - {"command", "out_dir"}
    names |= {field.name for one in (CartageAsset, CartageProjectComponent) for field in dataclasses.fields(one)}
    assert undocumented("dagster.md", [*names, *COUNTS]) == []
