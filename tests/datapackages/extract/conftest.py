import pytest

from tests.support.dpetl import folder, waits  # noqa: F401
from tests.support.imap import dovecot
from tests.support.web import web_site


@pytest.fixture
def site():
    with web_site() as site:
        yield site


@pytest.fixture(scope="module")
def mail_server():
    with dovecot() as server:
        yield server
