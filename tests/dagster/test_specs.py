"""What the code location shows before anything has run."""

import socket
import sys
from pathlib import Path

import dagster as dg
import pytest

from cartage_dagster import CartageTranslator, build_definitions
from tests.support.assets import INCREMENTAL, TO_SAP, key, parents, specs

PEOPLE = """\
    name: hr
    contributors: [{title: Data desk, email: desk@example.com}, {title: No address}]
    dpetl_load: {owner: acme, repo: hr-data}
    resources:
      - name: people
        path: raw/people.csv
        dpetl_extract: {mode: email}
        schema:
          fields:
            - {name: Name, target: person, example: Ada Example, anonymize: {method: sha256}}
            - {name: Age, type: integer, description: In years, constraints: {required: true}}
      - {name: sites, path: raw/sites.csv}
    """
FROM_PEOPLE = {"type": "datapackage", "descriptor": "datapackages/hr/datapackage.yaml", "resource": "people"}


def load(workspace, **arguments):
    defs = build_definitions(workspace.root, **arguments)
    dg.Definitions.validate_loadable(defs)
    return specs(defs)


def mistake(workspace):
    with pytest.raises(dg.DagsterInvalidDefinitionError) as caught:
        build_definitions(workspace.root)
    assert caught.value.__context__ is None
    return str(caught.value)


def origins(spec):
    found = spec.metadata["dagster/column_lineage"].deps_by_column.items()
    return {name: [f"{dep.asset_key.to_user_string()}.{dep.column_name}" for dep in deps] for name, deps in found}


def test_a_destination_has_its_source_upstream_and_links_to_its_line(workspace):
    about = {"description": "To SAP.", "group": "erp/go-live", "owners": ["team:erp", "erp@example.com"]}
    workspace.pipeline("materials", destination=TO_SAP, **about)
    found = load(workspace)
    spec = found["materials"]
    assert sorted(found) == ["files/csv", "materials"]
    assert parents(spec) == ["files/csv"]
    assert (spec.description, spec.group_name, spec.owners) == ("To SAP.", "erp/go_live", about["owners"])
    assert (spec.kinds, found["files/csv"].kinds) == ({"sap"}, {"file", "csv"})
    (link,) = spec.metadata["dagster/code_references"].code_references
    assert Path(link.file_path).read_text().splitlines()[link.line_number - 1] == "name: materials"


def test_each_destination_is_an_asset_and_a_step(workspace):
    workspace.connection("lake", "dlt", destination="duckdb")
    workspace.pipeline(destinations=[{"connection": "lake"}, {"connection": "exports", "name": "as-xml"}])
    defs = build_definitions(workspace.root)
    assert sorted(specs(defs)) == ["files/csv", "p/as_xml", "p/lake"]
    assert specs(defs)["p/lake"].kinds == {"dlt", "duckdb"}
    assert [defs.resolve_assets_def(key(name)).op.name for name in ("p/as_xml", "p/lake")] == ["p__as_xml", "p__lake"]
    assert defs.resolve_assets_def(key("p/lake")).op.required_resource_keys == {"cartage", "files", "lake"}


def test_lineage_follows_renames_lookups_and_the_mapping(workspace):
    steps = [{"rename": {"MATNR": "material"}}, {"lookup": {"field": "unit", "target": "uom", "values": {"a": "b"}}}]
    workspace.pipeline(transforms=steps, destination=TO_SAP)
    spec = load(workspace)["p"]
    assert origins(spec) == {"HEADDATA.MATERIAL": ["files/csv.MATNR"], "CLIENTDATA.BASE_UOM": ["files/csv.unit"]}
    assert [column.name for column in spec.metadata["dagster/column_schema"].columns] == list(
        TO_SAP["mapping"].values()
    )


def test_lineage_follows_derived_fields_and_several_results(workspace):
    steps = [
        {"rename": {"NAME1": "name"}},
        {"lookup": {"field": "zip", "file": "m.csv", "to": {"city": "city", "land": "country"}}},
        {"derive": {"short": "left(name, ${var:width})", "label": "short || City || '${var:mark}'", "one": "1"}},
        {"drop": ["short", "city", "name"]},
    ]
    workspace.pipeline(transforms=steps)
    assert origins(load(workspace)["p"]) == {
        "country": ["files/csv.zip"],
        "label": ["files/csv.NAME1", "files/csv.zip"],
        "one": [],
    }


