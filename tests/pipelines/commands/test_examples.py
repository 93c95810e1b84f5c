"""`cartage test`."""

import pytest

EXAMPLE = {"given": "tests/in.csv", "expect": "tests/out.csv"}
TYPED = {"schema": {"fields": [{"name": "id", "type": "string"}, {"name": "price", "type": "number"}]}}


@pytest.fixture
def tested(workspace):
    def run(given, expect, transforms=(), source=None, **keys):
        workspace.write("tests/in.csv", given)
        workspace.write("tests/out.csv", expect)
        more = {"source": source} if source else {}
        workspace.pipeline(transforms=list(transforms), tests=[EXAMPLE | keys], **more)
        return workspace.cartage("test")

    return run


def problems(ran):
    assert ran.code == 1, ran.text
    return [line.strip() for line in ran.out.splitlines()[1:-1]]


def test_it_needs_no_connection_and_writes_nothing(workspace, tested):
    workspace.connection("files", "s3", bucket="${secret:absent}")
    workspace.connection("exports", "sap", passwd="${secret:absent}")
    workspace.settings(state={"dev": {"connection": "files"}})
    ran = tested("a,b\n01,\n", "c,a\n,01\n", [{"rename": {"b": "c"}}])
    assert (ran.code, ran.out.splitlines()[-1]) == (0, "1 passed, 0 failed"), ran.text
    assert not (workspace.root / ".cartage").exists() and not (workspace.root / "output").exists()


def test_text_is_compared_by_letter_and_numbers_by_value_also_as_excel_saves_them(tested):
    ran = tested("id,price\n01,1.5\n02,2\n", b"\xef\xbb\xbfid;price\r\n1;1.50\r\n02;2.01\r\n", [TYPED])
    assert problems(ran) == [
        "tests/out.csv:2: id: expected '1', got '01'",
        "tests/out.csv:3: price: expected '2.01', got '2'",
    ]


@pytest.mark.parametrize(
    ("expect", "found"),
    [
        ("a\n1\n3\n", ["tests/in.csv:3: not expected: '2'"]),
        ("a\n0\n1\n2\n3\n", ["tests/out.csv:2: expected, and missing: '0'"]),
        ("a\n", [f"tests/in.csv:{n + 1}: not expected: '{n}'" for n in (1, 2, 3)]),
        ("b\n1\n2\n3\n", ["fields that are expected, and missing: 'b'", "fields that are not expected: 'a'"]),
    ],
)
def test_rows_and_fields_that_are_missing_or_too_many(tested, expect, found):
    assert problems(tested("a\n1\n2\n3\n", expect)) == found


def test_rejects_are_counted_and_shown(tested):
    given, expect = "id,price\n1,x\n2,1\n", "id,price\n2,1\n"
    assert tested(given, expect, [TYPED], rejects=1).code == 0
    count, reject = problems(tested(given, expect, [TYPED]))
    assert (count, reject[:15]) == ("rejects: expected 0, got 1", "tests/in.csv:2:")
    assert "stopped the run: tests/in.csv:2" in problems(tested(given, expect, [TYPED | {"on_error": "fail"}]))[0]


def test_the_given_file_is_read_as_the_source_reads_its_own(tested):
    source, given = {"connection": "files", "path": "*.csv", "encoding": "cp437"}, "a\nGröße\n".encode("cp437")
    assert tested(given, "a\nGröße\n", source=source).code == 0
    assert tested("a\nGröße\n", "a\nGröße\n", source=source, read={"encoding": "utf-8"}).code == 0
    assert tested("a\n1\n", "a\n1\n", source={"connection": "files", "path": "*.xlsx", "sheet": "S"}).code == 0


@pytest.mark.parametrize("place", [{"pipeline": "customers"}, {"source": {"connection": "files", "path": "map.csv"}}])
def test_a_lookup_in_a_ledger_or_a_source_needs_a_file(workspace, tested, place):
    steps = [{"lookup": {"field": "old", "target": "new", **place}}]
    ran = tested("old\na\n", "old,new\na,7\n", steps)
    assert (ran.code, "lookups: {new: tests/new.csv}" in ran.err) == (2, True)
    workspace.write("tests/map.csv", "from,to\na,7\n")
    assert tested("old\na\n", "old,new\na,7\n", steps, lookups={"new": "tests/map.csv"}).code == 0
    assert "no lookup writes the field 'old'" in tested("", "", steps, lookups={"old": "tests/map.csv"}).err


def test_each_table_has_its_own_steps(tested):
    items = {"path": "items.csv", "on": "a", "transforms": [{"rename": {"b": "item"}}]}
    source, steps = {"connection": "files", "path": "o.csv", "children": {"items": items}}, [{"rename": {"b": "head"}}]
    assert tested("a,b\n1,2\n", "a,head\n1,2\n", steps, source).code == 0
    assert tested("a,b\n1,2\n", "a,item\n1,2\n", steps, source, child="items").code == 0
    assert "Did you mean 'items'?" in tested("", "", steps, source, child="item").err


def test_a_secret_in_a_record_is_not_shown(tested, monkeypatch):
    monkeypatch.setenv("CARTAGE_SECRET__K", "hush-4711")
    ran = tested("a\n1\n", "a\n1\n", [{"lookup": {"field": "a", "values": {"1": "${secret:k}"}}}])
    assert problems(ran) == ["tests/out.csv:2: a: expected '1', got '****'"]


def test_nothing_to_test_is_not_a_pass(workspace):
    workspace.pipeline(tests=[EXAMPLE])
    assert "there is no file tests/out.csv" in workspace.cartage("test").err
    workspace.pipeline()
    assert [workspace.cartage("test", *names).code for names in ([], ["p"])] == [2, 2]
