"""Commands in processes that can be killed, without the cost of starting Python for each.

They are forked from a server that has imported Cartage and has never run it, since the thread pools of Polars and
DuckDB do not survive a fork.
"""

import functools
import gc
import importlib
import itertools
import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path

from cartage_core import registry
from cartage_core.cli.cartage import main
from cartage_core.destinations.sap import destination
from tests.support.projects import Ran

KILLED = -signal.SIGKILL
WORTH_IMPORTING = ("cartage_core", "polars", "pyarrow", "duckdb", "dlt", "openpyxl", "fastexcel")


class ForkServer:
    def __init__(self):
        command = [sys.executable, "-m", __name__]
        root = Path(__file__).parents[3]
        self._process = subprocess.Popen(command, cwd=root, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self._imported = set()

    def run(self, args, scratch, started=lambda pid: None, die_at=None):
        """With `die_at`, a folder and a number, the process gets SIGKILL before that write of its own in the folder."""
        modules = [name for name in list(sys.modules) if name.split(".")[0] in WORTH_IMPORTING]
        job = {"args": [str(arg) for arg in args], "scratch": str(scratch), "die_at": die_at}
        self._say([[name for name in modules if name not in self._imported], job])
        self._imported.update(modules)
        started(int(self._process.stdout.readline()))
        self._say("go")
        code = int(self._process.stdout.readline())
        return Ran(code, (scratch / "out").read_text(), (scratch / "err").read_text())

    def _say(self, message):
        print(json.dumps(message), file=self._process.stdin, flush=True)

    def close(self):
        self._process.communicate()


def caches():
    """What each command works out anew, at more cost than a few rows: an object, its attribute, and a cached one."""
    costly = [(registry, "installed"), (destination, "load_description")]
    return [(owner, name, functools.cache(getattr(owner, name))) for owner, name in costly]


def _die_at(folder, number):
    writes = itertools.count(1)

    def watch(event, args):
        writing = event in ("os.rename", "os.remove") or (event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR))
        if writing and str(args[0]).startswith(folder) and next(writes) == number:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)


def _work(args, scratch, die_at):
    tempfile.tempdir = scratch  # so that what a killed run leaves goes with the sequence
    with Path(scratch, "out").open("w") as out, Path(scratch, "err").open("w") as err:
        if die_at:
            _die_at(*die_at)
        with redirect_stdout(out), redirect_stderr(err):
            try:
                main(args)
            except SystemExit as stop:
                return stop.code or 0
    return 0


def _serve():
    for cache in caches():
        setattr(*cache)
    with suppress(SystemExit), redirect_stdout(None):
        main(["--version"])  # builds the parser
    while request := sys.stdin.readline():
        modules, job = json.loads(request)
        for name in modules:
            with suppress(ImportError):  # some are made at run time
                importlib.import_module(name)
        gc.freeze()
        if (pid := os.fork()) == 0:
            code = 70
            try:
                print(os.getpid(), flush=True)
                sys.stdin.readline()  # the test now knows whom to kill
                code = _work(**job)
            finally:
                os._exit(code)
        print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)


if __name__ == "__main__":
    _serve()
