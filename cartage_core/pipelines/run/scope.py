"""A ledger speaks for one system, one key and one run name. Where they have changed, the run stops."""

from __future__ import annotations

from cartage_core.config.project.pipeline import DestinationSpec, Pipeline
from cartage_core.errors import DecisionNeeded
from cartage_core.ledger.entries import Facts
from cartage_core.ledger.ledger import Ledger, open_ledger
from cartage_core.ledger.log import LEDGER
from cartage_core.pipelines.assembly import Parts
from cartage_core.pipelines.environment import Environment
from cartage_core.state.hashing import digest
from cartage_core.transforms.anonymize.tokens import KEY_VARIABLE


def ledger_facts(environment: Environment, pipeline: Pipeline, parts: Parts) -> Facts:
    """What a ledger written by this run would say of itself."""
    terms = parts.terms
    scope = dict(terms.scope) if terms else _table(environment, pipeline, parts.context.run_name)
    return {
        "project": environment.project.settings.project,
        "pipeline_file": environment.project.relative(pipeline.path),
        "scope": environment.references.mask(scope),
        "scope_hash": digest(scope),  # the scope itself may be masked in part
        "creates": terms is not None and not terms.updates,
        "key": list(parts.key),
    }


def _table(environment: Environment, pipeline: Pipeline, run_name: str) -> dict[str, str]:
    """Where a dlt destination appends, as the YAML says it. Credentials are left out, since they rotate."""
    spec = _destination(pipeline, run_name)
    declared = {**environment.project.connection_settings(spec.connection, environment.name), **spec.options}
    named: dict[str, str] = {
        name: str(declared[name]) for name in ("destination", "dataset_name", "table_name") if name in declared
    }
    return {"connection": spec.connection, **named}


def _destination(pipeline: Pipeline, run_name: str) -> DestinationSpec:
    return next(route.destination for route in pipeline.routes if route.run_name == run_name)


def check_scope(environment: Environment, ledger: Ledger, facts: Facts, pipeline: Pipeline, *, posts: bool) -> None:
    key = _destination(pipeline, ledger.folder.run_name).key
    name = pipeline.name + (f" --destination {key}" if len(pipeline.routes) > 1 else "")
    known, move = ledger.facts, f"cartage ledger move {name} --env {environment.name}"
    forget = f"cartage ledger forget {name} --env {environment.name}"
    if not ledger.size:
        _check_former_names(environment, ledger, facts, move, posts)
    elif known.get("scope_hash") != facts["scope_hash"]:
        raise DecisionNeeded(
            f"the ledger is about {_words(known.get('scope', {}))}, but this run goes to {_words(facts['scope'])}",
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


def _check_former_names(environment: Environment, ledger: Ledger, facts: Facts, move: str, posts: bool) -> None:
    in_use = {route.run_name for pipeline in environment.project.readable_pipelines() for route in pipeline.routes}
    for name in set(environment.store.folders()) - in_use - {ledger.folder.run_name}:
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


def _words(scope: dict[str, str]) -> str:
    return ", ".join(f"{name} {value}" for name, value in scope.items())


def check_token_key(environment: Environment, ledger: Ledger, parts: Parts) -> str | None:
    """Another anonymization key gives other tokens, which a ledger that knows keys would take for new ones.

    Returns the key's check value. A ledger that has none was made with the variable's text as the key.
    """
    if not any(spec.needs_key for spec, _ in parts.chain.steps):
        return None
    current = digest([KEY_VARIABLE, environment.variable(KEY_VARIABLE)])
    stored = ledger.facts.get("token_key")
    used = stored or digest([KEY_VARIABLE, environment.variables.environ[KEY_VARIABLE]])
    if used == current or not parts.key or not ledger.size:
        return current
    keep = "Put that key back."
    if stored is None:
        keep = (
            f"{KEY_VARIABLE} is a reference, and the release that wrote this ledger took the text of that reference "
            "for the key. To keep those tokens, which anyone can compute, make that text the reference's value."
        )
    problem = f"the ledger's records were anonymized with another {KEY_VARIABLE}, so they could be posted again"
    hint = f"{keep}\nTo send every record again with new tokens, use 'cartage ledger forget'."
    raise DecisionNeeded(problem, hint, code="ledger_mismatch")
