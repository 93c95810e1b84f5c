"""Another anonymization key gives other tokens, and a ledger that knows records by a key would take them for new."""

from __future__ import annotations

from cartage_core.errors import DecisionNeeded
from cartage_core.ledger.ledger import Ledger
from cartage_core.pipelines.assembly import Parts
from cartage_core.pipelines.environment import Environment
from cartage_core.state.hashing import digest
from cartage_core.transforms.anonymize.tokens import KEY_VARIABLE


def check_token_key(environment: Environment, ledger: Ledger, parts: Parts) -> str | None:
    """The key's check value, for the ledger to keep. One that has none was made with the variable's text as key."""
    if not any(spec.needs_key for spec, _ in parts.chain.steps):
        return None
    current = digest([KEY_VARIABLE, environment.variable(KEY_VARIABLE)])
    stored = ledger.facts.get("token_key")
    used = stored or digest([KEY_VARIABLE, environment.variables.environ[KEY_VARIABLE]])
    if used == current or not (parts.ledger.key or parts.ledger.group_by) or not ledger.size:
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
