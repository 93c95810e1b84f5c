from tests.support.guides import run_guide


def test_the_page_runs(gateway, tmp_path):
    run_guide("docs/reference/odata.md", tmp_path, {"http://127.0.0.1:8000": gateway.url})
    assert gateway.references() == ["4500017", "4500018"]
