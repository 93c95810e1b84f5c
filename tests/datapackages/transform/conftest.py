import pytest

from tests.support.transforming import Folder


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("ANONYMIZE_SECRET_KEY", "a key for tests")
    return Folder(tmp_path / "package")
