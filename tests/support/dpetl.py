"""A folder with data packages, and the `dpetl` command run in it."""

import io
import json
import os
import textwrap
import time
from contextlib import chdir, redirect_stderr, redirect_stdout
from unittest import mock

import pytest
import yaml

from tests.support.github import GIT_ENVIRON
from tests.support.projects import Ran

GOOD, OLD, BAD = b"id,name\n1,Ana\n2,Bo\n", b"id,name\n9,Old\n", b"id,name\none,Ana\n"


def table(name="t", **keys):
    """A resource that GOOD and OLD fit, and BAD does not."""
    fields = [{"name": "id", "type": "integer"}, {"name": "name"}]
    return {"name": name, "path": f"raw/{name}.csv", "schema": {"fields": fields}, **keys}


class Folder:
    """`environ` is all that the command sees: nothing of the developer's own proxies, tokens or accounts."""

    def __init__(self, root):
        self.root = root
        self.environ = {
            "PATH": os.environ["PATH"],
            "CARTAGE_PROGRESS_DELAY": "inf",
            "HOME": str(root),
            "GH_API_URL": "http://127.0.0.1:1",
            **GIT_ENVIRON,
        }
        self.write(".env", "")

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())
        return path

    def read(self, name):
        return (self.root / name).read_bytes()

    def json(self, name="datapackage.json"):
        return json.loads(self.read(name))

    def names(self, folder):
        return sorted(path.name for path in (self.root / folder).glob("*"))

    def package(self, *resources, at=".", **keys):
        descriptor = {"name": "p", "resources": list(resources), **keys}
        return self.write(f"{at}/datapackage.yaml", yaml.safe_dump(descriptor, sort_keys=False).encode())

    def dpetl(self, *arguments, cwd=".", **variables):
        from cartage_core.cli.dpetl import main

        out, err = io.StringIO(), io.StringIO()
        environ = mock.patch.dict(os.environ, self.environ | variables, clear=True)
        with chdir(self.root / cwd), environ, redirect_stdout(out), redirect_stderr(err):  # noqa: SIM117
            with pytest.raises(SystemExit) as stop:
                main(list(map(str, arguments)))
        return Ran(stop.value.code, out.getvalue(), err.getvalue())

    def succeeds(self, *arguments, **options):
        ran = self.dpetl(*arguments, **options)
        assert ran.code == 0, ran.text
        return ran

    def fails(self, *arguments, **options):
        """All that it printed."""
        ran = self.dpetl(*arguments, **options)
        assert ran.code == 1, ran.text
        assert "--debug" not in ran.text, "an exception that nobody explained"
        return ran.text


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path / "work")


@pytest.fixture
def waits(monkeypatch):
    """The seconds that the product would have slept."""
    waited, sleep = [], time.sleep
    monkeypatch.setattr(time, "sleep", lambda seconds: waited.append(seconds) if seconds > 0.1 else sleep(seconds))
    return waited
