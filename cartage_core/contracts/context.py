"""What a run tells its adapters, and what a host such as Dagster lends to a run."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cartage_core.contracts.children import Children
from cartage_core.progress import OnProgress, Phase
from cartage_core.results import FileRole

S3ClientFactory = Callable[[Mapping[str, Any]], Any]
"""Makes an S3 client from `region_name`, `endpoint_url`, `aws_access_key_id` and the like, and perhaps a `config`."""


@dataclass(frozen=True)
class Services:
    """What a host lends to a run. Each is optional; without it the core uses its own."""

    s3_client: S3ClientFactory | None = None
    secret: Callable[[str], str | None] | None = None  # asked after the environment and secrets.yaml
    connections: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # settings laid over the YAML's
    on_progress: OnProgress | None = None  # told each phase as it begins
    on_warning: Callable[[str], None] | None = None  # for a caution that should not wait for the summary
    show_withheld: Callable[[str], None] | None = None  # texts that may hold clear values, and must not be stored
    on_dlt_load: Callable[[Any, Any, list[Any]], None] | None = None  # dlt's pipeline, load info and resources
    rehearsed: dict[str, Any] | None = None  # where the dry runs of a chain leave their keys, by run name
    launched_by: str | None = None  # who or what had the host start the run
    refused_logons: dict[str, str] = field(default_factory=dict)  # why, by a hash, so that no later pipeline tries one

    def begin(self, phase: Phase) -> None:
        if self.on_progress:
            self.on_progress(phase)


@dataclass(frozen=True)
class RunContext:
    """What adapters know of a run. `note` adds a fact to its summary, and `caution` a warning. Both drop repeats."""

    pipeline: str
    run_name: str
    env: str
    run_id: str
    services: Services
    note: Callable[[str], None]
    caution: Callable[[str], None]
    root: Path = Path()
    has_read: Callable[[FileRole, str, str], None] = lambda role, name, content: None  # a file, with its `file_hash`
    batch_size: int = 100
    incremental: bool = False
    as_dicts: bool = False  # a step turns every row into a dict, which is quickest in small batches
    retry: bool = False  # only fixed rejects are sent, so they add to what is there and replace nothing
    children: Children = field(default_factory=Children)  # of the source
    table: str | None = None  # which of the pipeline's `tables` this is
    partition: str | None = None  # its key; the run's output takes the place of that partition's, and of no other
    full_refresh: bool = False
    replace: bool = False  # dlt's tables that append are replaced in this run

    def warn(self, text: str) -> None:
        """A caution that is also shown at once, while there is time to stop the run."""
        self.caution(text)
        if self.services.on_warning:
            self.services.on_warning(text)


@dataclass
class PipelineState:
    """The state that a run goes on from.

    `data` is the source's checkpoint, updated in place. `dlt_dir` is dlt's pipelines folder for this run.
    """

    data: dict[str, Any] = field(default_factory=dict)
    dlt_dir: Path | None = None
