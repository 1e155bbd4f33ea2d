"""The files of LabelMe, the Digital Slide Archive and NDP.view."""

import json

import numpy as np
import pytest

from gigactf.annotations import glass, open_dataset
from tests.annotations.helpers import areas, blank, noted, positions, refused, save
from tests.annotations.test_xml import square

DISC = pytest.approx(np.pi * 100, rel=0.02)

LABELME = {
    "shapes": [
        {"label": "polygon", "points": square(0, 20)},
        {"label": "__ignore__", "points": square(5, 10), "shape_type": "polygon"},
        {"label": "box", "points": [[40, 30], [30, 10]], "shape_type": "rectangle"},
        {"label": "disc", "points": [[70, 20], [76, 28]], "shape_type": "circle"},
        {"label": "line", "points": [[10.5, 60.5], [30.5, 60.5], [30.5, 80.5]], "shape_type": "linestrip"},
        {"label": "dot", "points": [[90, 90]], "shape_type": "point"},
        {"label": "dot", "points": [[0, 0], [9, 9]], "shape_type": "mask", "mask": ""},
    ],
    "imageHeight": 100,
    "imageWidth": 100,
}
DSA = {
    "name": "polygon",
    "elements": [
        {"type": "polyline", "closed": True, "points": square(0, 20), "holes": [square(5, 10)]},
        {"type": "rectangle", "center": [35, 20, 0], "width": 20, "height": 10, "rotation": np.pi / 2, "group": "box"},
        {"type": "circle", "center": [70, 20, 0], "radius": 10, "label": {"value": "disc"}, "lineColor": "rgb(1,2,3)"},
        {"type": "polyline", "points": [[10.5, 60.5, 0], [30.5, 60.5, 0], [30.5, 80.5, 0]], "group": "line"},
        {"type": "point", "center": [90, 90, 0], "group": "dot", "label": {"value": "the first"}},
        {"type": "arrow", "points": [[0, 0, 0], [9, 9, 0]]},
    ],
}


def write_json(path, document):
    path.write_text(json.dumps(document))
    return path


def ndpa(path, offset=(0, 0)):
    """The same shapes, on an image of 100 px of 500 nm."""

    def place(x, y):
        return f"<x>{(x - 50) * 500 + offset[0]}</x><y>{(y - 50) * 500 + offset[1]}</y>"

    def freehand(points, closed=1):
        listed = "".join(f"<point>{place(*point)}</point>" for point in points)
        return "freehand", f"<closed>{closed}</closed><pointlist>{listed}</pointlist>"

    annotations = [
        ("polygon", *freehand([(0, 0), (25, 0), (25, 15), (0, 15)])),
        ("box", *freehand([(30, 10), (40, 10), (40, 30), (30, 30)])),
        ("disc", "circle", place(70, 20) + "<radius>5000</radius>"),
        ("line", *freehand([(10.5, 60.5), (30.5, 60.5), (30.5, 80.5)], closed=0)),
        ("dot", "pin", place(90.5, 90.5)),
        ("2 mm", "linearmeasure", "<x1>0</x1><y1>0</y1><x2>9</x2><y2>9</y2>"),
    ]
    view = '<ndpviewstate><title>{}</title><x>7</x><y>7</y><annotation type="{}">{}</annotation></ndpviewstate>'
    path.write_text(f"<annotations>{''.join(view.format(*annotation) for annotation in annotations)}</annotations>")
    return path


def check(dataset):
    assert areas(dataset) == {"box": 200, "disc": DISC, "dot": 1, "line": 41, "polygon": 375}
    assert positions(dataset)[11, 31] == 1 and positions(dataset)[90, 90] == 3
    assert noted(dataset, r"1 of \d shapes are (bitmaps|rulers)")


@pytest.mark.parametrize("document", [LABELME, DSA, [{"_id": "1", "annotation": DSA}]])
def test_json(tmp_path, document):
    check(open_dataset(blank(), write_json(tmp_path / "a.json", document)))


def test_labelme_on_another_size(tmp_path):
    path = write_json(tmp_path / "a.json", LABELME)
    dataset = open_dataset(blank(200, 200), path)
    assert areas(dataset)["box"] == 800 and noted(dataset, "drawn at another size")
    refused("drawn on 100 x 100 px .* another aspect ratio", blank(100, 200), path)


def test_ndpa_is_in_nanometres_from_the_centre(tmp_path):
    path = ndpa(tmp_path / "a.ndpa")
    dataset = open_dataset(blank(), path, pixel_size=5e-7)
    check(dataset)
    assert noted(dataset, "taken to lie at the centre")
    refused("pixel size of array is not known", blank(), path)


def test_ndpa_beside_a_slide_that_lies_off_centre(tmp_path, monkeypatch):
    stated = {"hamamatsu.XOffsetFromSlideCentre": "12538720", "hamamatsu.YOffsetFromSlideCentre": "-96063"}
    monkeypatch.setattr(glass, "_properties", lambda _: stated | {"openslide.mpp-x": "0.5", "openslide.mpp-y": "0.5"})
    save(tmp_path / "a.tif", blank())
    ndpa(tmp_path / "a.tif.ndpa", (12_538_720, -96_063))
    check(open_dataset(tmp_path, tmp_path))
