import gzip
import signal
import subprocess
from functools import partial

import pytest

from tests.support.needs import BIN

FIELDS = [{"name": "A", "target": "a", "type": "integer", "title": "Id"}, "b"]
HIDDEN = [FIELDS[0], {"name": "b", "anonymize": {"method": "sha256"}}]


def commanded(folder, command, fields=FIELDS, *, raw=None, format="csv.gz", **cli):
    settings = {"format": format, "cli": {"arguments": [command], "shell": True, **cli}}
    return folder.table("A,b\n1,Alba\n", fields, path=raw, schema={"primaryKey": "A"}, dpetl_transform=settings)


def test_the_built_in_output_is_the_result_of_a_command_that_writes_nothing(folder):
    folder.write("data/a.csv", "unrelated\n")
    folder.write("data/t.txt", "stale\n")
    commanded(folder, "test -f data/t.csv.gz").transform()
    assert (folder.entry["path"], folder.typed()) == ("data/t.csv.gz", [[[1, "Alba"]]])


def test_declared_fields_and_keys_survive_and_new_columns_are_inferred(folder):
    commanded(folder, r"printf 'a;c\n2;0.5\n' > data/t.csv", format="csv").transform()
    assert folder.fields == [{"name": "a", "type": "integer", "title": "Id"}, {"name": "c", "type": "number"}]
    assert (folder.entry["schema"]["primaryKey"], folder.entry["dialect"]) == (["a"], {"csv": {"delimiter": ";"}})
    assert folder.typed() == [[[2, 0.5]]]


def test_without_pre_process_the_commands_make_the_result_alone(folder):
    commanded(folder, "mkdir -p out && gzip -c raw/t.csv > out/T.csv.gz", pre_process=False, path="out").transform()
    assert (folder.entry["path"], folder.entry["schema"]["primaryKey"]) == ("out/T.csv.gz", ["A"])
    assert folder.typed() == [[[1, "Alba"]]] and not (folder.root / "data").exists()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("echo broken > data/t.csv.gz; exit 3", "status 3"),
        ("rm data/t.csv.gz", "left no result"),
        (r"printf 'a,b\nx,y\n' > data/t.csv", "type-error"),
        ("echo a > data/t.csv; echo a > data/t.txt", "several results"),
    ],
)
def test_a_failure_brings_the_old_files_back(folder, command, message):
    commanded(folder, "true").transform()
    commanded(folder, command).write("raw/t.csv", "A,b\n2,new\n")
    assert message in folder.refused()


@pytest.mark.parametrize("flags", [[], ["-nv"], ["-ns"]])
@pytest.mark.parametrize("command", ["cp raw/t.csv data/t.csv", "sed 1s/b/other/ raw/t.csv > data/t.csv"])
def test_a_command_cannot_bring_back_clear_values(folder, command, flags):
    assert "may hold clear values of 'b'" in commanded(folder, command, HIDDEN).refused(*flags)


def test_the_input_of_an_anonymized_resource_is_never_the_result(folder):
    commanded(folder, "touch data/t.csv", HIDDEN, raw="data/t.csv").transform()
    assert folder.entry["path"] == "data/t.csv.gz"
    assert b"Alba" not in gzip.decompress(folder.files()["data/t.csv.gz"])


def test_a_command_cannot_change_the_output_of_another_resource(folder):
    cli = {"cli": {"arguments": ["cp raw/t.csv data/t.csv.gz"]}}
    folder.describe(folder.resource("a\n1\n"), folder.resource("a\n1\n", name="u", dpetl_transform=cli))
    assert "data/t.csv.gz does not match its hash" in folder.refused()


@pytest.mark.parametrize("rule", [{"method": "[#***]"}, {"method": "sha256", "filter": "A == '1'"}])
def test_clear_values_are_noticed_where_the_pattern_admits_them(folder, rule):
    fields = ["A", {"name": "b", "anonymize": rule}]
    assert "may hold clear values of 'b'" in commanded(folder, "cp raw/t.csv data/t.csv", fields).refused("-nv")
    commanded(folder, "gzip -dc data/t.csv.gz > data/t.csv", fields).write("raw/t.csv", "A,b\n1,Alba\n2,B\n3,\n")
    folder.transform()
    assert folder.rows()[2:] == [["2", "B"], ["3", ""]]


def test_an_interrupt_ends_a_command_that_prints_nothing(folder):
    """As Dagster cancels a run: the command itself gets no signal."""
    commanded(folder, "sleep 0.5; kill -INT $PPID; sleep 5; touch finished")
    hear = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    ran = subprocess.run([BIN / "dpetl", "transform"], cwd=folder.root, preexec_fn=hear, capture_output=True, text=True)
    assert "Interrupted" in ran.stderr and not (folder.root / "finished").exists()


@pytest.mark.parametrize("flag", ["--no-validate", "--no-stop"])
def test_clear_values_cannot_come_back_in_rows_that_do_not_fit_the_header(folder, flag):
    commanded(folder, "tail -n 1 raw/t.csv >> data/t.csv", [{"name": "A", "drop": True}, HIDDEN[1]], format="csv")
    folder.write("datapackage.yaml", (folder.root / "datapackage.yaml").read_text().replace("primaryKey: A", ""))
    assert "may hold clear values in data/t.csv:3" in folder.refused(flag)
