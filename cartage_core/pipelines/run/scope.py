"""What a ledger speaks for: one system, one key and one run name. Where they have changed, the run stops."""

from __future__ import annotations

import shlex
from dataclasses import replace

from cartage_core.config.project.partitions import whole_name
from cartage_core.config.project.pipeline import Pipeline, Route
from cartage_core.config.secrets.masking import MASK
from cartage_core.config.secrets.references import referenced
from cartage_core.errors import CartageError, DecisionNeeded
from cartage_core.ledger.entries import Facts
from cartage_core.ledger.ledger import Ledger, open_ledger
from cartage_core.ledger.log import LEDGER
from cartage_core.ledger.unloaded import UnloadedRows
from cartage_core.pipelines.assembly import Parts
from cartage_core.pipelines.elsewhere import other_folders
from cartage_core.pipelines.environment import Environment
from cartage_core.state.hashing import digest
from cartage_core.state.history import HISTORY
from cartage_core.state.partitions import other_partitions

_PARTITIONS_ASKED = 100  # the latest


def ledger_facts(environment: Environment, pipeline: Pipeline, parts: Parts) -> Facts:
    """What a ledger written by this run would say of itself."""
    terms = parts.terms
    scope = dict(terms.scope) if terms else _table(environment, pipeline, parts.context.run_name)
    facts: Facts = {
        "project": environment.project.settings.project,
        "pipeline_file": environment.project.relative(pipeline.path),
        "scope": environment.references.mask(scope),
        "scope_hash": digest(scope),  # the scope itself may be masked in part
        "address": digest(terms.address if terms else None),
        "creates": terms is not None and not terms.updates,
        "numbers": list(terms.numbers) if terms else [],
        "key": list(parts.key),
    }
    if not terms and (values := _values_in(environment, scope)):
        facts["scope_vars"] = values
    return facts


def _values_in(environment: Environment, scope: dict[str, str]) -> dict[str, str]:
    """What the references in a table's name stand for. Any but a var may be secret, and is known by a hash."""
    values = environment.references.values
    found = {name: values[f"var:{name}"] for name in sorted(referenced(scope, "var")) if f"var:{name}" in values}
    for name, text in scope.items():
        if any(f"${{{kind}:" in text for kind in ("env", "secret", "airflow")):
            found[name] = f"{MASK} (hash {digest(environment.references.resolve(text))[:8]})"
    return found


def _table(environment: Environment, pipeline: Pipeline, run_name: str) -> dict[str, str]:
    """Where a dlt destination appends, as the YAML says it. Credentials are left out, since they rotate."""
    spec = _route(pipeline, run_name).destination
    declared = {**environment.project.connection_settings(spec.connection, environment.name), **spec.options}
    named: dict[str, str] = {
        name: str(declared[name]) for name in ("destination", "dataset_name", "table_name") if name in declared
    }
    return {"connection": spec.connection, **named} | ({"table": pipeline.table} if pipeline.table else {})


def _route(pipeline: Pipeline, run_name: str) -> Route:
    return next(route for route in pipeline.routes if route.run_name == run_name)


def _as_arguments(pipeline: Pipeline, run_name: str) -> str:
    return shlex.join([pipeline.name, *pipeline.arguments(_route(pipeline, run_name))])


def check_scope(environment: Environment, ledger: Ledger, facts: Facts, pipeline: Pipeline, parts: Parts) -> None:
    name = _as_arguments(pipeline, ledger.folder.run_name)
    known, move = ledger.facts, f"cartage ledger move {name} --env {environment.name}"
    forget = f"cartage ledger forget {name} --env {environment.name}"
    if not ledger.size:
        _check_former_names(environment, ledger, facts, move, parts.terms is not None)
    elif change := _change_of_scope(known, facts):
        raise DecisionNeeded(
            f"the ledger is about {_words(change[0])}, but this run goes to {_words(change[1])}",
            f"If that is the same system under a new address, run '{move}'.\n"
            f"If it is another one and is to get every record, run '{forget}'.",
            code="ledger_mismatch",
        )
    elif known.get("key") not in ([], facts["key"]):
        raise DecisionNeeded(
            f"the ledger knows records by the key {known['key']}, but the destination now has {facts['key'] or 'none'}",
            f"Put the key back. If the fields were only renamed, run '{move}'; to send everything again, '{forget}'.",
            code="ledger_mismatch",
        )
    elif known.get("address", facts["address"]) != facts["address"]:  # it may be no more than a timeout or a port
        parts.context.caution(
            "the connection's settings have changed since the ledger was written, and what it holds is skipped; "
            f"if they name another system, run '{forget}'"
        )


