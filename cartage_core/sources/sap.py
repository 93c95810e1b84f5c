"""The `sap` source: the rows of one table."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from cartage_core.config.yaml.model import ONE_OR_MANY, Model, Text, mistake, parse, parse_both
from cartage_core.contracts.sources import Source
from cartage_core.errors import FatalRunError, located
from cartage_core.records import Batch, in_chunks
from cartage_core.sap.description import NAME
from cartage_core.sap.settings import SapSettings
from cartage_core.sap.table_reader import READ_TABLE, TableReader
from cartage_core.sap.transports.connect import Connector, check_connection
from cartage_core.sap.where import option_lines
from cartage_core.sources.not_incremental import not_incremental


def _name(name: str) -> str:
    if not re.fullmatch(NAME, name.upper(), re.ASCII) or len(name) > 30:
        raise mistake(f"'{name}' cannot be a name in SAP", "Use up to 30 letters, digits, _ and /.")
    return name.upper()


def _condition(where: str) -> str:
    if not option_lines(where):
        raise mistake("'where' is empty", "Remove it to read the whole table.")
    return where


_Name = Annotated[Text, AfterValidator(_name)]


class SapSourceOptions(Model):
    """The keys of a pipeline's `source` block, for a connection of type `sap`."""

    table: _Name = Field(description="The table or view to read.")
    fields: Annotated[tuple[_Name, ...], ONE_OR_MANY] = Field((), description="The fields to read. Default: all.")
    where: Annotated[Text, AfterValidator(_condition)] | None = Field(None, description="A condition in ABAP SQL.")
    page_size: int = Field(10_000, ge=2, le=999_999, description="How many rows to ask for at a time.")
    incremental: Annotated[bool, not_incremental("a sap source", "where")] = Field(False, description="Must be false.")
    batch_size: int = Field(100, gt=0, description="How many records a batch step or a record sink gets at a time.")


class SapSource(Source):
    """A table, as records in SAP's internal format. Numbers and dates have the types that the dictionary declares."""

    sql_options = ("where",)
    settings_model = SapSettings
    options_model = SapSourceOptions

    def __init__(self, config: Mapping[str, Any], options: Mapping[str, Any], root: Path) -> None:
        settings, self._options = parse_both(SapSettings, config, SapSourceOptions, options, "a sap", "source")
        self._connect = Connector(settings, root=root)
        self._starts_empty = settings.transport == "mock" and not settings.url

    @classmethod
    def check_connection(cls, config: Mapping[str, Any], root: Path) -> str:
        return check_connection(parse(SapSettings, config, "a sap connection"))

    def check_keeps_documents(self) -> None:
        if self._starts_empty:
            problem = "there is nothing to read back, as a mock with no 'url' starts empty with each command"
            hint = (
                "Start 'cartage sap mock', add its url to the connection, and load again after 'cartage ledger forget'."
                " Or pass --offline."
            )
            raise FatalRunError(problem, hint, location=self._options.at("table"), code="invalid_option")

    def read(self, state: dict[str, Any]) -> Iterator[Batch]:
        options = self._options
        with closing(self._connect()) as session:
            with located(options.at("table")):
                table = TableReader(session, options.table)
            with located(options.at("fields")):
                fields = table.chosen(list(dict.fromkeys(options.fields)))
            if not options.fields and (left := [name for name, one in table.fields.items() if one not in fields]):
                self.caution(f"{options.table}: {READ_TABLE} cannot read {', '.join(left)}")
            if amounts := [field.name for field in fields if field.type == "CURR"]:
                problem = "as they are stored, with two decimals in any currency: 100 JPY is 1.00, and 100 KWD 1000.00"
                self.caution(f"{options.table}: the amounts in {', '.join(amounts)} are read {problem}")
            records = table.records(fields, option_lines(options.where or ""), options.page_size)
            for some in in_chunks(records, options.batch_size):
                yield Batch.of(some, resource=options.table)
