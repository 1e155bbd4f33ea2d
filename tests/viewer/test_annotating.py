"""Drawing with the mouse in Chromium, and who may write to a project."""

import http.client
import json
from contextlib import ExitStack, closing
from urllib.parse import urlsplit

import numpy as np
import pytest
import rasterio
import shapely

import gigactf
from gigactf.api.annotating import annotate
from gigactf.classes import PALETTE
from tests.scenes import write_slide
from tests.session.halves import halves
from tests.sources.slide_writers import write_scn
from tests.sources.writers import write_raster
from tests.viewer.browser import MAP, PANEL, coloured, drag, screen, settle_edits

LEFT, RIGHT = np.s_[150:380, 60:280], np.s_[150:380, 360:600]


@pytest.fixture
def serve(tmp_path):
    """In place of the viewer, for `visit`."""
    with ExitStack() as stack:
        yield lambda *images, **options: stack.enter_context(
            annotate(list(images), tmp_path / "project", browser=False, workers=1, **options)
        )


@pytest.fixture
def slide(tmp_path):
    return write_slide(tmp_path / "a.tif", halves(*MAP))


def place(left=0, top=0):
    """At which a pixel of the map is that of the image, counted from this corner."""
    return f"#a/0/{left + MAP[1] // 2}/{top + MAP[0] // 2}"


def stroke(page, *points):
    drag(page, [(PANEL + x, y) for x, y in points])
    settle_edits(page)


def press(page, key):
    page.keyboard.press(key)
    settle_edits(page)


def saved(tmp_path):
    features = json.loads((tmp_path / "project" / "annotations" / "a.geojson").read_text())["features"]
    return [
        (
            f["properties"].get("class") or f["properties"]["classification"]["name"],
            shapely.geometry.shape(f["geometry"]),
        )
        for f in features
    ]


def share(page, part, position):
    page.mouse.move(0, 0)  # the cursor's box would hide some
    return coloured(screen(page)[part], PALETTE[position]).mean()


@pytest.mark.parametrize("kind", ["slide with scan bounds", "map"])
def test_strokes_are_saved_where_they_were_drawn_and_the_labels_follow(visit, tmp_path, kind, monkeypatch):
    monkeypatch.setattr("gigactf.session.observer.FEW_LABELS", 0)
    if kind == "map":
        image, corner = write_raster(tmp_path / "a.tif", halves(*MAP)), (0, 0)
        with rasterio.open(image) as dataset:
            to_file = dataset.transform.to_shapely()
    else:
        image, corner, to_file = write_scn(tmp_path / "a.scn", halves(*MAP), 64, 128), (128, 64), (1, 0, 0, 1, 0, 0)
    page = visit(image, place=place(*corner), refusals=[410])
    page.fill("#opacity", "100")
    assert "drag to paint" in page.inner_text("#guide")
    stroke(page, (100, 100), (200, 100))
    assert "press 2" in page.inner_text("#guide")
    for key in "2p":
        page.keyboard.press(key)
    for x, y in ((400, 80), (520, 80), (520, 130), (400, 80)):
        page.mouse.click(PANEL + x, y)
    settle_edits(page)

    drawn = shapely.LineString([(100, 100), (200, 100)]).buffer(12), shapely.Polygon([(400, 80), (520, 80), (520, 130)])
    assert [name for name, _ in saved(tmp_path)] == ["Class 1", "Class 2"]
    for (_, shape), expected in zip(saved(tmp_path), drawn, strict=True):
        assert shape.hausdorff_distance(shapely.affinity.affine_transform(expected, to_file)) < 0.5 * abs(to_file[0])
    assert share(page, LEFT, 0) > 0.97 < share(page, RIGHT, 1)
    assert page.is_hidden("#guide") and page.is_hidden("#rough")

    page.keyboard.down("h")
    assert share(page, LEFT, 0) == 0
    page.keyboard.up("h")
    page.keyboard.press("e")
    stroke(page, (80, 100), (150, 100))
    assert saved(tmp_path)[-1][1].area < 0.5 * drawn[0].area * to_file[0] ** 2
    for _ in range(2):
        press(page, "Control+z")
    assert len(saved(tmp_path)) == 1 and share(page, RIGHT, 1) == 0
    press(page, "Control+Shift+z")
    assert share(page, RIGHT, 1) > 0.97
    page.click("#fit")
    page.keyboard.press("-")
    page.wait_for_selector("#rough")


