import pytest

from tests.support.tables import workbook


def test_row_labels_as_pandas_writes_them_are_no_header(read):
    table = read(",price\nPump,on request\nValve,5\nSeal,7\n")
    assert (table.columns, table.lines) == (["", "price"], [2, 3, 4])


@pytest.mark.parametrize(
    "content",
    [
        ",price,stock\nPump,on request,none\nValve,5,1\nSeal,7,2\n",
        "name\nAna\nBob\nEve\nIda\nUwe\n\nExported,by,Max\n",
        ",Report\nName,Qty\nValve,5\nSeal,7\n",
        "part,qty\nPump,5\nSeal,7\nNut,9\n\nnote,who,when\nlate,Ana,May\n",
    ],
)
def test_rows_that_may_be_data_are_not_dropped_as_titles(read, refusal, content):
    assert "cannot tell which row is the header" in refusal(content) and "'header_row'" in refusal(content)
    assert read(content, header_row=1).lines[0] == 2


@pytest.mark.parametrize("rows", ["100001,Pump,12.5\n100002,Seal,0.25\n", "100001\n100002\n", "Pump,12.5\n"])
def test_a_record_is_not_taken_for_the_header(read, refusal, rows):
    message = refusal(rows)
    assert message.startswith("t.csv:1: cannot tell whether this row is the header") and "'columns'" in message
    assert read(rows, header_row=1).columns == rows.split()[0].split(",")


@pytest.mark.parametrize("header", ["land,2025,2026", "size,36,38", "land,2026-01,2026-02", ",0,1"])
def test_numbers_that_may_name_a_series_are_pointed_out(read, header):
    table = read(f"{header}\nA,1,2\nB,3,4\n")
    assert table.columns == header.split(",")
    assert "line 1 is read as the header, though it has numbers" in table.recognised[0]


@pytest.mark.parametrize("titles", ["ACME\nReport\nMarch\nDraft\n", ",Report\n", "User,Ana\nDate,2026-01-01\nRows,0\n"])
@pytest.mark.parametrize("rows", [1, 3])
def test_titles_may_outnumber_the_records(read, titles, rows):
    assert read(f"{titles}\nid,text,qty\n" + "1,a,2\n" * rows).cells == [["1", "a", "2"]] * rows


def test_a_number_among_names_raises_no_doubt(read):
    assert read("id,text,7\n1,a,2\n").recognised == read("text,7\na,2\n", expected=["text"]).recognised == []


@pytest.mark.parametrize(
    ("upper", "lower", "joined"),
    [
        (["Plant", "Stock"], ["", "free", "held"], ["Plant", "Stock free", "held"]),
        (["Plant", "Stock"], ["", "free", "held", "sent"], ["Plant", "Stock free", "held", "sent"]),
        (["Plant", "A", "", "B"], ["", "in", "out", "in", "out"], ["Plant", "A in", "A out", "B in", "B out"]),
    ],
)
def test_a_header_of_two_rows(read, refusal, upper, lower, joined):
    content = workbook(S=[upper, lower, *[["Ulm", *range(len(lower) - 1)]] * 2])
    assert "Set 'header_row' to [1, 2]" in refusal(content, "t.xlsx")
    table = read(content, "t.xlsx", header_row=[1, 2])
    assert (table.columns, table.lines) == (joined, [3, 4])


def test_a_list_that_sap_saved_as_a_spreadsheet(read):
    content = "25.12.2026\t\tList\t\t1\r\n\r\n\r\n\tMaterial\t\tQty\r\n\r\n\t100001\t\t 1,000-\r\n"
    table = read(content.encode("utf-16"), "t.xls", encoding="utf-16")
    assert (table.rows, table.lines) == ([{"Material": "100001", "Qty": " 1,000-"}], [6])


def test_where_no_row_fits_the_options_are_named(read):
    assert "check 'delimiter' and 'header_row'" in read("a,b\n1,2,3\n4,5,6\n").recognised[0]
