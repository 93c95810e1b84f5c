import pytest

from tests.support.posting import Orders
from tests.support.sap import serve


@pytest.fixture
def mock():
    with serve() as server:
        yield server


@pytest.fixture
def orders(workspace, mock):
    return Orders(workspace, mock)


@pytest.fixture(params=["local", "s3"])
def stored_orders(request, workspace, mock):
    """With state in a folder, and on S3."""
    return Orders(workspace, mock, request.getfixturevalue("bucket") if request.param == "s3" else None)
