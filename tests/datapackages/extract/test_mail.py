import imaplib
import socket

import pytest

from tests.support.dpetl import BAD, GOOD, OLD, table
from tests.support.imap import ACCENTED_PASSWORD, ACCENTED_USER, PASSWORD, Inbox, mail
from tests.support.web import tunnel_proxy


def mailed(name="t", mailbox="INBOX", **criteria):
    return table(name, dpetl_extract={"mode": "email", "mailbox": mailbox, "criteria": criteria})


@pytest.fixture
def inbox(folder, mail_server):
    inbox = Inbox(mail_server)
    folder.environ |= inbox.environ
    return inbox


def fetched(folder, resource, *flags, **variables):
    folder.package(resource)
    folder.succeeds("extract", *flags, **variables)
    return folder.read(resource["path"])


def test_the_newest_arrival_with_an_attachment_wins_and_nothing_is_marked(folder, inbox):
    inbox.deliver(mail("t", OLD), days_ago=5)
    inbox.deliver(mail("Fwd: T of March", GOOD), days_ago=2)
    inbox.deliver(mail("Re: t"), days_ago=1)
    inbox.deliver(mail("t", OLD), days_ago=9)
    assert fetched(folder, mailed()) == GOOD
    with inbox.open() as box:
        assert len(box.uids("UNSEEN")) == 4


@pytest.mark.parametrize("subjects", [[], ["other"], ["execucao_alem_credito"]])
def test_without_a_match_the_resource_fails_and_keeps_its_file(folder, inbox, subjects):
    inbox.deliver(mail("Re: execucao"))
    for subject in subjects:
        inbox.deliver(mail(subject, GOOD))
    folder.write("raw/execucao.csv", OLD)
    folder.package(mailed("execucao"))
    assert "no mail in INBOX has the subject 'execucao' and an attachment" in folder.fails("extract")
    assert folder.read("raw/execucao.csv") == OLD


def test_an_invalid_attachment_replaces_nothing(folder, inbox):
    inbox.deliver(mail("t", BAD, GOOD))
    folder.write("raw/t.csv", OLD)
    folder.package(mailed())
    folder.fails("extract")
    assert (folder.names("raw"), folder.read("raw/t.csv")) == (["t.csv"], OLD)


@pytest.mark.parametrize("newer", ["execucao_alem_credito", "reexecucao"])
def test_a_whole_word_beats_a_newer_part_of_one(folder, inbox, newer):
    inbox.deliver(mail("execucao", GOOD), days_ago=1)
    inbox.deliver(mail(newer, OLD))
    assert fetched(folder, mailed("execucao")) == GOOD


def test_a_part_of_a_word_is_a_last_resort_with_a_warning(folder, inbox):
    inbox.deliver(mail("execucao_2026", GOOD))
    folder.package(mailed("execucao"))
    assert "only inside a word" in folder.succeeds("extract", "-q").err


def test_a_mail_for_another_resource_is_not_taken_and_one_login_serves_all(folder, inbox):
    inbox.deliver(mail("Payroll", GOOD), days_ago=1)
    inbox.deliver(mail("Payroll extra", OLD))
    folder.package(mailed(subject="Payroll"), mailed("u", subject="Payroll extra"))
    with tunnel_proxy() as proxy:
        folder.succeeds("extract", HTTPS_PROXY=proxy.address)
    assert (folder.read("raw/t.csv"), folder.read("raw/u.csv"), len(proxy.tunnels)) == (GOOD, OLD, 1)


def test_the_default_subject_is_the_stem_and_then_the_name(folder, inbox):
    resource = mailed("payroll") | {"path": "raw/export.csv"}
    inbox.deliver(mail("payroll", OLD))
    assert fetched(folder, resource) == OLD
    inbox.deliver(mail("export", GOOD), days_ago=1)
    assert fetched(folder, resource) == GOOD


def test_the_package_name_prefixes_only_a_default_subject(folder, inbox):
    inbox.deliver(mail("p_t", GOOD), days_ago=1)
    inbox.deliver(mail("t", OLD))
    assert fetched(folder, mailed(), "--add-package-name") == GOOD
    assert fetched(folder, mailed(subject="t"), "-a") == OLD


