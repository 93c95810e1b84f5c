import subprocess
import sys
from pathlib import Path

from cartage_core import tables
from cartage_core.tables.formats import FORMATS
from tests.support.transforming import Folder

READER = """
from contextlib import contextmanager
from cartage_core.tables.grid import read_grid
from cartage_core.tables.file import open_text

def read(file, layout):
    @contextmanager
    def rows(header):
        with open_text(file, layout.encoding) as text:
            yield enumerate((line.strip().split("~~") for line in text), 1)
    return read_grid(rows, file.name, layout)
"""
WRITER = """
from cartage_core.tables.write import Writer, encode_each

class TildeWriter(Writer):
    def start(self):
        self._line(self.columns)
    def _line(self, cells):
        self.stream.write(("~~".join(cells) + "\\n").encode())
    def _write(self, data):
        return encode_each(data, lambda record: self._line(record.values()))[1]
"""
WITH_ONE_MORE_ROW = """
import contextlib, os
from cartage_core.tables import readers, writers
from cartage_core.tables.formats import FORMATS, Format

readers.__path__.append("readers")
writers.__path__.append("writers")
FORMATS["tilde"] = Format(
    "tilde", ("tilde", "tld"), "tilde:read", "tilde:TildeWriter", package_outputs=("tilde",), is_sheet=True,
    media_type="text/x-tilde",
)

from cartage_core.cli import cartage, dpetl

for main, folder, words in [
    (cartage.main, ".", "run p"),
    (cartage.main, ".", "run declared"),
    (cartage.main, ".", "rejects export p -o rejects.tilde"),
    (dpetl.main, "pack", "transform"),
]:
    with contextlib.chdir(folder), contextlib.suppress(SystemExit):
        main(words.split())
"""


def test_a_new_format_needs_only_its_own_files_and_a_row(workspace):
    workspace.write("readers/tilde.py", READER)
    workspace.write("writers/tilde.py", WRITER)
    workspace.write("data/a.tld", "id~~name\n1~~a,b\n~~c\n")
    workspace.write("data/b.txt", "id~~name\n2~~d\n")
    required = {"schema": {"fields": [{"name": "id", "constraints": {"required": True}}]}}
    destination = {"connection": "exports", "format": "tilde"}
    workspace.pipeline(source={"connection": "files", "path": "a.tld"}, transforms=[required], destination=destination)
    workspace.pipeline("declared", source={"connection": "files", "path": "b.txt", "format": "tilde"})
    package = Folder(workspace.root / "pack").table("id~~x\n3~~e\n", path="t.tld", dpetl_transform={"format": "tilde"})

    ran = subprocess.run([sys.executable, "-c", WITH_ONE_MORE_ROW], cwd=workspace.root, capture_output=True, text=True)

    assert ran.returncode == 0, ran.stderr
    assert workspace.read("output/p.tilde") == "id~~name\n1~~a,b\n"
    assert workspace.jsonl("output/declared.jsonl") == [{"id": "2", "name": "d"}]
    assert workspace.read("rejects.tilde").startswith("id~~name~~_id~~_reason~~_source\n~~c~~")
    assert (package.content(), package.entry["mediatype"]) == (b"id~~x\n3~~e\n", "text/x-tilde")


def test_each_format_has_its_own_reader_and_writer_file():
    for role in ("reader", "writer"):
        files = {path.stem for path in Path(tables.__file__).with_name(f"{role}s").glob("[a-z]*.py")}
        named = {name: getattr(row, role).partition(":")[0] for name, row in FORMATS.items() if getattr(row, role)}
        assert named == {name: name for name in files}
