"""Finding one's way about an image and a cohort, in Chromium. The results are made up, so no model is trained."""

import re
from urllib.parse import urlsplit

import numpy as np
import pytest
import rasterio
import shapely
import tifffile
from scipy import ndimage

import gigactf
from tests.export.results import NORTH_UP, features
from tests.scenes import layout, write_slide
from tests.sources.writers import write_raster
from tests.viewer.browser import MAP, MIDDLE, PANEL, coloured, screen, settle
from tests.viewer.samples import drawn_result

LABELS = layout((250, 300), region=40)
ONES = np.ones((16, 16), np.uint8)
PINK = (230, 160, 200)


@pytest.fixture(scope="module")
def pink(tmp_path_factory):
    """LABELS over an image of one colour."""
    folder = tmp_path_factory.mktemp("pink")
    slide = write_slide(folder / "pink.tif", np.full((1000, 1200, 3), PINK, np.uint8))
    return drawn_result(folder / "out" / "pink", LABELS, slide)


def view_of(page):
    """The zoom, and the x and y of the middle."""
    return [float(number) for number in page.url.split("/")[-3:]]


def test_an_open_tab_takes_nothing_from_a_later_run_on_its_port(visit, serve, tmp_path):
    result = drawn_result(tmp_path / "a", np.ones_like(LABELS))
    page = visit(tmp_path, refusals=[403])
    page.fill("#opacity", "100")
    page.viewer.close()
    drawn_result(tmp_path / "b", np.full_like(LABELS, 2), mean_confidence=10)  # now the first in the list
    serve(tmp_path, port=urlsplit(page.url).port)
    page.keyboard.press("+")
    page.get_by_text("each run has its own").wait_for()
    assert not coloured(screen(page), result.classes[1].colour).any()
    assert visit(tmp_path, place="#" + urlsplit(page.url).fragment).inner_text("#name") == "a"


def test_confidence_leads_to_the_places_that_export_ranks(visit, tmp_path):
    confidence = np.random.default_rng(0).integers(60, 100, LABELS.shape, np.uint8)
    confidence[160:176, 208:224] = 7
    result = drawn_result(tmp_path / "a", LABELS, confidence=confidence)
    gigactf.export_result(result, tmp_path / "next.geojson", uncertain=20)
    ranked = shapely.get_coordinates(shapely.centroid(features(tmp_path / "next.geojson")[1]))
    page = visit(result)
    page.check("[value=confidence]")
    assert page.locator("#places button").first.inner_text().split() == ["1", "7%"]
    assert page.locator("#map .rank").count() == 20
    bar, tick = (page.locator(part).bounding_box() for part in ("#ramp-bar", "#ticks li:has-text('75%')"))
    assert tick["x"] == pytest.approx(bar["x"] + 0.75 * bar["width"], abs=1)
    for key, rank in (("d", 0), ("d", 1), ("D", 0), ("D", 19)):
        page.keyboard.press(key)
        page.wait_for_selector(f"#places button:nth-child({rank + 1})[aria-current=true]")
        assert view_of(page) == pytest.approx([1, *ranked[rank]], abs=1)
    page.locator("#places button").nth(5).click()
    assert view_of(page)[1:] == pytest.approx(ranked[5], abs=1)


