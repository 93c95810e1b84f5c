"""What holds for every source and every destination."""

import socket

import pytest

from tests.support.adapters import case_of, types

ALL = [(kind, name) for kind in ("source", "destination") for name in types(kind)]


@pytest.fixture(params=ALL, ids=" ".join)
def case(request):
    return case_of(*request.param, request)


def test_a_type_without_a_case_fails_the_suite(request):
    with pytest.raises(AssertionError, match="the destination type 'new' has no case"):
        case_of("destination", "new", request)


def test_building_needs_no_data_and_touches_nothing(case, importable, monkeypatch):
    before, connections = case.files(), []
    monkeypatch.setattr(socket.socket, "connect", lambda _, address: connections.append(address))
    assert case.build().capabilities == case.capabilities
    assert (case.files(), connections) == (before, [])


def test_an_unknown_key_is_refused_with_its_line_wherever_a_model_is_declared(case):
    places = {"pipelines/p.yaml": case.adapter_class.options_model}
    if case.settings is not None:
        case.settings = case.settings | {"no_such_key": 1}
        places["connections.yaml"] = case.adapter_class.settings_model
    case.pipeline(no_such_key=1)
    said = case.workspace.cartage("validate").text
    for file, model in places.items():
        [line] = [at for at, text in enumerate(case.workspace.read(file).splitlines(), 1) if "no_such_key" in text]
        assert (f"{file}:{line}: unknown option 'no_such_key'" in said) == (model is not None), said


def test_only_an_adapter_that_says_so_holds_state(case):
    case.pipeline()
    case.workspace.connection("holder", case.type, **case.settings or {})
    case.workspace.settings(state={"dev": {"connection": "holder", "prefix": "state"}})
    ran = case.workspace.cartage("state", "show", "p")
    holds_state = case.capabilities.holds_state and "url" not in case.settings
    assert (ran.code, "cannot hold state" in ran.err) == ((0, False) if holds_state else (2, True))
