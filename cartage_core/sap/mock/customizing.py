"""What the simulated system demands and allows. In a real system this is customizing, so only the mock knows it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Customizing:
    """Each entry of `required` is a parameter, then fields of which one must be filled, in every row of a table."""

    required: tuple[tuple[str, ...], ...] = ()
    allowed: Mapping[tuple[str, str], tuple[str, ...]] = field(default_factory=dict)
    balanced: tuple[str, str] | None = None  # a table, and the amount that must add up to zero
    first_number: int = 1


CUSTOMIZING = {
    "BAPI_MATERIAL_SAVEDATA": Customizing(
        required=(
            ("HEADDATA", "MATERIAL", "MATERIAL_LONG"),
            ("HEADDATA", "IND_SECTOR"),
            ("HEADDATA", "MATL_TYPE"),
            ("CLIENTDATA", "BASE_UOM", "BASE_UOM_ISO"),
        ),
        allowed={
            ("HEADDATA", "IND_SECTOR"): ("A", "C", "M", "P"),
            ("HEADDATA", "MATL_TYPE"): ("FERT", "HALB", "HAWA", "ROH"),
            ("HEADDATA", "BASIC_VIEW"): ("X",),
            ("CLIENTDATA", "BASE_UOM"): ("EA", "KG", "L", "M", "PC"),
        },
    ),
    "BAPI_SALESORDER_CREATEFROMDAT2": Customizing(
        required=(
            ("ORDER_HEADER_IN", "DOC_TYPE"),
            ("ORDER_PARTNERS", "PARTN_NUMB"),
            ("ORDER_ITEMS_IN", "MATERIAL", "MATERIAL_LONG"),
        ),
        first_number=10_001,
    ),
    "BAPI_PO_CREATE1": Customizing(
        required=(("POHEADER", "VENDOR", "SUPPL_PLNT"), ("POITEM", "MATERIAL", "MATERIAL_LONG", "SHORT_TEXT")),
        first_number=4_500_000_001,
    ),
    "BAPI_ACC_DOCUMENT_POST": Customizing(
        required=(("DOCUMENTHEADER", "COMP_CODE"), ("CURRENCYAMOUNT", "AMT_DOCCUR")),
        balanced=("CURRENCYAMOUNT", "AMT_DOCCUR"),
        first_number=100_000_001,
    ),
    "BAPI_GOODSMVT_CREATE": Customizing(
        required=(("GOODSMVT_CODE", "GM_CODE"), ("GOODSMVT_ITEM", "MOVE_TYPE")),
        allowed={("GOODSMVT_CODE", "GM_CODE"): ("01", "02", "03", "04", "05", "06", "07")},
        first_number=4_900_000_001,
    ),
}
