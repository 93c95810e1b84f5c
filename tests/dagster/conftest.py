import pytest


@pytest.fixture(autouse=True)
def no_deployment(monkeypatch):
    for name in ("ENV", "PROJECT_DIR", "SHARED_DISK", "SECRETS_PREFIX"):
        monkeypatch.delenv(f"CARTAGE_{name}", raising=False)
    for name in ("DEPLOYMENT_NAME", "IS_BRANCH_DEPLOYMENT"):
        monkeypatch.delenv(f"DAGSTER_CLOUD_{name}", raising=False)
