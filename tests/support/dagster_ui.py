"""Dagster's own processes: `dagster dev`, `dg dev` and Celery workers."""

import os
import signal
import subprocess
import time
from contextlib import contextmanager, suppress

import requests

from tests.support.needs import BIN, free_port

RUNS = "{ runsOrError { ... on Runs { results { status tags { key value } } } } }"


def until(condition, what, seconds=400):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        if found := condition():
            return found
        time.sleep(0.5)
    raise AssertionError(f"waited {seconds} s for {what() if callable(what) else what}")


def dagster_home(folder):
    """The environment of processes that share a new Dagster instance."""
    folder.mkdir(exist_ok=True)
    (folder / "dagster.yaml").write_text("telemetry: {enabled: false}\n")
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("CARTAGE_")}
    return inherited | {"DAGSTER_HOME": str(folder), "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}


@contextmanager
def process_group(command, cwd, env, log):
    """Dagster copies the handler of SIGINT to SIGTERM, so one that is inherited as ignored would make it deaf."""

    def listen():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with log.open("w") as output:
        pipes = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        process = subprocess.Popen(command, cwd=cwd, env=env, start_new_session=True, preexec_fn=listen, **pipes)
    try:
        yield process
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(30)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


class DevServer:
    def __init__(self, port, log):
        self.url, self.log = f"http://127.0.0.1:{port}", log

    def query(self, text):
        return requests.post(f"{self.url}/graphql", json={"query": text}, timeout=120).json()["data"]

    def ended_runs(self):
        """The tags of each, and its status under "status"."""
        runs = self.query(RUNS)["runsOrError"]["results"]
        ended = [run for run in runs if run["status"] in ("SUCCESS", "FAILURE")]
        return [{"status": run["status"], **{tag["key"]: tag["value"] for tag in run["tags"]}} for run in ended]

    def until(self, condition, what):
        return until(condition, lambda: f"{what}:\n{self.log.read_text()[-5000:]}")


@contextmanager
def dev_server(program, project, scratch):
    port = free_port()
    server = DevServer(port, scratch / "dev.log")
    command = [BIN / program, "dev", "--host", "127.0.0.1", "--port", str(port)]
    with process_group(command, project, dagster_home(scratch / "home"), server.log) as process:

        def is_up():
            assert process.poll() is None, server.log.read_text()
            with suppress(requests.ConnectionError):
                return requests.get(f"{server.url}/server_info", timeout=120).ok

        server.until(is_up, "the web server")
        yield server
