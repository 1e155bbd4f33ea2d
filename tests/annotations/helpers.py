"""Small images and label files, and ways to look at what was read."""

import json
import re
import struct
from functools import reduce

import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
from PIL import Image

from gigactf.annotations import CENSUS_SIDE, open_dataset
from gigactf.errors import LabelError
from gigactf.grid import Window
from tests.sources.slide_writers import write_mrxs

UTM = "EPSG:32633"
NORTH_UP = rasterio.Affine(10, 0, 500_000, 0, -10, 5_000_000)


def blank(height=100, width=100):
    return np.broadcast_to(np.uint8(0), (height, width, 3))


def stripes(*values, shape=(100, 100), dtype="uint8"):
    """Upright stripes of equal width; a value may be a colour."""
    row = np.array(values, dtype)[np.arange(shape[1]) * len(values) // shape[1]]
    return np.repeat(row[None], shape[0], axis=0)


def save(path, array, palette=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    picture = Image.fromarray(np.ascontiguousarray(array))
    if palette:
        picture.putpalette(np.ravel(palette).tolist())
    picture.save(path)
    return path


def geotiff(path, array=None, transform=NORTH_UP, crs=UTM, **options):
    array = np.ones((100, 100), "uint8") if array is None else array
    path.parent.mkdir(parents=True, exist_ok=True)
    height, width = array.shape
    with rasterio.open(path, "w", "GTiff", width, height, 1, crs, transform, array.dtype, **options) as file:
        file.write(array, 1)
    return path


def scanned_slide(path, canvas, scanned):
    """A MIRAX slide that holds only the 64 px tiles within the slices `scanned`."""
    write_mrxs(path, blank(*canvas))
    index = path.with_suffix("") / "Index.dat"
    content = index.read_bytes()
    inside = np.zeros(canvas, bool)
    inside[scanned] = True
    records = np.frombuffer(content[34:], "<i4").reshape(-1, 4)
    records = records[inside[::64, ::64].ravel()[records[:, 0]]]
    index.write_bytes(content[:26] + struct.pack("<2i", len(records), 0) + records.tobytes())
    return path


def feature(shape, classification=None, **properties):
    if classification is not None:
        properties |= {"objectType": "annotation", "classification": classification}
    return {"type": "Feature", "geometry": shapely.geometry.mapping(shape), "properties": properties}


def geojson(path, *features, **members):
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features, **members}))
    return path


def gis_file(path, shapes, fields, crs=UTM, **options):
    columns = [np.array(list(values), object if isinstance(values[0], str) else None) for values in fields.values()]
    pyogrio.raw.write(path, shapely.to_wkb(shapes), columns, list(fields), geometry_type="Unknown", crs=crs, **options)
    return path


def compose(*transforms):
    """The transform that applies the last one first."""
    return rasterio.Affine(*reduce(np.matmul, [np.reshape(t, (3, 3)) for t in transforms]).ravel()[:6])


def on_map(shape, transform=NORTH_UP):
    return shapely.affinity.affine_transform(shape, transform.to_shapely())


def names(dataset):
    return {c.id: c.name for c in dataset.classes}


def positions(dataset, index=0, **options):
    image, labels = dataset.examples[index]
    return labels.raster(Window.of(image.shape), **options)


def ids(dataset, index=0):
    """The class id of each pixel; -1 where it is unlabelled."""
    return np.array([-1, *(c.id for c in dataset.classes)])[positions(dataset, index)]


def areas(dataset, index=0):
    counts = np.bincount(positions(dataset, index).ravel(), minlength=len(dataset.classes) + 1)
    return {c.name: int(count) for c, count in zip(dataset.classes, counts[1:], strict=True)}


def direct_census(raster):
    y, x = np.nonzero(raster)
    cells, counts = np.unique((y // CENSUS_SIDE * 256 + x // CENSUS_SIDE) * 256 + raster[y, x], return_counts=True)
    return np.column_stack([*np.unravel_index(cells, (256, 256, 256)), counts])


def noted(dataset, pattern):
    return any(re.search(pattern, note) for note in dataset.notes)


def refused(pattern, *arguments, **options):
    with pytest.raises(LabelError, match=pattern) as caught:
        open_dataset(*arguments, **options)
    assert "\n" not in str(caught.value)
