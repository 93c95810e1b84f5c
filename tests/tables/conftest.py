import pytest

from cartage_core.errors import CartageError
from cartage_core.tables.layout import ReadOptions
from cartage_core.tables.read import read_table
from tests.support.tables import Read


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "download"

    def read(content, name="t.csv", expected=(), **options):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return Read.of(read_table(path, name, ReadOptions(**options), expected=expected))

    return read


@pytest.fixture(scope="session")
def refusal(read):
    def refusal(*args, **options):
        with pytest.raises(CartageError) as raised:
            read(*args, **options)
        return str(raised.value)

    return refusal
