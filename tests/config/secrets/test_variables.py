"""`.env` and the references in it, for pipelines as for packages."""

import pytest

from cartage_core.transforms.anonymize.tokens import KEY_VARIABLE, aes_siv
from tests.support.assets import materialize

SECRET = "ab" * 32


@pytest.mark.parametrize("place", [".env", "../.env", "environment"])
def test_a_key_that_is_a_reference_is_the_secret(workspace, monkeypatch, place):
    monkeypatch.setenv(KEY_VARIABLE, "${secret:anon}")
    if place != "environment":
        monkeypatch.delenv(KEY_VARIABLE)
        workspace.write(place, KEY_VARIABLE + "=${secret:anon}\n")
    workspace.write("data/a.csv", "tax\n555\n")
    workspace.pipeline(transforms=[{"anonymize": {"tax": {"method": "aes_siv"}}}])
    ran = workspace.run()
    assert ran.code == 2 and "${secret:anon} has no value" in ran.text
    workspace.write(".cartage/secrets.yaml", {"anon": SECRET})
    for run in (workspace.run, lambda: materialize(workspace)):
        run()
        assert workspace.jsonl("output/p.jsonl") == [{"tax": aes_siv(SECRET, []).conceal("555", "")[0]}]
        (workspace.root / "output/p.jsonl").unlink()
