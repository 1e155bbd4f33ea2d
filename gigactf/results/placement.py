"""Carry an image's place on the ground, or its scale on the glass, to a raster made from it."""

from __future__ import annotations

import io
import warnings
from collections.abc import Sequence
from typing import Any
from xml.sax.saxutils import escape

import tifffile

from gigactf.classes import LabelClass
from gigactf.sources import Georeference

GEO_TAGS = (33550, 33922, 34264, 34735, 34736, 34737)


def gdal_placement(geo: Georeference | None, scale: float) -> dict[str, Any]:
    """rasterio's arguments for a raster whose pixels are `scale` image pixels wide."""
    if geo is None:
        return {}
    from rasterio import Affine
    from rasterio.control import GroundControlPoint
    from rasterio.crs import CRS

    crs = CRS.from_wkt(geo.crs) if geo.crs else CRS()
    if geo.transform is not None:
        a, b, c, d, e, f = geo.transform
        return {"crs": crs, "transform": Affine(a * scale, b * scale, c, d * scale, e * scale, f)}
    return {"crs": crs, "gcps": [GroundControlPoint(row / scale, column / scale, *at) for row, column, *at in geo.gcps]}


def tiff_placement(
    geo: Georeference | None, pixel_size: float | None, scale: float, classes: Sequence[LabelClass]
) -> dict[str, Any]:
    """The same for tifffile, with the class names as GDAL band tags."""
    items = "".join(f'<Item name="class_{c.id}" sample="0">{escape(escape(c.name))}</Item>' for c in classes)
    tags: list[tuple[Any, ...]] = [(42112, "s", 0, f"<GDALMetadata>{items}</GDALMetadata>".encode())]
    if geo is not None:
        return {"extratags": tags + _geo_tags(gdal_placement(geo, scale))}
    if pixel_size is None or pixel_size * scale > 1:
        return {"extratags": tags}
    return {"extratags": tags, "resolution": (0.01 / (pixel_size * scale),) * 2, "resolutionunit": "CENTIMETER"}


def category_names(classes: Sequence[LabelClass]) -> bytes:
    """The `.aux.xml` from which QGIS takes class names, by position from 0."""
    names = {c.id: c.name for c in classes}
    entries = "".join(f"<Category>{escape(names.get(i, ''))}</Category>" for i in range(max(names) + 1))
    band = f'<PAMRasterBand band="1"><CategoryNames>{entries}</CategoryNames></PAMRasterBand>'
    return f"<PAMDataset>{band}</PAMDataset>\n".encode()


def _geo_tags(placement: dict[str, Any]) -> list[tuple[Any, ...]]:
    """Let GDAL encode the CRS into a one-pixel file, and take the tags from that."""
    import rasterio

    with rasterio.MemoryFile() as memory, warnings.catch_warnings():
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        memory.open(driver="GTiff", width=1, height=1, count=1, dtype="uint8", **placement).close()
        with tifffile.TiffFile(io.BytesIO(memory.read())) as tiff:
            return [tag.astuple() for tag in tiff.pages.first.tags if tag.code in GEO_TAGS]
