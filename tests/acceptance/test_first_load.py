"""A newcomer's way from an untidy workbook to a reconciled load, as the guide and the README have it."""

import xlsxwriter
import yaml

from tests.support.guides import run_guide
from tests.support.needs import free_port
from tests.support.projects import Workspace


def test_the_guide_runs_and_its_pipeline_is_the_draft_with_the_edits_that_it_names(tmp_path):
    run_guide("docs/guides/first-load.md", tmp_path, {"8765": free_port()})

    workspace = Workspace(tmp_path / "again")
    workspace.write("data/stamm.xlsx", (tmp_path / "demo/data/stamm.xlsx").read_bytes())
    workspace.cartage("new", "stamm", "--from", "data/stamm.xlsx", "--to", "sap", "--bapi", "BAPI_MATERIAL_SAVEDATA")
    text = workspace.read("pipelines/stamm.yaml")
    text = text.replace("# Gewicht:", "Gewicht:")
    for constant, value in {"HEADDATA.IND_SECTOR:": "M", "MATERIALDESCRIPTION[].LANGU_ISO:": "DE"}.items():
        text = text.replace(f"# {constant}", f"{constant} {value}")
    text = text.replace("connection: sap", "connection: sap_erp").replace(": files", ": local_files")
    assert yaml.safe_load(text) == yaml.safe_load((tmp_path / "demo/pipelines/stamm.yaml").read_text())


def test_the_readme_leads_from_a_workbook_to_a_reconciled_load(tmp_path):
    rows = [
        ["Parts export"],
        [],
        ["Material", "Description ", "Material type", "Base unit", "Net weight", "Note"],
        ["000100", " Pump", "FERT", "EA", 1.5, "old"],
        [101, "Seal", "ROH", "KG ", 0.25],
        [],
        ["A-7", "Oil", "ROH", "L"],
    ]
    with xlsxwriter.Workbook(tmp_path / "parts.xlsx") as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
    edits = {
        "nano pipelines/": r"sed -i -E 's/# (.*IND_SECTOR:)/\1 M/; s/# (.*LANGU_ISO:)/\1 EN/' pipelines/",
        "nano connections": """sed -i 's|mock,|mock, url: "http://127.0.0.1:8765",|' connections""",
    }

    run_guide("README.md", tmp_path, edits | {"8765": free_port()})
