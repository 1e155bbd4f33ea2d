import numpy as np
import pytest

from gigactf.annotations import open_dataset
from tests.annotations.helpers import areas, blank, names, noted, positions, refused, scanned_slide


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
    assert noted(dataset, "1 of 7 shapes are rulers") and noted(dataset, "1 of 7 shapes have no class")


@pytest.mark.parametrize("groups", ["ab", "ba"])
def test_smaller_asap_shapes_win_in_any_order_of_groups(tmp_path, groups):
    shapes = ("Polygon", "a", square(0, 50)), ("Polygon", "b", square(20, 40))
    assert areas(open_dataset(blank(), asap(tmp_path / "a.xml", groups, *shapes))) == {"a": 2100, "b": 400}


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


OTHER = ("other", [("", square(0, 5))])


def arc(start, stop, radius=40):
    return [(50 + radius * np.cos(a), 50 + radius * np.sin(a)) for a in np.radians(np.linspace(start, stop, 30))]


@pytest.mark.parametrize(
    "strokes",
    [
        [arc(0, 90), arc(90, 180), arc(180, 270), arc(270, 360)],
        [arc(180, 90), arc(272, 358), arc(0, 88), arc(271, 179)],
        [arc(0, 120), arc(240, 350), arc(120, 240)],
    ],
)
def test_strokes_whose_ends_meet_are_one_outline(tmp_path, strokes):
    hole = [('Type="0" NegativeROA="1"', arc(start, start + 120, 10)) for start in (0, 120, 240)]
    path = layers(tmp_path / "a.xml", ("disc", [('Type="0"', points) for points in strokes] + hole), OTHER)
    assert areas(open_dataset(blank(), path))["disc"] == pytest.approx(np.pi * 1500, rel=0.01)


def test_one_stroke_may_name_the_outline(tmp_path):
    regions = [('Type="0"', arc(0, 120)), ('Type="0" Text="disc"', arc(120, 240)), ('Type="0"', arc(240, 360))]
    dataset = open_dataset(blank(), layers(tmp_path / "a.xml", ("", regions), OTHER))
    assert areas(dataset)["disc"] == pytest.approx(np.pi * 1600, rel=0.01)


def test_other_classes_and_whole_polygons_are_not_joined(tmp_path):
    halves = [('Text="low"', arc(0, 180, 20)), ('Text="high"', arc(180, 360, 20))]
    corners = [("", square(0, 10)), ("", [(0, 10), (0, 20), (10, 20), (10, 10)][::-1]), ("", square(90, 100))]
    dataset = open_dataset(blank(), layers(tmp_path / "a.xml", ("", halves), ("squares", corners)))
    half = pytest.approx(np.pi * 200, rel=0.02)
    assert areas(dataset) == {"high": half, "low": half, "squares": 300}
    assert noted(dataset, "closed by a straight line")


def test_a_hole_in_nothing_is_noted(tmp_path):
    path = layers(
        tmp_path / "a.xml", ("a", [("", square(10, 20))]), ("b", [('NegativeROA="1"', square(12, 15))]), OTHER
    )
    assert noted(open_dataset(blank(), path), "1 of 3 shapes are negative")


def test_an_open_halo_line_is_a_stroke(tmp_path):
    line = ("line", [('Type="Polygon" HasEndcaps="1"', square(20.5, 80.5))])
    raster = positions(open_dataset(blank(), layers(tmp_path / "a.annotations", line, OTHER, vertex="V")))
    assert raster[20, 50] == 1 and raster[50, 50] == raster[50, 20] == 0


@pytest.mark.parametrize(("vertex", "corner"), [("V", [64, 128]), ("Vertex", [0, 0])])
def test_only_halo_counts_from_the_scanned_area(tmp_path, vertex, corner):
    slide = scanned_slide(tmp_path / "a.mrxs", (256, 256), np.s_[64:, 128:])
    path = layers(tmp_path / "a.xml", ("a", [("", square(10, 20))]), OTHER, vertex=vertex)
    assert np.argwhere(positions(open_dataset(slide, path)) == 2)[0].tolist() == corner


@pytest.mark.parametrize(
    ("before", "attribute"),
    [
        ("<Vertices>", '<Attribute Name="1" Value="{}"/>'),
        ("<Regions>", '<Attribute Name="Reader" Value="JS"/><Attribute Name="Description" Value="{}"/>'),
    ],
)
def test_imagescope_descriptions_are_classes(tmp_path, before, attribute):
    path = layers(tmp_path / "a.xml", ("", [("", square(0, 10))]), ("Layer 2", [("", square(20, 40))]))
    template = path.read_text().replace(before, f"<Attributes>{attribute}</Attributes>{before}")
    path.write_text(template.format("benign", "invasive"))
    assert areas(open_dataset(blank(), path)) == {"benign": 100, "invasive": 400}


@pytest.mark.parametrize("encoding", ["utf-8", "ISO-8859-1", "windows-1252", "UTF-16"])
def test_xml_in_the_encoding_that_it_declares(tmp_path, encoding):
    path = layers(tmp_path / "a.xml", ("N&#233;crose", [("", square(10, 20))]), OTHER)
    content = path.read_text().replace("&#233;", "é")
    path.write_text(f'<?xml version="1.0" encoding="{encoding}"?>{content}', encoding)
    assert names(open_dataset(blank(), path))[1] == "Nécrose"


def test_unnamed_layers_can_go_by_id(tmp_path):
    path = layers(tmp_path / "a.xml", ("", [("", square(0, 10))]), ("", [("", square(20, 40))]))
    refused("give each layer a Name.*--class-field one of: Id", blank(), path)
    assert areas(open_dataset(blank(), path, class_field="Id", classes={"1": "a", "2": "b"})) == {"a": 100, "b": 400}


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        ("", "not valid XML"),
        ("<Annotations><Annotation>", "not valid XML"),
        ('<?xml version="1.0" encoding="no-such"?><Annotations/>', "declares an encoding"),
        ("<svg/>", "starts with <svg>"),
        ('<V X="1" Y="1"/>', "not from ASAP"),
        ("<Annotations/>", "holds no shapes"),
        ('<Annotations><V X="one" Y="2"/></Annotations>', "X='one'"),
    ],
)
def test_bad_files(tmp_path, text, pattern):
    (tmp_path / "a.xml").write_text(text)
    refused(rf"a\.xml: .*{pattern}", blank(), tmp_path / "a.xml")