def test_the_cursor_gives_a_maps_coordinates(visit, tmp_path):
    page = visit(drawn_result(tmp_path / "a", LABELS, geo=NORTH_UP), place="#a/0/100/100")
    page.mouse.move(PANEL + MAP[1] // 2 - 100, MAP[0] // 2 - 100)
    page.wait_for_selector("#coordinates:not(.pending) div")
    degrees, metres, crs = page.inner_text("#coordinates").split("\n")
    # The corner lies on the zone's central meridian, 93° W, at 36.14472° N.
    north, west = map(float, re.fullmatch(r"([\d.]+)° N\s([\d.]+)° W", degrees).groups())
    assert (north, west) == pytest.approx((36.14472 - 5 / 111_000, 93 - 5 / 90_000), abs=1e-5)
    assert metres.split() == ["X", "500005", "Y", "3999995"] and crs == "WGS 84 / UTM zone 15N (EPSG:32615)"


def test_bands_are_named_and_chosen(visit, tmp_path):
    names = ["coastal", "b2", "b3", "b4", "<i>edge", "nir", "swir 1", "swir 2"]
    path = write_raster(
        tmp_path / "a.tif", np.full((64, 64, 8), np.arange(1, 9) * 30, np.uint8), photometric="minisblack"
    )
    with rasterio.open(path, "r+") as dataset:
        dataset.descriptions = names
    page = visit(drawn_result(tmp_path / "out" / "a", ONES, path))
    page.fill("#opacity", "0")
    assert page.locator("#bands select").first.locator("option").all_inner_texts() == names
    assert screen(page)[240, 320].tolist() == [30, 60, 90]
    page.locator("#bands select").first.select_option("nir")
    page.locator("#bands select").last.select_option("swir 2")
    assert screen(page)[240, 320].tolist() == [180, 60, 240]


def test_a_cohort_is_gone_through_by_keys_and_keeps_its_settings(visit, tmp_path):
    for n in range(80):
        names = {1: "glass", 2: "stroma"} | ({3: "tumour"} if n % 2 else {})
        for folder in ("out", "second")[: 1 + (n in (50, 51))]:
            image = tmp_path / f"{n}.tif"
            tifffile.imwrite(image, np.zeros((64, 64, 3), np.uint8))
            drawn_result(tmp_path / folder / f"case {n:02}", ONES, image, names=names, mean_confidence=n)

    def press(key, name):
        page.keyboard.press(key)
        page.wait_for_selector(f"#name:text-is('{name}')")
        settle(page)

    def chosen():
        boxes = (page.get_by_label(label, exact=label != "glass") for label in ("glass", "out", "second"))
        return [box.evaluate_all("boxes => boxes.map(box => box.checked)") for box in boxes], page.input_value(
            "#opacity"
        )

    page = visit(tmp_path / "out", tmp_path / "second", place="#case%2050")
    page.fill("#opacity", "80")
    page.get_by_label("second", exact=True).check()
    page.get_by_label("out", exact=True).uncheck()
    page.get_by_label("glass").first.uncheck()
    row = page.get_by_role("button", name="case 50")
    place = row.bounding_box()
    press("]", "case 51")
    assert chosen() == ([[False, False], [False], [True]], "80") and not screen(page)[240, 320].any()
    press("PageUp", "case 50")
    page.reload()
    settle(page)
    assert chosen() == ([[False, False], [False], [True]], "80") and row.bounding_box() == place
    press("[", "case 49")
    assert row.bounding_box() == place and page.inner_text("#count") == "50 of 80 images"

    page.keyboard.press("/")
    page.keyboard.type("CASE 7")
    press("Enter", "case 07")
    press("]", "case 17")
    assert page.inner_text("#count") == "2 of 17 found"


def test_the_cursor_is_true_after_keys_and_the_wheel(visit, pink):
    page = visit(pink, place="#pink/0/600/500")

    def check(zoom):
        page.wait_for_url(re.compile(f"#pink/{zoom}/"))
        settle(page)
        _, middle_x, middle_y = view_of(page)
        told = page.inner_text("#cursor").replace(",", "").split()
        x, y = int(told[-3]), int(told[-1])
        assert page.is_visible("#cursor") and told[0] == pink.classes[LABELS[y // 4, x // 4] - 1].name
        assert (x, y) == pytest.approx((middle_x + 100 / 2**zoom, middle_y + 40 / 2**zoom), abs=2)
        return x

    page.mouse.move(PANEL + MAP[1] // 2 + 100, MAP[0] // 2 + 40)
    before = check(0)
    page.keyboard.press("ArrowRight")
    assert check(0) == before + 80
    page.mouse.wheel(0, -100)
    check(1)
    page.keyboard.press("-")
    check(0)


def test_outlines_leave_the_tissue_bare_and_ignore_the_edges_of_tiles(visit, pink):
    page = visit(pink, place="#pink/0/600/500")
    page.keyboard.press("o")
    drawn = screen(page)[MIDDLE]
    ids = LABELS.repeat(4, 0).repeat(4, 1)
    cross = (np.indices((5, 5)) == 2).any(0)
    border = ndimage.maximum_filter(ids, footprint=cross) != ndimage.minimum_filter(ids, footprint=cross)
    ids, border = (values[260:740, 280:920][MIDDLE] for values in (ids, border))
    assert (np.abs(drawn - PINK).max(2) <= 3)[~border].all()
    assert all((coloured(drawn, c.colour) == border & (ids == c.id)).all() for c in pink.classes)


def test_long_names_are_whole_and_nothing_overlaps_in_a_narrow_window(visit, tmp_path):
    stems = [f"TCGA-A1-A0SK-01Z-00-DX{n}.A44D70FA-4D96-43F4-9DD7-A61535786297" for n in (1, 2)]
    names = {n: f"Invasive carcinoma of no special type, nuclear grade {n}" for n in (1, 2)}
    for stem in stems:
        drawn_result(tmp_path / stem, LABELS % 2 + 1, names=names, geo=NORTH_UP, unfamiliar_share=0.5)
    page = visit(tmp_path)
    for width in (970, 360):
        page.set_viewport_size({"width": width, "height": 700})
        for attempt in range(40):  # the map learns of its new size some frames later, and Fit needs it
            page.keyboard.press("f")
            settle(page)
            stage = page.locator("#map").bounding_box()
            page.mouse.move(stage["x"] + stage["width"] / 2 + attempt % 2, stage["y"] + stage["height"] / 2)
            page.wait_for_timeout(300)
            if page.locator("#coordinates div").first.is_visible():
                break
        cut = page.locator("body, #panel, .row, .name, #modes label").evaluate_all(
            "all => all.filter(e => e.scrollWidth > e.clientWidth + 1).map(e => e.outerHTML)"
        )
        boxes = [page.locator(part).bounding_box() for part in ("#scale", "#cursor")]
        scale, cursor = (shapely.box(b["x"], b["y"], b["x"] + b["width"], b["y"] + b["height"]) for b in boxes)
        assert not cut and not scale.intersects(cursor) and stage["width"] >= 360


def test_fit_leaves_no_seams(visit, pink):
    page = visit(pink)
    page.fill("#opacity", "0")
    for width, height in ((1003, 563), (1130, 611), (1291, 777)):
        page.set_viewport_size({"width": width, "height": height})
        page.goto(page.viewer.url)
        assert np.abs(screen(page)[110:-90, 150:-150] - PINK).max() <= 3 and view_of(page)[0] % 1
        # A browser that smooths the edges of tiles lets the dark ground through, unless they lie between pixels.
        edges = np.array(
            page.locator("#map canvas").evaluate_all(
                "tiles => tiles.map(t => t.getBoundingClientRect()).map(r => [r.left, r.top, r.right, r.bottom])"
            )
        )
        assert np.abs(edges - edges.round()).max() < 0.01


def test_an_address_off_the_image_ends_on_it(visit, pink):
    page = visit(pink, place="#pink/0/900000/-5000")
    assert view_of(page) == [0, 1200, 0]
    for _ in range(12):  # past the last tile, while some are on their way
        page.keyboard.press("ArrowRight")
    settle(page)
    assert "no image named pinks" in visit(pink, place="#pinks/0/1/1").inner_text("#note")
