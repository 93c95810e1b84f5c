import pytest

from tests.support.tables import workbook


@pytest.mark.parametrize("rows", [1, 200])
@pytest.mark.parametrize("bom", ["", "\ufeff"])
@pytest.mark.parametrize("header", ["id,text\n", '"id","text"\r\n', "id,text,\n"])
def test_the_header_of_a_joined_file_is_no_record(read, rows, bom, header):
    table = read((bom + header + "1,id\n" * rows) * 2)
    assert (table.cells, table.faults) == ([["1", "id"]] * 2 * rows, [])
    assert table.lines[rows - 1 : rows + 1] == [rows + 1, rows + 3]


def test_nor_is_that_of_sheets_pasted_together(read):
    part = [["", "id", "text"], ["", "1", "a"]]
    assert read(workbook(S=part * 2), "t.xlsx").lines == [2, 4]


def test_a_row_that_only_starts_like_the_header_is_a_record(read):
    assert read("id,text\nid,Key\ntext,text\n").cells == [["id", "Key"], ["text", "text"]]


def test_keys_are_no_row_that_could_repeat(read):
    assert read('[{"a": "a", "b": "b"}]', "t.json").rows == [{"a": "a", "b": "b"}]
    assert read('[["a", "b"], ["a", "b"]]', "t.json").rows == [{"a": "a", "b": "b"}]
    assert read('<t><r a="a" b="b"/></t>', "t.xml").rows == [{"a": "a", "b": "b"}]


@pytest.mark.parametrize(
    ("content", "line"),
    [
        ("word\nsome\nword\n", 3),
        ("Materials;;\nid;text;unit\n1;a;b\nMaterials;;\nid;text;unit\n", 4),
        ("25.12.2026\tList\t1\n\nid\ttext\tunit\n1\ta\tb\n25.12.2026\tList\t2\n\nid\ttext\tunit\n", 5),
    ],
)
def test_a_repeat_that_may_be_data_is_a_reject(read, content, line):
    table = read(content)
    (fault,) = table.faults
    assert (len(table.rows), fault.source) == (1, f"t.csv:{line}")
    assert fault.cause == "the row repeats a title or the header"


def test_declared_columns_make_every_row_a_record(read):
    assert read("word\nsome\nword\n", columns=["word"], first_row=2).cells == [["some"], ["word"]]


def test_after_a_byte_order_mark_even_one_name_is_the_header(read):
    table = read("\ufeffword\nsome\n" * 2)
    assert (table.cells, table.faults) == ([["some"]] * 2, [])


def test_columns_do_not_change_places_unseen(refusal):
    content = "id,text\n" + "1,a\n" * 200 + "text,id\nb,2\n"
    assert "t.csv:202: the header comes again, with its columns in another order" in refusal(content)


def test_joined_files_with_no_header_keep_no_mark_in_a_cell(read):
    assert read("\ufeff1,a\n\ufeff2,b\n", columns=["id", "name"]).cells == [["1", "a"], ["2", "b"]]
    assert read('\ufeff{"a": 1}\n\ufeff{"a": 2}\n', "t.jsonl").cells == [[1], [2]]
    assert read("id\r\n1\r\n\x1a").cells == [["1"]]


@pytest.mark.parametrize(
    ("top", "options"),
    [
        ("Qty,BUn,BUn\n", {"columns": ["qty", "weight", "unit"], "first_row": 2}),
        ("qty,weight,unit\nrequired,optional,optional\n", {"first_row": 3}),
    ],
)
def test_text_that_first_row_skips_is_no_record_further_down(read, top, options):
    table = read(f"{top}1,KG,EA\n{top}2,KG,EA\n", **options)
    assert table.cells == [["1", "KG", "EA"], ["2", "KG", "EA"]]
    assert [fault.cause for fault in table.faults] == ["the row repeats a title or the header"]


def test_the_names_of_the_columns_are_no_record(refusal):
    assert "Set 'first_row'" in refusal("ID,Name\n1,a\n", columns=["id", "name"])
