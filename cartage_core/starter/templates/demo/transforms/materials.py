"""Clean-ups for the material master."""

Record = dict[str, str]

SAP_UNITS = {"PCS": "EA", "PIECE": "EA", "KGS": "KG", "LITRE": "L", "METRE": "M"}


def normalize_uom(record: Record) -> Record:
    """The old system took units as free text."""
    typed = record["uom"].strip().upper()
    return record | {"uom": SAP_UNITS.get(typed, typed)}


def is_active(record: Record) -> bool:
    return record["status"] == "active"


def dedupe(records: list[Record], key: str) -> list[Record]:
    """Keep the first record of each key in a batch. The built-in `unique` step looks at the whole run."""
    first: dict[str, Record] = {}
    for record in records:
        first.setdefault(record[key], record)
    return list(first.values())
