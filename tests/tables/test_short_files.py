"""Short files that are read together come out as each does on its own."""

import io

import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from cartage_core.tables.layout import ReadOptions
from cartage_core.tables.short_files import ShortFiles
from cartage_core.tables.write import WriteOptions, open_writer

HEADERS = [
    "id,text",
    "id;text",
    "\ufeffid\ttext",
    '"id";"a,b"',
    " ID ,Text",
    "id, text",
    "id,",
    "7,text",
    "id,id",
    "id",
]
CELLS = [
    "1",
    "0010",
    "x",
    "é",
    "",
    " ",
    "1,5",
    "a;b",
    "id",
    "text",
    "ID;text|k",
    '"p,q"',
    '"a""b"',
    '"',
    '"\n"',
    "\x1a",
]
OPTIONS = [{}, {"header_row": 1}, {"header_row": 2}, {"first_row": 2}, {"first_row": 3}, {"columns": ["a", "b"]}]
OPTIONS += [{"delimiter": ";"}, {"quote": "none"}, {"escape": "\\"}, {"encoding": "cp1252"}, {"records": "a"}]


def together(contents, expected=(), as_dicts=False, **options):
    parsed = ReadOptions(**options)
    return ShortFiles(parsed.format, parsed.layout(expected)).read(contents, as_dicts=as_dicts)


@settings(max_examples=400)
@given(
    st.sampled_from(HEADERS[:5]) | st.sampled_from(HEADERS),
    st.lists(st.lists(st.sampled_from(CELLS[:9]) | st.sampled_from(CELLS), min_size=2, max_size=2), max_size=4),
    st.sampled_from(["\n", "\r\n", "\n", "\r", "\n\n"]),
    st.just({}) | st.sampled_from(OPTIONS),
    st.sampled_from([(), ("id", "text"), ("a", "b")]),
)
@example("id,text", [["x", "kg"], ["1", "2"], ["3", "4"]], "\n", {}, ())
@example("id,text", [["1", "2"], ["text", "id"]], "\n", {}, ())
@example("id,text", [["a;b;c", "x"], ["1;2;3", "4"]], "\n", {}, ("a", "b"))
def test_what_it_vouches_for_is_what_the_file_gives_on_its_own(read, header, rows, end, options, expected):
    delimiter = next((one for one in ";\t" if one in header), ",")
    content = end.join([header, *map(delimiter.join, rows), ""]).encode()
    if table := together({"s.csv": b"id,text\n1,a\n", "t.csv": content}, expected, **options).get("t.csv"):
        alone, batch = read(content, expected=expected, **options), table.batch
        assert (alone.recognised, alone.columns, alone.faults) == (table.recognised, batch.fields, [])
        assert (alone.cells, alone.lines) == (list(map(list, batch.frame.rows())), list(batch.origin.lines))
        dicts = together({"t.csv": content}, expected, as_dicts=True, **options)["t.csv"].batch
        assert (dicts.rows, dicts.types, dicts.positions) == (batch.rows, batch.types, batch.positions)
        assert (dicts.origin.rows, dicts.origin.lines) == (batch.origin.rows, batch.origin.lines)


def test_it_vouches_for_ordinary_exports_and_for_nothing_else():
    ordinary = {
        "a.csv": b'id,text\n1,"x, y"\n2,\n',
        "b.txt": "\ufeffid;text\r\n0010;1,5 ä\r\n\r\n".encode(),
        "c.csv": b"id,text\n3,z",
    }
    others = {
        "title.csv": b"Materials\nid,text\n1,x\n",
        "ragged.csv": b"id,text\n1,x,y\n",
        "latin.csv": b"id,text\n1,\xe4\n",
        "lines.csv": b'{"a":1,"b":2}\n{"a":3,"b":4}\n',
        "a.jsonl": b"id,text\n1,x\n",
        "a.csv.gz": b"id,text\n1,x\n",
    }
    tables = together(ordinary | others)
    assert {name: table.batch.rows for name, table in tables.items()} == {
        "a.csv": [{"id": "1", "text": "x, y", "_source": "a.csv:2"}, {"id": "2", "text": "", "_source": "a.csv:3"}],
        "b.txt": [{"id": "0010", "text": "1,5 ä", "_source": "b.txt:2"}],
        "c.csv": [{"id": "3", "text": "z", "_source": "c.csv:2"}],
    }
    assert tables["b.txt"].recognised == ["delimiter ';'"]


@pytest.mark.parametrize("format", ["jsonl", "csv"])
def test_short_frames_that_a_writer_holds_back_keep_their_place(format):
    parts = [pl.DataFrame({"a": [str(number)], "b": ["x"]}) for number in range(450)]
    parts[3:3] = [pl.DataFrame({"b": ["y"], "a": ["z"]}), pl.DataFrame({"a": [1], "b": ["x"]}), [{"a": "", "b": ""}]]
    written = []
    for pieces in (parts, [part if isinstance(part, list) else part.to_dicts() for part in parts]):
        with open_writer(stream := io.BytesIO(), ["a", "b"], WriteOptions(format)) as writer:
            for piece in pieces:
                writer.write(piece)
        written.append((writer.rows, stream.getvalue()))
    assert written[0] == written[1]


@pytest.mark.parametrize("header", ["id,text", "_source,text"])
@pytest.mark.parametrize("transforms", [[], [{"map": "steps:shout"}]])
@pytest.mark.parametrize("format", ["jsonl", "xml", "csv"])
def test_a_run_is_the_same_with_files_read_together_as_one_by_one(workspace, monkeypatch, format, transforms, header):
    workspace.write(
        "steps.py", "def shout(row):\n    row['text'] += '!'\n    return 1 / (row['text'] != 'c!') and row\n"
    )
    workspace.write("data/a.csv", f"{header}\n0010,a\n2,\x01\n")
    workspace.write("data/b.csv", f"{header}\r\n3,c\r\n4,é\r\n")
    workspace.pipeline(transforms=transforms, destination={"connection": "exports", "format": format})

    def run():
        result = workspace.run("--full-refresh").json
        rejects = [(error["source"], error["original"]) for error in result["errors"]]
        return result["ok"], result["cautions"], rejects, workspace.read(f"output/p.{format}")

    with monkeypatch.context() as patch:
        patch.setattr("cartage_core.sources.files._FILES_AT_A_TIME", 1)
        one_by_one = run()
    assert run() == one_by_one and one_by_one[0] >= 2


@pytest.mark.slow
def test_short_files_to_json_lines_import_no_polars(workspace):
    for name in "ab":
        workspace.write(f"data/{name}.csv", f"id,text\n1,{name}\n")
    workspace.pipeline()
    ran = workspace.process("cartage", "run", "p", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert (ran.code, " pydantic\n" in ran.err, " polars\n" in ran.err) == (0, True, False)
    assert workspace.jsonl("output/p.jsonl") == [{"id": "1", "text": "a"}, {"id": "1", "text": "b"}]
