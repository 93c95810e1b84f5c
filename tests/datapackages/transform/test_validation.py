import hashlib
import os

import pytest

from cartage_core.config.package.descriptor import load_package
from cartage_core.datapackages.run import PackageOptions, PackageRun, PhaseContext
from cartage_core.datapackages.transform.package import transform_package
from cartage_core.datapackages.validate import validate_resource

INTEGER = {"name": "a", "type": "integer"}


def linked(folder, orders, reference="ID"):
    key = {"fields": "Customer", "reference": {"resource": "customers", "fields": reference}}
    customer, identifier = {"name": "Customer", "target": "customer"}, {"name": "ID", "target": "id"}
    folder.describe(
        folder.resource(orders, [customer | {"type": "integer"}, "n"], name="orders", schema={"foreignKeys": [key]}),
        folder.resource(
            "ID\n1\n2\n", [identifier | {"type": "integer"}], name="customers", schema={"primaryKey": "ID"}
        ),
    )
    return folder


def validated(folder, **keys):
    package = load_package(folder.root / "datapackage.yaml")
    return validate_resource(package, package.resources[0], **keys)


def codes(report):
    return {group.code: group.count for group in report.errors}


def test_an_invalid_resource_changes_nothing_even_after_a_valid_one(folder):
    def describe(first, second):
        folder.describe(folder.resource(first, [INTEGER]), folder.resource(second, [INTEGER], name="u"))

    describe("a\n1\n", "a\n1\n")
    folder.transform()
    describe("a\n2\n", "a\n1\nx\ny\n")
    assert "raw/u.csv:3: 'a': 'x' is not a valid integer" in folder.refused()
    assert "INVALID" in folder.transform("--no-stop").out
    assert folder.rows(1) == [["a"], ["1"], ["x"], ["y"]]
    assert "INVALID" not in folder.transform("--no-validate").out


def test_marks_in_numbers(folder):
    assert (
        "type-error"
        in folder.table("a;b\n1.234;x\n", [{"name": "a", "type": "number", "decimalChar": ","}, "b"]).refused()
    )
    folder.table("a;b\n1.001;x\n", [INTEGER | {"groupChar": ".", "constraints": {"enum": [1001]}}, "b"]).transform()


@pytest.mark.parametrize("reference", ["ID", "id"])
def test_keys_follow_renames(folder, reference):
    linked(folder, "Customer,n\n01,a\n,b\n", reference).transform("--validate-before")
    orders, customers = (entry["schema"] for entry in folder.descriptor["resources"])
    assert customers["primaryKey"] == ["id"]
    assert orders["foreignKeys"] == [{"fields": ["customer"], "reference": {"resource": "customers", "fields": ["id"]}}]
    folder.typed()


def test_a_foreign_key_without_a_match(folder):
    text = linked(folder, "Customer,n\n1,a\n3,b\n").refused()
    assert "data/orders.csv.gz:3: 'customer' has no match in id of 'customers'" in text
    assert codes(validated(folder)) == {"foreign-key": 1}
    assert "Did you mean 'ID'?" in linked(folder, "Customer,n\n", "IDs").refused("-nv")


def test_a_referenced_column_that_is_absent_is_an_error_of_its_own_table(folder):
    linked(folder, "Customer,n\n1,a\n").write("raw/customers.csv", "other\n1\n")
    assert validated(folder).valid and "no column for the field 'ID'" in folder.refused()


def test_a_foreign_key_to_a_later_row_of_the_same_table(folder):
    keys = {"foreignKeys": [{"fields": ["boss"], "reference": {"fields": ["id"]}}]}
    folder.table("id,boss\n1,2\n2,\n", ["id", "boss"], schema=keys).transform()
    assert "foreign-key" in folder.table("id,boss\n1,3\n2,\n", ["id", "boss"], schema=keys).refused()


def test_anonymized_keys_still_join(folder):
    hashed = {"name": "id", "anonymize": {"method": "aes_siv"}}
    keys = {"foreignKeys": [{"fields": "id", "reference": {"resource": "u", "fields": "id"}}]}
    parent = folder.resource("id\n4711\n", [hashed], name="u")
    folder.describe(folder.resource("id\n4711\n", [hashed], schema=keys), parent)
    folder.transform()
    folder.describe(folder.resource("id\n4711\n", ["id"], schema=keys), parent)
    text = folder.refused()
    assert "foreign-key" in text and "4711" not in text


def test_a_header_that_differs_from_the_schema(folder):
    folder.table("a,c\n1,2\n", ["a", "b"], schema={"primaryKey": "b"})
    text = folder.refused()
    assert "column 'c' is not in the schema" in text and "no column for the field 'b'" in text
    folder.transform("--no-stop")
    assert folder.typed() == [[["1", 2]]]


def test_a_ragged_row_is_never_dropped_in_silence(folder):
    folder.table("a,b\n1,x\n2,y,z\n3,x\n", ["a", "b"])
    assert "extra-cell" in folder.refused() and "raw/t.csv:3" in folder.refused("--no-validate")
    assert "1 row(s) do not fit the header and are not in the output" in folder.transform("--no-stop").err


def test_substitute_files_are_validated_in_place_of_the_parts(folder):
    folder.table("a\n1\n", [INTEGER])
    report = validated(folder, parts=[folder.write("download.partial", "a\n1\nx\n")])
    assert (report.path, report.rows, codes(report)) == ("raw/t.csv", 2, {"type-error": 1})
    assert codes(validated(folder, parts=[folder.write("download.partial", b"\xff\xfe\x00")])) == {"source-error": 1}
    assert validated(folder).valid


def test_declared_statistics(folder):
    content = b"a\n1\n"
    assert validated(folder.table(content, hash=hashlib.md5(content).hexdigest(), bytes=4, rows=1)).valid
    wrong = validated(folder.table(content, hash="sha256:00", bytes=5, rows=2))
    assert codes(wrong) == {"row-count": 1, "byte-count": 1, "hash-count": 1}


def test_a_subset_keeps_the_other_entries_only_while_they_are_true(folder):
    def transformed(*only):
        package = load_package(folder.root / "datapackage.yaml")
        run = PackageRun(package, PackageOptions(only=only), PhaseContext(package.folder, os.environ))
        return [one.name for one in transform_package(run).resources]

    linked(folder, "Customer,n\n1,a\n")
    assert transformed("orders") == ["orders", "customers"]
    whole = folder.descriptor["resources"]
    assert (transformed("orders"), transformed("customers")) == (["orders"], ["customers"])
    assert folder.descriptor["resources"] == whole
    folder.write("data/customers.csv.gz", "damaged")
    assert transformed("orders") == ["orders", "customers"]
    text = (folder.root / "datapackage.yaml").read_text()
    folder.write("datapackage.yaml", text.replace("- name: n\n", "- {name: n, anonymize: {method: '[X]'}}\n"))
    assert (transformed("customers"), folder.rows()[1]) == (["orders", "customers"], ["1", "X"])
