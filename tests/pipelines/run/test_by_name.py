"""`cartage_core.run_pipeline`."""

import pytest

from cartage_core import CartageError, FatalRunError, RunResult, run_pipeline
from tests.support.posting import BAD, committed, once


def test_a_result_for_each_destination_and_nothing_printed(workspace, capsys):
    workspace.write("data/a.csv", "n\n1\n")
    workspace.pipeline(destinations=[{"connection": "exports", "name": one, "file": f"{one}.jsonl"} for one in "ab"])
    assert [one.destination for one in run_pipeline(workspace.root, "p", destination="b", dry_run=True)] == ["b"]
    assert not (workspace.root / "output").exists()
    results = run_pipeline(str(workspace.root / "data"), "p")
    assert [(type(one), one.destination, one.ok) for one in results] == [(RunResult, "a", 1), (RunResult, "b", 1)]
    assert capsys.readouterr() == ("", "")


def test_it_shares_the_ledger_with_the_command_and_posts_nothing_again(orders, workspace, mock):
    orders.file(1, (2, BAD))
    [result] = run_pipeline(workspace.root, "p")
    assert (result.ok, result.rejected, orders.run().json["skipped"]) == (1, 1, 1)
    with pytest.raises(FatalRunError) as question:
        run_pipeline(workspace.root, "p", full_refresh=True)
    assert (question.value.code, committed(mock)) == ("resend_unconfirmed", once(1))


@pytest.mark.parametrize("arguments", [{"name": "q"}, {"env": "qas"}, {"destination": "x"}])
def test_an_unknown_name(workspace, arguments):
    workspace.pipeline()
    with pytest.raises(CartageError, match=f"'{next(iter(arguments.values()))}'"):
        run_pipeline(workspace.root, **{"name": "p", **arguments})
