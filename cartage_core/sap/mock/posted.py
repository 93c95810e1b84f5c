"""The mock's own tables: a little customizing, and the main fields of what the bundled BAPIs post."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from typing import Any

from cartage_core.sap.mock.checks import MATERIAL_TYPES, UNITS

Params = Mapping[str, Any]
Rows = Iterator[tuple[str, dict[str, Any]]]
"""Each with the name of its table. A field that is None keeps what it had."""

_MATERIAL, _NUMBER, _QUANTITY = "MATNR CHAR 40 MATN1", "CHAR 10 ALPHA", "QUAN 13,3"
LAYOUTS = {  # the key, then the other fields
    "T001W": ("WERKS CHAR 4", "NAME1 CHAR 30"),
    "T006": ("MSEHI UNIT 3", "ISOCODE CHAR 3"),
    "T134": ("MTART CHAR 4", ""),
    "TCURC": ("WAERS CUKY 5", ""),
    "MARA": (
        _MATERIAL,
        f"MTART CHAR 4; MBRSH CHAR 1; MATKL CHAR 9; BISMT CHAR 40; MEINS UNIT 3; NTGEW {_QUANTITY}; GEWEI UNIT 3; "
        "LVORM CHAR 1; BSTME UNIT 3; GROES CHAR 32; WRKST CHAR 48; NORMT CHAR 18; TRAGR CHAR 4; SPART CHAR 2; "
        "PRDHA CHAR 18; XCHPF CHAR 1; MHDRZ DEC 4; MHDHB DEC 4; MSTAE CHAR 2; MSTDE DATS; MSTAV CHAR 2; MSTDV DATS; "
        f"MFRPN CHAR 40; MFRNR {_NUMBER}; MTPOS_MARA CHAR 4",
    ),
    "MAKT": (f"{_MATERIAL}; SPRAS LANG 1", "MAKTX CHAR 40"),
    "MARC": (f"{_MATERIAL}; WERKS CHAR 4", f"EKGRP CHAR 3; DISMM CHAR 2; DISPO CHAR 3; PRCTR {_NUMBER}"),
    "VBAK": (
        f"VBELN {_NUMBER}",
        "AUART CHAR 4; VKORG CHAR 4; VTWEG CHAR 2; SPART CHAR 2; "
        f"KUNNR {_NUMBER}; BSTNK CHAR 20; AUDAT DATS; VDATU DATS; WAERK CUKY 5",
    ),
    "VBKD": (f"VBELN {_NUMBER}; POSNR NUMC 6", "BSTKD CHAR 35"),
    "VBAP": (
        f"VBELN {_NUMBER}; POSNR NUMC 6",
        f"{_MATERIAL}; ARKTX CHAR 40; WERKS CHAR 4; ZMENG {_QUANTITY}; KWMENG QUAN 15,3; VRKME UNIT 3",
    ),
    "VBEP": (f"VBELN {_NUMBER}; POSNR NUMC 6; ETENR NUMC 4", f"EDATU DATS; WMENG {_QUANTITY}"),
    "EKKO": (
        f"EBELN {_NUMBER}",
        f"BUKRS CHAR 4; BSART CHAR 4; LIFNR {_NUMBER}; EKORG CHAR 4; "
        "EKGRP CHAR 3; WAERS CUKY 5; BEDAT DATS; IHREZ CHAR 12",
    ),
    "EKPO": (
        f"EBELN {_NUMBER}; EBELP NUMC 5",
        f"{_MATERIAL}; TXZ01 CHAR 40; WERKS CHAR 4; MENGE {_QUANTITY}; MEINS UNIT 3; NETPR CURR 11,2",
    ),
    "BKPF": (
        f"BUKRS CHAR 4; BELNR {_NUMBER}; GJAHR NUMC 4",
        "BLART CHAR 2; BLDAT DATS; BUDAT DATS; XBLNR CHAR 16; BKTXT CHAR 25; WAERS CUKY 5; AWKEY CHAR 20",
    ),
    "BSEG": (
        f"BUKRS CHAR 4; BELNR {_NUMBER}; GJAHR NUMC 4; BUZEI NUMC 3",
        f"SHKZG CHAR 1; WRBTR CURR 23,2; HKONT {_NUMBER}; "
        f"KUNNR {_NUMBER}; LIFNR {_NUMBER}; SGTXT CHAR 50; AWKEY CHAR 20",
    ),
    "MKPF": ("MBLNR CHAR 10; MJAHR NUMC 4", "BLDAT DATS; BUDAT DATS; XBLNR CHAR 16; BKTXT CHAR 25"),
    "MSEG": (
        "MBLNR CHAR 10; MJAHR NUMC 4; ZEILE NUMC 4",
        f"BWART CHAR 3; {_MATERIAL}; WERKS CHAR 4; LGORT CHAR 4; CHARG CHAR 10; ERFMG {_QUANTITY}; ERFME UNIT 3",
    ),
}

_LANGUAGES = {
    "ES": "S",
    "ZH": "1",
    "SV": "V",
    "DA": "K",
    "FI": "U",
    "PL": "L",
    "KO": "3",
    "NO": "O",
}  # else the initial
_SHIFTS = {"JPY": -2, "KRW": -2, "KWD": 1, "BHD": 1}  # an amount is stored with two decimals, whatever its currency has


def customizing() -> Rows:
    yield from (("T001W", {"WERKS": plant, "NAME1": f"Plant {plant}"}) for plant in ("0001", "1000", "1010", "2000"))
    yield from (("T006", {"MSEHI": unit, "ISOCODE": iso}) for unit, iso in UNITS.items())
    yield from (("T134", {"MTART": kind}) for kind in MATERIAL_TYPES)
    yield from (("TCURC", {"WAERS": currency}) for currency in ("CHF", "EUR", "GBP", "USD", *_SHIFTS))


def _rows(params: Params, name: str) -> list[Params]:
    given = params.get(name) or []
    return given if isinstance(given, list) else [given]


def _first(params: Params, name: str) -> Params:
    return next(iter(_rows(params, name)), {})


def _taken(row: Params, **fields: str) -> dict[str, Any]:
    """Each field of a table, from the BAPI's field that is named."""
    return {name: row.get(f"{given}_LONG") or row.get(given) for name, given in fields.items()}