def test_a_package_is_raw_transformed_and_published(workspace):
    workspace.write("datapackages/hr/datapackage.yaml", PEOPLE)
    defs = build_definitions(workspace.root)
    found = specs(defs)
    assert {name: parents(spec) for name, spec in found.items()} == {
        "hr/raw/people": [],
        "hr/raw/sites": [],
        "hr/transformed/people": ["hr/raw/people"],
        "hr/transformed/sites": ["hr/raw/sites"],
        "hr/published": ["hr/transformed/people", "hr/transformed/sites"],
    }
    assert defs.resolve_assets_def(key("hr/raw/people")).keys == set(map(key, found)) - {key("hr/raw/sites")}
    assert not defs.resolve_assets_def(key("hr/raw/sites")).is_executable
    people = found["hr/transformed/people"]
    assert origins(people) == {"person": ["hr/raw/people.Name"], "Age": ["hr/raw/people.Age"]}
    person, age = people.metadata["dagster/column_schema"].columns
    assert (person.tags, age.type, age.description, age.constraints.nullable) == (
        {"anonymized": ""},
        "integer",
        "In years",
        False,
    )
    assert people.owners == ["desk@example.com"]
    assert "Ada Example" not in repr(found)


@pytest.mark.parametrize("load_block", ["", "dpetl_load: false", "dpetl_load: {enabled: false, owner: a, repo: b}"])
def test_nothing_is_published_unless_it_is_declared_and_enabled(workspace, load_block):
    workspace.write("datapackage.yaml", f"name: x\nresources: [{{name: t, path: t.csv}}]\n{load_block}\n")
    assert sorted(load(workspace)) == ["x/raw/t", "x/transformed/t"]


def test_a_pipeline_that_reads_a_resource_follows_it(workspace):
    workspace.write("datapackages/hr/datapackage.yaml", PEOPLE)
    workspace.pipeline(source=FROM_PEOPLE, transforms=[{"rename": {"person": "who"}}])
    spec = load(workspace)["p"]
    assert parents(spec) == ["hr/transformed/people"]
    assert origins(spec) == {"who": ["hr/transformed/people.person"], "Age": ["hr/transformed/people.Age"]}


def test_depends_on_names_pipelines_packages_and_other_assets(workspace):
    workspace.write("datapackages/hr/datapackage.yaml", PEOPLE)
    workspace.pipeline("a", destinations=[{"connection": "exports"}, TO_SAP])
    workspace.pipeline("b", destination=TO_SAP)
    lookup = {"lookup": {"field": "material", "pipeline": "b"}}
    workspace.pipeline(depends_on=["a", "hr", "dbt/orders", "/plain"], transforms=[lookup])
    expected = ["a/exports", "a/sap", "b", "dbt/orders", "files/csv", "hr/published", "plain"]
    assert parents(load(workspace)["p"]) == expected


@pytest.mark.parametrize("name", ["import", "config", "context", "input", "type", "_hidden"])
def test_names_that_dagster_reserves_still_load(workspace, name):
    workspace.connection(name, "file", path="out")
    workspace.pipeline(name, destination={"connection": name}, schedule={"dagster": {"schedule": "@daily"}})
    workspace.pipeline("after", depends_on=name)
    assert (name if name == "_hidden" else f"{name}_") in parents(load(workspace)["after"])


def test_accents_spaces_and_other_scripts_make_distinct_keys(workspace):
    resources = [{"name": name, "path": f"{at}.csv"} for at, name in enumerate(["preço médio", "данные", "表", "2024"])]
    workspace.write("datapackage.yaml", {"name": "orçamento-mg", "resources": resources})
    made = [name for name in load(workspace) if "/transformed/" in name]
    assert len(made) == 4
    assert "orcamento_mg/transformed/preco_medio" in made


