"""Shapes for maps in a zip, KML or a CSV of points, and a Shapefile's encoding."""

from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pytest
import shapely
from shapely import Point, box

from gigactf.annotations import open_dataset, text, zipped
from tests.annotations.helpers import (
    areas,
    blank,
    feature,
    geojson,
    geotiff,
    gis_file,
    names,
    noted,
    on_map,
    positions,
    refused,
)
from tests.annotations.test_gis import BOXES, CLASSES, EXPECTED, MAPPED, in_crs


@pytest.fixture
def image(tmp_path):
    return geotiff(tmp_path / "image.tif")


def pack(path, *files, folder="", **texts):
    with ZipFile(path, "w", ZIP_DEFLATED) as archive:
        for file in files:
            archive.writestr(folder + file.name, file.read_bytes())
        for name, content in texts.items():
            archive.writestr(name, content)
    return path


def kml_geometry(shape):
    def coordinates(part):
        points = shapely.get_coordinates(in_crs(on_map(part), "EPSG:4326"))
        return "<coordinates>\n" + "\n".join(f"{x}, {y},0" for x, y in points) + "</coordinates>"

    if shape.geom_type != "Polygon":
        return f"<{shape.geom_type}>{coordinates(shape)}</{shape.geom_type}>"
    rings = [("outer", shape.exterior), *(("inner", ring) for ring in shape.interiors)]
    parts = (f"<{k}BoundaryIs><LinearRing>{coordinates(ring)}</LinearRing></{k}BoundaryIs>" for k, ring in rings)
    return f"<Polygon>{''.join(parts)}</Polygon>"


