import pytest

RULE = "-" * 24
HEADER, PUMP, SEAL = "|MATNR |MAKTX   | MENGE|", '|000010|"Pump 5 |12,500|', "|000020|a|b     |    7-|"
ROWS = [{"MATNR": "000010", "MAKTX": '"Pump 5', "MENGE": "12,500"}, {"MATNR": "000020", "MAKTX": "a|b", "MENGE": "7-"}]


def listed(*lines):
    return "\r\n".join(lines) + "\r\n"


def page(number, row):
    return f"25.12.2026   Stock list   {number}", RULE, HEADER, RULE, row, RULE


def framed(number, row):
    return RULE, f"|Stock list, page {number}    |", RULE, HEADER, f"|{RULE[2:]}|", row, RULE


@pytest.mark.parametrize(
    ("content", "lines"),
    [
        (listed(RULE, HEADER, RULE, PUMP, SEAL, RULE), [4, 5]),
        (listed(*page(1, PUMP), "", *page(2, SEAL)), [5, 12]),
        (listed(*page(1, PUMP)[:-1]) + "\f" + listed(*page(2, SEAL)), [5, 10]),
        (listed(*framed(1, PUMP), *framed(2, SEAL)), [6, 13]),
        (listed("Table: MARA", RULE, f"| {HEADER}", RULE, f"| {PUMP}", f"| {SEAL}", RULE), [5, 6]),
        (listed(RULE, "|Statistics|Number|", RULE, "|Records   |     2|", RULE, HEADER, RULE, PUMP, SEAL), [8, 9]),
    ],
)
@pytest.mark.parametrize("options", [{}, {"format": "sap_list"}])
def test_only_the_rows_of_a_list_are_records(read, content, lines, options):
    table = read(content, "t.txt", **options)
    assert (table.rows, table.lines, table.faults) == (ROWS, lines, [])


@pytest.mark.parametrize(
    ("lines", "causes"),
    [
        (["|000030|two", "lines   |     1|"], ["the row is not between bars"] * 2),
        (["stray text"], ["the row is not between bars"]),
        (["|000030|Nut|"], ["the row has too few cells"]),
        ([RULE, "|*     |        |12,493|"], ["the row is marked as a total"]),
    ],
)
def test_what_is_no_record_and_no_frame_is_a_reject(read, lines, causes):
    table = read(listed(RULE, HEADER, RULE, PUMP, SEAL, *lines, RULE))
    assert (table.rows, [fault.cause for fault in table.faults]) == (ROWS, causes)


def test_a_header_of_two_lines_is_refused(read, refusal):
    content = listed(RULE, HEADER, "|WERKS |LGORT   | MEINS|", RULE, PUMP, "|1000  |0001    |    EA|")
    assert "t.csv:2: the header is not followed by a rule" in refusal(content)
    assert read(listed(RULE, HEADER, PUMP, SEAL), header_row=2).rows == ROWS


def test_other_text_is_not_an_empty_list(refusal):
    assert "Check 'format'" in refusal("a,b\n1,2\n", format="sap_list")


def test_a_list_in_a_cell_stays_there(read):
    cell = listed("", RULE, HEADER, RULE)
    assert read(f'id,text\n1,"{cell}"\n').cells == [["1", cell]]


def framed(header, *rows):
    return "\n".join(["-" * 12, header, "-" * 12, *rows, "-" * 12, ""])


def test_a_second_list_is_not_read_as_rows_of_the_first(read, refusal):
    content = framed("|Sort by|Ascdg|", "|Material|X|") + framed("|MATNR|MAKTX|", "|1|Pump|")
    assert "t.csv:7: another list starts here" in refusal(content) and "'header_row' to 7" in refusal(content)
    assert read(content, header_row=7).rows == [{"MATNR": "1", "MAKTX": "Pump"}]


def test_a_header_that_columns_replaces_is_no_record_on_later_pages(read):
    content = "\f".join(f'List "A"\n{framed("|Qty|BUn|BUn|", f"|{page}|KG|EA|")}' for page in "12")
    table = read(content, columns=["qty", "weight", "unit"], first_row=5)
    assert (table.cells, table.faults) == ([["1", "KG", "EA"], ["2", "KG", "EA"]], [])
