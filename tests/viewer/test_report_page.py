"""`report.html` in Chromium, opened as a file."""

import io
import json
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from gigactf.classes import LabelClass
from gigactf.results import report
from gigactf.results.overlay import overlay_jpeg

STORED = json.loads((Path(__file__).parents[1] / "stored" / "v1" / "result" / "summary.json").read_text())
TUMOUR = [0.3, 0.05, 0.9, 0.1, 0.6]  # its share in each image, from the most doubtful


@pytest.fixture
def open_report(browser, tmp_path):
    """Of five white images whose labels are red, with an unfamiliar upper half."""
    page, faults = browser.new_page(viewport={"width": 1300, "height": 900}), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: request.url.startswith(("file:", "data:")) or faults.append(request.url))
    ones = np.ones((8, 8), np.uint8)
    confidence = ones * (np.arange(8) >= 4)[:, None]
    white, red = np.full((8, 8, 3), 255, np.uint8), LabelClass(1, "red", (255, 0, 0))
    picture = overlay_jpeg(white, ones, (8, 8), [red], confidence)
    for n, share in enumerate(TUMOUR):
        (folder := tmp_path / f"<i>{8 + n}").mkdir()
        areas = [*STORED["areas"][:2], STORED["areas"][2] | {"share": share, "area_m2": share * 2e-5}]
        changes = {"mean_confidence": 50 + n, "unfamiliar_share": 0.5, "areas": areas, "width": 64, "height": 64}
        changes |= {"format_version": 2, "settings": {"region": [0, 0, 8, 8] if n == 3 else None}}
        (folder / "summary.json").write_text(json.dumps(STORED | changes))
        (folder / "overlay.jpg").write_bytes(picture)

    def open_report():
        report.write(str(tmp_path), {})
        page.goto((tmp_path / "report.html").as_uri())
        return page

    yield open_report
    page.close()
    assert not faults


def order(page):
    return [int(re.match(r"<i>(\d+)", name)[1]) for name in page.locator("#cohort a").all_inner_texts()]


def sort(page, heading, direction):
    heading = page.locator("#cohort th[data-column]", has_text=heading).last
    heading.click()
    heading.and_(page.locator(f"[aria-sort={direction}]")).wait_for()
    return order(page)


def test_a_sortable_table_comes_first_in_plain_words(open_report):
    page = open_report()
    assert page.locator("#cohort").bounding_box()["y"] < page.locator("article").first.bounding_box()["y"]
    assert not re.search(r"T =|leaves|worker|\bm[0-9a-f]{8}", page.inner_text("body"))
    assert (
        page.locator("p")
        .first.inner_text()
        .startswith(
            "5 images labelled; 5 flagged as unfamiliar. The most doubtful come first. Partial results: 1. The areas"
        )
    )
    assert order(page) == [8, 9, 10, 11, 12]
    assert sort(page, "Area", "ascending") == [9, 11, 8, 12, 10]  # 1, 2, 6, 12 and 18 mm²: not as text
    assert sort(page, "Share", "ascending") == sort(page, "Share", "descending")[::-1] == [9, 11, 8, 12, 10]
    assert sort(page, "Image", "ascending") == [8, 9, 10, 11, 12]
    assert page.locator("#cohort tbody tr").nth(2).inner_text().split("\t")[-2:] == ["90.0%", "18 mm²"]


def test_a_click_shows_a_larger_picture_with_unfamiliar_regions_hatched(open_report):
    page = open_report()

    def shown():
        return np.asarray(Image.open(io.BytesIO(page.locator("dialog img").screenshot())).convert("RGB"))[5:-5, 5:-5]

    page.get_by_role("link", name="<i>10").click()
    assert page.inner_text("dialog h2") == "<i>10" and "Hatched" in page.inner_text("dialog")
    picture = shown()
    assert picture.shape[1] > page.locator("article img").first.bounding_box()["width"]  # which holds two
    assert (picture[:300, :, 0] < 128).mean() > 0.2 and (picture[-300:, :, 0] > 200).all()
    page.get_by_label("Show the labels").uncheck()
    assert shown().min() > 240
    page.keyboard.press("Escape")
    page.locator("article img").first.click()
    assert page.inner_text("dialog h2") == "<i>8"


def test_sorting_spans_the_pages_and_opening_does_not(open_report, monkeypatch):
    monkeypatch.setattr(report, "CARDS", 2)
    page = open_report()
    assert order(page) == [8, 9] and page.evaluate("window.cohortRows") is None
    sort(page, "Share", "ascending")
    assert sort(page, "Share", "descending") == [10, 12] and "first 2 of 5" in page.inner_text("#shown")
    page.get_by_role("link", name="<i>12").click()
    assert page.inner_text("dialog[open] h2") == "<i>12" and page.url.endswith("3.html#image-4")
    page.keyboard.press("Escape")
    assert sort(page, "Share", "ascending") == [9, 11]
    page.get_by_role("link", name="<i>9").click()
    page.wait_for_url("**/report.html#image-1")
