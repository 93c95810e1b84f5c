"""The secrets behind the ledger of a pipeline that anonymizes, which must stay the same from run to run.

One is the key of its tokens. The other seals the hashes of its rows, so that nobody can test guesses.
"""

from __future__ import annotations

import secrets
from collections.abc import Callable, Iterator
from contextlib import suppress

from cartage_core.errors import CartageError, DecisionNeeded
from cartage_core.ledger.ledger import Ledger
from cartage_core.ledger.lineage import Tracer
from cartage_core.ledger.unloaded import UnloadedRow, UnloadedRows
from cartage_core.pipelines.assembly import Parts
from cartage_core.pipelines.environment import Environment
from cartage_core.state.hashing import digest
from cartage_core.transforms.anonymize.tokens import KEY_VARIABLE

SECRET = "secret"
"""The file of the state folder with a random secret, for pipelines that anonymize without a key."""


def open_tracer(
    environment: Environment, parts: Parts, ledger: Ledger, unloaded: UnloadedRows, *, is_real: bool
) -> Tracer:
    """Hashes that were stored before there was a secret are sealed now, so they are still known."""
    stored = ledger.facts.get("sealed") if ledger.size else None
    if not stored and not parts.chain.withheld and not unloaded.sealed:
        ledger.facts.pop("sealed", None)
        return Tracer()
    has_key = any(spec.needs_key for spec, _ in parts.chain.steps)
    earlier = stored or unloaded.sealed or ""
    kind = "random" if earlier.startswith("random") or not (has_key or stored) else "key"
    secret = environment.variable(KEY_VARIABLE) if kind == "key" else _random_secret(ledger, is_real)
    check, tracer = f"{kind} {digest(['sealed', secret])}", Tracer(secret.encode())
    if stored and stored != check:
        if kind == "key":
            raise _other_key()
        raise ledger.folder.damaged(SECRET, "it is missing, or is not the one that the ledger was written with")
    if not stored:
        ledger.rewrite(lambda entry: [tracer.sealed(entry)], sealed=check)
    if unloaded.sealed is None:
        unloaded.change(_sealer(tracer))
        for fix in unloaded.fixes.values():
            fix["row"] = tracer.seal(fix["row"])
        for counts in (*unloaded.units.values(), unloaded.earlier):
            counts.sample = [tracer.seal(like) for like in counts.sample]
            counts.filtered_as = [tracer.seal(hashed) for hashed in counts.filtered_as]
    elif unloaded.sealed != check:
        for counts in (*unloaded.units.values(), unloaded.earlier):
            counts.sample, counts.filtered_as = [], []
    unloaded.sealed = check
    return tracer


def other_tracers(environment: Environment, parts: Parts) -> Iterator[Tracer]:
    """Those that a sheet of corrections may have got its ids from: before there was a secret, or elsewhere."""
    if not parts.chain.withheld or not parts.corrections:
        return
    yield Tracer()
    for name in set(environment.project.settings.environments) - {environment.name}:
        with suppress(CartageError, OSError):  # its corrections are then listed as matching no row
            folder = environment.beside(name).state_folder(parts.context.run_name)
            if secret := folder.store.get(folder.key(SECRET)):
                yield Tracer(secret)


def _random_secret(ledger: Ledger, is_real: bool) -> str:
    store, key = ledger.folder.store, ledger.folder.key(SECRET)
    if stored := store.get(key):
        return stored.decode()
    secret = secrets.token_hex(32)
    if is_real and not (ledger.size and ledger.facts.get("sealed")):
        store.put(key, secret.encode())
    return secret


def _sealer(tracer: Tracer) -> Callable[[UnloadedRow], UnloadedRow]:
    def sealed(row: UnloadedRow) -> UnloadedRow:
        row.row, row.like = tracer.seal(row.row), row.like and tracer.seal(row.like)
        row.document = row.document and tracer.seal(row.document)
        row.keys = [tracer.seal(key) for key in row.keys]
        for follower in row.followers or ():
            follower["row"], follower["like"] = tracer.seal(follower["row"]), tracer.seal(follower["like"])
        return row

    return sealed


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
    if stored is not None:
        raise _other_key()
    raise _other_key(
        f"{KEY_VARIABLE} is a reference, and the release that wrote this ledger took the text of that reference "
        "for the key. To keep those tokens, which anyone can compute, make that text the reference's value."
    )


def _other_key(to_keep: str = "Put that key back.") -> DecisionNeeded:
    problem = f"the ledger's records were anonymized with another {KEY_VARIABLE}, so they could be posted again"
    hint = f"{to_keep}\nTo send every record again with new tokens, use 'cartage ledger forget'."
    return DecisionNeeded(problem, hint, code="ledger_mismatch")
