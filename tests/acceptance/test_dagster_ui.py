"""`dagster dev` in a browser, and `dg dev` with its daemon. SCREENSHOT=docs/images/dagster.png saves the manual's."""

import os
import re
import shutil

import pytest
from playwright.sync_api import expect

from cartage_core.starter import create_project
from tests.support import needs
from tests.support.assets import INCREMENTAL, MATERIALS
from tests.support.browser import PATIENCE, open_page
from tests.support.dagster_ui import dev_server
from tests.support.projects import Workspace

pytestmark = pytest.mark.slow


@pytest.fixture
def page():
    with open_page(1400, 800) as page:
        page.add_locator_handler(page.get_by_role("button", name="Skip"), lambda welcome: welcome.click())
        yield page


def sees(locator):
    expect(locator.first).to_be_visible(timeout=PATIENCE)


def test_the_demo_is_materialized_in_the_browser(page, tmp_path):
    shutil.copy(needs.REPOSITORY / "workspace.yaml", tmp_path)
    with dev_server("dagster", tmp_path, tmp_path) as server:
        graph = f"{server.url}/locations/demo/asset-groups/demo"
        page.goto(graph)
        page.get_by_role("button", name="Materialize all").click()
        sees(page.get_by_text("Launched run"))
        page.goto("about:blank")  # the graph's polling would compete with the run
        assert [run["status"] for run in server.until(server.ended_runs, "the run")] == ["SUCCESS"]

        page.goto(f"{server.url}/assets/materials_to_sap?view=events")
        for name, count in {"read": 20, "filtered": 2, "sent": 18, "ok": 16, "rejected": 2}.items():
            sees(page.get_by_role("row", name=f"{name} {count}", exact=True))
        page.get_by_role("tab", name="Checks").click()
        sees(page.get_by_text("20 rows: 16 loaded, 2 filtered, 2 open"))
        page.get_by_text("no_rejects").first.click()
        for text in ("2 record(s) rejected", "non-blocking", "longer than 40 characters", "file:line"):
            sees(page.get_by_text(text))

        page.goto(f"{server.url}/locations/demo/schedules/materials_to_warehouse_schedule")
        sees(page.get_by_text("in environment 'dev'"))

        page.goto(graph)
        sees(page.get_by_text(re.compile(r"1 / 4 Passed")))
        expect(page.get_by_text("Materialized", exact=True)).to_have_count(4, timeout=PATIENCE)
        if path := os.environ.get("SCREENSHOT"):
            page.wait_for_timeout(3000)
            page.screenshot(path=needs.REPOSITORY / path)


def test_under_dg_dev_a_schedule_and_the_sensor_launch_runs(tmp_path):
    create_project(tmp_path / "project")
    for folder in ("pipelines", "datapackages"):
        shutil.rmtree(tmp_path / "project" / folder)
    project = Workspace(tmp_path / "project")
    minutely = {"schedule": "* * * * *", "timezone": "Asia/Kolkata", "tags": {"team": "data"}, "running": True}
    project.pipeline(
        "minutely", source={"connection": "files", "path": "materials/*.csv"}, schedule={"dagster": minutely}
    )
    project.pipeline("arrivals", source=INCREMENTAL, schedule={"dagster": {"sensor": {"running": True, "every": "5s"}}})
    with dev_server("dg", project.root, tmp_path) as server:

        def launched_by(kind):
            return [run for run in server.ended_runs() if f"dagster/{kind}_name" in run]

        project.write("data/new.csv", MATERIALS)
        (sensed,) = server.until(lambda: launched_by("sensor"), "the sensor's run")
        scheduled = server.until(lambda: launched_by("schedule"), "the schedule's run")[0]
    assert (sensed["status"], sensed["dagster/sensor_name"]) == ("SUCCESS", "arrivals_sensor")
    assert (scheduled["status"], scheduled["team"], scheduled["cartage/env"]) == ("SUCCESS", "data", "dev")
    assert (len(project.jsonl("output/arrivals.jsonl")), len(project.jsonl("output/minutely.jsonl"))) == (3, 20)
