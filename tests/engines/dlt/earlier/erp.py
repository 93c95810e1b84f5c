import datetime as dt

import dlt


@dlt.resource(primary_key="id")
def items():
    yield [{"id": 1, "u": "2024-01-02"}, {"id": 2, "u": "2024-01-03"}]


@dlt.source
def erp():
    return items


def stamp(r):
    return {**r, "at": dt.datetime.fromisoformat(r["at"])}
