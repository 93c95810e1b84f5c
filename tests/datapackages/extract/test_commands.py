import pytest

from tests.support.dpetl import BAD, GOOD, OLD, table


def commands(*arguments, name="t", **keys):
    return table(name, dpetl_extract={"mode": "cli", "arguments": list(arguments), **keys})


@pytest.fixture(autouse=True)
def export(folder):
    folder.write("the export.csv", GOOD)


def test_commands_run_in_order_in_the_working_directory(folder):
    folder.package(commands("cp 'the export.csv' step", "mv step datapackages/x/raw/t.csv"), at="datapackages/x")
    folder.succeeds("extract")
    assert folder.read("datapackages/x/raw/t.csv") == GOOD


def test_without_a_shell_words_are_plain_text(folder):
    folder.package(commands(r"""echo $HOME *.csv '|' "a > b" \> x?a=1&b=2 ;""", "cp 'the export.csv' raw/t.csv"))
    assert "] $HOME *.csv | a > b > x?a=1&b=2 ;\n" in folder.succeeds("extract", HOME="/home").err


@pytest.mark.parametrize("command", ["cat a > b", "cat a>b", "cat a | sort", "cat a 2>&1", "cd a && ls", "sort < a"])
def test_a_shell_operator_asks_for_a_shell_before_anything_runs(folder, command):
    folder.package(commands("touch ran", name="first"), commands(command))
    assert "shell: true" in folder.fails("extract")
    assert "ran" not in folder.names(".")


def test_a_shell_has_pipes_and_the_variables_of_dotenv(folder):
    folder.write(".env", "EXPORT='the export.csv'")
    folder.package(commands('cat "$EXPORT" | tr A E > raw/t.csv', shell=True))
    folder.succeeds("extract")
    assert folder.read("raw/t.csv") == GOOD.replace(b"Ana", b"Ena")


@pytest.mark.parametrize(
    ("command", "reason"),
    [("ls absent", "command 1 (ls) ended with status 2"), ("no-such-program --password=x", "could not start")],
)
def test_after_a_failure_the_next_command_runs_and_then_the_resource_fails(folder, command, reason):
    folder.write("raw/t.csv", OLD)
    folder.package(commands(command, "cp 'the export.csv' raw/t.csv", "touch next"), commands("touch later", name="u"))
    text = folder.fails("extract", "--no-stop")
    assert reason in text
    assert "password" not in text
    assert {"next", "later"} & set(folder.names(".")) == {"next"}
    assert (folder.names("raw"), folder.read("raw/t.csv")) == (["t.csv"], OLD)


def test_invalid_output_gives_way_to_the_old_file(folder):
    before = folder.write("raw/t.csv", OLD).stat().st_mtime_ns
    folder.write("bad.csv", BAD)
    folder.package(commands("cp bad.csv raw/t.csv"))
    assert "INVALID" in folder.fails("extract")
    assert (folder.read("raw/t.csv"), (folder.root / "raw/t.csv").stat().st_mtime_ns) == (OLD, before)


def test_a_command_can_add_to_the_old_file(folder):
    folder.write("raw/t.csv", OLD)
    folder.package(commands("echo 3,Cy >> raw/t.csv", shell=True))
    folder.succeeds("extract")
    assert (folder.names("raw"), folder.read("raw/t.csv")) == (["t.csv"], OLD + b"3,Cy\n")


def test_a_file_written_to_the_wrong_folder_is_noticed_without_validation(folder):
    folder.package(commands("cp 'the export.csv' t.csv"), at="datapackages/x")
    assert "did not write" in folder.fails("extract", "--no-validate")


def test_output_is_masked_and_a_failure_shows_its_end_even_when_quiet(folder):
    folder.package(commands(r"printf 'denied \351 for %s' $GH_TOKEN; exit 3", shell=True))
    text = folder.fails("extract", "--quiet", GH_TOKEN="a-real-token")
    assert "for ****" in text
    assert "a-real-token" not in text


