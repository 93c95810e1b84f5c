"""A folder that the source's pattern leads into, and that cannot be read."""

import pytest


@pytest.mark.parametrize(
    ("pattern", "closed", "mode", "code"),
    [
        ("**/*.csv", "data/sub/deep", 0o000, 3),
        ("*/*/*.csv", "data/sub", 0o100, 3),
        ("sub/deep/b.csv", "data/sub", 0o400, 3),
        ("sub/deep/*.csv", "data/sub", 0o100, 0),
    ],
)
def test_it_stops_the_run_and_the_output_stays(workspace, pattern, closed, mode, code):
    workspace.write("data/a.csv", "n\n1\n")
    workspace.write("data/sub/deep/b.csv", "n\n2\n")
    workspace.write("output/p.jsonl", "earlier")
    workspace.pipeline(source={"connection": "files", "path": pattern})
    (workspace.root / closed).chmod(mode)
    ran = workspace.process("cartage", "run", "p", "--json", unprivileged=True)
    (workspace.root / closed).chmod(0o700)
    assert ran.code == code, ran.text
    if code:
        assert f"{closed}: Permission denied" in ran.err
        assert workspace.read("output/p.jsonl") == "earlier"
    else:
        assert ran.json["ok"] == 1
