"""A one-resource package on disk, and `dpetl transform` run on it in this process."""

import csv
import gzip
import io
import json
from contextlib import chdir, redirect_stderr, redirect_stdout

import frictionless
import yaml

from tests.support.projects import Ran


class Folder:
    def __init__(self, root):
        self.root = root
        root.mkdir(parents=True, exist_ok=True)

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def describe(self, *resources, **package):
        descriptor = {"name": "p", **package, "resources": list(resources)}
        self.write("datapackage.yaml", yaml.safe_dump(descriptor, sort_keys=False, allow_unicode=True))

    def resource(self, content, fields=None, *, name="t", path=None, schema=None, **keys):
        """Save `content`, and return its resource. A field may be given by its name alone."""
        path = path or f"raw/{name}.csv"
        self.write(path, content)
        if fields is not None:
            listed = [{"name": field} if isinstance(field, str) else field for field in fields]
            keys["schema"] = {"fields": listed, **(schema or {})}
        return {"name": name, "path": path, **keys}

    def table(self, *args, **keys):
        self.describe(self.resource(*args, **keys))
        return self

    def transform(self, *flags, exits=0):
        from cartage_core.cli.dpetl import main

        out, err = io.StringIO(), io.StringIO()
        with chdir(self.root), redirect_stdout(out), redirect_stderr(err):
            try:
                main(["transform", *flags])
            except SystemExit as stop:
                ran = Ran(stop.code, out.getvalue(), err.getvalue())
        assert ran.code == exits and "--debug" not in ran.text, ran.text
        return ran

    def refused(self, *flags):
        """The output of a transform that fails and leaves every file as it was."""
        before = self.files()
        text = self.transform(*flags, exits=1).text
        assert self.files() == before
        return " ".join(text.split())

    def files(self):
        paths = (path for path in self.root.rglob("*") if path.is_file())
        return {path.relative_to(self.root).as_posix(): path.read_bytes() for path in paths}

    @property
    def descriptor(self):
        return json.loads((self.root / "datapackage.json").read_bytes())

    @property
    def entry(self):
        return self.descriptor["resources"][0]

    @property
    def fields(self):
        return self.entry["schema"]["fields"]

    def content(self, at=0):
        path = self.root / self.descriptor["resources"][at]["path"]
        return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()

    def rows(self, at=0):
        return list(csv.reader(io.StringIO(self.content(at).decode(), newline="")))

    def typed(self):
        """Each table's values as frictionless reads them, once it has found the written package valid."""
        with chdir(self.root):
            package = frictionless.Package("datapackage.json")
            report = package.validate(frictionless.Checklist(skip_errors=["blank-row"]))
            assert report.valid, report.flatten(["type", "message"])[:3]
            tables = [resource for resource in package.resources if resource.type == "table"]
            return [[row.to_list() for row in resource.read_rows()] for resource in tables]


def workbook(*rows):
    import openpyxl

    book, stream = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(stream)
    return stream.getvalue()
