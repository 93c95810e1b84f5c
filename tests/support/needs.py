"""What a test needs from the machine. Without it the test skips; under REQUIRE_ALL=1, as in CI, it fails."""

import os
import secrets
import shutil
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]
BIN = Path(sys.executable).parent


def lacking(reason):
    if os.environ.get("REQUIRE_ALL") == "1":
        pytest.fail(reason)
    pytest.skip(reason)


def program(name, *folders):
    path = os.pathsep.join([os.environ["PATH"], "/usr/sbin", *map(str, folders)])
    return shutil.which(name, path=path) or lacking(f"{name} is not installed")


def environment(name):
    """The bin folder of a separate virtual environment, made by `make .envs/<name>`."""
    folder = REPOSITORY / ".envs" / name / "bin"
    return folder if folder.is_dir() else lacking(f"no {name} environment; run 'make .envs/{name}'")


def reference(*parts):
    """Reference material that is kept beside the repository, not in it."""
    path = REPOSITORY.parent.joinpath("shared", *parts)
    return path if path.exists() else pytest.skip(f"../shared/{'/'.join(parts)} is absent")


def free_port():
    """Below the ports that the system hands out, so that nothing else is given it before its server has started."""
    while True:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", 12000 + secrets.randbelow(20000)))
            return probe.getsockname()[1]


def wait_for_port(port, process, seconds=120):
    deadline = time.monotonic() + seconds
    while process.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.05)
    raise AssertionError(f"{process.args} did not listen on port {port}")
