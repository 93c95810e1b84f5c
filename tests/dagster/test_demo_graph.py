"""Asset keys, op names and check names are a promise: run config, selections and history depend on them."""

from cartage_core.starter import create_project
from cartage_dagster import build_definitions
from tests.support.assets import parents, specs

GRAPH = """\
local_files/materials_csv [csv, file]
materials_to_sap [sap] <- local_files/materials_csv
    op materials_to_sap: load_complete, no_rejects, none_in_doubt (blocking), reconciled
materials_to_warehouse [dlt, duckdb] <- local_files/materials_csv
    op materials_to_warehouse: load_complete, no_rejects (blocking)
suppliers/raw/contacts [csv, file, raw]
suppliers/transformed/contacts [csv, transformed] <- suppliers/raw/contacts
    op suppliers_package: schema_valid (blocking)
suppliers_to_warehouse [dlt, duckdb] <- materials_to_warehouse, suppliers/transformed/contacts
    op suppliers_to_warehouse: load_complete, no_rejects (blocking)
jobs: materials_to_warehouse_job
schedules: materials_to_warehouse_schedule
sensors: materials_to_sap_sensor
resources: cartage, local_files, sap_erp, warehouse
"""


def describe(defs):
    for name, spec in sorted(specs(defs).items()):
        yield f"{name} [{', '.join(sorted(spec.kinds))}] <- {', '.join(parents(spec))}".removesuffix(" <- ")
        if (step := defs.resolve_assets_def(spec.key)).is_executable:
            checks = sorted(check.name + " (blocking)" * check.blocking for check in step.check_specs)
            yield f"    op {step.op.name}: {', '.join(checks)}"
    for kind in ("jobs", "schedules", "sensors"):
        yield f"{kind}: {', '.join(one.name for one in getattr(defs, kind))}"
    yield f"resources: {', '.join(defs.resources)}"


def test_the_demos_graph(tmp_path):
    create_project(tmp_path)
    assert list(describe(build_definitions(tmp_path))) == GRAPH.splitlines()
