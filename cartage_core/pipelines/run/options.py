"""What a person can ask of a run, on the command line or as Dagster run config."""

from __future__ import annotations

from dataclasses import dataclass

from cartage_core.contracts.posting import Mode
from cartage_core.errors import CartageError


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """The flags of one run."""

    env: str | None = None
    engine: str | None = None
    full_refresh: bool = False
    replace: bool = False  # a full refresh that also replaces the dlt tables that other runs append to
    advance_state: bool = False
    limit: int | None = None  # how many documents to post at most
    dry_run: bool = False
    simulate: bool = False
    resend: bool = False
    confirm: str | None = None  # the environment's name, which `resend` needs where that is protected
    same_load: bool = False
    new_load: bool = False
    sample: int = 0  # how many records, as they left the steps, to keep in RunResult.sample
    rejects_in_store: bool = False  # for machines whose disk does not outlive the run

    def __post_init__(self) -> None:
        if self.replace:
            object.__setattr__(self, "full_refresh", True)
        if self.same_load and self.new_load:
            raise CartageError("--same-load and --new-load contradict each other", "Pass one of them.")

    @property
    def mode(self) -> Mode:
        return "simulate" if self.simulate else "dry_run" if self.dry_run else "post"
