import pytest

from cartage_core.tables.limits import MAX_CELL, MAX_COLUMNS

FIXED = {"format": "fixed", "widths": {"id": 4, "name": 8, "qty": 3}}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_padding_is_stripped_and_nothing_else(read, encoding, end):
    content = end.join(["0010Gehäuse  7-", "", '  20"a", b', "0030          1   ", "\x1a"])
    table = read(content.encode(encoding), encoding=encoding, **FIXED)
    assert table.cells == [["0010", "Gehäuse", "7-"], ["20", '"a", b', ""], ["0030", "", "1"]]
    assert (table.columns, table.lines, table.faults) == (["id", "name", "qty"], [1, 3, 4], [])


def test_first_row_skips_a_line_of_names(read):
    assert read("ID  NAME    QTY\n1   a       2\n", first_row=2, **FIXED).cells == [["1", "a", "2"]]


def test_text_past_the_last_column_is_a_reject(read):
    (fault,) = read("1   a       234 x\n", **FIXED).faults
    assert (fault.source, fault.original) == ("t.csv:1", {"id": "1", "name": "a", "qty": "234", "_extra_4": "x"})


def test_a_line_padded_by_bytes_is_a_reject(read):
    table = read("1   Pump    100\n2   Gehäuse200\n", **FIXED)
    assert (table.lines, [fault.cause for fault in table.faults]) == ([1], ["the line is padded by bytes"])
    assert read("1   Pump\n2   Gehäuse 20\n", **FIXED).lines == [1, 2]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"widths": None}, "a fixed file needs 'widths'"),
        ({"header_row": 1}, "set 'first_row'"),
        ({"format": None}, "'widths' does not fit a file that is read as csv"),
        ({"widths": {"a": MAX_CELL + 1}}, "the limits"),
        ({"widths": dict.fromkeys(map(str, range(MAX_COLUMNS + 1)), 1)}, "the limits"),
    ],
)
def test_mistakes(refusal, options, words):
    assert words in refusal("1\n", **FIXED | options)


def test_the_wrong_encoding_is_named(refusal):
    assert "Set 'encoding'" in refusal("1   a".encode("utf-16-le"), **FIXED)


def test_marks_between_files_and_pages_shift_no_cell(read):
    table = read("001Pump \n\x1a\ufeff002Seal\n\f003Nut\n4\tPin\n", format="fixed", widths={"id": 3, "name": 5})
    assert table.cells == [["001", "Pump"], ["002", "Seal"], ["003", "Nut"]]
    assert [fault.cause for fault in table.faults] == ["the line is padded with tabs"]
