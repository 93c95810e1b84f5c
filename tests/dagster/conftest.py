import pytest

from tests.support.sap import serve


@pytest.fixture(autouse=True)
def no_deployment(monkeypatch):
    for name in ("ENV", "PROJECT_DIR", "SHARED_DISK", "SECRETS_PREFIX"):
        monkeypatch.delenv(f"CARTAGE_{name}", raising=False)
    for name in ("DEPLOYMENT_NAME", "IS_BRANCH_DEPLOYMENT"):
        monkeypatch.delenv(f"DAGSTER_CLOUD_{name}", raising=False)


@pytest.fixture
def sap(workspace):
    """The HTTP mock, as the workspace's `sap` connection."""
    with serve() as mock:
        workspace.connection("sap", "sap", transport="mock", url=mock.url)
        yield mock
