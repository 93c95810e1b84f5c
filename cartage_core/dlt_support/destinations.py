"""What dlt knows about destinations and their tables: which options they take, and what they can do."""

from __future__ import annotations

import inspect
from typing import Any, get_args

import dlt
from dlt.common.destination import Destination, DestinationCapabilitiesContext
from dlt.common.destination.utils import resolve_merge_strategy
from dlt.common.schema.normalizers import naming_from_reference
from dlt.common.schema.typing import TColumnSchema, TLoaderMergeStrategy, TScd2StrategyDict
from dlt.common.schema.utils import new_table
from dlt.common.typing import TLoaderFileFormat

COLUMN_HINTS = tuple(TColumnSchema.__annotations__)
DISPOSITION_KEYS = tuple(TScd2StrategyDict.__annotations__)
MERGE_STRATEGIES = get_args(TLoaderMergeStrategy)
FILE_FORMATS = get_args(TLoaderFileFormat)
load_naming_convention = naming_from_reference


def argument_names(factory: Any) -> set[str]:
    """All that one of `dlt.destinations` takes: its own arguments, its settings, and the capabilities."""
    return {
        *(name for name, one in inspect.signature(factory).parameters.items() if one.kind is not one.VAR_KEYWORD),
        *factory().spec.get_resolvable_fields(),
        *DestinationCapabilitiesContext.get_resolvable_fields(),
    }


def as_destination(made: Any) -> Any:
    """The destination that a name, a factory or a destination stands for. None for anything else."""
    return Destination.from_reference(made) if isinstance(made, Destination | str) or callable(made) else None


def client_of(pipeline: dlt.Pipeline, schema: dlt.Schema | None = None) -> Any:
    """Before its first extract, dlt's own call would name a schema after the run, which not every run name can."""
    return pipeline._get_destination_clients(schema or dlt.Schema("cartage"))[0]


def can_merge(name: str, table_format: Any, destination: Any) -> bool:
    """Whether the destination can merge into such a table."""
    table = new_table(name, write_disposition="merge", table_format=table_format or "native")
    return bool(resolve_merge_strategy({name: table}, table, destination.capabilities()))
