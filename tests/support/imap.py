"""A real Dovecot on the loopback interface, and mail to put in it."""

import datetime as dt
import grp
import json
import os
import pwd
import secrets
import shutil
import ssl
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from email.message import EmailMessage
from pathlib import Path
from urllib.parse import parse_qsl

from imap_tools import MailBox

from tests.support import needs
from tests.support.tls import server_context
from tests.support.web import Answer, http_server

PASSWORD = 'mail "pass" word'
ACCENTED_USER, ACCENTED_PASSWORD = "ines", "coração-secreto"
TENANT, CLIENT_ID, CLIENT_SECRET = "city.example", "the-application", "client~secret+of&the=application"

_SETTINGS = """\
base_dir = {home}/run
state_dir = {home}/run
log_path = {home}/dovecot.log
protocols = imap
listen = 127.0.0.1
ssl_cert = <{home}/cert.pem
ssl_key = <{home}/key.pem
default_login_user = {user}
default_internal_user = {user}
default_internal_group = {group}
first_valid_uid = 1
auth_failure_delay = 0
mail_fsync = never
mail_location = maildir:~/mail
auth_mechanisms = plain xoauth2
passdb {{
  driver = oauth2
  mechanisms = xoauth2
  args = {home}/oauth2
}}
passdb {{
  driver = passwd-file
  mechanisms = plain
  args = {home}/passwords
}}
passdb {{
  driver = passwd-file
  mechanisms = plain
  args = username_format=anyone {home}/passwords
}}
userdb {{
  driver = static
  args = home={home}/users/%n uid={user} gid={group}
}}
service imap-login {{
  chroot =
  inet_listener imaps {{
    port = {port}
  }}
  inet_listener imap {{
    port = 0
  }}
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
"""


_OAUTH2 = """\
introspection_mode = post
introspection_url = {url}/introspect
username_attribute = username
active_attribute = active
active_value = true
"""


class Authority:
    """Issues tokens for Microsoft's client credentials request, and tells Dovecot whose they are.

    `mailbox` is the user to whose mail the application has access.
    """

    def __init__(self):
        self.url, self.mailbox, self.tokens = None, None, {}

    def issue(self, user):
        token = secrets.token_urlsafe(1500)  # Microsoft's are about as long
        self.tokens[token] = user
        return token

    def __call__(self, request):
        status, answer = self._answer(request.path, dict(parse_qsl(request.body.decode())))
        return Answer(json.dumps(answer).encode(), status, {"Content-Type": "application/json"})

    def _answer(self, path, form):
        if path == "/introspect":
            user = self.tokens.get(form["token"])
            return 200, {"active": user is not None, "username": user or ""}
        if (path, form.get("grant_type")) != (f"/{TENANT}/oauth2/v2.0/token", "client_credentials"):
            return 400, {"error": "invalid_request", "error_description": "No such tenant."}
        if (form.get("client_id"), form.get("client_secret")) != (CLIENT_ID, CLIENT_SECRET):
            return 401, {"error": "invalid_client", "error_description": f"Bad secret {form.get('client_secret')}."}
        if form.get("scope") != "https://outlook.office365.com/.default":
            return 400, {"error": "invalid_scope"}
        return 200, {"token_type": "Bearer", "expires_in": 3599, "access_token": self.issue(self.mailbox)}


@dataclass
class Dovecot:
    home: Path
    port: int
    authority: Authority


@contextmanager
def dovecot():
    """Dovecot will not read mail as root, and its sockets need a short path, so tmp_path does not do."""
    program, is_root = needs.program("dovecot"), os.getuid() == 0
    user = pwd.getpwnam("nobody") if is_root else pwd.getpwuid(os.getuid())
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True))
        server = Dovecot(Path(folder), needs.free_port(), Authority())
        server.authority.url = stack.enter_context(http_server(server.authority, server_context(server.home)))
        (server.home / "oauth2").write_text(_OAUTH2.format(url=stack.enter_context(http_server(server.authority))))
        logins = {ACCENTED_USER: ACCENTED_PASSWORD, "anyone": PASSWORD}
        (server.home / "passwords").write_text("".join(f"{name}:{{PLAIN}}{word}\n" for name, word in logins.items()))
        names = {"user": user.pw_name, "group": grp.getgrgid(user.pw_gid).gr_name}
        (server.home / "settings").write_text(_SETTINGS.format(home=folder, port=server.port, **names))
        for path in (server.home, *server.home.iterdir()):
            shutil.chown(path, user.pw_uid)
        identity = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []} if is_root else {}
        with subprocess.Popen([program, "-F", "-c", server.home / "settings"], cwd=folder, **identity) as process:
            try:
                needs.wait_for_port(server.port, process)
                yield server
            finally:
                process.terminate()


class Inbox:
    """The mail of one new user. `environ` is what `dpetl` needs to read it."""

    def __init__(self, server, user=None):
        self.server, self.user = server, user or f"user{secrets.token_hex(4)}"
        self.environ = {
            "EMAIL_IMAP": "127.0.0.1",
            "EMAIL_IMAP_PORT": str(server.port),
            "EMAIL_CA_FILE": str(server.home / "cert.pem"),
            "EMAIL_USER": self.user,
            "EMAIL_PWD": PASSWORD,
        }

    def application(self):
        """Gives the application access to this mail, and returns the variables that then replace the password."""
        self.server.authority.mailbox = self.user
        return {
            "EMAIL_PWD": "",
            "EMAIL_OAUTH_AUTHORITY": self.server.authority.url,
            "EMAIL_OAUTH_TENANT": TENANT,
            "EMAIL_OAUTH_CLIENT_ID": CLIENT_ID,
            "EMAIL_OAUTH_CLIENT_SECRET": CLIENT_SECRET,
            "REQUESTS_CA_BUNDLE": self.environ["EMAIL_CA_FILE"],
        }

    def open(self):
        tls = ssl.create_default_context(cafile=self.environ["EMAIL_CA_FILE"])
        return MailBox("127.0.0.1", self.server.port, ssl_context=tls).login(self.user, PASSWORD)

    def deliver(self, message, days_ago=0, folder="INBOX"):
        with self.open() as box:
            if not box.folder.exists(folder):
                box.folder.create(folder)
            box.append(message.as_bytes(), folder, dt.datetime.now().astimezone() - dt.timedelta(days=days_ago))


def mail(subject, *attachments, sender="reports@example.com"):
    """Each attachment is the content of a CSV file."""
    message = EmailMessage()
    message["Subject"], message["From"], message["To"] = subject, sender, "data@example.com"
    message.set_content("See the attachment.")
    for number, content in enumerate(attachments):
        message.add_attachment(content, "text", "csv", filename=f"export{number}.csv")
    return message
