import hashlib

import pytest

from cartage_core.config.project.steps import StepSpec
from cartage_core.config.yaml.model import parse
from cartage_core.errors import CartageError
from cartage_core.records import Batch
from cartage_core.transforms.flow_of_fields import withheld_fields

KEY = "ANONYMIZE_SECRET_KEY"


def token(text):
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def test_hashes_and_masks(step, batch):
    built = step("anonymize: {name: {method: sha256}, n: {method: sha256}, phone: {method: '[##-**]'}}")
    result = built.apply(batch(Name=["Ana", ""], n=[7, None], phone=["1234", "unknown"]))
    assert result.records.frame.row(0) == (token("Ana"), token("7"), "12-**")
    assert result.records.frame.row(1)[:2] == ("", None)
    assert built.summary() == ["'phone': 1 fit no pattern of the mask, and were masked completely"]


def test_a_filter_and_a_context_name_other_fields(step, batch, workspace, monkeypatch):
    monkeypatch.delenv(KEY, raising=False)
    workspace.write(".env", f"{KEY}={'ab' * 32}\n")
    built = step("anonymize: {tax: {method: aes_siv, context: dept, filter: 'dept != \"open\"'}}")
    result = built.apply(batch(**{"tax": ["1"] * 4, " Dept": ["a", "b", "a", "open"]}))
    first, second, third, clear = result.records.frame["tax"]
    assert (first == third, first == second, clear, first == "1") == (True, False, "1", False)


def test_a_misspelt_filter_field_stops(step, batch):
    built = step("anonymize: {tax: {method: sha256, filter: 'dpt == \"a\"'}}")
    with pytest.raises(CartageError, match="Did you mean 'dept'"):
        built.apply(batch(tax=["1"], dept=["a"]))


def test_a_missing_key_stops_before_data_flows(step, monkeypatch):
    monkeypatch.delenv(KEY, raising=False)
    with pytest.raises(CartageError, match=f"step.yaml:1: .*{KEY}"):
        step("anonymize: {tax: {method: aes_siv}}")


def test_withheld_fields_follow_renames_and_lookups():
    steps = [
        {"rename": {"Tax Id": "tax", "Dept": "dept"}},
        {"lookup": {"field": "TAX", "target": "owner", "values": {}}},
        {"rename": {"tax": "tax_id"}},
        {"anonymize": {"tax_id": {"method": "sha256"}}},
        {"rename": {"tax_id": "token"}},
    ]
    specs = [parse(StepSpec, one, "a step") for one in steps]
    assert withheld_fields(specs) == {"Tax Id", "tax", "TAX", "owner", "tax_id"}
    assert withheld_fields(specs[:3]) == set()


def test_every_spelling_of_a_field_is_anonymized(step):
    result = step("anonymize: {name: {method: sha256}}").apply(Batch.of([{"name": "Ana"}, {"Name": "Ana"}]))
    assert result.records.rows == [{"name": "dea210f058b407db"}, {"Name": "dea210f058b407db"}]


def test_bytes_keep_the_token_that_they_have_always_had(step, batch):
    hidden = step("anonymize: {guid: {method: sha256}}").apply(batch(guid=[b"\x00A"]))
    assert hidden.records.rows[0]["guid"] == hashlib.sha256(rb"b'\x00A'").hexdigest()[:16]
