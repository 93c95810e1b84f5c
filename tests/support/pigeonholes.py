"""A whole posting destination, built on `destinations/posting` and known to the core by its entry point alone.

Each document becomes a file `<n>-<id>` in a folder. A file `<n>.busy` turns one attempt away, as a lock would.
"""

import uuid
from functools import partial

from cartage_core.config.project.pipeline import LedgerOptions
from cartage_core.config.yaml.model import Model, Text, parse_both
from cartage_core.contracts.calls import CallFailed
from cartage_core.contracts.posting import Outcome, PostingDestination, PostingTerms
from cartage_core.destinations.posting.sessions import BackOff, Sessions, Unfit, bundles, rehearse
from cartage_core.errors import CartageError


class Settings(Model):
    path: Text


class Options(LedgerOptions):
    sessions: int = 1


class Pigeonholes(PostingDestination):
    settings_model, options_model = Settings, Options

    def __init__(self, config, options, root):
        self.settings, self.options = parse_both(Settings, config, Options, options, "a pigeonholes", "destination")
        self.folder = root / self.settings.path

    def terms(self):
        return PostingTerms({"folder": self.settings.path})

    def content(self, records):
        return [record["n"] for record in records]

    def post(self, documents, journal, mode):
        if mode == "simulate":
            raise CartageError("pigeonholes have no test run", "Use --dry-run.")
        if mode == "dry_run":
            rehearse(bundles(documents, 1, number), journal)
        else:
            sessions = Sessions(self.options.sessions, partial(Clerk, self.folder, journal), journal)
            sessions.post(bundles(documents, 1, number))


def number(records):
    if not records[0]["n"].isdigit():
        raise Unfit(f"'{records[0]['n']}' is not a number", "not a number")
    return int(records[0]["n"])


class Clerk:
    def __init__(self, folder, journal, stop):
        self.folder, self.journal, self.stop = folder, journal, stop

    def post(self, calls):
        [(document, n)], back_off = calls, BackOff(0.001, 2, self.stop)
        while not self.stop.is_set():
            self.journal.intend([document])
            try:
                self.journal.settle([Outcome(document, "loaded", created={"file": self.send(n)})])
                return
            except CallFailed as failure:
                if failure.how != "refused":
                    raise
                if not back_off.may_retry:
                    self.journal.settle([Outcome(document, "rejected", failure.message)])
                    return
            self.journal.settle([Outcome(document, "withdrawn")])
            back_off.wait()

    def send(self, n):
        if (busy := self.folder / f"{n}.busy").exists():
            busy.unlink()
            raise CallFailed(f"pigeonhole {n} is busy", how="refused")
        self.folder.mkdir(exist_ok=True)
        (path := self.folder / f"{n}-{uuid.uuid4().hex}").touch()
        return path.name

    def close(self):
        pass
