import pytest

from tests.support.odata import OrderProject


@pytest.fixture
def project(workspace, gateway):
    return OrderProject(workspace, gateway)


@pytest.fixture(params=[2, 4], ids=["V2", "V4"])
def either(request, workspace, gateway):
    return OrderProject(workspace, gateway, request.param)
