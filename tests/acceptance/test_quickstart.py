"""The demo project, through the installed command."""

import json

import jsonschema
import pytest
import yaml

from tests.support.projects import Workspace
from tests.support.sap import serve


@pytest.fixture
def demo(workspace):
    assert workspace.cartage("init", "demo").code == 0
    project = Workspace.__new__(Workspace)
    project.root = workspace.root / "demo"
    return project


def test_the_quickstart(demo):
    assert demo.process("cartage", "validate").code == 0
    assert "HEADDATA" in demo.process("cartage", "plan", "materials").out
    first = demo.process("cartage", "run", "materials")
    assert first.code == 1 and "read 20, filtered 2, sent 18, loaded 16, rejected 2" in first.out
    second = demo.process("cartage", "run", "materials", "--advance-state", "--json")
    assert (second.code, *second.counts("skipped", "sent", "state_advanced")) == (1, 16, 2, True)
    third = demo.process("cartage", "run", "materials", "--json")
    assert (third.code, third.json["read"]) == (0, 0)
    assert demo.process("cartage", "generate").code == 0 and (demo.root / "dags/materials_to_sap.py").exists()


def test_the_split_screen_demo(demo):
    with serve() as mock:
        demo.write(
            "connections.yaml",
            demo.read("connections.yaml").replace("transport: mock,", f"transport: mock, url: {mock.url},"),
        )
        assert demo.cartage("connections", "test", "sap_erp").code == 0
        assert demo.run(pipeline="materials").json["ok"] == len(mock.committed()) == 16
    assert demo.cartage("connections", "test", "sap_erp").code == 3


def test_init_writes_nothing_if_one_of_its_files_exists(workspace):
    before = sorted(workspace.root.rglob("*"))
    ran = workspace.cartage("init")
    assert ran.code == 2 and "cartage.yaml" in ran.err and sorted(workspace.root.rglob("*")) == before


def schema_errors(demo, name, text=None):
    path = demo.root / name
    pointer = path.read_text().splitlines()[0].removeprefix("# yaml-language-server: $schema=")
    schema = json.loads((path.parent / pointer).read_text())
    jsonschema.Draft7Validator.check_schema(schema)
    return list(jsonschema.Draft7Validator(schema).iter_errors(yaml.safe_load(text or path.read_text())))


def test_the_files_point_to_schemas_that_accept_them_and_catch_typos(demo):
    for path in [demo.root / "cartage.yaml", demo.root / "connections.yaml", *demo.root.glob("pipelines/*.yaml")]:
        assert schema_errors(demo, path) == []
    for name, right, wrong in [
        ("pipelines/materials.yaml", "incremental:", "incremantal:"),
        ("pipelines/materials.yaml", "constants:", "constant:"),
        ("pipelines/materials.yaml", "tags:", "tag:"),
        ("connections.yaml", "ashost:", "ashots:"),
        ("cartage.yaml", "engine:", "engin:"),
    ]:
        assert schema_errors(demo, name, demo.read(name).replace(right, wrong)), wrong
    assert demo.cartage("schema", "-o", demo.root / "out").code == 0
    assert demo.read("out/pipeline.json") == demo.read(".schemas/pipeline.json")
