"""A plain install in a new environment outside the checkout: from a wheel, and from a git URL."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.support.needs import REPOSITORY, program

pytestmark = pytest.mark.slow


def wheel(folder):
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, REPOSITORY]  # by way of the sdist
    subprocess.run(build, check=True, capture_output=True)
    return next(folder.glob("*.whl"))


def git_url(folder):
    program("git")
    return f"git+{REPOSITORY.as_uri()}"


def starter_files(root):
    files = (path for path in root.glob("cartage_core/starter/**/*") if path.is_file() and path.suffix != ".pyc")
    return sorted(path.relative_to(root) for path in files)


@pytest.mark.parametrize("origin", [wheel, git_url])
def test_a_plain_install_runs_the_quickstart_and_the_assets(tmp_path, origin):
    venv, demo = tmp_path / "venv", tmp_path / "demo"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    pip = [shutil.which("uv"), "pip", "install"] if shutil.which("uv") else [sys.executable, "-m", "pip"]
    target = ["--python", venv / "bin/python", *([] if shutil.which("uv") else ["install"])]
    source = origin(tmp_path)
    subprocess.run([*pip, *target, "--quiet", "-c", REPOSITORY / "requirements/pins.txt", source], check=True)
    assert starter_files(next(venv.glob("lib/*/site-packages"))) == starter_files(REPOSITORY)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}

    def run(command, exits=0):
        name, *arguments = command.split()
        where = demo if demo.exists() else tmp_path
        done = subprocess.run(
            [venv / "bin" / name, *arguments], cwd=where, env=environment, capture_output=True, text=True
        )
        assert done.returncode == exits, done.stdout + done.stderr
        return done.stdout

    run("cartage init demo")
    named = re.escape(source.as_uri()) if origin is wheel else re.escape(source) + "@[0-9a-f]{40}"
    assert re.search(f'"cartage-dagster @ {named}', (demo / "pyproject.toml").read_text())
    run("cartage validate")
    assert "HEADDATA" in run("cartage plan materials")
    assert "read 20, filtered 2, sent 18, loaded 16, rejected 2" in run("cartage run materials", exits=1)
    run("cartage run materials --advance-state", exits=1)
    assert "read 0" in run("cartage run materials")
    run("cartage generate")
    run("cartage report materials")
    run("dagster asset materialize -m cartage_dagster.definitions --select *")
    assert (demo / "output/warehouse.duckdb").exists() and (demo / "datapackages/suppliers/datapackage.json").exists()
