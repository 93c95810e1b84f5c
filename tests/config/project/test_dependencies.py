"""The one graph behind `depends_on` and `lookup: {pipeline}`, as `validate`, a run and Dagster see it."""

import dagster as dg
import pytest

from cartage_core.config.project.project import load_project
from cartage_core.errors import CartageError
from cartage_dagster import build_definitions
from tests.support.assets import TO_ORDERS, materialize, orders, parents, specs

KEYED = {**TO_ORDERS, "key": "order"}
HEAD = "name: p\nsource: {connection: files, path: '*.csv'}\ndestination: {connection: exports}\n"


def looks_up(name):
    return [{"lookup": {"field": "order", "target": "document", "pipeline": name, "default": "none"}}]


@pytest.fixture(autouse=True)
def data(workspace):
    workspace.write("data/orders.csv", orders(1))


def test_a_lookup_on_a_run_name_is_an_edge_to_that_destination(workspace):
    workspace.pipeline("orders", destinations=[KEYED, {"connection": "exports"}])
    workspace.pipeline(transforms=looks_up("orders__sap"))
    assert parents(specs(build_definitions(workspace.root))["p"]) == ["files/csv", "orders/sap"]
    assert workspace.cartage("validate").code == 0


def test_an_unknown_dependency_fails_validate_and_a_run_warns(workspace):
    workspace.pipeline("other")
    workspace.write("pipelines/p.yaml", f"{HEAD}depends_on:\n- other\n- othr\n")
    problem = "pipelines/p.yaml:6: no pipeline or data package 'othr'"
    checked, ran = workspace.cartage("validate"), workspace.cartage("run", "p")
    assert checked.code == 2 and problem in checked.out and "other: ok" in checked.out
    assert ran.code == 0 and problem in ran.text


def test_a_circle_fails_validate_for_each_pipeline_in_it(workspace):
    workspace.write("pipelines/p.yaml", f"{HEAD}depends_on: q\n")
    workspace.pipeline("q", depends_on="p")
    workspace.pipeline("after", depends_on="p")
    ran = workspace.cartage("validate")
    assert ran.code == 2 and "pipelines/p.yaml:1: " in ran.out and "pipelines/p.yaml:4" in ran.out
    assert all(text in ran.out for text in ("p -> q -> p", "q -> p -> q", "after: ok"))
    assert workspace.run().code == 0


@pytest.mark.parametrize(
    ("destination", "lacks"),
    [({"connection": "exports"}, "no ledger"), ({**KEYED, "ledger": False}, "no ledger"), (TO_ORDERS, "no 'key'")],
)
def test_a_lookup_that_can_find_nothing_is_refused_everywhere(workspace, destination, lacks):
    workspace.pipeline("orders", destination=destination)
    workspace.write(
        "pipelines/p.yaml", f"{HEAD}transforms:\n- lookup: {{field: order, pipeline: orders, default: none}}\n"
    )
    problem = f"pipelines/p.yaml:5: 'orders' has {lacks}"
    for ran in (workspace.cartage("validate", "p"), workspace.run()):
        assert ran.code == 2 and problem in ran.text
    assert problem in materialize(workspace, "p").failures["p"]
    assert not (workspace.root / "output/p.jsonl").exists()


def test_packages_asset_keys_and_a_lookup_on_itself_are_no_mistakes(workspace):
    workspace.write("datapackages/hr/datapackage.yaml", "name: hr\nresources: [{name: t, path: t.csv}]\n")
    workspace.pipeline(depends_on=["hr", "dbt/orders", "/plain"], transforms=looks_up("p"), destination=KEYED)
    assert workspace.cartage("validate").code == 0
    ran = workspace.cartage("run", "p")
    assert ran.code == 0 and "no pipeline" not in ran.text


def test_the_order_puts_each_after_what_it_needs(workspace):
    workspace.write("datapackages/hr/datapackage.yaml", "name: hr\nresources: [{name: t, path: t.csv}]\n")
    workspace.pipeline("a", transforms=looks_up("b__sap"))
    workspace.pipeline("b", depends_on=["c", "dbt/orders"], destinations=[KEYED])
    workspace.pipeline("c", depends_on="hr")
    assert [one.name for one in load_project(workspace.root).graph.in_order()] == ["hr", "c", "b", "a"]
    workspace.pipeline("c", depends_on="a")
    with pytest.raises(CartageError, match="a -> b -> c -> a"):
        load_project(workspace.root).graph.in_order()


def test_dagster_refuses_a_circle_through_an_asset_key(workspace):
    workspace.write("pipelines/p.yaml", f"{HEAD}depends_on: /p\n")
    with pytest.raises(dg.DagsterInvalidDefinitionError, match=r"pipelines/p\.yaml:1: .* p -> p"):
        build_definitions(workspace.root)
    assert parents(specs(build_definitions(workspace.root, prefix="eu"))["eu/p"]) == ["eu/files/csv", "p"]


@pytest.mark.parametrize("name", ["z", "pipelines/z.yaml", "./pipelines/z.yaml"])
def test_a_lookup_waits_for_its_pipeline_however_it_names_that(workspace, name):
    workspace.pipeline("z", destination=KEYED)
    workspace.pipeline("a", transforms=looks_up(name))
    assert workspace.cartage("run", "--all").code == 0
    assert workspace.jsonl("output/a.jsonl")[0]["document"].isdigit()
    assert "z" in parents(specs(build_definitions(workspace.root))["a"])
