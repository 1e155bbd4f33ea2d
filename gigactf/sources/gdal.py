"""Map metadata through rasterio."""

from __future__ import annotations

import warnings

import rasterio

from gigactf.sources.ground import georeference, ground_pixel_size
from gigactf.sources.reader import Header


def add_map_metadata(header: Header, path: str) -> None:
    with warnings.catch_warnings(action="ignore"), rasterio.open(path) as dataset:
        header.geo, header.nodata = georeference(dataset), dataset.nodata
        if header.geo:
            header.pixel_size = ground_pixel_size(header.geo, dataset.shape)
