"""Label files that are too large, or that point at other files and URLs."""

import gzip
import json
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from shapely import box

from gigactf.annotations import drawing, open_dataset, text
from tests.annotations.helpers import areas, blank, feature, geojson, geotiff, gis_file, on_map, refused, stripes

SHAPES = [on_map(box(0, 0, 10, 10)), on_map(box(20, 20, 30, 30))]
CLASSES = {"cover": ["a", "b"]}


@pytest.fixture
def url():
    """The address of a local server that must not be called."""
    calls = []

    class Handler(BaseHTTPRequestHandler):
        def handle(self):
            calls.append(self.rfile.readline())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/x"
        server.shutdown()
    assert calls == []


@pytest.fixture
def image(tmp_path):
    return geotiff(tmp_path / "image.tif")


def test_xml_entities(tmp_path, url):
    (tmp_path / "secret").write_text("tumour")
    path = tmp_path / "a.xml"
    for value in (f'SYSTEM "{url}"', f'SYSTEM "{(tmp_path / "secret").as_uri()}"', '"ha"'):
        path.write_text(f"<!DOCTYPE Annotations [<!ENTITY e {value}>]><Annotations>&e;</Annotations>")
        refused("declares XML entities", blank(), path)
    path.write_text(f'<!DOCTYPE Annotations SYSTEM "{url}"><Annotations/>')
    refused("entities|holds no shapes", blank(), path)


def test_geojson_crs_links(tmp_path, image, url):
    for crs in (
        {"type": "link", "properties": {"href": url, "type": "proj4"}},
        {"type": "name", "properties": {"name": url}},
        {"type": "name", "properties": {"name": f"+proj=longlat +nadgrids={url}"}},
        {"type": "name", "properties": {"name": f"+init={tmp_path}/list:1"}},
    ):
        refused("never", image, geojson(tmp_path / "a.geojson", feature(SHAPES[0], "a"), crs=crs))


def test_a_prj_that_names_a_file(tmp_path, image, url):
    path = gis_file(tmp_path / "a.shp", SHAPES, CLASSES)
    prj = path.with_suffix(".prj")
    prj.write_text(prj.read_text().rstrip()[:-1] + f',EXTENSION["PROJ4","+proj=utm +zone=33 +nadgrids={url}"]]')
    refused("refers to another file", image, path)


@pytest.mark.parametrize("suffix", [".shp", ".gpkg", ".geojson", ".xml"])
def test_a_vector_vrt_under_any_name(tmp_path, image, url, suffix):
    for target in (gis_file(tmp_path / "real.gpkg", SHAPES, CLASSES), f"/vsicurl/{url}"):
        layer = f'<OGRVRTLayer name="real"><SrcDataSource>{target}</SrcDataSource></OGRVRTLayer>'
        (tmp_path / f"a{suffix}").write_text(f"<OGRVRTDataSource>{layer}</OGRVRTDataSource>")
        refused(rf"a\{suffix}: .*is not", image, tmp_path / f"a{suffix}")


def raster_vrt(target):
    band = f'<VRTRasterBand dataType="Byte" band="1"><SimpleSource><SourceFilename>{target}</SourceFilename>'
    flags = '<Metadata><MDI key="INTERNAL_MASK_FLAGS_1">2</MDI></Metadata>'
    return f'<VRTDataset rasterXSize="100" rasterYSize="100">{flags}{band}</SimpleSource></VRTRasterBand></VRTDataset>'


@pytest.mark.parametrize(("name", "start"), [("a.tif", ""), ("a.png", ""), ("a.vrt", ""), ("a.bmp", "BM\0\0")])
def test_a_raster_vrt_under_any_name(tmp_path, image, url, name, start):
    for target in (geotiff(tmp_path / "real.tif", stripes(1, 2)), f"/vsicurl/{url}"):
        (tmp_path / name).write_text(start + raster_vrt(target))
        refused("not in a format that labels are read from", image, tmp_path / name)


@pytest.mark.parametrize("suffix", [".msk", ".ovr"])
def test_a_vrt_beside_a_mask(tmp_path, image, url, suffix):
    mask = geotiff(tmp_path / "a.tif", stripes(1, 2))
    (tmp_path / f"a.tif{suffix}").write_text(raster_vrt(f"/vsicurl/{url}"))
    refused(rf"a\.tif\{suffix}", image, mask)


@pytest.mark.parametrize(
    ("script", "pattern"),
    [
        (
            "PRAGMA writable_schema = ON; INSERT INTO sqlite_master VALUES "
            "('table', 'v', 'v', 0, 'CREATE /**/ VIRTUAL TABLE v USING VirtualOGR(\"/vsicurl/{url}\")')",
            "'v' is a virtual table",
        ),
        ("CREATE VIEW v AS SELECT gdal_get_pixel_value('/vsicurl/{url}', 1, 'pixel', 0, 0)", "'v' is a virtual"),
        ("CREATE VIEW v AS SELECT * FROM a; UPDATE gpkg_geometry_columns SET table_name = 'V'", "'v' is a view"),
        ("UPDATE gpkg_spatial_ref_sys SET definition = '+proj=longlat +nadgrids={url}'", "refers to another file"),
    ],
)
def test_geopackages_that_compute(tmp_path, image, url, script, pattern):
    path = gis_file(tmp_path / "a.gpkg", SHAPES, CLASSES)
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script.format(url=url))
    refused(pattern, image, path)


def test_depth_is_not_counted_inside_strings(tmp_path):
    name = '\\"' + "[" * 100 + "\\"
    path = geojson(tmp_path / "a.geojson", feature(box(0, 0, 5, 5), name), feature(box(5, 5, 9, 9), "b"))
    assert areas(open_dataset(blank(), path)) == {name: 25, "b": 16}


def test_too_many_shapes(tmp_path, image, monkeypatch):
    monkeypatch.setattr(drawing, "MAX_SHAPES", 1)
    for name in ("a.gpkg", "a.geojson"):
        refused("limit of 1 shapes", image, gis_file(tmp_path / name, SHAPES, CLASSES))


CAPPED = """
import json, resource, sys
from gigactf.annotations import read_regions, vectors
from gigactf.errors import LabelError

in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + (600 << 20),) * 2)
for path in sys.argv[1:]:
    try:
        read_regions(path, (9, 9))
    except LabelError as error:
        print(json.dumps(str(error)))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
def test_bombs_are_refused_under_a_memory_cap(tmp_path):
    bombs = {
        "long.json.gz": (gzip.compress(b" " * (1 << 20)) * 4096, "256 MB of text"),
        "wide.json": (b"[" + b"{}," * (text.MAX_ITEMS // 2), "16,000,000 JSON values"),
        "deep.json": (b"[" * 1_000_000, "64 levels"),
        "deep.xml": (b"<a>" * 1_000_000, "64 levels"),
        "wide.xml": (b"<a>" + b"<b/>" * 6_000_000, "6,000,000 XML tags"),
        "tag.xml": (b"<a " + b" ".join(b'a%d=""' % n for n in range(400_000)) + b"/>", "1 MB for one XML tag"),
    }
    for name, (content, _) in bombs.items():
        (tmp_path / name).write_bytes(content)
    output = subprocess.check_output([sys.executable, "-c", CAPPED, *(tmp_path / name for name in bombs)], text=True)
    for line, (name, (_, limit)) in zip(output.splitlines(), bombs.items(), strict=True):
        assert name in json.loads(line) and f"limit of {limit}" in line
