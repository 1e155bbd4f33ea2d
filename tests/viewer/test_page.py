import webbrowser
from queue import Queue

import numpy as np
import pytest

import gigactf
from gigactf.grid import Window
from tests.export.slides import slide_result
from tests.scenes import COLOURS, paint, scene, write_slide
from tests.viewer.browser import MAP, MIDDLE, PANEL, coloured, screen, settle
from tests.viewer.samples import NAMES, as_tile_result, with_classes_rotated, write_sparse_slide


@pytest.fixture
def result(coarse_model, tmp_path):
    slide = write_slide(tmp_path / "slide.tif", scene((700, 900), seed=3)[0])
    return coarse_model.label(slide).save(tmp_path / "out" / "slide")


def test_overlay_lines_up_with_the_image_at_the_far_corner(visit, coarse_model, tmp_path):
    shape, start = (66_601, 99_403), (65_536, 98_304)
    truth = np.ones((shape[0] - start[0], shape[1] - start[1]), np.uint8)
    truth[-200:, -250:] = 3
    slide = write_sparse_slide(tmp_path / "large.tif", shape, paint(truth))
    result = coarse_model.label(slide, region=(*start[::-1], *truth.shape[::-1])).save(tmp_path / "out" / "large")
    page, tumour = visit(result, place=f"#large/0/{shape[1]}/{shape[0]}"), result.classes[2]
    for zoom in (0, -2):
        step, centre = 2**-zoom, (shape[0] - 121, shape[1] - 203)
        page.goto(f"{page.url.partition('#')[0]}?{zoom}#large/{zoom}/{centre[1]}/{centre[0]}")
        settle(page)
        # Where each pixel of the screen lies in the slide.
        y, x = (c + (np.arange(n) - n // 2 + 0.5) * step for c, n in zip(centre, MAP, strict=True))
        inside = (y < shape[0])[:, None] & (x < shape[1])
        square = inside & (y > shape[0] - 200)[:, None] & (x > shape[1] - 250)
        near = np.ix_(np.abs(y - centre[0]) < 140, np.abs(x - centre[1]) < 240)

        page.fill("#opacity", "0")
        green = screen(page)[..., 1]
        glass = (green > COLOURS[1, 1] - 20)[near]
        assert (glass != (inside & ~square)[near]).sum() <= (0 if zoom == 0 else 2 * sum(glass.shape))

        page.fill("#opacity", "100")
        drawn = screen(page)
        rows, columns = (
            np.minimum(v / result.label_scale, n - 1).astype(int) for v, n in zip((y, x), result.shape, strict=True)
        )
        window = Window(rows[0], columns[0], rows[-1] + 1, columns[-1] + 1)
        ids, sure = (result.read(window, p)[rows - rows[0]][:, columns - columns[0]] for p in ("labels", "confidence"))
        marked = coloured(drawn, tumour.colour)[near]
        assert (marked != ((ids == tumour.id) & inside)[near])[sure[near] > 0].sum() <= (zoom != 0) * sum(marked.shape)
        assert (marked & square[near]).sum() / (marked | square[near]).sum() > 0.75


def test_toggles_change_what_is_drawn(visit, result):
    page = visit(result, place="#slide/0/450/350")
    page.fill("#opacity", "0")
    bare = screen(page)[MIDDLE]
    page.fill("#opacity", "100")
    full = screen(page)[MIDDLE]
    areas = [coloured(full, c.colour) for c in result.classes]
    assert all(area.any() for area in areas)

    page.get_by_label("tumour").uncheck()
    without = screen(page)[MIDDLE]
    assert (without == bare)[areas[2]].all() and (without == full)[areas[0]].all()
    page.get_by_label("tumour").check()

    page.check("#boxes")
    boxed = screen(page)[MIDDLE]
    changed = (boxed != full).any(2)
    assert 0.01 < changed.mean() < 0.3
    assert coloured(boxed, 0)[changed].any() and (boxed[changed].min(1) > 200).any()
    page.uncheck("#boxes")

    for mode in ("confidence", "depth"):
        page.check(f"[value={mode}]")
        drawn = screen(page)[MIDDLE]
        assert page.is_visible("#ramp") and not any(coloured(drawn, c.colour).any() for c in result.classes)
        assert len(np.unique(drawn.sum(2))) > 1


def test_cursor_scale_and_legend_tell_the_truth(visit, result):
    page = visit(result, place="#slide/0/450/350")
    names = {c.id: c.name for c in result.classes}
    for y, x in ((200, 300), (350, 450), (480, 700)):
        page.mouse.move(PANEL + MAP[1] // 2 + x - 450, MAP[0] // 2 + y - 350)
        label = Window.tile(int((y + 0.5) / result.label_scale), int((x + 0.5) / result.label_scale), 1, 1)
        percent = result.read(label, "confidence").item()
        told = page.inner_text("#cursor").split("\n")
        assert told[:2] == [names[result.read(label).item()], f"{percent}%" if percent else "unlike training"]
        assert told[-1].split() == ["x", str(x), "y", str(y)]
    assert page.inner_text("#scale-text") == "50 µm" and page.locator("#scale-bar").bounding_box()["width"] == 100
    legend = page.inner_text("#layers")
    assert NAMES[2] in legend and page.locator("#layers img").count() == 0
    assert all(
        f"{row['share']:.1%}" in legend and f"{row['area_m2'] * 1e6:.3g} mm²" in legend for row in result.areas()
    )


def test_tile_classes_are_a_layer(visit, result, tmp_path):
    page = visit(result, as_tile_result(result, tmp_path / "tiles" / "slide"))
    page.fill("#opacity", "100")
    page.get_by_label("out", exact=True).uncheck()
    assert not coloured(screen(page)[MIDDLE], result.classes[0].colour).any()
    page.get_by_label("tiles", exact=True).check()
    assert coloured(screen(page)[MIDDLE], result.classes[0].colour).any()
    assert "Tiles of 64 px" in page.inner_text("#layers")


def test_list_leads_to_unfamiliar_missing_and_failed_images(visit, cohort, tmp_path):
    (tmp_path / "plain.tif").unlink()
    page = visit(cohort)
    assert page.locator("#images .name").all_inner_texts() == ["a&amp;broken", "strange", "plain"]
    page.check("[value=confidence]")
    page.fill("#opacity", "100")
    page.locator(".leaflet-marker-pane").evaluate("ranks => ranks.hidden = true")  # they lie over the hatching
    hatched = screen(page)[200:280, 280:360]
    assert page.inner_text("#name") == "strange" and np.ptp(hatched, 2).max() <= 1 and np.ptp(hatched) > 200

    page.get_by_role("button", name="plain").click()
    page.get_by_text("--image").wait_for()
    assert np.ptp(screen(page)[200:280, 280:360], 2).max() > 50  # its labels, alone
    page.get_by_role("button", name="broken").click()
    assert "a&amp;broken.tif" in page.inner_text("#note") and page.is_hidden("#controls")


def test_a_partial_result_says_so(visit, coarse_model, result, tmp_path):
    other = write_slide(tmp_path / "other.tif", scene((300, 400))[0])
    look = coarse_model.label(other, region=(0, 0, 100, 50)).save(tmp_path / "out" / "other")
    assert "Partial result: region 0,0,100,50" in visit(look).inner_text("#layers")
    rows = visit(tmp_path / "out").locator("#images button").all_inner_texts()
    assert sorted((row.split()[0], "partial" in row) for row in rows) == [("other", True), ("slide", False)]


def test_stop_depth_is_told_in_leaves_not_labels(visit, tmp_path):
    page = visit(slide_result(tmp_path / "fine", 300))
    page.check("[value=depth]")
    assert page.locator("#ticks span").all_inner_texts() == ["64 µm", "32 µm", "16 µm", "8 µm", "4 µm"]


def test_labelling_again_shows_on_a_reload_and_in_the_open_tab(visit, coarse_model, result, tmp_path):
    def relabel(model):
        model.label(tmp_path / "slide.tif").save(result.path)

    page = visit(tmp_path / "out", place="#slide/0/450/350", refusals=[410])
    page.fill("#opacity", "100")
    first, second, _ = (c.colour for c in result.classes)
    glass = coloured(screen(page)[MIDDLE], first)
    relabel(with_classes_rotated(coarse_model))
    page.reload()
    assert glass.any() and (coloured(screen(page)[MIDDLE], second) == glass).all()

    relabel(coarse_model)
    page.keyboard.press("-")  # asks for tiles of a version that has gone
    page.wait_for_selector("#layers section > label:nth-of-type(1):has-text('glass')")
    page.wait_for_function("() => !location.hash.startsWith('#slide/0/')")
    settle(page)
    page.goto(page.url.partition("#")[0] + "#slide/0/450/350")
    page.get_by_text("50 µm").wait_for()
    assert (coloured(screen(page)[MIDDLE], first) == glass).all() and page.is_hidden("#note")

    # While a run is under way there is no summary. The page says so, and comes back to its place afterwards.
    (tmp_path / "out" / "slide" / "summary.json").unlink()
    page.reload()
    page.get_by_text("did not finish").wait_for()
    relabel(with_classes_rotated(coarse_model))
    page.evaluate("dispatchEvent(new Event('focus'))")
    assert (coloured(screen(page)[MIDDLE], second) == glass).all() and page.is_hidden("#note")


def test_the_browser_is_led_to_the_page(browser, result, monkeypatch):
    monkeypatch.setattr(webbrowser, "open", (opened := Queue()).put)
    with gigactf.view(result) as viewer, browser.new_page() as page:
        page.goto(opened.get(timeout=60))
        settle(page)
        assert page.url.startswith(viewer.url) and page.inner_text("#name") == "slide"
