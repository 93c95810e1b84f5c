"""Logons, certificates and proxies."""

import base64
import socket
import ssl

import pytest

from tests.support.needs import free_port
from tests.support.odata import (
    CLIENT_SECRET,
    LOGON_PAGE,
    ORDERS_V2,
    PASSWORD,
    USER,
    Gateway,
    OrderProject,
    error,
    options_of,
)
from tests.support.tls import server_context
from tests.support.web import Answer, tunnel_proxy


def is_token(request):
    return request.path.endswith("/token")


def everything_stored(workspace):
    return b"".join(path.read_bytes() for path in workspace.root.glob(".cartage/*/**/*") if path.is_file()).decode()


def test_every_request_has_the_client_and_the_language(project, gateway):
    project.connect(**gateway.settings, lang="DE")
    assert project.run().code == 0
    assert {(options_of(one)["sap-client"], options_of(one)["sap-language"]) for one in gateway.requests} == {
        ("100", "DE")
    }


def test_sessions_share_a_token_and_renew_it_when_it_has_expired(project, gateway):
    def revoke(request):
        gateway.revoke_tokens()

    gateway.answer(revoke)
    project.connect(**gateway.oauth_settings)
    project.pipeline(sessions=2)
    ran = project.run()
    assert (ran.code, sorted(gateway.references()), len(list(filter(is_token, gateway.requests)))) == (0, ["A", "B"], 2)
    assert "a password is typed here" in project.cartage("validate").text


def test_a_token_url_is_no_secret(project, gateway, monkeypatch):
    monkeypatch.setenv("CARTAGE_SECRET__OAUTH", CLIENT_SECRET)
    settings = gateway.oauth_settings
    settings["oauth"]["client_secret"] = "${secret:oauth}"
    project.connect(**settings)
    assert "a password is typed here" not in project.cartage("validate").text


@pytest.mark.parametrize("logon", ["basic", "oauth"])
def test_a_refused_logon_is_tried_once(project, gateway, logon):
    settings = gateway.settings | {"passwd": "wrong"} if logon == "basic" else gateway.oauth_settings
    settings.get("oauth", {})["client_secret"] = "wrong"
    project.connect(**settings)
    project.pipeline(sessions=4)
    project.workspace.pipeline("back", source={"connection": "s4", **ORDERS_V2})
    for command in (["run", "--all"], ["connections", "test", "s4"], ["validate"]):
        gateway.requests.clear()
        ran = project.cartage(*command)
        assert (ran.code, len(gateway.requests)) == (2 if command == ["validate"] else 3, 1)
        assert "could lock the user" in ran.text


def test_a_logon_that_is_refused_on_the_way_leaves_nothing_in_doubt(project, gateway):
    gateway.answer(None, error(401))
    project.rows(*"ABC")
    ran = project.run()
    assert (ran.code, ran.counts("ok", "in_doubt", "not_sent"), len(gateway.writes)) == (3, (1, 0, 2), 2)


def test_a_csrf_token_goes_with_its_cookies_and_is_not_renewed_for_ever(project, gateway):
    def with_cookie(request):
        answer = gateway.forward(request)
        answer.headers["Set-Cookie"] = "SESSION=1; Path=/"
        return answer

    gateway.answer(with_cookie, when=lambda request: "x-csrf-token" in request.headers)
    gateway.answer(*[Answer(status=403, headers={"X-CSRF-Token": "Required"})] * 5)
    ran = project.run()
    assert (ran.code, ran.counts("in_doubt", "not_sent"), len(gateway.writes)) == (3, (0, 2), 2)
    assert "SESSION=1" in gateway.writes[0].headers["Cookie"]


@pytest.mark.parametrize("logon", ["basic", "oauth"])
def test_a_server_that_quotes_the_logon_shows_no_secret(project, gateway, logon):
    def quoting(status):
        return lambda request: error(status, f"{request.headers['Authorization']} {secret}")

    secret = PASSWORD if logon == "basic" else CLIENT_SECRET
    project.connect(**(gateway.settings if logon == "basic" else gateway.oauth_settings))
    gateway.answer(quoting(400), quoting(500))
    said = project.run().text + project.cartage("plan", "p").text + everything_stored(project.workspace)
    header = gateway.writes[0].headers["Authorization"].split()[1]
    assert ("****" in said, secret in said, header in said) == (True, False, False)


def test_a_logon_is_utf_8(project, gateway):
    project.connect(**gateway.settings | {"passwd": "Paßwort€"})
    project.cartage("connections", "test", "s4")
    assert base64.b64decode(gateway.requests[0].headers["Authorization"][6:]).decode() == f"{USER}:Paßwort€"


@pytest.mark.parametrize(
    ("answer", "said"),
    [(None, "ok, reached"), (LOGON_PAGE, "logon page"), (Answer(status=302), "redirect"), (Answer(status=500), "500")],
)
def test_the_test_of_a_connection(project, gateway, answer, said):
    gateway.answer(answer, when=lambda request: True)
    ran = project.cartage("connections", "test", "s4")
    assert ran.code == (3 if answer else 0) and said in ran.text


def test_a_system_that_goes_away_between_requests_leaves_nothing_in_doubt(project, gateway, monkeypatch):
    def refuse(self, address):
        if address[1] == int(gateway.url.rpartition(":")[2]) and gateway.writes:
            address = "127.0.0.1", closed
        return connect(self, address)

    closed, connect = free_port(), socket.socket.connect
    monkeypatch.setattr(socket.socket, "connect", refuse)
    ran = project.run()
    assert (ran.json["fatal_code"], ran.counts("ok", "in_doubt", "not_sent")) == ("unreachable", (1, 0, 1))


def test_a_ca_file_a_client_certificate_and_a_proxy(workspace, mock_sap_port, monkeypatch):
    def as_the_certificates_user(request):
        request.headers["Authorization"] = "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()

    context = server_context(workspace.root)
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_verify_locations(workspace.root / "cert.pem")
    with Gateway(mock_sap_port).serving(context) as gateway, tunnel_proxy() as proxy:
        gateway.rules.append(as_the_certificates_user)
        project, url = OrderProject(workspace, gateway), gateway.settings["url"]
        project.rows("A")
        project.connect(url=url, cert="cert.pem", key="key.pem")
        assert "CERTIFICATE_VERIFY_FAILED" in project.run().text
        project.connect(url=url, ca_file="cert.pem", cert="cert.pem")
        assert "are not a certificate and its private key" in project.run().text
        project.connect(url=url, ca_file="ca.pem")
        assert "'ca_file' names no file" in project.run().text
        project.connect(url=url, ca_file="cert.pem", cert="cert.pem", key="key.pem")
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("https_proxy", proxy.address)
        assert (project.run().code, gateway.references(), len(proxy.tunnels)) == (0, ["A"], len(gateway.requests))


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"url": "s4.example.com"}, "not an HTTP address"),
        ({"url": "https://a:b@127.0.0.1"}, "holds a logon"),
        ({"url": "https://127.0.0.1/?sap-client=1"}, "must end with its path"),
        ({"passwd": None}, "'user' needs 'passwd'"),
        ({"cert": "c.pem"}, "two logons"),
        ({"client": "1"}, "three digits"),
    ],
)
def test_mistakes_in_the_settings(project, gateway, settings, said):
    project.connect(**gateway.settings | settings)
    ran = project.cartage("validate")
    assert ran.code == 2 and "connections.yaml:" in ran.text and said in ran.text
