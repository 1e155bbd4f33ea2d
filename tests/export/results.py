"""Results with chosen labels, and slow ways to check what is exported from them."""

import gzip
import json
from dataclasses import asdict

import numpy as np
import shapely
import shapely.geometry
from pyproj import CRS
from scipy import ndimage

from gigactf.classes import LabelClass, classes_to_json, default_colour, id_type, nodata_id
from gigactf.grid import Window
from gigactf.results.folder import FORMAT, FORMAT_VERSION, SUMMARY, ResultFolder
from gigactf.results.result import Result
from gigactf.shards import write_json
from gigactf.sources import Georeference
from tests.scenes import NAMES, layout

UTM = CRS.from_epsg(32615).to_wkt()
NORTH_UP = Georeference(UTM, (10, 0, 500_000, 0, -10, 4_000_000))
PLACES = {
    "north-up": NORTH_UP,
    "south-up": Georeference(UTM, (10, 0, 500_000, 0, 10, 4_000_000)),
    "rotated": Georeference(UTM, (8, 6, 500_000, 6, -8, 4_000_000)),
    "gcps": Georeference(
        UTM, None, tuple((y, x, 500_000 + 8 * x + 6 * y, 4e6 + 6 * x - 8 * y, 0) for y in (0, 200) for x in (0, 300))
    ),
}


def speckled(shape=(50, 70), seed=0, noise=0.15):
    """Regions of ids 1 to 3, with specks of each and of no-data."""
    rng = np.random.default_rng(seed)
    return np.where(rng.random(shape) < noise, rng.integers(0, 4, shape), layout(shape, seed, 15)).astype(np.uint8)


def make_result(path, labels, names=NAMES, scale=4, confidence=90, image_shape=None, geo=None, **summary):
    classes = [LabelClass(id, name, default_colour(k)) for k, (id, name) in enumerate(names.items())]
    block = Window.of(labels.shape).reduced(64).shape
    names = "labels", "confidence"
    folder = ResultFolder(str(path), "test", labels.shape, 64, block, id_type(classes), nodata_id(classes), names)
    for name, values in zip(names, (labels, np.broadcast_to(confidence, labels.shape)), strict=True):
        folder.planes[name].create()
        with folder.planes[name].shard_of(0, 0).writing() as writer:
            for place in np.ndindex(block):
                writer.put(place, values[Window.tile(*place, 64, 64).slices])
    height, width = image_shape or (int(np.ceil(side * scale)) for side in labels.shape)
    defaults = {"format": FORMAT, "format_version": FORMAT_VERSION, "fingerprint": "test", "source": None}
    defaults |= {"height": height, "width": width, "label_scale": scale, "origin": (0, 0)}
    defaults |= {"georeference": geo and asdict(geo), "pixel_size": geo and 10.0, **classes_to_json(classes)}
    write_json(str(path / SUMMARY), defaults | summary)
    return Result(path)


def features(path):
    """The properties and the shapes of a GeoJSON file, all of which must be valid."""
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as file:
        found = json.load(file, parse_constant=int)["features"]  # `int` fails on NaN
    shapes = np.array([shapely.geometry.shape(feature["geometry"]) for feature in found], object)
    assert shapely.is_valid(shapes).all() and not shapely.is_empty(shapes).any()
    return [feature["properties"] for feature in found], shapes


def painted(path, shape, scale=4):
    """The class id at the centre of each label, from GeoJSON for QuPath."""
    ids, (rows, columns) = {name: id for id, name in NAMES.items()}, (np.indices(shape) + 0.5) * scale
    out = np.zeros(shape, np.uint8)
    for row, polygon in zip(*features(path), strict=True):
        out[shapely.contains_xy(polygon, columns, rows)] += ids[row["classification"]["name"]]
    return out


def object_sizes(labels, id, weights=1):
    numbers, count = ndimage.label(labels == id)
    return np.sort(ndimage.sum_labels(np.broadcast_to(weights, labels.shape), numbers, range(1, count + 1)))


def write_regions(path, shapes, **members):
    found = [{"type": "Feature", "properties": {"name": n}, "geometry": s.__geo_interface__} for n, s in shapes.items()]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": found, **members}))
    return path


def slow_cover(polygon, shape, scale=1):
    y, x = np.indices(shape) * scale
    return shapely.area(shapely.intersection(shapely.box(x, y, x + scale, y + scale), polygon))
