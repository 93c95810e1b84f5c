"""What `--full-refresh` and `state reset` would send again."""

from __future__ import annotations

from cartage_core.errors import ResendUnconfirmed
from cartage_core.ledger.ledger import Ledger
from cartage_core.state.checkpoint import STATE


def resend_meaning(ledger: Ledger) -> str | None:
    """The ledger may know nothing of loads that have ended, or that Cartage 0.5 made, so state counts as well."""
    folder, known = ledger.folder, ledger.records("loaded") + ledger.records("closed")
    creates = ledger.facts.get("creates")
    if not known and not (creates and folder.store.get(folder.key(STATE)) is not None):
        return None
    what = f"{known:,} loaded records" if known else "all loaded records"
    return f"{what} of {folder.run_name} would be sent again{', each creating a second document' if creates else ''}"


def confirm_resend(ledger: Ledger, confirmed: bool) -> str | None:
    meaning = resend_meaning(ledger)
    if meaning and ledger.facts.get("creates") and not confirmed:
        raise ResendUnconfirmed(meaning)
    return meaning
