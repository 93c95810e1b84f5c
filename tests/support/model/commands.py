"""Running `cartage` for the model: plainly or with a mishap, and with a diary of it all."""

import os
import signal
from typing import NamedTuple

from tests.support.model.killing import KILLED
from tests.support.model.targets import COMMIT

COUNTS = ("read", "filtered", "skipped", "ok", "rejected", "in_doubt", "not_sent")


class Mishap(NamedTuple):
    """What strikes a command, if it gets that far."""

    kind: str
    number: int

    def __str__(self):
        return f"{self.kind} {self.number}"


KILL_BEFORE_CALL, KILL_AFTER_CALL = "kill before call", "kill after call"
KILL_AT_STATE, KILL_AT_FILE = "kill before the state store's write", "kill before file write"
LOSE_REPLY = "lose the reply to commit"


class Commands:
    def __init__(self, workspace, target, forks, state):
        self.workspace, self.target, self.state = workspace, target, state
        self.diary = []
        self._forks = forks
        self._scratch = workspace.root.parent / "scratch"
        self._scratch.mkdir()

    def note(self, text, depth=1):
        text = text.replace(f"{self.workspace.root}/", "")
        self.diary += ["    " * depth + line for line in text.splitlines()]

    def ask(self, *args):
        """A command that changes nothing, and so stays out of the diary."""
        ran = self.workspace.cartage(*args)
        assert ran.code in (0, 1), f"{args} exits {ran.code}: {ran.text}"
        return ran

    def do(self, *args):
        ran = self.workspace.cartage(*args)
        self._record(args, ran.code, ran.text)
        assert ran.code == 0, "the command failed"

    def send(self, command, *flags, mishap=None):
        """A run or a retry."""
        args = [command, "p", *flags]
        if mishap is None or mishap.kind == LOSE_REPLY:
            self.target.expect(mishap and _losing_reply(mishap.number))
            ran = self.workspace.cartage(*args, "--json")
        else:
            ran = self._in_a_process(["-C", self.workspace.root, *args, "--json"], mishap)
        facts = summary(ran)
        counts = ", ".join(f"{name} {facts[name]}" for name in (*COUNTS, "fatal_code") if facts.get(name))
        said = [counts, *(f"{one['source']}: {one['code']}" for one in facts.get("errors", []))]
        if ran.code > 1:
            said.append(ran.err)
        self._record([*args, f"({mishap})"] if mishap else args, ran.code, "\n".join(said))
        return ran

    def _in_a_process(self, args, mishap):
        if mishap.kind in (KILL_AT_STATE, KILL_AT_FILE):
            self.target.expect()
            folder = self.workspace.root / self.state if mishap.kind == KILL_AT_STATE else self.workspace.root.parent
            return self._forks.run(args, self._scratch, die_at=(str(folder), mishap.number))
        return self._forks.run(args, self._scratch, started=lambda pid: self.target.expect(_killing(pid, mishap)))

    def _record(self, args, code, said):
        self.note(f"$ cartage {' '.join(map(str, args))} -> {'killed' if code == KILLED else f'exit {code}'}")
        self.note(said, depth=2)


def summary(ran):
    return ran.json if ran.out and ran.code != KILLED else {}


def _losing_reply(number):
    commits = []

    def cut(function, answered):
        if function != COMMIT or not answered:
            return False
        commits.append(function)
        return len(commits) == number

    return cut


def _killing(pid, mishap):
    calls = []

    def cut(function, answered):
        if not answered:
            calls.append(function)
        if len(calls) != mishap.number or answered != (mishap.kind == KILL_AFTER_CALL):
            return False
        os.kill(pid, signal.SIGKILL)
        return True

    return cut
