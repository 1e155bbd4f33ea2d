import numpy as np
import pytest

from gigactf.annotations import open_dataset
from tests.annotations.helpers import areas, blank, refused


def square(low, high):
    return [(low, low), (high, low), (high, high), (low, high)]


def asap(path, groups, *annotations):
    text = "<ASAP_Annotations><Annotations>"
    for kind, group, points in annotations:
        vertices = [f'<Coordinate Order="{n}" X="{x}" Y="{y}"/>' for n, (x, y) in enumerate(points)]
        shuffled = "".join(vertices[1::2] + vertices[::2])
        text += f'<Annotation Type="{kind}" PartOfGroup="{group}"><Coordinates>{shuffled}</Coordinates></Annotation>'
    text += "</Annotations><AnnotationGroups>"
    text += "".join(f'<Group Name="{name}" Color="#0{n}00FF"/>' for n, name in enumerate(groups))
    path.write_text(text + "</AnnotationGroups></ASAP_Annotations>")
    return path


def layers(path, *named_regions, vertex="Vertex"):
    text = "<Annotations>"
    for number, (name, regions) in enumerate(named_regions, 1):
        text += f'<Annotation Id="{number}" Name="{name}" LineColor="{number}"><Regions>'
        for attributes, points in regions:
            vertices = "".join(f'<{vertex} X="{x}" Y="{y}"/>' for x, y in points)
            text += f"<Region {attributes}><Vertices>{vertices}</Vertices></Region>"
        text += "</Regions></Annotation>"
    path.write_text(text + "</Annotations>")
    return path


def test_asap_shapes(tmp_path):
    path = asap(
        tmp_path / "a.xml",
        "abcde",
        ("Polygon", "a", square(0, 10)),
        ("Spline", "b", square("10,2", "29,9")),
        ("Rectangle", "c", square(30, 35)),
        ("Dot", "d", [(50, 50)]),
        ("PointSet", "e", square(60, 70)),
        ("Measurement", "a", [(0, 90), (90, 90)]),
        ("Polygon", "None", square(80, 90)),
    )
    dataset = open_dataset(blank(), path)
    assert areas(dataset) == {"a": 100, "b": 400, "c": 25, "d": 1, "e": 4}
    assert dataset.classes[2].colour == (2, 0, 255)


def test_later_asap_groups_paint_over_earlier_ones(tmp_path):
    shapes = ("Polygon", "a", square(0, 30)), ("Polygon", "b", square(20, 40))
    assert areas(open_dataset(blank(), asap(tmp_path / "a.xml", "ab", *shapes))) == {"a": 800, "b": 400}
    assert areas(open_dataset(blank(), asap(tmp_path / "a.xml", "ba", *shapes))) == {"a": 900, "b": 300}


def test_imagescope_holes_islands_and_ellipses(tmp_path):
    ring = [('Type="0"', square(0, 50)), ('Type="0" NegativeROA="1"', square(10, 40)), ('Type="1"', square(20, 30))]
    texts = [('Type="2" Text="oval"', [(50, 60), (90, 80)]), ('Type="4" Text="12 um"', [(0, 99), (99, 99)])]
    dataset = open_dataset(blank(), layers(tmp_path / "a.xml", ("ring", ring), ("", texts)))
    assert areas(dataset) == {"oval": pytest.approx(np.pi * 200, rel=0.02), "ring": 1700}
    assert dataset.classes[1].colour == (1, 0, 0)


def test_halo(tmp_path):
    tumour, stroma = [('Type="Rectangle"', [(1, 40), (11, 10)])], [('Type="Polygon"', square(50, 60))]
    path = layers(tmp_path / "a.annotations", ("Tumor", tumour), ("Layer 2", stroma), vertex="V")
    assert areas(open_dataset(blank(), path)) == {"Layer 2": 100, "Tumor": 300}


def test_unnamed_layers_can_go_by_id(tmp_path):
    path = layers(tmp_path / "a.xml", ("", [("", square(0, 10))]), ("", [("", square(20, 40))]))
    refused("give each layer a Name.*--class-field one of: Id", blank(), path)
    assert areas(open_dataset(blank(), path, class_field="Id", classes={"1": "a", "2": "b"})) == {"a": 100, "b": 400}


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        ("", "not valid XML"),
        ("<Annotations><Annotation>", "not valid XML"),
        ("<svg/>", "starts with <svg>"),
        ('<V X="1" Y="1"/>', "not from ASAP"),
        ("<Annotations/>", "holds no shapes"),
        ('<Annotations><V X="one" Y="2"/></Annotations>', "X='one'"),
    ],
)
def test_bad_files(tmp_path, text, pattern):
    (tmp_path / "a.xml").write_text(text)
    refused(rf"a\.xml: .*{pattern}", blank(), tmp_path / "a.xml")
