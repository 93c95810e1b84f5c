"""A PostgreSQL server of the tests' own."""

import os
import shutil
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

from tests.support.needs import free_port, program


class Postgres:
    def __init__(self, port):
        self.port = port
        self.url = f"postgresql://cartage:pg-pass-4711@127.0.0.1:{port}/postgres"

    def sql(self, statement):
        import psycopg2

        with closing(psycopg2.connect(self.url)) as connection, connection, connection.cursor() as cursor:
            cursor.execute(statement)
            return cursor.fetchall() if cursor.description else None


@contextmanager
def postgres_server():
    folders = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    initdb, pg_ctl = program("initdb", *folders), program("pg_ctl", *folders)
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(*command):
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        server = Postgres(free_port())
        options = f"-p {server.port} -h 127.0.0.1 -k '' -F"
        run(initdb, "-D", "data", "-U", "cartage", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        run(pg_ctl, "-D", "data", "-l", "log", "-o", options, "-w", "start")
        try:
            yield server
        finally:
            run(pg_ctl, "-D", "data", "-m", "immediate", "stop")
