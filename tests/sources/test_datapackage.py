import pytest

from tests.support.transforming import Folder

FIELDS = [{"name": "Name", "target": "name", "anonymize": {"method": "[#***]"}}, "plant"]
SOURCE = {"type": "datapackage", "descriptor": "people/datapackage.yaml", "resource": "t"}


@pytest.fixture
def package(workspace):
    workspace.pipeline(source=SOURCE | {"incremental": True})
    return Folder(workspace.root / "people").table(
        "Name,plant\nAlba, 0010\n,\nBruno,0020\n", FIELDS, dialect={"skipInitialSpace": False}
    )


def test_a_pipeline_reads_the_transformed_rows_once(workspace, package):
    package.transform()
    assert workspace.run("--advance-state").counts("read", "ok") == (2, 2)
    rows = [(row["name"], row["plant"]) for row in workspace.jsonl("output/p.jsonl")]
    assert rows == [("A***", " 0010"), ("B***", "0020")]
    package.transform()
    assert workspace.run().counts("read") == (0,)
    package.write("raw/t.csv", "Name,plant\nCarla,0030\n")
    package.transform()
    assert workspace.run().counts("read") == (1,)


def test_before_the_first_transform_it_validates_but_does_not_run(workspace, package):
    assert workspace.cartage("validate").code == 0
    ran = workspace.cartage("run", "p")
    assert ran.code == 3 and "Run 'dpetl transform -d people/datapackage.yaml' first." in " ".join(ran.text.split())


def test_a_file_that_was_changed_is_refused(workspace, package):
    package.transform()
    package.write("data/t.csv.gz", "other")
    assert "does not match its hash" in workspace.cartage("run", "p").text


def test_an_output_from_before_the_field_was_anonymized_is_refused(workspace, package):
    package.table("Name,plant\nAlba,1\n", ["Name", "plant"]).transform()
    package.table("Name,plant\nAlba,1\n", FIELDS)
    ran = workspace.cartage("run", "p")
    assert ran.code == 3 and "other 'anonymize' rules" in ran.text and not (workspace.root / "output/p.jsonl").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [({"resource": "tt"}, "Did you mean 't'?"), ({"descriptor": "x.yaml"}, "there is no descriptor 'x.yaml'")],
)
def test_a_wrong_name_is_located_in_the_pipeline(workspace, package, change, message):
    workspace.pipeline(source=SOURCE | change)
    ran = workspace.cartage("validate")
    assert ran.code == 2 and message in ran.text and "pipelines/p.yaml:" in ran.text
