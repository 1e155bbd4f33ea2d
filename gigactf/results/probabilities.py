"""Write a result's class probabilities as a TIFF with a band for each class, a tile at a time."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from xml.sax.saxutils import escape

import numpy as np
import tifffile

from gigactf import ownership, storage
from gigactf.classes import LabelClass
from gigactf.errors import GigactfError
from gigactf.grid import Window
from gigactf.results.folder import PROBABILITIES
from gigactf.results.placement import tiff_placement
from gigactf.results.rasters import TILE, compress, page_options
from gigactf.results.result import Result

NO_DATA = 255
GDAL_METADATA = 42112


def write_probabilities(
    path: str, kind: ownership.Kind, result: Result, classes: Sequence[LabelClass], frame: Window
) -> tuple[int, int]:
    """Percents, with a pixel for each leaf of `frame`, which is in image pixels. Returns the raster's shape."""
    if not result.summary.get("settings", {}).get(PROBABILITIES):
        raise GigactfError(
            f"{storage.public(result.path)}: it holds no class probabilities; "
            "run 'gigactf label' again with --probabilities"
        )
    stored, side = result.plane(PROBABILITIES), result.label_scale * result.labels_per_leaf
    bands = [result.classes.index(c) for c in classes]
    # The leaf under the centre of each pixel: a frame need not start at a leaf's corner.
    rows, columns = (
        np.minimum((start / side + np.arange(math.ceil(length / side)) + 0.5).astype(int), leaves - 1)
        for start, length, leaves in zip(frame[:2], frame.shape, stored.shape, strict=False)
    )
    shape = len(rows), len(columns)

    def tiles() -> Iterator[bytes]:
        for tile in Window.of(shape).split(TILE, TILE):
            ys, xs = rows[tile.y0 : tile.y1], columns[tile.x0 : tile.x1]
            leaves = Window(int(ys[0]), int(xs[0]), int(ys[-1]) + 1, int(xs[-1]) + 1)
            percents = stored.read(leaves).take(ys - leaves.y0, 0).take(xs - leaves.x0, 1)
            padded = np.full((TILE, TILE, len(bands)), NO_DATA, np.uint8)
            padded[: len(ys), : len(xs)] = np.where(percents.any(2, keepdims=True), percents[..., bands], NO_DATA)
            yield compress(padded)

    page = tiff_placement(result.geo, result.pixel_size, side, ())
    page["extratags"] = [_band_names(classes), *(tag for tag in page["extratags"] if tag[0] != GDAL_METADATA)]
    page = page_options(page, (), "uint8", NO_DATA)
    page |= {"shape": (*shape, len(bands)), "planarconfig": "contig"} if len(bands) > 1 else {"shape": shape}
    big = math.prod(shape) * len(bands) > 1 << 31
    with ownership.writing(path, kind) as scratch, tifffile.TiffWriter(scratch, bigtiff=big, ome=False) as tiff:
        tiff.write(tiles(), metadata=None, software=ownership.SEAL, **page)
    return shape


def _band_names(classes: Sequence[LabelClass]) -> tuple[int, str, int, bytes]:
    """The tag from which GDAL takes them. It unescapes them twice."""
    items = "".join(
        f'<Item name="DESCRIPTION" sample="{band}" role="description">{escape(escape(c.name))}</Item>'
        for band, c in enumerate(classes)
    )
    return GDAL_METADATA, "s", 0, f"<GDALMetadata>{items}</GDALMetadata>".encode()
