"""A real Dovecot on the loopback interface, and mail to put in it."""

import datetime as dt
import grp
import os
import pwd
import secrets
import shutil
import ssl
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from email.message import EmailMessage
from pathlib import Path

from imap_tools import MailBox

from tests.support import needs
from tests.support.tls import write_certificate

PASSWORD = 'mail "pass" word'
ACCENTED_USER, ACCENTED_PASSWORD = "ines", "coração-secreto"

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
passdb {{
  driver = passwd-file
  args = {home}/passwords
}}
passdb {{
  driver = passwd-file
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


@dataclass
class Dovecot:
    home: Path
    port: int


@contextmanager
def dovecot():
    """Dovecot will not read mail as root, and its sockets need a short path, so tmp_path does not do."""
    program, is_root = needs.program("dovecot"), os.getuid() == 0
    user = pwd.getpwnam("nobody") if is_root else pwd.getpwuid(os.getuid())
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:
        server = Dovecot(Path(folder), needs.free_port())
        write_certificate(server.home)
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
