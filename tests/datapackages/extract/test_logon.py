import pytest

from tests.support.dpetl import GOOD, table
from tests.support.imap import CLIENT_SECRET, Inbox, mail
from tests.support.tls import server_context
from tests.support.web import Answer, tunnel_proxy, web_site


@pytest.fixture
def inbox(folder, mail_server):
    inbox = Inbox(mail_server)
    inbox.deliver(mail("t", GOOD))
    folder.environ |= inbox.environ
    folder.package(table(dpetl_extract={"mode": "email"}))
    return inbox


def assert_no_secret(folder, inbox, text):
    everything = text + folder.read("dpetl.debug.log").decode()
    secrets = [CLIENT_SECRET, "the-wrong", *(token[:20] for token in inbox.server.authority.tokens)]
    assert [secret for secret in secrets if secret in everything] == []


def test_a_token_wins_over_a_password(folder, inbox):
    token = inbox.server.authority.issue(inbox.user)
    ran = folder.succeeds("extract", "--verbose", EMAIL_PWD="the-wrong-one", EMAIL_OAUTH_TOKEN=f"{token}\n")
    assert folder.read("raw/t.csv") == GOOD
    assert_no_secret(folder, inbox, ran.text)


def test_an_application_gets_its_token_through_the_proxy(folder, inbox):
    folder.environ |= inbox.application() | {"EMAIL_OAUTH_CLIENT_SECRET": "${secret:mail}"}
    folder.write(".cartage/secrets.yaml", f"mail: {CLIENT_SECRET}")
    with tunnel_proxy() as proxy:
        folder.write(".env", f"HTTPS_PROXY={proxy.address}")
        ran = folder.succeeds("extract", "--verbose", EMAIL_OAUTH_TOKEN="the-wrong-one")
    assert (folder.read("raw/t.csv"), len(proxy.tunnels)) == (GOOD, 2)
    assert_no_secret(folder, inbox, ran.text)


def test_a_refused_token_is_not_followed_by_the_password(folder, inbox):
    text = folder.fails("extract", "--verbose", EMAIL_OAUTH_TOKEN="the-wrong-token")
    assert "refused the login" in text and "EMAIL_OAUTH_TOKEN" in text
    assert_no_secret(folder, inbox, text)


@pytest.mark.parametrize(
    ("variables", "problem"),
    [
        ({"EMAIL_OAUTH_CLIENT_SECRET": "the-wrong-secret"}, "gave no token: Bad secret ****"),
        ({"EMAIL_OAUTH_SCOPE": "another"}, "gave no token: invalid_scope"),
        ({"EMAIL_OAUTH_TENANT": ""}, "not set: EMAIL_OAUTH_TENANT"),
        ({"EMAIL_OAUTH_AUTHORITY": "http://127.0.0.1:1"}, "does not start with https://"),
        ({"REQUESTS_CA_BUNDLE": ""}, "CERTIFICATE_VERIFY_FAILED"),
        ({"EMAIL_USER": "someone-else"}, "access to that mailbox"),
    ],
)
def test_an_application_that_cannot_log_on_is_told_why(folder, inbox, variables, problem):
    text = folder.fails("extract", "--verbose", **inbox.application() | variables)
    assert problem in text
    assert_no_secret(folder, inbox, text)


@pytest.mark.parametrize(
    "answer", [Answer(b"<html>"), Answer(b"{}"), Answer(status=503), Answer(status=307, headers={"Location": "/on"})]
)
def test_an_answer_without_a_token_ends_the_logon(folder, inbox, answer):
    with web_site(server_context(folder.root)) as site:
        site.serve("/t/oauth2/v2.0/token", answer)
        variables = {"EMAIL_OAUTH_AUTHORITY": site.url, "EMAIL_OAUTH_TENANT": "t", "REQUESTS_CA_BUNDLE": "cert.pem"}
        assert "no usable answer" in folder.fails("extract", **inbox.application() | variables)
    assert len(site.requests) == 1
