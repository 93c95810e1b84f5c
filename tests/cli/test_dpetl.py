import re
import subprocess
import sys

import pytest

from cartage_core.version import __version__
from tests.support.dpetl import BAD, GOOD, Folder, table


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


def package(folder, at=".", content=GOOD, **keys):
    folder.write(f"{at}/raw/t.csv", content)
    folder.package(table(), at=at, **{"name": at.rpartition("/")[2], **keys})


def worked_on(ran):
    return re.findall(r"ing package (\S+)\.$", ran.err, re.MULTILINE)


def test_logs_go_to_stderr_and_the_table_to_stdout(folder):
    package(folder, name="p")
    ran = folder.succeeds("transform")
    assert re.fullmatch(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d INFO  \[dpetl.transform\] Transforming package p.\n", ran.err)
    assert re.findall(r"[\w./]+", ran.out) == ["name", "type", "path", "status", "t", "table", "data/t.csv.gz", "VALID"]


def test_names_in_the_table_are_neither_markup_nor_cut_short(folder):
    name = "[bold]" + "long" * 40
    folder.write("raw/t.csv", GOOD)
    folder.package(table() | {"name": name})
    assert f"data/{name}.csv.gz" in folder.succeeds("transform").out


def test_packages_are_found_in_sorted_order_unless_one_is_at_the_top(folder):
    for name in ("b", "c", "a"):
        package(folder, f"datapackages/{name}")
    (folder.root / "datapackages/c/datapackage.yaml").rename(folder.root / "datapackages/c/datapackage.yml")
    folder.write("datapackages/README.md", "")
    assert worked_on(folder.succeeds("transform")) == ["a", "b", "c"]
    package(folder, name="top")
    assert worked_on(folder.succeeds("transform")) == ["top"]


@pytest.mark.parametrize("command", ["extract", "transform", "load"])
def test_no_descriptor_is_a_failure(folder, command):
    assert "no descriptor: looked for datapackage." in folder.fails(command)
    assert "absent.yaml: cannot read it" in folder.fails(command, "-d", "absent.yaml")


@pytest.mark.parametrize(
    "arguments",
    [
        "-d b/datapackage.yaml -d 7 {}",
        "{} -d b/datapackage.yaml --descriptor 7",
        "--descriptor=b {} -d ./7",
    ],
)
@pytest.mark.parametrize("command", ["extract", "transform"])
def test_descriptors_are_named_before_or_after_the_command(folder, arguments, command):
    for name in ("b", "7"):
        package(folder, name, dpetl_extract=False, dpetl_transform=False)
    assert worked_on(folder.succeeds(*arguments.format(command).split())) == ["b", "7"]


@pytest.mark.parametrize("switch", [False, {"enabled": False}])
@pytest.mark.parametrize("command", ["extract", "transform", "load"])
def test_a_disabled_phase_is_skipped(folder, command, switch):
    folder.package(table(), **{f"dpetl_{command}": switch})
    assert f"dpetl_{command} is disabled" in folder.succeeds(command, "-d", "datapackage.yaml").err
    assert folder.names(".") == [".env", "datapackage.yaml"]


def test_the_first_invalid_resource_ends_the_run(folder):
    package(folder, "datapackages/a", BAD)
    package(folder, "datapackages/b")
    ran = folder.dpetl("transform")
    assert (ran.code, worked_on(ran)) == (1, ["a"])
    assert re.search(r"INVALID.*Errors in t:.*\[type-error\] 1 occurrence.*one", ran.out, re.DOTALL)


@pytest.mark.parametrize("arguments", ["{} transform", "transform {}"])
@pytest.mark.parametrize(("flag", "reported"), [("-ns", 1), ("--no-stop -vb", 2), ("-nv", 0), ("--no-validate", 0)])
def test_flags_let_invalid_data_through(folder, arguments, flag, reported):
    package(folder, content=BAD)
    assert folder.succeeds(*arguments.format(flag).split()).out.count("INVALID") == reported
    assert folder.json()["resources"][0]["rows"] == 1


def test_validating_before_reports_on_the_input_and_runs_no_command(folder):
    folder.write("raw/t.csv", BAD)
    folder.package(table(dpetl_transform={"cli": {"arguments": ["touch ran"]}}))
    assert re.search(r"raw/t.csv\W+INVALID", folder.fails("transform", "--validate-before"))
    assert folder.names(".") == [".env", "datapackage.yaml", "raw"]


@pytest.mark.parametrize(("command", "problem"), [("false", "ended with status 1"), ("a | b", "shell: true")])
def test_a_failed_transform_command_is_a_failure(folder, command, problem):
    folder.write("raw/t.csv", GOOD)
    folder.package(table(dpetl_transform={"cli": {"arguments": [command]}}))
    assert problem in folder.fails("transform")
    assert "datapackage.json" not in folder.names(".")


@pytest.mark.parametrize(
    "arguments",
    [
        "",
        "publish",
        "--verbose transform -q",
        "-vb transform -nv",
        "-vb extract",
        "extract -vb",
        "extract --delay 1.5",
        "extract --delay -1",
        "transform -t",
        "transform --dry-run",
        "transform keygens",
        "transform --no-val",
    ],
)
def test_wrong_usage_exits_with_2(folder, arguments):
    package(folder)
    ran = folder.dpetl(*arguments.split())
    assert (ran.code, ran.out, "usage: dpetl" in ran.err) == (2, "", True)


@pytest.mark.parametrize("arguments", ["-v", "--version", "load -v"])
def test_version(folder, arguments):
    assert folder.succeeds(*arguments.split()).out == f"dpetl {__version__}\n"


def test_keygen_prints_a_new_key_and_needs_no_package(folder):
    first, second = (folder.succeeds("transform", "keygen").text for _ in range(2))
    assert re.fullmatch(r"ANONYMIZE_SECRET_KEY=[0-9a-f]{64}\n", first)
    assert first != second


def test_quiet_keeps_warnings_and_verbose_appends_to_a_file(folder):
    package(folder, licenses=[{"id": "CC0-1.0"}])
    (line,) = folder.succeeds("-q", "transform").err.splitlines()
    assert "WARNING" in line
    assert "dpetl.debug.log" not in folder.names(".")
    logs = [folder.succeeds("transform", "--verbose").err for _ in range(2)]
    assert "DEBUG" in logs[0]
    assert folder.read("dpetl.debug.log").decode() == "".join(logs)


def test_a_traceback_is_shown_only_when_verbose(folder):
    folder.package(table())
    assert "Traceback" not in folder.fails("extract")
    assert "Traceback" in folder.fails("extract", "--verbose")


def test_dotenv_is_found_above_and_loses_to_the_environment(folder):
    folder.write(".env", b"\xef\xbb\xbfFIRST=file\r\nexport SECOND='file'\r\n")
    folder.package(
        table(dpetl_extract={"mode": "cli", "shell": True, "arguments": "echo $FIRST $SECOND >raw/t.csv"}), at="a"
    )
    folder.succeeds("extract", "-nv", cwd="a", SECOND="shell")
    assert folder.read("a/raw/t.csv") == b"file shell\n"
    folder.write(".env", "FIRST=é".encode("utf-16"))
    assert ".env: cannot read it" in folder.fails("extract", cwd="a")


def test_help_and_version_import_no_library():
    script = """
import sys
before = set(sys.modules)
from cartage_core.cli.dpetl import main
try:
    main(["--help"])
finally:
    print({name.partition(".")[0] for name in sys.modules.keys() - before} - sys.stdlib_module_names)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines()[-1] == "{'cartage_core'}"


def test_a_terminal_is_sent_no_control_character(folder):
    folder.write("raw/t.csv", BAD)
    folder.package(table() | {"name": "t\x1b]0;title\x07"}, name="p\x1b[2J")
    ran = folder.fails("validate")
    assert "p\\x1b[2J" in ran and "t\\x1b]0;title\\x07" in ran and "\x1b" not in ran