@pytest.mark.parametrize(("arguments", "problem"), [([], "no command"), ([" "], "empty"), (["echo 'a"], "quotes")])
def test_unusable_commands_are_named(folder, arguments, problem):
    folder.package(commands(*arguments))
    assert problem in folder.fails("extract")


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({}, "'u' has no extraction mode, and there is no file 'raw/u.csv'"),
        ({"path": "raw/u*.csv"}, "there is no file 'raw/u*.csv'"),
        ({"dpetl_extract": {"mailbox": "INBOX"}}, "'u' has no extraction mode"),
        ({"dpetl_extract": {"mode": "emial"}}, "Did you mean 'email'?"),
        ({"dpetl_extract": {"mode": "email"}}, "not set: EMAIL_IMAP, EMAIL_USER, EMAIL_PWD"),
        ({"dpetl_extract": {"mode": "cli"}, "path": "http://127.0.0.1:1/u.csv"}, "no local path"),
    ],
)
def test_a_mistake_stops_its_package_before_anything_is_fetched(folder, keys, problem):
    folder.package(commands("touch ran"), table("u", **keys), at="datapackages/a")
    folder.package(commands("cp 'the export.csv' datapackages/b/raw/t.csv"), at="datapackages/b")
    assert problem in folder.fails("extract")
    assert "ran" not in folder.names(".")
    assert folder.read("datapackages/b/raw/t.csv") == GOOD


def test_resources_without_a_mode_are_named_and_the_others_fetched(folder):
    folder.write("raw/a.csv", OLD)
    static = [table("a"), table("b", path="raw/a*.csv", dpetl_extract={}), {"name": "c", "data": [["id"], [1]]}]
    folder.package(*static, commands("cp 'the export.csv' raw/t.csv"))
    assert "for lack of an extraction mode: 'a', 'b', 'c'." in folder.succeeds("extract", "-q").err
    assert (folder.read("raw/a.csv"), folder.read("raw/t.csv")) == (OLD, GOOD)


@pytest.mark.parametrize(
    "resources", [[table("a")], [table("a", dpetl_extract={"arguments": ["true"]}), commands("touch raw/t.csv")]]
)
def test_an_old_file_does_not_hide_a_forgotten_mode(folder, resources):
    folder.write("raw/a.csv", OLD)
    folder.package(*resources)
    assert "'a' has no extraction mode" in folder.fails("extract")


def test_a_static_resource_is_left_out(folder):
    folder.package(table("static", dpetl_extract=False), commands("cp 'the export.csv' raw/t.csv"))
    assert "static" not in folder.succeeds("extract").text


@pytest.mark.parametrize("flags", [["-d", "3"], ["--delay=3"], ["-d3", "-d", "datapackage.yaml"]])
def test_the_delay_follows_each_resource_but_not_each_part(folder, waits, flags):
    parts = commands("touch raw/a raw/b", name="u") | {"path": ["raw/a", "raw/b"]}
    folder.package(commands("touch raw/t.csv"), parts)
    folder.succeeds("extract", "-nv", *flags)
    assert waits == [3, 3]


@pytest.mark.parametrize("command", ["head -2 'the export.csv' > raw/t.csv; exit 1", "echo other > raw/t.csv"])
def test_a_first_file_that_is_cut_short_or_invalid_is_not_left_for_the_transform(folder, command):
    folder.package(commands(command, shell=True))
    folder.fails("extract")
    assert folder.names("raw") == []


def test_an_empty_file_does_not_replace_a_document(folder):
    folder.write("raw/t.pdf", b"%PDF")
    folder.package(
        {"name": "t", "path": "raw/t.pdf", "dpetl_extract": {"mode": "cli", "arguments": "cp none raw/t.pdf"}}
    )
    folder.write("none", b"")
    assert "the file is empty" in folder.fails("extract") and folder.read("raw/t.pdf") == b"%PDF"


def test_no_word_of_a_password_is_taken_for_the_program(folder):
    folder.package(commands("PGPASSWORD='correct horse battery' false", shell=True))
    said = folder.fails("extract")
    assert "command 1 ended with status 1" in said and "horse" not in said


def test_validate_finds_a_command_that_transform_would_refuse(folder):
    folder.write("raw/t.csv", GOOD)
    folder.package(table("t", dpetl_transform={"cli": {"arguments": ["cat a | sort"]}}))
    for phase in ("validate", "transform"):
        assert "'|' needs a shell" in folder.fails(phase)
