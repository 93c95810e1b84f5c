"""The objects of a cut-over, by the bundled descriptions alone, read back from the mock's tables."""

from tests.support.sap import Journal, destination


def table(workspace, name, *fields):
    workspace.pipeline("read", source={"connection": "sap", "table": name, "fields": list(fields)})
    assert workspace.run(pipeline="read").code == 0
    return [tuple(row.values()) for row in workspace.jsonl("output/read.jsonl")]


def test_materials_with_two_plants_and_texts_in_two_languages(workspace, mock):
    workspace.connection("sap", "sap", transport="mock", url=mock.url)
    options = {
        "bapi": "BAPI_MATERIAL_SAVEREPLICA",
        "mapping": {
            "material": "HEADDATA[].MATERIAL",
            "unit": "CLIENTDATA[].BASE_UOM",
            "plants.plant": "PLANTDATA[].PLANT",
            "plants.group": "PLANTDATA[].PUR_GROUP",
            "texts.language": "MATERIALDESCRIPTION[].LANGU_ISO",
            "texts.text": "MATERIALDESCRIPTION[].MATL_DESC",
        },
        "constants": {
            f"HEADDATA[].{name}": value
            for name, value in [("FUNCTION", "INS"), ("IND_SECTOR", "M"), ("MATL_TYPE", "FERT"), ("BASIC_VIEW", "X")]
        },
    }
    plants = [{"plant": "1000", "group": "A"}, {"plant": "2000"}]
    texts = [{"language": "EN", "text": "Pump"}, {"language": "DE", "text": "Pumpe"}]
    records = [{"material": "P", "unit": "ST", "plants": plants, "texts": texts}, {"material": "Q", "unit": "BOX"}]
    sink = destination(options, mock.url, children={"plants": None, "texts": None})
    assert Journal(records).post(sink, "simulate").statuses == ["rehearsed", "rejected"]
    assert (Journal(records).post(sink).statuses, sink.cautions) == (["loaded", "rejected"], [])
    own = {"FUNCTION": "INS", "MATERIAL": "P"}
    [sent] = mock.committed()
    assert sent["params"]["PLANTDATAX"] == [own | {"PLANT": "1000", "PUR_GROUP": "X"}, own | {"PLANT": "2000"}]
    assert all(row.items() >= own.items() for rows in sent["params"].values() for row in rows)
    assert table(workspace, "MAKT", "SPRAS", "MAKTX") == [("D", "Pumpe"), ("E", "Pump")]

    one_more = {"bapi": "BAPI_MATERIAL_SAVEDATA", "mapping": {"m": "HEADDATA.MATERIAL", "p": "PLANTDATA.PLANT"}}
    extended = Journal([{"m": name, "p": "1010"} for name in "PQ"]).post(destination(one_more, mock.url))
    assert extended.statuses == ["loaded", "rejected"]
    assert table(workspace, "MARC", "WERKS", "EKGRP") == [("1000", "A"), ("1010", ""), ("2000", "")]


def test_opening_balances_balance_in_each_currency(workspace, mock):
    workspace.connection("sap", "sap", transport="mock", url=mock.url)
    lines = ["A,1,EUR,10.5", "A,2,EUR,-10.5", "B,1,JPY,300", "B,2,JPY,300-", "C,1,EUR,5", "C,2,USD,-5"]
    workspace.write("data/b.csv", "\n".join(["entry,account,currency,amount", *lines]))
    mapping = {"entry": "DOCUMENTHEADER.REF_DOC_NO", "account": "ACCOUNTGL[].GL_ACCOUNT"}
    mapping |= {"currency": "CURRENCYAMOUNT[].CURRENCY", "amount": "CURRENCYAMOUNT[].AMT_DOCCUR"}
    constants = {"DOCUMENTHEADER.COMP_CODE": "1000", "DOCUMENTHEADER.PSTNG_DATE": "2026-12-31"}
    options = {"bapi": "BAPI_ACC_DOCUMENT_POST", "group_by": "entry", "mapping": mapping, "constants": constants}
    workspace.pipeline(destination={"connection": "sap", **options})
    assert workspace.run().counts("ok", "rejected") == (4, 2)
    assert table(workspace, "BKPF", "XBLNR", "WAERS", "GJAHR") == [("A", "EUR", "2026"), ("B", "JPY", "2026")]
    assert table(workspace, "BSEG", "SHKZG", "WRBTR") == [("S", "10.50"), ("H", "10.50"), ("S", "3.00"), ("H", "3.00")]
    assert "100 JPY is 1.00" in workspace.cartage("run", "read").err