@pytest.mark.parametrize(
    ("keys", "line", "problem", "remedy"),
    [
        ("ownres: [team:a]", 4, "unknown option 'ownres'", "Did you mean 'owners'?"),
        ("owners: [Data Team]", 4, "cannot be an owner", "team:Data_Team"),
        ("depends_on: [othr]", 4, "no pipeline or data package 'othr'", "Did you mean 'other'?"),
        ("depends_on: [p]", 1, "in a circle: p -> p", "Remove one 'depends_on'."),
        ("schedule:\n  dagster:\n    schedule: 61 25 * *", 6, "not a valid cron", "0 3 * * *"),
        ("schedule:\n  dagster: {env: prod}", 5, "unknown environment 'prod'", "Did you mean 'prd'?"),
        ("schedule:\n  dagstr: {}", 5, "unknown orchestrator", "Did you mean 'dagster'?"),
    ],
)
def test_a_mistake_shows_as_file_line_and_remedy(workspace, keys, line, problem, remedy):
    workspace.pipeline("other")
    body = "name: p\nsource: {connection: files, path: '*.csv'}\ndestination: {connection: exports}\n"
    workspace.write("pipelines/p.yaml", f"{body}{keys}\n")
    message = mistake(workspace)
    assert message.startswith(f"pipelines/p.yaml:{line}: ")
    assert problem in message and remedy in message


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"source": INCREMENTAL | {"encodng": "${env:E}"}}, "p.yaml:6: unknown option 'encodng' for this source"),
        ({"source": INCREMENTAL | {"format": "cvs", "sheet": "${env:S}"}}, "'format' cannot be 'cvs'"),
        ({"source": {"connection": "files", "sheet": "${env:S}"}}, "'path' is missing"),
        ({"source": {"type": "dlt", "ref": "a:b", "incremental": {"cursor": "c", "lagg": 1}}}, "Did you mean 'lag'?"),
        ({"destination": {"connection": "exports", "delimiter": ";"}}, "'delimiter' has no effect on jsonl"),
        ({"destinations": [{"connection": "exports"}, TO_SAP | {"sesions": 2}]}, "Did you mean 'sessions'?"),
    ],
)
def test_a_mistake_in_an_option_shows_at_loading(workspace, keys, problem):
    workspace.pipeline(**keys)
    assert problem in mistake(workspace)


def test_a_value_with_a_reference_waits_for_the_run(workspace):
    workspace.connection("lake", "dlt", destination="duckdb")
    destinations = [
        {"connection": "exports", "format": "${env:F}", "delimiter": ";", "file": "${env:N:-a}.{ext}"},
        {"connection": "lake", "write_disposition": "${env:W}", "after_load": ["${env:H}"]},
        TO_SAP | {"sessions": "${secret:n}", "leading_zeros": ["${env:Z}"]},
    ]
    workspace.pipeline(source=INCREMENTAL | {"batch_size": "${env:B}"}, destinations=destinations)
    assert {"p/exports", "p/lake", "p/sap"} <= specs(build_definitions(workspace.root)).keys()


def test_a_path_stays_text_in_a_description(workspace):
    workspace.pipeline(source={"connection": "files", "path": "a`![x](y)*.csv"})
    assert (
        specs(build_definitions(workspace.root))["files/a_x_y_csv"].description == "`` a`![x](y)*.csv `` from `files`."
    )


def test_the_mistakes_of_all_files_are_shown_together(workspace):
    workspace.pipeline("a", destination={"connection": "export"})
    workspace.pipeline("b", source={"connection": "file", "path": "x"})
    message = mistake(workspace)
    assert "pipelines/a.yaml:6: no connection 'export'" in message
    assert "pipelines/b.yaml:3: no connection 'file'" in message


def test_two_resources_with_one_key_are_refused(workspace):
    workspace.write("datapackage.yaml", "name: x\nresources:\n- {name: a-b, path: 1.csv}\n- {name: a_b, path: 2.csv}\n")
    assert "datapackage.yaml:4: the Dagster asset 'x/raw/a_b' is also defined at datapackage.yaml:3" in mistake(
        workspace
    )