def test_each_part_has_a_mail_of_its_own_in_a_folder_with_an_odd_name(folder, inbox):
    name = '[Gmail] Relatórios & "mais"'
    inbox.deliver(mail("p_current", GOOD), folder=name)
    inbox.deliver(mail("p_previous", OLD), folder=name)
    folder.package(mailed(mailbox=name, subject="ignored") | {"path": ["raw/current.csv", "raw/previous.csv"]})
    folder.succeeds("extract", "-ta")
    assert (folder.read("raw/current.csv"), folder.read("raw/previous.csv")) == (GOOD, OLD)


def test_today_replaces_the_earliest_date(folder, inbox):
    inbox.deliver(mail("t", GOOD), days_ago=2)
    assert fetched(folder, mailed(date_gte="2020-01-01")) == GOOD
    assert "no mail in INBOX since" in folder.fails("extract", "--today-email")


@pytest.mark.parametrize(
    "criteria",
    [
        "from_: finance@example.com",
        "from_: Finanças",
        "header: {From: Finanças}",
        "header: {From: finance}",
        "subject: [t, março]",
        "uid: 1",
        "size_lt: 2000, seen: false, no_keyword: Done, to: [data, example], date_gte: 2024-01-01, all: true",
    ],
)
def test_criteria_narrow_the_search(folder, inbox, criteria):
    inbox.deliver(mail("t março", GOOD, sender="Finanças <finance@example.com>"), days_ago=1)
    inbox.deliver(mail("t", OLD, b"x" * 2000))
    resource = f"{{name: t, path: t.csv, dpetl_extract: {{mode: email, criteria: {{{criteria}}}}}}}"
    folder.write("datapackage.yaml", f"resources: [{resource}]")
    folder.succeeds("extract")
    assert folder.read("t.csv") == GOOD


@pytest.mark.parametrize("subject", ["Relatório", 'the "big" \\ one', "Execução orçamentária " * 5 + "fim"])
def test_any_subject_is_found(folder, inbox, subject):
    inbox.deliver(mail(subject.upper(), GOOD), days_ago=1)
    inbox.deliver(mail("Relatorio", OLD))
    assert fetched(folder, mailed(subject=subject)) == GOOD


def test_a_line_break_in_a_criterion_stays_text(folder, inbox):
    inbox.deliver(mail("t", GOOD))
    folder.package(mailed(body="one\r\ntwo"))
    assert "no mail in INBOX" in folder.fails("extract")


def test_a_server_without_utf8_search_gets_the_subject_filtered_here(folder, inbox, monkeypatch):
    uid = imaplib.IMAP4.uid

    def unknown_charset(client, *words):
        return uid(client, *("X-NONE" if word == "UTF-8" else word for word in words))

    monkeypatch.setattr(imaplib.IMAP4, "uid", unknown_charset)
    inbox.deliver(mail("Relatório", GOOD), days_ago=1)
    inbox.deliver(mail("Outro", OLD))
    assert fetched(folder, mailed(subject="Relatório")) == GOOD
    folder.package(mailed(subject="Relatório", from_="Finanças"))
    assert "cannot search 'from_'" in folder.fails("extract")


def test_logos_and_signatures_are_not_attachments(folder, inbox):
    message = mail("t")
    message.add_alternative('<img src="cid:banner">', subtype="html")
    message.add_attachment(b"logo", "image", "png", filename="logo.png", disposition="inline")
    message.add_attachment(b"banner", "image", "png", filename="banner.png", cid="<banner>")
    message.add_attachment(GOOD, "application", "octet-stream", params={"name": "named only.txt"})
    del message.get_payload()[-1]["Content-Disposition"]
    message.add_attachment(OLD, "text", "csv", filename="second.csv")
    message.add_attachment(b"signed", "application", "pkcs7-signature", filename="smime.p7s")
    inbox.deliver(message)
    assert fetched(folder, mailed()) == GOOD
    assert (folder.names("raw"), folder.read("raw/t_1.csv")) == (["t.csv", "t_1.csv"], OLD)


