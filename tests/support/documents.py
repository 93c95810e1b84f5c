"""Orders from three tables: headers, items and schedule lines."""

ITEMS = {"path": "items.csv", "on": "order"}
SCHEDULES = {"path": "schedules.csv", "parent": "items", "on": ["order", "item"]}
KNOWN = {"lookup": {"field": "material", "values": {"PUMP": "PUMP", "SEAL": "SEAL"}}}
TO_SAP = {
    "connection": "sap",
    "bapi": "BAPI_SALESORDER_CREATEFROMDAT2",
    "mapping": {
        "order": "ORDER_HEADER_IN.PURCH_NO_C",
        "customer": "ORDER_PARTNERS[].PARTN_NUMB",
        "items.material": "ORDER_ITEMS_IN[].MATERIAL",
        "schedules.quantity": "ORDER_SCHEDULES_IN[].REQ_QTY",
    },
    "constants": {"ORDER_HEADER_IN.DOC_TYPE": "TA", "ORDER_PARTNERS[].PARTN_ROLE": "AG"},
}
_HEADERS = {"orders": "order,customer", "items": "order,item,material", "schedules": "order,item,quantity"}


def tables(workspace, **lines):
    """Each table is its lines, apart by spaces."""
    for name, text in lines.items():
        workspace.write(f"data/{name}.csv", "\n".join([_HEADERS[name], *text.split()]) + "\n")


def three_tables(workspace, destination=None, items=(), schedules=(), source=(), **keys):
    """Order 1 has two items and three schedule lines, and order 2 has one item."""
    children = {"schedules": SCHEDULES | dict(schedules), "items": ITEMS | {"transforms": [KNOWN]} | dict(items)}
    source = {"connection": "files", "path": "orders.csv", "children": children, **dict(source)}
    workspace.pipeline(source=source, destination=destination or {"connection": "exports"}, **keys)
    if not (workspace.root / "data/orders.csv").exists():
        tables(workspace, orders="1,7 2,8", items="1,10,PUMP 2,10,SEAL 1,20,SEAL", schedules="1,20,3 1,10,1 1,10,2")


def rejects(ran):
    return {error["source"]: error["code"] for error in ran.json["errors"]}
