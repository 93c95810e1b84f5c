"""The core of Cartage for Dagster. The names in `__all__` are the public API; every other module is private."""

from cartage_core.contracts.context import PipelineState
from cartage_core.contracts.steps import apply_steps
from cartage_core.errors import CartageError, FatalRunError
from cartage_core.pipelines.run.by_name import run_pipeline
from cartage_core.records import to_rows
from cartage_core.results import BatchResult, RunResult
from cartage_core.results import Reject as RecordError
from cartage_core.version import __version__

__all__ = [
    "BatchResult",
    "CartageError",
    "FatalRunError",
    "PipelineState",
    "RecordError",
    "RunResult",
    "__version__",
    "apply_steps",
    "run_pipeline",
    "to_rows",
]
