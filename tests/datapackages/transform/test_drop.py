import json

import pytest

DROPPED = {"name": "secret", "target": "hidden", "type": "integer", "drop": True, "example": "Ana"}
CONTENT = "id,secret,kind\n1,Ana,x\n"


@pytest.mark.parametrize("more", [{}, {"anonymize": {"method": "aes_siv"}}])
def test_a_dropped_field_is_nowhere_and_needs_no_key(folder, monkeypatch, more):
    monkeypatch.delenv("ANONYMIZE_SECRET_KEY")
    ran = folder.table(CONTENT, ["id", DROPPED | more, {"name": "kind", "drop": False}]).transform("-vb")
    assert folder.typed() == [[["1", "x"]]] and folder.entry["fields"] == 2
    everything = ran.text + json.dumps(folder.descriptor) + folder.content().decode()
    assert not [word for word in ("secret", "hidden", "Ana", "drop") if word in everything]


def test_a_file_may_lack_it(folder):
    folder.table("id,kind\n1,x\n", ["id", DROPPED, "kind"]).transform()
    assert folder.rows() == [["id", "kind"], ["1", "x"]]


def test_a_filter_may_read_it(folder):
    rule = {"method": "[*]", "filter": "hidden == 'Ana'"}
    folder.table(CONTENT + "2,Bo,y\n", ["id", DROPPED, {"name": "kind", "anonymize": rule}]).transform()
    assert folder.rows() == [["id", "kind"], ["1", "*"], ["2", "y"]]


@pytest.mark.parametrize("content", ["id,secret\nAna,1\n", "1,Ana\n2,Bo\n"])
def test_no_message_quotes_a_cell(folder, content):
    assert "Ana" not in folder.table(content, [{"name": "id", "type": "integer"}, DROPPED]).refused()


@pytest.mark.parametrize(
    ("field", "keys", "message"),
    [
        ({"name": "secret", "dorp": True}, {}, "would drop nothing"),
        ({"name": "secret", "Drop": "yes"}, {}, "would drop nothing"),
        ({"name": "secret", "custom": {"drop": True}}, {}, "would drop nothing"),
        ("secret", {"drop": ["secret"]}, "would drop nothing"),
        ("secret", {"schema": {"drop": ["secret"]}}, "would drop nothing"),
        ({"name": "secrte", "drop": True}, {}, "is not in the schema"),
        (DROPPED, {"schema": {"primaryKey": "hidden"}}, "which is dropped"),
        (DROPPED, {"dpetl_transform": False}, "would leave them in clear"),
        (DROPPED, {"dpetl_transform": {"cli": {"arguments": ["cp raw/t.csv data/t.csv"]}}}, "may hold clear values"),
    ],
)
def test_it_fails_closed(folder, field, keys, message):
    assert message in folder.table(CONTENT, ["id", field, "kind"], **keys).refused("--no-validate")
