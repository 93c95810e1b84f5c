import re

from cartage_core.cli.dpetl import build_parser
from cartage_core.config.package.phases import Criteria, Extract, Load
from cartage_core.datapackages.extract.api import ApiSource
from tests.support.guides import run_guide
from tests.support.needs import REPOSITORY

PAGE = "docs/reference/packages.md"
QUOTED = {word for span in re.findall(r"`(.+?)`", (REPOSITORY / PAGE).read_text()) for word in re.split(r"[ :.]", span)}


def test_the_guide_runs(tmp_path, monkeypatch):
    for name in ("EMAIL_IMAP", "EMAIL_USER", "EMAIL_PWD", "CARTAGE_SECRET__API__TOKEN"):
        monkeypatch.delenv(name, raising=False)
    run_guide(PAGE, tmp_path)


def test_every_flag_is_documented():
    top = build_parser()
    parsers = [top, *top._subparsers._group_actions[0].choices.values()]
    assert {flag for parser in parsers for action in parser._actions for flag in action.option_strings} <= QUOTED


def test_every_key_is_documented():
    assert {key for model in (Extract, Criteria, ApiSource, Load) for key in model.model_fields} <= QUOTED


def test_every_variable_is_documented():
    files = [*(REPOSITORY / "cartage_core/datapackages").rglob("*.py"), REPOSITORY / "cartage_core/network.py"]
    code = "".join(path.read_text() for path in files)
    variables = set(re.findall(r'"((?:EMAIL|GH|GITHUB)_[A-Z_]+|[A-Z]+_(?:PROXY|CA_BUNDLE))"', code))
    assert {"GH_TOKEN", "NO_PROXY"} < variables <= QUOTED
