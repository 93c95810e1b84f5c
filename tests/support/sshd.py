"""An OpenSSH server of the tests' own, which offers SFTP to the user who runs them."""

import getpass
import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.needs import free_port, program, wait_for_port

PASSPHRASE = "pass/phrase#4711"


class Sshd:
    def __init__(self, folder, port):
        self.folder, self.port = folder, port
        self.host = f"[127.0.0.1]:{port}"

    def public(self, name):
        """`ed25519` and `rsa` are its host keys. `user`, and `locked` with PASSPHRASE, may log in."""
        return " ".join((self.folder / f"{name}.pub").read_text().split()[:2])

    def settings(self, folder, **changes):
        """Of a connection to `folder`. A change to None leaves the key out."""
        url = f"sftp://{getpass.getuser()}@127.0.0.1:{self.port}{folder}"
        settings = {"url": url, "key_file": str(self.folder / "user"), "host_key": self.public("ed25519"), **changes}
        return {key: value for key, value in settings.items() if value is not None}


@contextmanager
def sshd_server():
    sshd, keygen = program("sshd"), program("ssh-keygen")
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)  # it does not start without, and only its service would create it
    with tempfile.TemporaryDirectory() as name:
        server = Sshd(folder := Path(name), free_port())
        for key in ("ed25519", "rsa", "user", "locked"):
            kind = ["rsa", "-b", "2048"] if key == "rsa" else ["ed25519", "-a", "1"]
            passphrase = PASSPHRASE if key == "locked" else ""
            subprocess.run([keygen, "-q", "-t", *kind, "-N", passphrase, "-f", folder / key], check=True)
        (folder / "authorized").write_text(f"{server.public('user')}\n{server.public('locked')}\n")
        (folder / "config").write_text(f"""
            ListenAddress 127.0.0.1:{server.port}
            HostKey {folder}/ed25519
            HostKey {folder}/rsa
            AuthorizedKeysFile {folder}/authorized
            PidFile none
            StrictModes no
            Subsystem sftp internal-sftp
            ForceCommand internal-sftp -d {folder}
            DisableForwarding yes
        """)
        with subprocess.Popen([sshd, "-D", "-f", folder / "config", "-E", folder / "log"]) as process:
            try:
                wait_for_port(server.port, process)
                yield server
            finally:
                process.terminate()
