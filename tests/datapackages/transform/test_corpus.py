"""Published packages: the output, read by frictionless, has the typed values of the input."""

import shutil
from contextlib import chdir

import frictionless
import pytest

from cartage_core.config.package.descriptor import load_package
from tests.support.needs import reference

ROWS = {
    "all-types": [1],
    "compressed-inputs": [2, 2, 2, 2],
    "countries-and-currencies": [2, 23],
    "country-codes": [249],
    "finance-vix": [3122],
    "gdp": [230, 13979],
    "geo-location-fk": None,
    "mg-matriz-fonte": [1800, 1800, 6163, 95],
    "mg-orcamentarios": [600, 600, 450],
    "mg-sigplan-monitoramento": [200, 200, 164],
    "mg-sisor-html": [47, 19, 56, 16],
    "periodic-table": None,
}


def input_values(folder):
    with chdir(folder.root):
        for resource in load_package(folder.root / "datapackage.yaml").resources:
            yield [row.to_list() for row in frictionless.Resource(resource.descriptor()).read_rows()]


@pytest.mark.parametrize("name", ROWS)
def test_package(folder, name):
    shutil.copytree(reference("corpus", name), folder.root, dirs_exist_ok=True, copy_function=shutil.copyfile)
    folder.root.chmod(0o755)
    before = folder.files()
    folder.transform()
    assert folder.files().items() > before.items()
    expected = list(input_values(folder))
    assert folder.typed() == expected
    assert [entry["rows"] for entry in folder.descriptor["resources"]] == (ROWS[name] or list(map(len, expected)))
