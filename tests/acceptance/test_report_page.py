"""The sign-off page in a browser. SCREENSHOTS=<folder> saves what it looks like."""

import os
import re
from pathlib import Path

import pytest

from tests.support.browser import open_page
from tests.support.posting import BAD, csv

pytestmark = pytest.mark.slow
A4_POINTS = (595, 842)
A4_PRINTED_PIXELS = 673  # 210 mm less the margins


@pytest.mark.parametrize("what", ["orders", "--all"])
def test_the_page_fits_a_phone_and_prints_on_a4(chain, monkeypatch, what):
    monkeypatch.setenv("CARTAGE_COMMIT", "0123456789" * 4)
    chain.partners(good=18, bad=2)
    chain.run("--all")
    chain.cartage("rejects", "dismiss", "partners", "--all")
    chain.posting("orders", csv(*range(1, 9), (9, BAD), (10, BAD * 3)), depends_on="partners")
    chain.mock.faults.lose_commit_reply = 1
    chain.run("orders")
    chain.mock.faults.lose_commit_reply = 0
    chain.run("--all")
    path = chain.workspace.root / "report.html"
    assert chain.cartage("report", what, "-o", path).code == 0

    with open_page(360, 740) as page:
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert page.locator(".bar").first.bounding_box()["y"] < 740
        pictures = {"phone.png": page.screenshot(full_page=True), "a4.pdf": page.pdf(prefer_css_page_size=True)}
        page.emulate_media(media="print")
        page.set_viewport_size({"width": A4_PRINTED_PIXELS, "height": 1000})
        assert page.evaluate("document.documentElement.scrollWidth") == A4_PRINTED_PIXELS
        pictures["print.png"] = page.screenshot(full_page=True)
    sizes = re.findall(rb"/MediaBox \[0 0 ([\d.]+) ([\d.]+)\]", pictures["a4.pdf"])
    assert {(round(float(width)), round(float(height))) for width, height in sizes} == {A4_POINTS}
    if folder := os.environ.get("SCREENSHOTS"):
        for name, picture in pictures.items():
            Path(folder, f"{what.strip('-')}-{name}").write_bytes(picture)
