import datetime as dt

import pytest

from cartage_core.config.yaml.blocks import locate, plain, spelling
from cartage_core.config.yaml.yaml_file import read_yaml
from cartage_core.errors import CartageError


@pytest.fixture
def read(tmp_path):
    def read_text(text):
        (tmp_path / "f.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_yaml(tmp_path / "f.yaml", "f.yaml")

    return read_text


def test_scalars_follow_yaml_1_2(read):
    values = read("[NO, yes, on, 010, 0o17, 1_000, 1:30, 1e3, ~, TRUE, 2026-01-02, 2026-13-45, '7', !!str 7]")
    expected = [
        "NO",
        "yes",
        "on",
        10,
        15,
        "1_000",
        "1:30",
        1000.0,
        None,
        True,
        dt.date(2026, 1, 2),
        "2026-13-45",
        "7",
        "7",
    ]
    assert plain(values) == expected and list(map(type, plain(values))) == list(map(type, expected))


def test_scalars_keep_their_spelling(read):
    typed = ["010", "1.50", "+5", "1e3", "2026-01-02T03:04:05Z", "true"]
    assert [spelling(value) for value in read(f"[{', '.join(typed)}]")] == typed


def test_anchors_and_merge_keys_keep_their_lines(read):
    data = read("base: &base\n  a: 1\n  b: 2\nother:\n  b: 3\n  <<: *base\n")
    assert data["other"] == {"a": 1, "b": 3}
    assert [str(locate(data, "other", key)) for key in "abc"] == ["f.yaml:2", "f.yaml:5", "f.yaml:4"]


@pytest.mark.parametrize(
    "content", [b"\xef\xbb\xbfa: \xc3\xa9\r\n", "a: é\n".encode("utf-16"), "---\na: é\n...\n---\n"]
)
def test_as_editors_save_it(read, content):
    assert read(content) == {"a": "é"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a: 1\nb: 2\na: 3\n", "f.yaml:3: duplicate key 'a'"),
        ("a: 1\nb:\n\tc: 2\n", "f.yaml:3: invalid YAML"),
        ('a: 1\nb: "open\nc: 3\n', "f.yaml:2: invalid YAML"),
        ("a: 1\npath: *.csv\n", "f.yaml:2: invalid YAML"),
        (b"a: 1\nb: caf\xe9 noir\n", "f.yaml:2: not readable as text"),
        ("a: 1\n---\nb: 2\n", "f.yaml:2: a second YAML document"),
        ("a: !!python/object:os.system x\n", "f.yaml:1: YAML tags"),
        ("a: &a [*a]\n", "f.yaml:1: this alias has no anchor"),
    ],
)
def test_errors_give_the_line(read, content, message):
    with pytest.raises(CartageError, match=message):
        read(content)
