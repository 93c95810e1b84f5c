"""The draft fails closed. Numbers are made up, or the examples of python-stdnum."""

import gzip
import random

import pytest

from cartage_core.datapackages.draft.personal import is_personal_label

VALUES = [
    *("529.982.247-25", "52998224725", "111.222.333-44", "16.727.230/0001-97", "536-90-4399", "36 574 261 809"),
    *("36574261809", "54362315K", "RCCMNL83S18D969H", "2 95 10 99 126 111 93", "111222333", "44051401359"),
    *("756.9217.0769.85", "131052-308T", "880320-0016", "BOXW310820HNERXN09", "360426199101010071", "2341 2341 2346"),
    *("DE136695976", "12.531.909-2", "20-26756539-3", "6433435OA", "130 692 544"),
    *("DE89370400440532013000", "pay to DE89 3704 0044 0532 0130 00 today", "4111 1111 1111 1111"),
    *("ana@example.com", "ask <bo@example.org>", "+55 31 98765-4321", "+4915112345678", "(555) 010-0199"),
    *("call 555-010-0199.", "030 1234567", "Maria da Silva", "LIMA, ANA", "see CPF:529.982.247-25, thanks"),
    *("signed by João Souza", "paid 52998224725 late", "Frau Özdemir"),
]


@pytest.mark.parametrize("value", VALUES)
def test_one_personal_value_in_a_later_file_is_enough(steward, value):
    said = steward.init({"t_1.csv": "id;code\n1;open\n", "t_2.csv": f"id;code\n2;closed\n3;{value}\n"})
    assert steward.anonymized == ["code"] and value not in said


def test_and_so_is_one_in_the_last_line_of_a_long_file(steward, monkeypatch):
    monkeypatch.setattr("cartage_core.tables.readers.csv.BATCH_SIZE", 2**14)
    steward.init({"t.csv": "id,code\n" + "".join(f"{at},{at}\n" for at in range(5000)) + "0,52998224725\n"})
    assert steward.anonymized == ["code"]


def test_names_that_no_list_has(steward):
    steward.init({"t.csv": "id,by,city\n1,Oluwaseun Adeyemi,Belo Horizonte\n2,NGUYEN VAN THANH,São Paulo\n"})
    assert steward.anonymized == ["by"]


def test_names_in_lower_case(steward):
    steward.init({"t.csv": "id,by,amount\n1,josé da silva,5\n2,maria souza,6\n"})
    assert steward.anonymized == ["by"]


def test_ordinary_columns_stay_clear(steward):
    chance = random.Random(1)
    makers = {
        "document": lambda at: str(4500000000 + at),
        "reference": lambda at: str(chance.randrange(10**10, 10**11)),
        "population": lambda at: str(int(10 ** chance.uniform(3, 8.1))),
        "amount": lambda at: f"{chance.uniform(-1e8, 1e9):+.2f}",
        "betrag": lambda at: f"{chance.randrange(10**9):,}".replace(",", ".") + ",50",
        "at": lambda at: f"2026-01-{at % 28 + 1:02} 10:{at % 60:02}:00",
        "day": lambda at: f"{at % 28 + 1:02}/01/2026",
        "order": lambda at: f"PO-2026-{at:06}",
        "product name": lambda at: chance.choice(["Hex Bolt M8", "Steel Washer"]),
    }
    rows = [list(makers), *([make(at) for make in makers.values()] for at in range(300))]
    steward.init({"t.csv": "".join(";".join(row) + "\n" for row in rows)})
    assert steward.anonymized == []


def test_labels():
    personal = [
        "Name",
        "NOME_SERVIDOR",
        "customerName",
        "E-Mail",
        "Nº do CPF",
        "Geburtsdatum",
        "tax id",
        "CPF2",
        "Телефон",
    ]
    assert [label for label in personal if not is_personal_label(label)] == []
    assert not any(map(is_personal_label, ["Product name", "Nome do Órgão", "tax amount", "customer group", "hotel"]))


def test_no_cell_is_written_as_an_example_an_enum_or_a_missing_value(steward):
    title = "Payslips of Zenobia Quill;\nzq@example.com;\n\n"
    rows = "".join(f"{at}7351;{'k.A.' if at % 2 else '88,25'};{'jawohl' if at % 2 else 'niemals'}\n" for at in range(9))
    said = steward.init({"t.csv": f"{title}id;amount;paid\n{rows}Zenobia;too;many;cells\n"}, "--verbose")
    assert not [cell for cell in ("Zenobia", "zq@", "7351", "k.A.", "88,25", "jawohl", "niemals") if cell in said]
    assert list(steward.fields) == ["id", "amount", "paid"] and "1 row(s) do not fit" in said


@pytest.mark.parametrize(
    "content",
    ["Zenobia,529.982.247-25,1.5\nBo,390.533.447-05,2.5\n", "Zenobia,zq@example.com,7.5\nBo,b@example.org,2.5\n"],
)
def test_a_file_without_a_header_gets_numbered_fields(steward, content):
    said = steward.init({"t.csv": content})
    assert steward.resources[0]["dialect"]["header"] is False and steward.anonymized == ["field1", "field2"]
    said += steward.succeeds("transform").text + gzip.decompress(steward.read("data/t.csv.gz")).decode()
    assert not [cell for cell in content.split(",")[:2] if cell in said] and steward.json()["resources"][0]["rows"] == 2


@pytest.mark.parametrize(
    "content",
    [
        "Zenobia Quill,Sales\nBo Chen,Audit\n",
        "Zenobia,n/a\nBo,12\n",
        "Zenobia Quill,waiting\nBo Chen,12\n",
        "Zenobia Quill,2024\nBo Chen,2025\n",
        "Bo,,\nZenobia,Audit,x\nCy,Sales,y\n",
        "Zenobia,Zenobia\nBo,Cy\n",
        "Zenobia Quill,Manager,Main Street 12\nBo Chen,Clerk,High Street 3\n",
        "Zenobia,Manager,Project\nBo,Clerk,Project\nCy,Manager,Audit\n",
        "Employee:,Zenobia\nday,hours\n2026-01-31,8\n",
        "Employee,Zenobia Quill\nday,hours\n2026-01-31,8\n",
        "Zenobia\n",
    ],
)
def test_a_first_row_that_may_be_data_is_not_taken_for_names(steward, content):
    steward.save({"t.csv": content})
    said = steward.fails("init", "raw")
    assert "--header-row" in said and "Zenobia" not in said and "datapackage.yaml" not in steward.names(".")
    assert "Zenobia" not in steward.init({}, "--header-row", "0")


def test_the_steward_can_say_that_it_is_a_header(steward):
    steward.init({"t.csv": "fruit,colour\napple,red\n", "u.csv": "Title\n\nid,amount\n1,2\n"}, "--header-row", "1")
    assert [resource["dialect"]["headerRows"] for resource in steward.resources] == [[1], [3]]
    assert list(steward.fields) == ["fruit", "colour"]
