"""Only the ledger's package knows its tables."""

import re

from tests.support.needs import REPOSITORY


def test_no_other_package_queries_the_ledger():
    files = [path for package in ("cartage_core", "cartage_dagster") for path in (REPOSITORY / package).rglob("*.py")]
    querying = re.compile(r"ledger\.(database|select)\b|\bsqlite3\b")
    assert {path.parent.name for path in files if querying.search(path.read_text())} == {"ledger"}
