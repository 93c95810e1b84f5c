"""What people do with the command and the rejects sheet. Each action returns whether it could be done."""

from tests.support.model import checks, undecidable
from tests.support.model.commands import (
    KILL_AFTER_CALL,
    KILL_AT_FILE,
    KILL_AT_STATE,
    KILL_BEFORE_CALL,
    LOSE_REPLY,
    Mishap,
    summary,
)
from tests.support.model.killing import KILLED
from tests.support.model.rows import Cells, read_sheet, save_sheet, with_cells
from tests.support.model.setups import DEFAULT_STATE, write_connections

SHEETS = ["fixes.csv", "fixes.csv", "fixes.xlsx", "data/fixes.csv"]  # the last lies beside the source


class Operator:
    def __init__(self, facts, commands, rng):
        self.facts, self.commands, self.rng, self.setup = facts, commands, rng, facts.setup
        self.workspace, self.target = commands.workspace, commands.target
        self._env, self._environments = "dev", ["dev", "prd"]
        self._sheet, self._fixed_in_sheet = None, []  # the last one, which may be out of date by now
        self._open = None

    def report(self):
        (report,) = self.commands.ask("report", "p", "--json").json["destinations"]
        if not report["open_reject_count"]:  # which saves exporting an empty sheet
            self._open = []
        return report

    def open_rejects(self):
        """The records of a fresh sheet. It is exported once after each command."""
        if self._open is None:
            self._open = self._export(self.workspace.root / "look.csv")
        return self._open

    def run(self, *flags, mishap=None):
        new_export = not self.setup.keyed and any("replaced" in file.changes for file in self.facts.files)
        ran, new_postings = self._send("run", flags, "--new-load" if new_export else "--same-load", mishap)
        if ran.code in (0, 1):
            self.facts.run_ended()
        elif self.target.was_called or new_postings or self._has_entered_its_rows():
            self.facts.source_read()
        else:
            self.facts.source_glimpsed()
        self._check_postings(new_postings)
        return True

    def run_and_advance(self):
        return self.run("--advance-state")

    def kill_a_run(self):
        return self.run(mishap=self._kill())

    def lose_a_reply(self):
        if self.setup.appends:
            return False
        action = self.retry if self._sheet and self.rng.random() < 0.4 else self.run
        return action(mishap=Mishap(LOSE_REPLY, self.rng.choice([1, 1, 2])))

    def fix_in_sheet(self, everything=False):
        if not with_cells(self.open_rejects()):
            return False
        path = self.workspace.root / self.rng.choice(SHEETS)
        records = with_cells(self._export(path))
        in_excel = self.rng.random() < 0.4
        self._sheet, self._fixed_in_sheet = path, []
        self.commands.note(f"{path}{', saved by Excel' if in_excel else ''}")
        for record in records:
            row, cells = self.facts.marked(record["marker"]), Cells.of(record)
            if in_excel and path.suffix == ".csv":  # a workbook's cells stay text
                cells = cells.respelt()
            wanted = everything or self.rng.random() < 0.7
            if wanted and not undecidable.fixing(self.facts, row, self.facts.in_source(row), cells.fixed()):
                cells = cells.fixed()
            if cells.sound:
                row.sheet_fix = cells
                self._fixed_in_sheet.append(row)
            record.update(cells._asdict())
            self.commands.note(",".join([*(cell[:8] for cell in cells), record["_id"]]), depth=2)
        save_sheet(path, records, bom=in_excel and self.rng.random() < 0.5, crlf=in_excel)
        return True

    def retry(self, mishap=None):
        """The last sheet, even if it has been sent before; without one, the rejects as they were read."""
        if not self._sheet and not self.open_rejects():
            return False
        for row in self._fixed_in_sheet:
            row.fix_offered = True
        flags = ("--from", self._sheet) if self._sheet else ()
        self._check_postings(self._send("retry", flags, "--same-load", mishap)[1])
        return True

    def fix_and_retry(self):
        return self.fix_in_sheet() and self.retry()

    def kill_a_retry(self):
        return self.fix_in_sheet() and self.retry(self._kill())

    def resolve(self):
        doubts, self.facts.doubts, self.facts.keys_in_doubt = self.facts.doubts, {}, set()
        for entry, arrived in doubts.items():
            self._do("ledger", "resolve", "p", entry, "--loaded" if arrived else "--not-loaded")
            self.facts.all_tried = False
        return bool(doubts)

    def dismiss(self):
        records = with_cells(self.open_rejects())
        if not records:
            return False
        record = self.rng.choice(records)
        if undecidable.dismissing(self.facts, self.facts.marked(record["marker"])):
            return False
        self._dismiss([record])
        return True

    def move_state(self):
        """To another folder or environment. The run must stop, and the person does as it says."""
        moves = []
        if self.commands.state == DEFAULT_STATE:  # no other folder is looked in
            moves.append(("--from-path", self.workspace.root / DEFAULT_STATE))
        if self._env == "dev":
            moves.append(("--from-env", "dev"))
        if not moves or not self.facts.postings:
            return False
        flag, former = self.rng.choice(moves)
        if flag == "--from-path":
            self.commands.state = "moved"
        else:
            self._env = "prd"
            # Two listed environments are taken to have two warehouses, as no credentials are recorded.
            if self.setup.appends or self.rng.random() < 0.5:
                self._environments = ["prd"]
        state = {
            env: {"path": self.commands.state} for env in self._environments if self.commands.state != DEFAULT_STATE
        }
        self.workspace.settings(environments=self._environments, default_env=self._env, state=state)
        write_connections(self.workspace, self.target.connection, self._environments)
        self.commands.note(f"the environment is {self._env}, and the state is in {self.commands.state}")
        ran = self.commands.send("run")
        assert self.target.postings() == self.facts.postings, "doubled: the run sent rows without its ledger"
        assert ran.code == 3, "the run did not stop"
        assert f"ledger move p --env {self._env} {flag}" in ran.err, "the run did not name the remedy"
        self._do("ledger", "move", "p", flag, former)
        return True

    def dismiss_what_cannot_load(self):
        """Rejects without cells, and rows under a key that has its document."""
        taken = {posting.key for posting in self.facts.postings if self.setup.keyed and not self.setup.updates}
        records = self.open_rejects()
        listed = {record.get("marker") for record in records}
        hopeless = [one for one in records if not one.get("marker") or self.facts.marked(one["marker"]).key in taken]
        if not hopeless:
            return False
        if not all(record.get("marker") for record in records):
            for row in self.facts.read:
                if self.facts.missing(row) and row.marker not in listed and self.facts.in_source(row) is None:
                    self._mark_dismissed(row)
        self._dismiss(hopeless)
        return True

    def _dismiss(self, records):
        self._do("rejects", "dismiss", "p", *(record["_id"] for record in records))
        for record in with_cells(records):
            self._mark_dismissed(self.facts.marked(record["marker"]))

    def _mark_dismissed(self, row):
        for one in self.facts.under(row.key) if self.setup.grouped else [row]:
            one.dismissed = not self.facts.arrived(one)

    def _kill(self):
        """The later a point, the fewer commands reach it."""
        points = {KILL_BEFORE_CALL: [1, 2, 2, 3], KILL_AFTER_CALL: [1, 2, 2, 4], KILL_AT_STATE: range(1, 10)}
        if self.setup.appends:
            points = {KILL_AT_STATE: range(1, 12), KILL_AT_FILE: range(1, 80)}
        kind = self.rng.choice(list(points))
        return Mishap(kind, self.rng.choice(points[kind]))

    def _send(self, command, flags, answer, mishap):
        """Returns how it ended, and what has newly arrived."""
        self._open = None
        ran = self.commands.send(command, *flags, mishap=mishap)
        if summary(ran).get("fatal_code") == "repeated_rows":
            assert self.target.postings() == self.facts.postings, "it asked after it had sent rows"
            ran = self.commands.send(command, *flags, answer, mishap=mishap)
        cut_short = ran.code == KILLED or (mishap is not None and summary(ran).get("fatal_code") == "call_failed")
        may_refuse = command == "retry" and self.facts.halfway
        assert ran.code in (0, 1) or cut_short or may_refuse, f"stopped: the {command} exits {ran.code}"
        if cut_short:
            self.facts.halfway, self.facts.all_tried = True, False
            self._look_up_doubts()
        before, self.facts.postings = self.facts.postings, self.target.postings()
        if new_postings := self.facts.postings[len(before) :]:
            self.commands.note(f"arrived: {', '.join('+'.join(one.markers) for one in new_postings)}", depth=2)
        return ran, new_postings

    def _look_up_doubts(self):
        if self.setup.appends:  # the next run asks the table itself
            return
        for entry in self.commands.ask("ledger", "list", "p", "--json", "--status", "in_doubt").lines:
            if entry["id"] not in self.facts.doubts:
                self.facts.doubts[entry["id"]] = self.target.has(entry)
                self.facts.keys_in_doubt.update(map(int, entry["key"] or ()))

    def _has_entered_its_rows(self):
        """A run that is killed before its first call has entered all the rows that it read, or none."""
        return self.report()["account"]["rows"] > len(self.facts.read)

    def _check_postings(self, new_postings):
        checks.nothing_is_doubled(self.facts)
        checks.documents_are_whole(self.facts, new_postings)

    def _do(self, *args):
        self._open = None
        self.commands.do(*args)

    def _export(self, path):
        self.commands.ask("rejects", "export", "p", "-o", path, "--force")
        return read_sheet(path)