def test_a_stroke_outlives_the_server_and_a_damaged_file(visit, slide, tmp_path):
    page = visit(slide, place=place(), refusals=[403, 503], failures=["ERR_"])
    page.on("dialog", lambda dialog: dialog.accept())
    stroke(page, (100, 100))
    port = urlsplit(page.url).port
    page.viewer.close()
    drag(page, [(PANEL + 100, 200)])
    page.get_by_text(f"--port {port}").wait_for()
    settle_edits(visit(slide, place=place(), port=port))
    assert len(saved(tmp_path)) == 2

    file = tmp_path / "project" / "annotations" / "a.geojson"
    whole = file.read_bytes()
    file.write_bytes(whole[:50])
    drag(page, [(PANEL + 100, 300)])
    page.get_by_text("kept in this browser").wait_for()
    assert "not valid JSON" in page.inner_text("#guide")
    file.write_bytes(whole)
    settle_edits(page)
    assert [round(shape.centroid.y) for _, shape in saved(tmp_path)] == [100, 200, 300]


def test_a_second_tab_follows_and_names_stay_text(visit, browser, slide, tmp_path):
    page, name = visit(slide, place=place()), "<img src=x>be 12"
    with closing(browser.new_page(viewport=page.viewport_size)) as other:
        other.goto(page.url)
        stroke(page, (100, 100))
        page.get_by_text("Rename").first.click()
        page.keyboard.type(name + "\n")
        other.get_by_role("button", name=name).wait_for()
        stroke(other, (100, 200))
        assert not np.array_equal(screen(other)[100, 100], halves(*MAP)[100, 100])
    assert [own for own, _ in saved(tmp_path)] == [name, name]


def test_a_full_run_leaves_ordinary_results_and_leads_to_their_doubts(visit, slide, tmp_path, briefly, monkeypatch):
    monkeypatch.setattr("gigactf.training.course.HELD_OUT_LEAVES", 100_000)  # fewer may miss both marks
    page = visit(slide, write_slide(tmp_path / "b.tif", halves(*MAP)[:, ::-1]), place=place(), refusals=[410])
    stroke(page, (100, 100), (200, 100))
    page.keyboard.press("2")
    stroke(page, (400, 100), (500, 100))
    page.click("#label-all")
    page.wait_for_selector("#run.alarm, #run:has-text('Labelled')", timeout=200_000)
    assert "Labelled 2 images" in page.inner_text("#run")
    project = tmp_path / "project"
    model = gigactf.load_model(project / "model.model")
    assert gigactf.open_result(project / "b").summary["model"]["fingerprint"] == model.fingerprint
    assert page.get_by_label("Result").is_checked() and not page.get_by_label("Preview").is_checked()

    places = json.loads(page.request.get(page.viewer.url + "doubtful").body())["places"]
    assert {p["name"] for p in places} == {"a", "b"}
    for key, expected in (("d", places[0]), ("D", places[-1])):
        press(page, key)
        name, _, x, _ = urlsplit(page.url).fragment.split("/")
        assert name == expected["name"] and abs(2 * int(x) - expected["left"] - expected["right"]) <= 2
    written = (project / "model.model").stat().st_mtime_ns
    page.viewer.session.label(["a"])
    assert (project / "model.model").stat().st_mtime_ns == written
    stroke(page, (320, 240))
    assert page.get_by_label("Preview").is_checked() and "marks have changed" in page.inner_text("#run")


def test_only_the_page_itself_writes(serve, slide, tmp_path):
    address = urlsplit(serve(slide).url)
    own, dot = (
        f"http://{address.netloc}",
        {"action": "paint", "image": "a", "class": "A", "points": [[9, 9]], "radius": 5},
    )

    def post(edit, path=address.path, **headers):
        with closing(http.client.HTTPConnection(address.netloc)) as connection:
            connection.request("POST", f"{path}edits", edit if isinstance(edit, str) else json.dumps(edit), headers)
            return connection.getresponse().status

    strangers = {}, {"Origin": "null"}, {"Origin": "http://127.0.0.1:1"}, {"Origin": "http://x.test", "Host": "x.test"}
    assert {post(dot, **headers) for headers in strangers} == {403} == {post(dot, "/0/", Origin=own)}
    assert post(dot, Origin=own, **{"Content-Length": "99999999"}) == 413
    changes = {"image": "../a"}, {"points": []}, {"points": [["x", 1]]}, {"radius": float("nan")}, {"action": "run"}
    assert {post(edit, Origin=own) for edit in ("{", [], *(dot | change for change in changes))} == {400}
    assert not list(tmp_path.rglob("*.geojson"))
    for edit in (dot, dot | {"points": [[50, 50]]}, *[{"action": "undo", "image": "a", "id": "once"}] * 2):
        assert post(edit, Origin=own) == 200
    assert len(saved(tmp_path)) == 1
