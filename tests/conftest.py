import os

import pytest

# Set before any dependency is imported: no telemetry, and no look-up of cloud metadata.
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    RUNTIME__DLTHUB_TELEMETRY="false",
    DAGSTER_DISABLE_TELEMETRY="1",
    DO_NOT_TRACK="1",
    PREFECT_SERVER_ANALYTICS_ENABLED="false",
    PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY="false",
)
os.environ["CARTAGE_PROGRESS_DELAY"] = "inf"  # or what a command prints would depend on the machine's speed

from hypothesis import settings

from tests.support.chain import Chain
from tests.support.money import Books
from tests.support.odata import Gateway, mock_sap
from tests.support.postgres import postgres_server
from tests.support.posting import Orders
from tests.support.projects import Workspace
from tests.support.s3 import Bucket, moto_server
from tests.support.sap import serve
from tests.support.sshd import sshd_server
from tests.support.warehouse import Warehouse
from tests.support.web import web_site

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path / "project")


@pytest.fixture(scope="session")
def s3_endpoint():
    with moto_server() as endpoint:
        yield endpoint


@pytest.fixture(scope="session")
def sshd():
    with sshd_server() as server:
        yield server


@pytest.fixture
def warehouse(workspace):
    return Warehouse(workspace)


@pytest.fixture(scope="session")
def postgres():
    with postgres_server() as server:
        yield server


@pytest.fixture
def api():
    with web_site() as site:
        yield site


@pytest.fixture
def bucket(s3_endpoint):
    return Bucket(s3_endpoint)


@pytest.fixture
def mock():
    with serve() as server:
        yield server


@pytest.fixture(scope="session")
def mock_sap_port():
    with mock_sap() as port:
        yield port


@pytest.fixture
def gateway(mock_sap_port):
    with Gateway(mock_sap_port).serving() as relay:
        yield relay


@pytest.fixture
def orders(workspace, mock):
    return Orders(workspace, mock)


@pytest.fixture
def books(workspace, mock):
    return Books(workspace, mock)


@pytest.fixture
def chain(workspace, mock):
    return Chain(workspace, mock)


@pytest.fixture(params=["local", "s3"])
def stored_orders(request, workspace, mock):
    """With state in a folder, and on S3."""
    return Orders(workspace, mock, request.getfixturevalue("bucket") if request.param == "s3" else None)


def pytest_make_parametrize_id(val):
    """Compressed bytes hold the time, and test workers must agree on every test's name."""
    return "bytes" if isinstance(val, bytes) else None