def _change_of_scope(known: Facts, facts: Facts) -> tuple[dict[str, str], dict[str, str]] | None:
    """Where the ledger's rows went and where this run's would go, if those differ."""
    if known.get("scope_hash") != facts["scope_hash"]:
        return known.get("scope", {}), facts["scope"]
    if "scope_vars" in known and "scope_vars" in facts and known["scope_vars"] != facts["scope_vars"]:
        return known["scope_vars"], facts["scope_vars"]
    return None


def _check_former_names(environment: Environment, ledger: Ledger, facts: Facts, move: str, posts: bool) -> None:
    in_use = {route.run_name: one for one in environment.project.readable_pipelines() for route in one.routes}
    for name in set(environment.store.folders()) - in_use.keys() - {ledger.folder.run_name}:
        whole = in_use.get(whole_name(name))
        if whole and (whole.partitions or (posts and facts["key"])):  # a partition's, into which a run looks
            continue
        folder = environment.state_folder(name)
        with open_ledger(folder) as former:
            theirs, entries = former.facts, former.size
        same_file = theirs.get("pipeline_file") == facts["pipeline_file"]
        same_system = theirs.get("scope_hash") == facts["scope_hash"] and theirs.get("project") == facts["project"]
        if entries and same_system and (same_file or posts):
            raise DecisionNeeded(
                f"{folder.url(LEDGER)} holds {entries:,} entries under '{name}', a run name that no pipeline has now",
                f"If this pipeline was renamed, run '{move} --from {name}'.\n"
                f"If that ledger is done with, run 'cartage ledger forget {name} --env {environment.name}'.",
                code="ledger_mismatch",
            )


def check_elsewhere(
    environment: Environment, pipeline: Pipeline, parts: Parts, facts: Facts, *, has_state: bool
) -> None:
    """Before a first run: this very system may have a ledger under another environment, or where state was before."""
    run_name, terms = parts.context.run_name, parts.terms
    if terms and terms.address is None:
        return
    if not terms and (has_state or not parts.context.incremental):  # other dlt loads may never need a ledger
        return
    for other in other_folders(environment, run_name, parts.context.caution):
        if other.user and not terms:  # only credentials tell its warehouse from ours, and they are not recorded
            continue
        folder = other.folder
        try:
            with open_ledger(folder) as found:
                theirs, held = found.facts, _what_it_holds(found)
        except (CartageError, OSError) as error:
            parts.context.caution(f"{folder.url(LEDGER)} was passed over: {str(error).splitlines()[0]}")
            continue
        if held and other.is_about(theirs, facts, pipeline, _route(pipeline, run_name)):
            move = f"cartage ledger move {_as_arguments(pipeline, run_name)} --env {environment.name}"
            if folder.store.capabilities.local and folder.store.url("") != environment.store.url(""):
                move += f" --from-path {shlex.quote(environment.project.relative(folder.store.path('')))}"
            if folder.env != environment.name or not folder.store.capabilities.local:
                move += f" --from-env {folder.env}"
            raise DecisionNeeded(
                f"{run_name} has no ledger in {environment.name}, but {folder.url(LEDGER)} holds {held} "
                f"about {_words(facts['scope'])}",
                f"To go on with that ledger, run '{move}'.\nTo send every record again, pass --new-load.",
                code="ledger_mismatch",
            )


def _what_it_holds(ledger: Ledger) -> str | None:
    """What a run without it would send twice, or else leave out of the account."""
    if ledger.size:
        return f"{ledger.size:,} entries"
    counts = UnloadedRows(ledger).counts()
    return f"{rows:,} unloaded rows" if (rows := counts["open"] + counts["not_sent"]) else None


def check_earlier_partitions(environment: Environment, pipeline: Pipeline, parts: Parts, facts: Facts) -> None:
    """Before a route's first posting partition: the ledgers that are elsewhere are those of other partitions."""
    route = _route(pipeline, parts.context.run_name)
    if not (parts.terms and pipeline.partitions):
        return
    if any(one.store.get(one.key(HISTORY)) for one in other_partitions(environment.state_folder(route.run_name))):
        return
    for other in map(route.in_partition, pipeline.partitions.existing()[-_PARTITIONS_ASKED:]):
        as_other = replace(parts, context=replace(parts.context, run_name=other.run_name))
        check_elsewhere(environment, pipeline.of(other), as_other, facts, has_state=False)


def _words(scope: dict[str, str]) -> str:
    return ", ".join(f"{name} {value}" for name, value in scope.items())
