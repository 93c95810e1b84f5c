from cartage_core.destinations.file.options import FileSettings, OutputOptions
from cartage_core.tables import limits
from cartage_core.tables.layout import ReadOptions
from tests.support.guides import run_guide
from tests.support.needs import REPOSITORY


def test_the_example_runs(tmp_path):
    run_guide("docs/reference/files.md", tmp_path)


def test_every_option_and_limit_is_documented():
    page = (REPOSITORY / "docs/reference/files.md").read_text(encoding="utf-8")
    keys = [f"`{key}`" for model in (ReadOptions, FileSettings, OutputOptions) for key in model.model_fields]
    counts = (
        limits.MAX_CELL,
        limits.MAX_COLUMNS,
        limits.MAX_SHEET_ROWS,
        limits.MAX_SHEET_CELL,
        limits.MAX_SHEET_AREA,
        limits.MAX_REPEATED,
    )
    sizes = [f"{limits.MAX_WORKBOOK >> 30} GiB", f"{limits.SMALL_WORKBOOK >> 20} MiB"]
    assert [fact for fact in (*keys, *(f"{count:,}" for count in counts), *sizes) if fact not in page] == []