def _stored(amount: Any, currency: Any) -> Decimal:
    return Decimal(amount or 0).scaleb(_SHIFTS.get(currency, 0))


def _material(key: str, params: Params) -> Rows:
    head, client = _first(params, "HEADDATA"), _first(params, "CLIENTDATA")
    own = _taken(head, MATNR="MATERIAL")
    basic = _taken(
        client, MATKL="MATL_GROUP", BISMT="OLD_MAT_NO", MEINS="BASE_UOM", NTGEW="NET_WEIGHT", GEWEI="UNIT_OF_WT"
    )
    basic |= _taken(client, LVORM="DEL_FLAG", BSTME="PO_UNIT", GROES="SIZE_DIM", WRKST="BASIC_MATL", NORMT="STD_DESCR")
    basic |= _taken(client, TRAGR="TRANS_GRP", SPART="DIVISION", PRDHA="PROD_HIER", XCHPF="BATCH_MGMT")
    basic |= _taken(client, MHDRZ="MINREMLIFE", MHDHB="SHELF_LIFE", MFRPN="MANU_MAT", MFRNR="MFR_NO")
    basic |= _taken(client, MSTAE="PUR_STATUS", MSTDE="PVALIDFROM", MSTAV="SAL_STATUS", MSTDV="SVALIDFROM")
    basic |= _taken(client, MTPOS_MARA="ITEM_CAT")
    basic["MEINS"] = basic["MEINS"] or {iso: unit for unit, iso in UNITS.items()}.get(client.get("BASE_UOM_ISO", ""))
    yield "MARA", own | _taken(head, MTART="MATL_TYPE", MBRSH="IND_SECTOR") | basic
    for text in _rows(params, "MATERIALDESCRIPTION"):
        iso = text.get("LANGU_ISO", "")
        yield "MAKT", own | {"SPRAS": text.get("LANGU") or _LANGUAGES.get(iso, iso[:1]), "MAKTX": text.get("MATL_DESC")}
    for plant in _rows(params, "PLANTDATA"):
        yield (
            "MARC",
            own
            | _taken(plant, WERKS="PLANT", EKGRP="PUR_GROUP", DISMM="MRP_TYPE", DISPO="MRP_CTRLER", PRCTR="PROFIT_CTR"),
        )


def _sales_order(key: str, params: Params) -> Rows:
    head, own = _first(params, "ORDER_HEADER_IN"), {"VBELN": key}
    buyer: Params = next((one for one in _rows(params, "ORDER_PARTNERS") if one.get("PARTN_ROLE") in ("AG", "SP")), {})
    area = _taken(head, AUART="DOC_TYPE", VKORG="SALES_ORG", VTWEG="DISTR_CHAN", SPART="DIVISION", WAERK="CURRENCY")
    yield (
        "VBAK",
        own
        | area
        | _taken(head, BSTNK="PURCH_NO_C", AUDAT="DOC_DATE", VDATU="REQ_DATE_H")
        | _taken(buyer, KUNNR="PARTN_NUMB"),
    )
    yield "VBKD", own | _taken(head, BSTKD="PURCH_NO_C")
    for at, item in enumerate(_rows(params, "ORDER_ITEMS_IN"), 1):
        position = own | {"POSNR": item.get("ITM_NUMBER") or at * 10}
        lines = [one for one in _rows(params, "ORDER_SCHEDULES_IN") if one.get("ITM_NUMBER") == item.get("ITM_NUMBER")]
        fields = _taken(
            item, MATNR="MATERIAL", ARKTX="SHORT_TEXT", WERKS="PLANT", ZMENG="TARGET_QTY", VRKME="SALES_UNIT"
        )
        yield "VBAP", position | fields | {"KWMENG": sum(Decimal(line.get("REQ_QTY") or 0) for line in lines)}
        for number, line in enumerate(lines, 1):
            yield (
                "VBEP",
                position
                | {"ETENR": line.get("SCHED_LINE") or number}
                | _taken(line, EDATU="REQ_DATE", WMENG="REQ_QTY"),
            )


