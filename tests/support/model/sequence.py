"""One seeded sequence: some actions, the checks after each, and an end at which the load must be complete."""

import random

from tests.support.model import checks
from tests.support.model.commands import Commands
from tests.support.model.editing import Editor
from tests.support.model.operating import Operator
from tests.support.model.rows import Knowledge
from tests.support.model.setups import DEFAULT_STATE

ROUNDS = 4  # of up to two edits, and one or two commands


class Sequence:
    def __init__(self, seed, setup, workspace, target, forks, keys):
        setup.write_project(workspace, target.connection)
        self.rng, self.facts = random.Random(seed), Knowledge(setup)
        self.commands = Commands(workspace, target, forks, DEFAULT_STATE)
        self.editor = editor = Editor(self.facts, self.commands, self.rng, keys)
        self.operator = operator = Operator(self.facts, self.commands, self.rng)
        self._edits = {
            editor.add_file: 1,
            editor.append: 1,
            editor.overwrite: 2,
            editor.rename: 1,
            self._run_a_fixed_copy: 2,
            editor.reorder: 1,
            editor.fix_in_source: 3,
            editor.save_in_excel: 2,
            editor.add_late_row: 3,
            editor.update_back: 4,
            editor.change_loaded_row: 1,
            editor.deliver_again: 3,
        }
        self._runs = {operator.run: 5, operator.run_and_advance: 3, operator.kill_a_run: 2, operator.lose_a_reply: 1}
        self._chores = {
            operator.fix_and_retry: 4,
            operator.fix_in_sheet: 1,
            operator.retry: 2,
            operator.kill_a_retry: 2,
            operator.lose_a_reply: 1,
            operator.resolve: 6,
            operator.dismiss: 2,
            operator.move_state: 1,
        }

    def play(self):
        self._act(self.editor.add_file)
        self._one_of(self._runs)
        for _ in range(ROUNDS - 1):
            between = [self._edits] * self.rng.randint(1, 2) + [self._chores] * self.rng.choice([0, 1, 1, 2])
            for actions in self.rng.sample(between, len(between)):
                self._one_of(actions)
            self._one_of(self._runs)
        self._put_everything_right()

    def _run_a_fixed_copy(self):
        return self.editor.save_fixed_under_a_new_name() and self.operator.run()

    def _put_everything_right(self):
        operator = self.operator
        self.commands.note("-- putting everything right", depth=0)
        self._act(operator.resolve)
        if not self.facts.all_tried or self.facts.changed_files():
            self._act(operator.run)
        self._act(operator.dismiss_what_cannot_load)
        if self._act(operator.fix_in_sheet, everything=True):
            self._act(operator.retry)
            self._act(operator.dismiss_what_cannot_load)
        postings = self.facts.postings
        self._act(operator.run)
        assert self._last_report["complete"], "not complete: everything has been put right"
        assert self.facts.postings == postings, "the last run had nothing to send, and sent something"

    def _one_of(self, actions):
        left = dict(actions)
        while left:
            (action,) = self.rng.choices(list(left), list(left.values()))
            if self._act(action):
                return
            del left[action]

    def _act(self, action, **arguments):
        self.commands.note(action.__name__.replace("_", " ").strip(), depth=0)
        if not action(**arguments):
            self.commands.diary.pop()
            return False
        self._check()
        return True

    def _check(self):
        report, sheet = self.operator.report(), self.operator.open_rejects()
        self._last_report = report
        account = ", ".join(f"{name} {count}" for name, count in report.get("account", {}).items() if count)
        listed = " ".join(record.get("marker") or "(no cells)" for record in sheet)
        self.commands.note(f"= {account}; {'complete' if report['complete'] else 'not complete'}; sheet: {listed}")
        checks.no_reject_has_vanished(self.facts, sheet)
        checks.complete_is_true(self.facts, report)
        checks.the_account_adds_up(self.facts, report, sheet)