def test_a_forwarded_mail_gives_its_attachment(folder, inbox):
    message = mail("Fwd: t")
    message.add_attachment(mail("t", GOOD))
    inbox.deliver(message)
    assert (fetched(folder, mailed()), folder.names("raw")) == (GOOD, ["t.csv"])


def test_a_further_attachment_does_not_overwrite_another_resource(folder, inbox):
    inbox.deliver(mail("t", GOOD, BAD))
    folder.write("raw/t_1.csv", OLD)
    folder.package(mailed(), table("t_1", dpetl_extract=False))
    assert "is not saved" in folder.succeeds("extract").err
    assert folder.read("raw/t_1.csv") == OLD


@pytest.mark.parametrize(
    ("variables", "problem"),
    [
        ({"EMAIL_CA_FILE": ""}, "certificate is not trusted"),
        ({"EMAIL_IMAP": "localhost"}, "certificate is not trusted: Hostname mismatch"),
        ({"EMAIL_CA_FILE": "absent.pem"}, "cannot use EMAIL_CA_FILE"),
        ({"EMAIL_PWD": "the-wrong-password"}, "refused the login"),
        ({"EMAIL_IMAP_PORT": "1"}, "cannot read mail from 127.0.0.1:1"),
        ({"EMAIL_IMAP_PORT": "imaps"}, "port is not valid"),
        ({"HTTPS_PROXY": "http://ana:proxy-password@127.0.0.1:1"}, "cannot read mail"),
    ],
)
def test_a_connection_problem_is_explained_without_passwords(folder, inbox, variables, problem):
    folder.package(mailed())
    text = folder.fails("extract", "--verbose", **variables)
    assert problem in text
    assert not [word for word in (PASSWORD, "wrong-password", "proxy-password") if word in text]


def test_an_unknown_mailbox_gets_a_suggestion(folder, inbox):
    inbox.deliver(mail("t", GOOD), folder="Reports")
    folder.package(mailed(mailbox="Report"))
    assert "Did you mean 'Reports'?" in folder.fails("extract")


def test_an_accented_password_from_the_secrets_file_and_a_port_in_the_host(folder, mail_server):
    inbox = Inbox(mail_server, ACCENTED_USER)
    inbox.deliver(mail("t", GOOD))
    folder.write(".cartage/secrets.yaml", f"mail: {ACCENTED_PASSWORD}")
    folder.write(".env", f"EMAIL_PWD=${{secret:mail}}\nEMAIL_IMAP=127.0.0.1:{mail_server.port}")
    folder.environ |= {name: inbox.environ[name] for name in ("EMAIL_USER", "EMAIL_CA_FILE")}
    assert fetched(folder, mailed()) == GOOD


@pytest.mark.parametrize(
    ("variable", "prefix", "logins"),
    [("HTTP_PROXY", "http://ana:p%40ss@", ["ana:p@ss"]), ("https_proxy", "socks5://", [])],
)
def test_a_proxy_serves_that_connection_alone(folder, inbox, variable, prefix, logins):
    inbox.deliver(mail("t", GOOD))
    sockets = socket.socket, socket.getaddrinfo
    with tunnel_proxy() as proxy:
        folder.environ[variable] = prefix + proxy.address
        assert fetched(folder, mailed()) == GOOD
        folder.succeeds("extract", NO_PROXY="example.com, 127.0.0.1")
    assert (proxy.tunnels, proxy.logins) == ([("127.0.0.1", inbox.server.port)], logins)
    assert (socket.socket, socket.getaddrinfo) == sockets


def test_a_connection_that_was_dropped_between_resources_is_opened_again(folder, inbox, monkeypatch):
    inbox.deliver(mail("t u", GOOD))
    folder.package(mailed(), mailed("u"))
    with tunnel_proxy() as proxy:
        monkeypatch.setattr("time.sleep", lambda seconds: proxy.hang_up())
        folder.succeeds("extract", "--delay", 3600, HTTPS_PROXY=proxy.address)
    assert (folder.read("raw/u.csv"), len(proxy.tunnels)) == (GOOD, 2)
