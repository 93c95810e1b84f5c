"""What `--full-refresh` and `state reset` would send again."""

from __future__ import annotations

from cartage_core.errors import ResendUnconfirmed
from cartage_core.state.checkpoint import STATE
from cartage_core.state.ledger import Ledger


def resend_meaning(ledger: Ledger) -> str | None:
    """The ledger may know nothing of loads that have ended, or that Cartage 0.5 made, so state counts as well."""
    place, known = ledger.place, ledger.records("loaded") + ledger.records("closed")
    creates = ledger.facts.get("creates")
    if not known and not (creates and place.store.get(place.key(STATE)) is not None):
        return None
    what = f"{known:,} loaded records" if known else "all loaded records"
    return f"{what} of {place.run_name} would be sent again{', each creating a second document' if creates else ''}"


def confirm_resend(ledger: Ledger, confirmed: bool) -> str | None:
    meaning = resend_meaning(ledger)
    if meaning and ledger.facts.get("creates") and not confirmed:
        raise ResendUnconfirmed(meaning)
    return meaning
