import pytest
import typer.main

from cartage_core.cli.commands import sap
from cartage_core.destinations.sap.options import SapOptions
from cartage_core.sap.description import Description, Parameter
from cartage_core.sap.settings import SapSettings
from cartage_core.sap.values import KNOWN
from tests.support.guides import check_output, run_guide
from tests.support.needs import REPOSITORY, free_port


@pytest.mark.parametrize("page", ["reference/sap", "reference/sap-descriptions", "guides/cutover"])
def test_the_page_runs_as_it_is_written(page, tmp_path):
    run_guide(f"docs/{page}.md", tmp_path, {"8765": free_port()})


def test_the_reference_names_every_key_flag_type_and_lock():
    page = "".join(path.read_text(encoding="utf-8") for path in REPOSITORY.glob("docs/reference/sap*.md"))
    keys = [key for model in (SapSettings, SapOptions, Description, Parameter) for key in model.model_fields]
    commands = typer.main.get_command(sap.app).commands.values()
    flags = [flag for command in commands for one in command.params for flag in one.opts if flag.startswith("--")]
    assert [name for name in [*keys, *flags, *KNOWN] if f"`{name}`" not in page] == []
    assert [lock for lock in SapOptions.model_fields["lock_messages"].default if lock not in page] == []


@pytest.mark.parametrize("expected", ["loaded 3", "read 2, ... loaded 3", "loaded 30\nread 2", "rejected"])
def test_output_that_differs_from_the_page_fails(expected):
    check_output("run", "read 2, ... loaded 30", "read 2,  sent 30, loaded 30")
    with pytest.raises(AssertionError, match="did not print"):
        check_output("run", expected, "read 2,  sent 30, loaded 30")
