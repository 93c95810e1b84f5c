"""A project on disk, and the `cartage` command run against it."""

import io
import json
import os
import subprocess
import textwrap
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass

import yaml

from tests.support.needs import BIN, program


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def text(self):
        return self.out + self.err

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]

    def counts(self, *names):
        return tuple(self.json[name] for name in names)


class Workspace:
    """Starts with the connections `files` (./data), `exports` (./output) and `sap` (the in-process mock)."""

    def __init__(self, root):
        self.root = root
        self._connections = {}
        self.settings()
        self.connection("files", "filesystem", path="./data")
        self.connection("exports", "file", path="./output")
        self.connection("sap", "sap", transport="mock", client="100")
        (root / "data").mkdir(exist_ok=True)

    def write(self, name, content):
        """Text is dedented, bytes are written as they are, and anything else as YAML."""
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, str | bytes):
            content = yaml.safe_dump(content, sort_keys=False, allow_unicode=True)
        path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())
        return path

    def read(self, name):
        return (self.root / name).read_bytes().decode()

    def jsonl(self, name):
        return [json.loads(line) for line in (self.root / name).read_bytes().splitlines()]

    def settings(self, **more):
        self.write("cartage.yaml", {"project": "test", "environments": ["dev", "prd"], "default_env": "dev", **more})

    def connection(self, name, kind, /, **settings):
        self._connections[name] = {"type": kind, "envs": {"dev": settings}}
        self.write("connections.yaml", {"connections": self._connections})

    def pipeline(self, name="p", **keys):
        """By default data/*.csv to output/<name>.jsonl."""
        defaults = {"source": {"connection": "files", "path": "*.csv"}}
        if "destinations" not in keys:
            defaults["destination"] = {"connection": "exports"}
        self.write(f"pipelines/{name}.yaml", {"name": name, **defaults, **keys})

    def cartage(self, *args):
        """In this process, which is quick."""
        from cartage_core.cli.cartage import main

        out, err, code = io.StringIO(), io.StringIO(), 0
        with redirect_stdout(out), redirect_stderr(err):
            try:
                main(["-C", str(self.root), *map(str, args)])
            except SystemExit as stop:
                code = stop.code or 0
        return Ran(code, out.getvalue(), err.getvalue())

    def run(self, *flags, pipeline="p"):
        return self.cartage("run", pipeline, "--json", *flags)

    def process(self, command, *args, env=None, stdin="", unprivileged=False):
        """An installed command as a process of its own, started in the project."""
        arguments = [BIN / command, *map(str, args)]
        if unprivileged and os.geteuid() == 0:  # root gives up its right to ignore permissions
            arguments = [program("setpriv"), "--bounding-set=-dac_override,-dac_read_search", *arguments]
        environment = os.environ | (env or {})
        done = subprocess.run(arguments, cwd=self.root, env=environment, input=stdin, capture_output=True, text=True)
        return Ran(done.returncode, done.stdout, done.stderr)
