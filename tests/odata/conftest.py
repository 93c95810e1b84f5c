import pytest

from tests.support.odata import OrderProject


@pytest.fixture
def project(workspace, gateway):
    project = OrderProject(workspace, gateway)
    project.rows("A", "B")
    return project