def test_loading_resolves_no_secret_imports_no_user_code_and_opens_no_connection(workspace, monkeypatch):
    from dagster._core.remote_representation.external_data import RepositorySnap

    workspace.connection("sap", "sap", transport="rfc", passwd="typed-in-password", user="${secret:sap.user}")
    workspace.connection("files", "s3", bucket="b", secret_access_key="${secret:absent}")
    workspace.write("never.py", "raise SystemExit('imported')")
    workspace.pipeline(source=INCREMENTAL, transforms=[{"map": "never:f"}], destination=TO_SAP)
    workspace.pipeline("q", source={"type": "dlt", "ref": "never:g", "with": {"token": "typed-in-token"}})
    monkeypatch.setenv("CARTAGE_SECRET__SAP__USER", "resolved-user")
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("opened a connection"))
    snapshot = dg.serialize_value(RepositorySnap.from_def(build_definitions(workspace.root).get_repository_def()))
    assert "p_sensor" in snapshot and "never" not in sys.modules
    assert not [text for text in ("typed-in", "resolved-user") if text in snapshot]


def test_loading_imports_no_heavy_library(workspace):
    workspace.write("datapackages/hr/datapackage.yaml", PEOPLE)
    workspace.pipeline(source=INCREMENTAL, destination=TO_SAP)
    workspace.connection("lake", "dlt", destination="duckdb")
    workspace.connection("bucket", "s3", bucket="b")
    workspace.pipeline("from_dlt", source={"type": "dlt", "ref": "a:b"}, destination={"connection": "lake"})
    workspace.pipeline("from_s3", source={"connection": "bucket", "path": "*.csv"})
    package = {"type": "datapackage", "descriptor": "datapackages/hr/datapackage.yaml", "resource": "people"}
    workspace.pipeline("from_package", source=package, destination={"connection": "exports", "root": "people"})
    heavy = "boto3 dagster_aws dagster_dlt dlt frictionless github polars pyarrow"
    code = f"import sys, cartage_dagster.definitions; print(sorted(set({heavy!r}.split()) & set(sys.modules)))"
    assert workspace.process("python", "-c", code).text == "[]\n"


def test_a_translator_changes_keys_and_all_else_follows(workspace):
    class Renames(CartageTranslator):
        def get_asset_spec(self, asset):
            spec = super().get_asset_spec(asset)
            return spec.replace_attributes(key=spec.key.with_prefix(asset.role), group_name=asset.connection)

    workspace.pipeline("a", source=INCREMENTAL, destination=TO_SAP, schedule={"dagster": {}})
    workspace.pipeline("b", depends_on="a")
    defs = build_definitions(workspace.root, translator=Renames())
    found = specs(defs)
    assert parents(found["destination/b"]) == ["destination/a", "source/files/csv"]
    assert origins(found["destination/a"])["HEADDATA.MATERIAL"] == ["source/files/csv.material"]
    assert found["destination/a"].group_name == "sap"
    assert defs.resolve_job_def("a_job").asset_layer.selected_asset_keys == {key("destination/a")}
    assert {check.asset_key for check in defs.resolve_assets_def(key("destination/a")).check_keys} == {
        key("destination/a")
    }


def test_a_prefix_lets_two_projects_share_a_code_location(workspace):
    workspace.pipeline(source=INCREMENTAL, schedule={"dagster": {"schedule": "@daily"}})
    both = dg.Definitions.merge(*(build_definitions(workspace.root, prefix=name) for name in ("eu", "us")))
    dg.Definitions.validate_loadable(both)
    assert sorted(specs(both)) == ["eu/files/csv", "eu/p", "us/files/csv", "us/p"]
    assert {"eu_cartage", "us_sap"} <= set(both.resources)


def test_two_packages_that_would_delete_each_others_files_are_refused(workspace):
    for name in "ab":
        descriptor = f"resources: [{{name: {name}, path: {name}.csv}}]\ndpetl_load: {{owner: acme, repo: data}}\n"
        workspace.write(f"datapackages/{name}/datapackage.yaml", descriptor)
    problem = "datapackages/b/datapackage.yaml:2: acme/data is also the repository of datapackages/a"
    assert problem in mistake(workspace)
