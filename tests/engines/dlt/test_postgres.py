from decimal import Decimal

import pytest

from tests.support.guides import run_guide
from tests.support.needs import free_port

pytestmark = pytest.mark.slow


def test_merging_files_into_postgres(warehouse, workspace, postgres):
    workspace.connection("warehouse", "dlt", destination="postgres", credentials=postgres.url)
    columns = {"price": {"data_type": "decimal", "precision": 9, "scale": 2}}
    warehouse.pipeline(write_disposition="merge", primary_key="id", columns=columns)
    for content in ("id,note,price\n01,a,1.5\n02,,\n", 'id,note,price\n01,"it\'s \\ ""b""",2\n'):
        workspace.write("data/a.csv", content)
        warehouse.load()
    rows = postgres.sql("select id, note, price, _source from raw.t order by 1")
    assert rows == [("01", 'it\'s \\ "b"', Decimal(2), "a.csv:2"), ("02", "", None, "a.csv:3")]
    assert "postgres answered" in workspace.cartage("connections", "test", "warehouse").text


def test_a_server_that_is_down_is_reported_without_the_password(warehouse, workspace, postgres):
    url = postgres.url.replace(str(postgres.port), str(free_port()))
    workspace.connection("warehouse", "dlt", destination="postgres", credentials=url)
    workspace.write("data/a.csv", "id\n1\n")
    warehouse.pipeline()
    for ran in (workspace.cartage("--debug", "run", "p"), workspace.cartage("connections", "test", "warehouse")):
        assert (ran.code, "refused" in ran.text, "pg-pass" in ran.text) == (3, True, False), ran.text


def test_the_guide_to_copying_a_table(tmp_path, postgres, monkeypatch):
    monkeypatch.setenv("ERP_URL", postgres.url)
    run_guide("docs/reference/sources.md", tmp_path)


def test_the_guide_to_a_source_function(tmp_path):
    run_guide("docs/reference/dlt.md", tmp_path)
