import re

import pytest

from cartage_core.config.package.anonymize import Anonymize
from cartage_core.config.package.phases import Transform, TransformCommands
from cartage_core.sources.datapackage import DataPackageOptions
from cartage_core.transforms.anonymize.masks import Mask
from tests.support.guides import run_guide
from tests.support.needs import REPOSITORY

PAGES = {
    "docs/guides/package.md": [],
    "docs/reference/anonymization.md": [Anonymize],
    "docs/reference/package-transform.md": [Transform, TransformCommands, DataPackageOptions],
}


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_run_and_every_key_is_documented(page, tmp_path):
    run_guide(page, tmp_path)
    text = (REPOSITORY / page).read_text(encoding="utf-8")
    assert [key for model in PAGES[page] for key in model.model_fields if f"| `{key}` |" not in text] == []


def test_the_table_of_masks():
    text = (REPOSITORY / "docs/reference/anonymization.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `(\[.*?\])` \| `(.*?)` \| `(.*?)` \|", text, re.MULTILINE)
    assert len(rows) == 7
    for mask, value, output in rows:
        assert Mask(mask.replace("\\|", "|")).conceal(value, "")[0] == output
