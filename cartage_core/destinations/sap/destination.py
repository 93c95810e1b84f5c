"""The `sap` destination as the core sees it: its checks, its previews and the start of its sessions."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from cartage_core.config.yaml.blocks import Block
from cartage_core.config.yaml.model import parse
from cartage_core.contracts.context import RunContext
from cartage_core.contracts.destinations import DestinationCapabilities
from cartage_core.contracts.posting import Document, Journal, Mode, PostingDestination, PostingTerms
from cartage_core.contracts.targets import Target
from cartage_core.contracts.values import is_filled
from cartage_core.destinations.posting.mapped import check_mapped, grouped
from cartage_core.destinations.posting.sessions import Bundle, Sessions, Unfit, bundles, rehearse
from cartage_core.destinations.sap.cautions import cautions
from cartage_core.destinations.sap.content import Content
from cartage_core.destinations.sap.drafting import target_of
from cartage_core.destinations.sap.mapping import CompiledMapping
from cartage_core.destinations.sap.options import SapOptions
from cartage_core.destinations.sap.payload import PayloadBuilder
from cartage_core.destinations.sap.poster import BapiPoster, PostingSetup, held_back
from cartage_core.destinations.sap.targets import Targets
from cartage_core.errors import CartageError, Collector, located
from cartage_core.records import Record
from cartage_core.sap.description import FOLDER, file_name, load_description
from cartage_core.sap.settings import SapSettings
from cartage_core.sap.transports.connect import Connector, check_connection
from cartage_core.sap.transports.session import SapSession
from cartage_core.sap.values import Formatter, formatter, misfit


class SapDestination(PostingDestination):
    """A destination that posts each document as one call of a BAPI."""

    capabilities = DestinationCapabilities(delivery="posting", nests=True, target_options=("bapi",))
    settings_model = SapSettings
    options_model = SapOptions
    preview_label = "bapi"

    def __init__(self, config: Mapping[str, Any], options: Mapping[str, Any], root: Path) -> None:
        found = Collector()
        with found.attempt():
            self._settings = parse(SapSettings, config, "a sap connection")
            if self._settings.transport == "rfc":
                Connector(self._settings)  # says what to install, if anything
        with found.attempt():
            self._options = _parse_options(options, found)
            with located(self._options.at("bapi")):
                self._bapi = load_description(self._options.bapi, root)
            with found.attempt():
                self._check_commit()
            self._targets = Targets(self._options, self._bapi)
        found.raise_any()

    def bind(self, context: RunContext) -> None:
        super().bind(context)
        self._children = context.children
        mapping = CompiledMapping(self._targets, context.children)
        self._payloads = PayloadBuilder(mapping, self._options.clear_with, context.caution)
        self._content = Content(mapping)
        for text in cautions(self._targets):
            self.caution(text)

    @classmethod
    def check_connection(cls, config: Mapping[str, Any], root: Path) -> str:
        return check_connection(parse(SapSettings, config, "a sap connection"))

    @classmethod
    def target(cls, config: Mapping[str, Any], options: Mapping[str, str], root: Path) -> Target:
        return target_of(load_description(options["bapi"], root))

    def misfits(self, field: str, value: Any) -> Iterator[tuple[str, str]]:
        if is_filled(value) and value != self._options.clear_with:
            yield from ((path, limit) for path, format in self._formats[field] if (limit := misfit(format, value)))

    @cached_property
    def _formats(self) -> dict[str, list[tuple[str, Formatter]]]:
        formats: dict[str, list[tuple[str, Formatter]]] = {column: [] for column in self._options.mapping}
        for column, path in self._targets.columns:
            if path not in self._targets.constants:
                formats[column].append((str(path), formatter(path.type, self._options.leading_zeros)))
        return formats

    def expected_fields(self) -> Collection[str]:
        return list(self._options.mapping)

    def check_fields(self, fields: Collection[str]) -> None:
        check_mapped(self._options.mapping, fields, self._children, self._options)

    def terms(self) -> PostingTerms:
        scope = {"system": self._settings.system, "client": self._settings.client or "", "bapi": self._bapi.function}
        address: str | None = ""
        if self._settings.transport == "mock":  # without a url, it ends with the process
            address = self._settings.url.rstrip("/") if self._settings.url else None
        return PostingTerms(
            scope, self._bapi.updates, self._options.commit != "none", address, numbers=self._bapi.created
        )

    def content(self, records: list[Record]) -> Any:
        return self._content.of(records)

    def preview(self, records: list[Record]) -> list[Any]:
        return [self._shown(group) for group in grouped(records, self._options.group_by)]

    def post(self, documents: Iterable[Document], journal: Journal, mode: Mode) -> None:
        if mode == "simulate" and not (self._bapi.test_run or self._bapi.check_function):
            hint = "Rehearse with --dry-run, or load into a test system. A call that is rolled back is no safe test."
            problem = f"{self._bapi.function} has no test run"
            raise CartageError(problem, hint, location=self._options.at("bapi"), code="invalid_option")
        if mode == "dry_run":
            rehearse(self._bundles(documents), journal)
            return
        if self._options.commit == "none" and not self._bapi.rolls_back and self._settings.transport == "rfc":
            self.caution(f"{self._bapi.function} may commit by itself, so 'commit: none' can still change SAP")
        connect = Connector(self._settings, [self._bapi], self.caution)
        setup = PostingSetup(lambda: self._usable(connect()), self._bapi, self._options, self._payloads, mode, journal)
        sessions = Sessions(self._options.sessions, partial(BapiPoster, setup), journal, self._bapi.object_of)
        sessions.post(self._bundles(documents))

    def _check_commit(self) -> None:
        commit, function = self._options.commit, self._bapi.function
        if commit != "per_record" and not self._bapi.rolls_back and not self._bapi.updates:
            problem = f"'commit: {commit}' is not safe: {function} creates documents, and may commit by itself"
            file = f"{FOLDER}/{file_name(function)}"
            hint = f"Use per_record. If it never commits, set 'commits_itself: false' in {file}."
            raise CartageError(problem, hint, location=self._options.at("commit"), code="invalid_option")

    def _shown(self, records: list[Record]) -> Any:
        try:
            return self._payloads.build(records)
        except Unfit as problem:
            return {"rejected": str(problem)}

    def _bundles(self, documents: Iterable[Document]) -> Iterator[Bundle]:
        batch_size = self.context.batch_size if self.context else RunContext.batch_size
        size = batch_size if self._options.commit == "per_batch" else 1
        for bundle in bundles(documents, size, self._payloads.build):
            if bundle.rejected and self._options.on_batch_error == "reject":
                yield Bundle([], bundle.rejected + held_back(bundle.calls, bundle.rejected[0].document))
            else:
                yield bundle

    def _usable(self, session: SapSession) -> SapSession:
        if self._options.sessions > 1 and not session.isolated:
            session.close()
            problem = f"{session.peer} has one transaction for all clients, so it cannot take parallel sessions"
            hint = "Set 'sessions: 1', or use 'cartage sap mock', whose /ping answers \"sessions\": true."
            raise CartageError(problem, hint, location=self._options.at("sessions"), code="invalid_option")
        return session


def _parse_options(options: Mapping[str, Any], found: Collector) -> SapOptions:
    """After a mistake, go on with what the mapping needs, so that its mistakes are reported in the same round."""
    try:
        return parse(SapOptions, options, "a sap destination")
    except CartageError as mistakes:
        block = options if isinstance(options, Block) else Block(options)
        with suppress(CartageError):
            essentials = parse(SapOptions, block.without(*block.keys() - {"bapi", "mapping", "constants"}), "")
            found.add(mistakes)
            return essentials
        raise
