"""A project's Dagster definitions, and runs of them in this process."""

from dataclasses import dataclass

import dagster as dg

from cartage_dagster import build_definitions
from tests.support.sap import ORDERS

MATERIALS = "material,description,uom\nM1,Bolt,EA\nM2,Nut,EA\nM3,Washer,EA\n"
TO_SAP = {
    "connection": "sap",
    "bapi": "BAPI_MATERIAL_SAVEDATA",
    "mapping": {"material": "HEADDATA.MATERIAL", "uom": "CLIENTDATA.BASE_UOM"},
    "constants": {"HEADDATA.IND_SECTOR": "M", "HEADDATA.MATL_TYPE": "ROH"},
}
TO_ORDERS = {"connection": "sap", **ORDERS}
INCREMENTAL = {"connection": "files", "path": "*.csv", "incremental": True}


def key(text):
    return dg.AssetKey.from_user_string(text)


def specs(defs):
    return {spec.key.to_user_string(): spec for spec in defs.resolve_all_asset_specs()}


def parents(spec):
    return sorted(dep.asset_key.to_user_string() for dep in spec.deps)


def values(metadata):
    return {name: entry.value for name, entry in metadata.items()}


def rows(table):
    return [dict(record.data) for record in table.records]


@dataclass
class Run:
    result: dg.ExecuteInProcessResult
    log: str
    """Everything that the instance stored about the run."""

    @property
    def success(self):
        return self.result.success

    @property
    def made(self):
        events = self.result.get_asset_materialization_events()
        return {event.asset_key.to_user_string(): values(event.materialization.metadata) for event in events}

    @property
    def observed(self):
        found = [event.asset_observation_data.asset_observation for event in self.result.get_asset_observation_events()]
        return {one.asset_key.to_user_string(): values(one.metadata) for one in found}

    @property
    def checks(self):
        found = self.result.get_asset_check_evaluations()
        return {f"{check.asset_key.to_user_string()}:{check.check_name}": check for check in found}

    @property
    def failures(self):
        failed = [event for event in self.result.all_events if event.is_step_failure]
        return {event.step_key: event.step_failure_data.error.to_string() for event in failed}

    @property
    def failure_metadata(self):
        failed = [event for event in self.result.all_events if event.is_step_failure]
        return {event.step_key: values(event.step_failure_data.user_failure_data.metadata) for event in failed}

    @property
    def retries(self):
        return sum(event.is_step_up_for_retry for event in self.result.all_events)


def materialize(project, select=None, config=None, tags=None, cartage=None, **arguments):
    """`project` is a workspace or definitions. `config` is run config by op, and `cartage` that of the resource."""
    defs = project if isinstance(project, dg.Definitions) else build_definitions(project.root, **arguments)
    job = dg.define_asset_job("test", selection=select)
    job = dg.Definitions.merge(defs, dg.Definitions(jobs=[job])).resolve_job_def("test")
    run_config = {"ops": {op: {"config": flags} for op, flags in (config or {}).items()}}
    if cartage:
        run_config["resources"] = {"cartage": {"config": cartage}}
    with dg.DagsterInstance.ephemeral() as instance:
        result = job.execute_in_process(run_config, instance=instance, tags=tags, raise_on_error=False)
        return Run(result, "\n".join(map(dg.serialize_value, instance.all_logs(result.run_id))))


def orders(*numbers):
    return "order,customer,material\n" + "".join(f"{number},7,PUMP\n" for number in numbers)


def posted(mock):
    """How often the SAP mock has committed each order."""
    return {one["params"]["ORDER_HEADER_IN"]["PURCH_NO_C"]: one["times"] for one in mock.committed()}
