import pytest

from cartage_core.errors import CartageError
from cartage_core.sap.transports.route import through_router


def test_a_route_as_sap_logon_writes_it_is_spelt_out():
    assert through_router({"saprouter": "/H/a/W/pw/H/b/S/99/H/"})["saprouter"] == "/H/a/S/3299/P/pw/H/b/S/99"


@pytest.mark.parametrize(
    ("logon", "problem"),
    [({"saprouter": "a:3299"}, "not a route"), ({"saprouter": "/H/a", "mshost": "m"}, "together with 'mshost'")],
)
def test_what_saprfclib_cannot_route_is_refused(logon, problem):
    with pytest.raises(CartageError, match=problem):
        through_router(logon)