def kml(path, wrapper, extra=""):
    ring, dot = kml_geometry(box(10, 10, 30, 30) - box(15, 15, 25, 25)), kml_geometry(Point(90.5, 90.5))
    both = f"<MultiGeometry>{kml_geometry(box(50, 50, 60, 60))}{dot}</MultiGeometry>"
    marks = wrapper.format("a", ring) + wrapper.format("b", both)
    path.write_text(f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{marks}{extra}</Document></kml>')
    return path


NAMED = "<Placemark><name>{}</name>{}</Placemark>"


@pytest.mark.parametrize("name", ["a.shp", "a.gpkg", "a.geojson"])
@pytest.mark.parametrize("folder", ["", "some/where/", "../"])
def test_a_zip(tmp_path, image, name, folder):
    gis_file(tmp_path / name, MAPPED, CLASSES)
    clutter = {"__MACOSX/._a.shp": "", "a.shp.xml": "<metadata/>", "readme.txt": ""}
    path = pack(tmp_path / "z.zip", *tmp_path.glob("a.*"), folder=folder, **clutter)
    np.testing.assert_array_equal(positions(open_dataset(image, path)), EXPECTED)


def test_a_zip_with_a_shapefile_for_each_class(tmp_path, image):
    for name, shape in zip(("x-forest", "x-water"), MAPPED, strict=True):
        gis_file(tmp_path / f"{name}.shp", [shape], {"id": [1]})
    dataset = open_dataset(image, pack(tmp_path / "z.zip", *tmp_path.glob("x-*"), **{"more.kml": ""}))
    assert areas(dataset) == {"x-forest": 200, "x-water": 400} and noted(dataset, "not more.kml")


def test_bad_zips(tmp_path, image, monkeypatch):
    path, shapes = tmp_path / "z.zip", geojson(tmp_path / "a.geojson", *map(feature, BOXES, "ab"))
    refused(r"z\.zip: holds no file of shapes", image, pack(path, image))
    refused(r"z\.zip: holds several", image, pack(path, shapes, **{"b.kml": ""}))
    refused(r"z\.zip: its \.shx file is missing", image, pack(path, gis_file(tmp_path / "a.shp", MAPPED, CLASSES)))
    path.write_bytes(path.read_bytes()[:-30])
    refused(r"z\.zip: cannot read it", image, path)
    monkeypatch.setattr(zipped, "MAX_BYTES", 100)
    refused(r"z\.zip: is past the limit", image, pack(path, shapes))


@pytest.mark.parametrize(
    "wrapper",
    [
        NAMED,
        "<Folder><name>{}</name><Placemark><name>Untitled Polygon</name>{}</Placemark></Folder>",
        '<Placemark><ExtendedData><Data name="cover"><value>{}</value></Data></ExtendedData>{}</Placemark>',
        '<Placemark><ExtendedData><SchemaData><SimpleData name="c">{}</SimpleData></SchemaData></ExtendedData>{}'
        "</Placemark>",
    ],
)
def test_kml(tmp_path, image, wrapper):
    path = kml(tmp_path / "doc.kml", wrapper)
    for labels in (path, pack(tmp_path / "a.kmz", path)):
        assert areas(open_dataset(image, labels)) == {"a": 300, "b": 101}


def test_what_kml_leaves_out_is_noted(tmp_path, image):
    extra = "<NetworkLink><Link><href>other.kml</href></Link></NetworkLink>" + NAMED.format("c", "<Model/>")
    dataset = open_dataset(image, kml(tmp_path / "a.kml", NAMED, extra))
    assert noted(dataset, "links .* not followed") and noted(dataset, "1 of 3 shapes have no geometry")


@pytest.mark.parametrize(
    "table",
    [
        "x,y,cover\n500105,4999795,a\n500305,4999595,b\n",
        "\ufeffPlots\r\n\r\nid;Cover;Northing;Easting\r\n1;a;4999795,0;500105,2\r\n2;b;4999595;500305\r\n3;b;;\r\n",
        "lat,lon,cover\n45.151632,15.001336,a\n45.149832,15.003880,b\n45.15,15.002,NA",
        "x\ty\tclass\n10,5\t20,5\ta\n30\t40\tb",
    ],
)
def test_a_csv_of_points(tmp_path, image, table):
    (tmp_path / "a.csv").write_bytes(table.encode())
    dataset = open_dataset(image, tmp_path / "a.csv")
    assert names(dataset) == {1: "a", 2: "b"}
    assert np.argwhere(positions(dataset)).tolist() == [[20, 10], [40, 30]]


@pytest.mark.parametrize(
    ("table", "pattern"),
    [
        ("1,2,a\n", "has no header"),
        ("x,y,c\n", "holds no shapes"),
        ("x,y,c\n1,2,a\n1,,b", "line 3 has '' for a coordinate"),
        ("x,y,c\n1,5,2,5,a", "line 2 has more cells"),
        ('x,y,c\n"1,234",5,a', "thousands or decimals"),
        ("x,y,c,c\n1,2,a,b", "same title"),
        ("x,y,c\n1,inf,a", "coordinate inf"),
    ],
)
def test_bad_csv(tmp_path, table, pattern):
    (tmp_path / "a.csv").write_text(table)
    refused(rf"a\.csv: .*{pattern}", blank(), tmp_path / "a.csv")


def test_too_many_cells(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "MAX_ITEMS", 5)
    (tmp_path / "a.csv").write_text("x,y,c\n1,2,a\n3,4,b")
    refused("limit of 5 cells", blank(), tmp_path / "a.csv")


def test_a_shapefile_with_no_cpg(tmp_path, image):
    path, cpg = tmp_path / "a.shp", tmp_path / "a.cpg"
    gis_file(path, MAPPED, {"cover": ["forêt", "prés"]}, encoding="UTF-8")
    cpg.unlink()
    assert names(open_dataset(image, path)) == {1: "forêt", 2: "prés"}
    gis_file(path, MAPPED, {"cover": ["forêt", "prés"]}, encoding="cp1252")
    cpg.unlink()
    refused(r"a\.shp: .*no \.cpg", image, path)
    cpg.write_text("1252")
    assert names(open_dataset(image, path)) == {1: "forêt", 2: "prés"}
