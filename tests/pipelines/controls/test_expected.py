"""The file in `expect`, as finance saves it."""

import openpyxl
import pytest

from tests.support.money import EXPECT

TO_FILE = {"connection": "exports"}


def run_against(books, content, **control):
    books.pipeline(EXPECT | control, destination=TO_FILE)
    books.rows("1;1234.5;EUR", "2;-20;0010")
    if content is not None:
        books.workspace.write("controls/totals.csv", content)
    return books.run("--dry-run")


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffCurrency;Betrag\r\nEUR;1.234,50\r\n10;20,00-\r\nSumme;1.214,50\r\n;\r\n",
        'total,currency,note\n"1,234.50",EUR,x\n(20.00),0010,\n"1,214.50",,\n',
        "currency\tamount\tcount\nEUR\t1\u202f234,50 €\t1\n0010\t-20\t1\nGrand Total\t1214,5\t2\n",
        "currency;total\nEUR;1'234.50\n0010;-20.00\n",
    ],
)
def test_spellings(books, content):
    ran = run_against(books, content.encode())
    assert ran.code == 0, ran.text


def test_a_workbook_with_number_cells_and_text(books):
    book = openpyxl.Workbook()
    totals = book.create_sheet("FI")
    for row in [("currency", "total"), ("EUR", 1234.5), (10, "-20,00"), ("Gesamtergebnis", 1214.5)]:
        totals.append(row)
    book.save(books.workspace.root / "totals.xlsx")
    ran = run_against(books, None, expect="totals.xlsx", read={"sheet": "FI"})
    assert ran.code == 0, ran.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("currency;total\nEUR;1.234\n", "totals.csv:2: its total may be 1.234 or 1234"),
        ("currency;total\nEUR;1.5\n0010;2,5\n", "totals.csv:3: this total has a decimal comma"),
        ("currency,total\nEUR,1234,5\n0010,-20\n", "totals.csv:2"),
        ("currency,total\nEUR,\n", "totals.csv:2: its total is not a number"),
        ("currency,total\nEUR,1\nEUR,1\n", "totals.csv:3: an earlier line"),
        ("currency,total\nEUR,1234.5\n0010,-20\nTotal,5\n", "totals.csv:4: this total is not the sum"),
        ("currency,total\n", "it has no total"),
        ("waers,total\nEUR,1\n", "has no column 'currency'"),
        ("currency,debit,credit\nEUR,1,2\n", "which column has the totals"),
    ],
)
def test_what_is_in_doubt_is_named(books, content, message):
    ran = run_against(books, content)
    assert (ran.code, message in ran.err) == (2, True), ran.text
