import gzip

import pytest

from cartage_core.errors import FatalRunError
from cartage_core.tables.limits import MAX_COLUMNS
from tests.support.tables import workbook, zipped

TABLE = [("a", "b"), (1, 2)]
CASES = {
    "encoding": ("needs_read_option", "t.csv", "a,b\nä,1\n".encode("cp1252"), {}),
    "utf-16": ("needs_read_option", "t.csv", "a,b\n".encode("utf-16-le"), {}),
    "mark": ("needs_read_option", "t.csv", "a,b\n".encode("utf-8-sig"), {"encoding": "cp1252"}),
    "delimiter": ("needs_read_option", "t.csv", "a;b|c\n1;2|3\n", {}),
    "header row": ("needs_read_option", "t.csv", "a,b\n", {"header_row": 3}),
    "duplicate": ("needs_read_option", "t.csv", "a,a\n1,2\n", {}),
    "two sheets": ("needs_read_option", "t.xlsx", workbook(One=TABLE, Two=TABLE), {}),
    "no sheet": ("needs_read_option", "t.xlsx", workbook(One=TABLE), {"sheet": "Two"}),
    "no workbook": ("needs_read_option", "t.xlsx", "a,b\n", {}),
    "no parquet": ("needs_read_option", "t.parquet", "a,b\n", {}),
    "json": ("needs_read_option", "t.json", "{}\n", {}),
    "cut short": ("unreadable_file", "t.csv.gz", gzip.compress(b"a,b\n1,2\n")[:-9], {}),
    "archive": ("unreadable_file", "t.zip", zipped(a="", b=""), {}),
    "quote": ("unreadable_file", "t.csv", 'a,b\n1,"2\n3,4\n', {}),
    "wide": ("over_limit", "t.csv", "a," * MAX_COLUMNS + "a\n", {"delimiter": ","}),
}


@pytest.mark.parametrize(("code", "name", "content", "options"), CASES.values(), ids=CASES)
def test_a_file_that_cannot_be_read_has_the_code_of_its_remedy(read, code, name, content, options):
    with pytest.raises(FatalRunError) as raised:
        read(content, name, **options)
    assert raised.value.code == code
