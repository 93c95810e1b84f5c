"""The flags of `cartage run` and `dpetl`, as Dagster run config."""

import dagster as dg
from pydantic import Field


class PipelineConfig(dg.Config):
    full_refresh: bool = Field(default=False, description="Start from empty state, and archive the ledger.")
    advance_state: bool = Field(default=False, description="Save the state even if records were rejected.")
    dry_run: bool = Field(default=False, description="Check every record, and write nothing.")
    simulate: bool = Field(default=False, description="Let SAP check every record, and commit nothing.")
    resend: bool = Field(default=False, description="Confirms a full_refresh that creates documents again.")
    same_load: bool = Field(default=False, description="Rows that repeat loaded ones are those: skip them.")
    new_load: bool = Field(default=False, description="Rows that repeat loaded ones are new: send them.")
    engine: str | None = Field(default=None, description="python or dlt. Default: the pipeline's.")
    preview: int = Field(default=0, ge=0, le=100, description="How many records to keep in Dagster's event log.")

    @property
    def forgets(self) -> bool:
        """Whether a second run with these flags would send again what the first one has sent."""
        return self.full_refresh or self.new_load


class PackageConfig(dg.Config):
    no_validate: bool = Field(default=False, description="Validate nothing.")
    no_stop: bool = Field(default=False, description="Write invalid resources too. They are not published.")
    validate_before: bool = Field(default=False, description="Validate the input before it is transformed.")
    today_email: bool = Field(default=False, description="Only mail from today.")
    add_package_name: bool = Field(default=False, description="The default subject starts with the package's name.")
    delay: int = Field(default=0, ge=0, description="Seconds to wait after each extracted resource.")
    dry_run: bool = Field(default=False, description="Show what publishing would change, and publish nothing.")
