"""References in SQL."""

import sqlite3

import pytest

from cartage_core.config.secrets.references import References


@pytest.mark.parametrize(
    "query",
    [
        "SELECT '${var:name}'",
        "-- the customer's name\nSELECT '${var:name}'",
        "SELECT /* the customer's\nname */ '${var:name}'",
        'SELECT /* 3" */ \'${var:name}\' AS "name"',
        "SELECT CASE WHEN '--' != '/*' THEN '${var:name}' END -- */",
        "SELECT CASE WHEN ${env:LEAST:--1} < 0 THEN '${var:name}' END",
    ],
)
def test_between_quotes_a_value_stays_text(tmp_path, query):
    name = "O' || 'Brien"
    resolved = References(tmp_path, environ={}, values={"var:name": name}).resolve_in_sql(query)
    assert sqlite3.connect(":memory:").execute(resolved).fetchall() == [(name,)]
