"""The pipelines that the model plays against, and their project."""

from dataclasses import dataclass

STEPS = """
    def wanted(record):
        return record["status"] != "obsolete"

    def with_amount(record):
        return record | {"amount": float(record["amount"])}
"""
DESTINATIONS = {
    "create": {
        "bapi": "BAPI_SALESORDER_CREATEFROMDAT2",
        "mapping": {
            "number": "ORDER_HEADER_IN.PURCH_NO_C",
            "marker": "ORDER_ITEMS_IN[].SHORT_TEXT",
            "amount": "ORDER_ITEMS_IN[].TARGET_QTY",
            "kind": "ORDER_ITEMS_IN[].MATERIAL",
        },
        "constants": {
            "ORDER_HEADER_IN.DOC_TYPE": "TA",
            "ORDER_PARTNERS[0].PARTN_ROLE": "AG",
            "ORDER_PARTNERS[0].PARTN_NUMB": "7",
        },
    },
    "update": {
        "bapi": "BAPI_MATERIAL_SAVEDATA",
        "mapping": {
            "number": "HEADDATA.MATERIAL",
            "marker": "CLIENTDATA.SIZE_DIM",
            "amount": "CLIENTDATA.NET_WEIGHT",
            "kind": "HEADDATA.MATL_TYPE",
        },
        "constants": {"HEADDATA.IND_SECTOR": "M", "CLIENTDATA.BASE_UOM": "EA", "HEADDATA.BASIC_VIEW": "X"},
    },
    "update a document": {
        "bapi": "BAPI_MATERIAL_SAVEDATA",
        "mapping": {
            "number": "HEADDATA.MATERIAL",
            "marker": "MATERIALDESCRIPTION[].MATL_DESC",
            "amount": "UNITSOFMEASURE[].LENGTH",
            "kind": "UNITSOFMEASURE[].EAN_UPC",
        },
        "constants": {
            "HEADDATA.IND_SECTOR": "M",
            "HEADDATA.MATL_TYPE": "FERT",
            "CLIENTDATA.BASE_UOM": "EA",
            "HEADDATA.BASIC_VIEW": "X",
        },
    },
    "append": {"dataset_name": "raw", "table_name": "lines", "write_disposition": "append"},
}
DEFAULT_STATE = ".cartage/state"


@dataclass(frozen=True)
class Setup:
    operation: str  # create or update in SAP, or append to a table
    identity: str | None = None  # the option that names the column `number`: key or group_by
    incremental: bool = True

    def __str__(self):
        return f"{self.operation}-{self.identity or 'no_key'}-{'incremental' if self.incremental else 'whole'}"

    @property
    def keyed(self):
        return self.identity is not None

    @property
    def grouped(self):
        return self.identity == "group_by"

    @property
    def updates(self):
        return self.operation == "update"

    @property
    def updates_documents(self):
        """A late item sends its whole document again."""
        return self.updates and self.grouped

    @property
    def appends(self):
        return self.operation == "append"

    def write_project(self, workspace, connection):
        write_connections(workspace, connection, ["dev", "prd"])
        workspace.write("model_steps.py", STEPS)
        options = DESTINATIONS["update a document" if self.updates_documents else self.operation]
        destination = {"connection": "target", **options}
        if self.identity:
            destination[self.identity] = "number"
        workspace.pipeline(
            engine="dlt" if self.appends else "python",
            source={"connection": "files", "path": "*.csv", "incremental": self.incremental},
            transforms=[{"filter": "model_steps:wanted"}, {"map": "model_steps:with_amount"}],
            destination=destination,
        )


def write_connections(workspace, target, environments):
    """All environments have the same source and the same target."""
    listed = {
        name: {"type": kind, "envs": {env: dict(settings) for env in environments}}
        for name, (kind, settings) in {"files": ("filesystem", {"path": "./data"}), "target": target}.items()
    }
    workspace.write("connections.yaml", {"connections": listed})


# A seed's last digit is its set-up.
SETUPS = [
    Setup("create"),
    Setup("create", "key"),
    Setup("create", "key", incremental=False),
    Setup("create", "group_by"),
    Setup("create", "group_by", incremental=False),
    Setup("update"),
    Setup("update", "key"),
    Setup("update", "key", incremental=False),
    Setup("append"),
    Setup("update", "group_by", incremental=False),
]