def _purchase_order(key: str, params: Params) -> Rows:
    head, own = _first(params, "POHEADER"), {"EBELN": key}
    buying = _taken(head, BUKRS="COMP_CODE", BSART="DOC_TYPE", EKORG="PURCH_ORG", EKGRP="PUR_GROUP")
    yield "EKKO", own | buying | _taken(head, LIFNR="VENDOR", WAERS="CURRENCY", BEDAT="DOC_DATE", IHREZ="REF_1")
    for at, item in enumerate(_rows(params, "POITEM"), 1):
        fields = _taken(item, MATNR="MATERIAL", TXZ01="SHORT_TEXT", WERKS="PLANT", MENGE="QUANTITY", MEINS="PO_UNIT")
        price = _stored(item.get("NET_PRICE"), head.get("CURRENCY"))
        yield "EKPO", own | fields | {"EBELP": item.get("PO_ITEM") or at * 10, "NETPR": price}


def _accounting_document(key: str, params: Params) -> Rows:
    head = _first(params, "DOCUMENTHEADER")
    year = head.get("FISC_YEAR") or head.get("PSTNG_DATE", "")[:4]
    own = {"BUKRS": head.get("COMP_CODE"), "BELNR": key, "GJAHR": year, "AWKEY": key}
    amounts = [one for one in _rows(params, "CURRENCYAMOUNT") if one.get("CURR_TYPE", "00") in ("", "00")]
    currency = next((one.get("CURRENCY") or one.get("CURRENCY_ISO") for one in amounts), None)
    texts = _taken(head, BLART="DOC_TYPE", BLDAT="DOC_DATE", BUDAT="PSTNG_DATE", XBLNR="REF_DOC_NO", BKTXT="HEADER_TXT")
    yield "BKPF", own | texts | {"WAERS": currency}
    tables = ("ACCOUNTGL", "ACCOUNTRECEIVABLE", "ACCOUNTPAYABLE", "ACCOUNTTAX")
    lines = {line.get("ITEMNO_ACC"): line for table in tables for line in _rows(params, table)}
    for number, one in enumerate(amounts, 1):
        line, amount = lines.get(one.get("ITEMNO_ACC"), {}), _stored(one.get("AMT_DOCCUR"), currency)
        fields = _taken(line, HKONT="GL_ACCOUNT", KUNNR="CUSTOMER", LIFNR="VENDOR_NO", SGTXT="ITEM_TEXT")
        yield "BSEG", own | fields | {"BUZEI": number, "SHKZG": "H" if amount < 0 else "S", "WRBTR": abs(amount)}


def _goods_movement(key: str, params: Params) -> Rows:
    head, own = _first(params, "GOODSMVT_HEADER"), dict(zip(("MBLNR", "MJAHR"), key.split("/"), strict=False))
    yield "MKPF", own | _taken(head, BLDAT="DOC_DATE", BUDAT="PSTNG_DATE", XBLNR="REF_DOC_NO", BKTXT="HEADER_TXT")
    for number, item in enumerate(_rows(params, "GOODSMVT_ITEM"), 1):
        place = _taken(item, BWART="MOVE_TYPE", MATNR="MATERIAL", WERKS="PLANT", LGORT="STGE_LOC", CHARG="BATCH")
        yield "MSEG", own | place | _taken(item, ERFMG="ENTRY_QNT", ERFME="ENTRY_UOM") | {"ZEILE": number}


POSTED: dict[str, Callable[[str, Params], Rows]] = {
    "BAPI_MATERIAL_SAVEDATA": _material,
    "BAPI_MATERIAL_SAVEREPLICA": _material,
    "BAPI_SALESORDER_CREATEFROMDAT2": _sales_order,
    "BAPI_PO_CREATE1": _purchase_order,
    "BAPI_ACC_DOCUMENT_POST": _accounting_document,
    "BAPI_GOODSMVT_CREATE": _goods_movement,
}
"""For each function, the rows that come of a call with its key."""
