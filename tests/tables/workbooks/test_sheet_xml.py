import io

from cartage_core.tables.workbooks.sheet_xml import cell_elements
from cartage_core.tables.workbooks.strings import shared_strings


def test_an_address_may_have_one_two_or_three_letters():
    columns = {"A": 1, "Z": 26, "AA": 27, "EE": 135, "ZZ": 702, "AAA": 703, "XFD": 16_384}
    cells = "".join(f'<c r="{letters}105"><v>{number}</v></c>' for letters, number in columns.items())
    sheet = f'<worksheet><sheetData><row r="105">{cells}</row></sheetData></worksheet>'.encode()
    (found,) = cell_elements(lambda: io.BytesIO(sheet))
    assert found.select("row", "column", "stored").rows() == [(105, one, str(one)) for one in columns.values()]


def test_plain_strings_and_those_for_calamine_keep_their_places():
    items = {
        "<t>a &amp;lt; b &gt; c</t>": "a &lt; b > c",
        "<r><t>ri</t></r><r><t>ch</t></r>": "rich",
        "<t> NA </t>": " NA ",
        "<t/>": "",
        "<t>x_x000D_y</t>": "x\ry",
        '<t xml:space="preserve">é\n</t>': "é\n",
        "<t>&#65;</t>": "A",
    }
    table = f"<sst>{''.join(f'<si>{item}</si>' for item in items)}</sst>"
    assert shared_strings(table.encode()).to_list() == list(items.values())
