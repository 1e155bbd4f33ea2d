"""Map metadata, and the pixels of the rarer raster formats, through rasterio."""

from __future__ import annotations

import os
import sys
import threading
import warnings
from functools import partial
from typing import IO, Any

import numpy as np
import rasterio
from rasterio.enums import ColorInterp, MaskFlags

from gigactf import storage
from gigactf.grid import Window
from gigactf.sources.bands import is_extreme
from gigactf.sources.base import Pixels
from gigactf.sources.ground import georeference, ground_pixel_size
from gigactf.sources.handles import Handles
from gigactf.sources.reader import (
    MAX_TILE,
    TILE,
    Header,
    Reader,
    check_block,
    check_size,
    default_roles,
    pyramid,
    validity,
)

CACHE_BYTES = 1 << 27  # GDAL's own default is a twentieth of the machine's memory
SETTINGS = {
    "GDAL_ERROR_ON_LIBJPEG_WARNING": True,  # or a damaged tile is grey
    "GDAL_DISABLE_READDIR_ON_OPEN": True,  # the folder of a mosaic is not listed again for each of its files
    "VRT_SHARED_SOURCE": False,  # shared sources are not safe in threads
}
NAMED_ROLES = {role: role.name for role in (ColorInterp.red, ColorInterp.green, ColorInterp.blue, ColorInterp.alpha)}
FORMATS = {"GTiff": "TIFF", "JP2OpenJPEG": "JPEG 2000", "HFA": "Erdas Imagine", "EHdr": "ESRI BIL"}

_warnings_lock = threading.Lock()  # the filters are shared by all threads


def open_dataset(path: str, driver: str | None, **options: Any) -> Any:
    if storage.is_remote(path):
        # GDAL sees only a plain name, so it never meets the credentials, and finds no other files to ask for.
        path, options = "remote", {"opener": partial(_open_remote, path), **options}
    with _warnings_lock, warnings.catch_warnings(action="ignore"), rasterio.Env(**SETTINGS):
        return rasterio.open(path, driver=driver, **options)


def _open_remote(url: str, name: str, mode: str = "rb") -> IO[bytes]:
    if name != "remote":
        raise FileNotFoundError(name)
    return storage.open_file(url)


def memory_dataset(count: int, shape: tuple[int, int], dtype: str, grid: Any, **profile: Any) -> Any:
    """An empty raster for GDAL to work on, with the affine transform `grid`.

    Given a plain array, rasterio makes one that has no transform yet, and hides its own warning about that by changing
    the process's filters, which fails when another thread does the same.
    """
    a, b, c, d, e, f = grid[:6]
    grid = rasterio.Affine(a, b, c or -sys.float_info.min, d, e, f)  # it also warns of the exact identity
    return rasterio.open("memory", "w+", "MEM", shape[1], shape[0], count, transform=grid, dtype=dtype, **profile)


def add_map_metadata(header: Header, path: str, driver: str) -> None:
    """Complete the header of a file whose pixels another library reads."""
    with rasterio.Env(**SETTINGS), open_dataset(path, driver) as dataset:
        _describe(header, dataset)


def _describe(header: Header, dataset: Any) -> None:
    header.geo = georeference(dataset)
    if header.geo:
        header.pixel_size = ground_pixel_size(header.geo, dataset.shape)
    header.nodata = dataset.nodata
    if header.nodata is not None and _is_printed_short(header.nodata):
        header.rules |= {"rounded no-data value"}
    if dataset.count != len(header.roles):  # bands in pages of their own, which GDAL does not see
        return
    if len(colour := dataset.tags().get("NODATA_VALUES", "").split()) == dataset.count:
        header.nodata_colour = tuple(map(float, colour))
    elif len(set(map(str, dataset.nodatavals))) > 1:
        header.band_nodata = dataset.nodatavals
    if any(dataset.descriptions):
        header.names = tuple(" ".join((name or "").split()) for name in dataset.descriptions)
    if dataset.rpcs and header.geo is None:
        header.notes += ("only RPCs place it on the map, and they are not used; orthorectify it, with gdalwarp -rpc",)
    header.roles = tuple(
        NAMED_ROLES.get(colour) or " ".join((name or role).split())
        for role, colour, name in zip(header.roles, dataset.colorinterp, dataset.descriptions, strict=True)
    )
    if set(dataset.scales) != {1} or set(dataset.offsets) != {0}:
        header.scaling = dataset.scales, dataset.offsets
        header.details["scale and offset"] = ", ".join(
            dict.fromkeys(f"x {scale:g} {offset:+g}" for scale, offset in zip(*header.scaling, strict=True))
        )


def _is_printed_short(value: float) -> bool:
    """Such as -3.40282e+38. Pixels do hold the rounder -3.4e+38, and the exact limit."""
    return is_extreme(value) and f"{value:.6g}" == f"{value:.7g}" != f"{value:.3g}"


class GdalReader(Reader):
    def __init__(self, path: str, driver: str) -> None:
        if "GDAL_CACHEMAX" not in os.environ:
            rasterio.env.set_gdal_config("GDAL_CACHEMAX", CACHE_BYTES)
        self._handles = [Handles(partial(open_dataset, path, driver))]
        with rasterio.Env(**SETTINGS), open_dataset(path, driver) as dataset:
            dtype = np.result_type(*dataset.dtypes)
            check_size(dataset.shape, dataset.count, dtype)
            check_block(dataset.block_shapes[0], dataset.count * dtype.itemsize)
            for overview in range(len(dataset.overviews(1))):
                self._handles.append(Handles(partial(open_dataset, path, driver, overview_level=overview)))
            grids = [handles.use(lambda level: (level.shape, self._tile(level))) for handles in self._handles]
            self._has_mask = dataset.mask_flag_enums[0] == [MaskFlags.per_dataset]
            has_palette = dataset.colorinterp[0] == ColorInterp.palette
            roles = default_roles(dataset.count)
            self.header = Header(
                FORMATS.get(driver, driver),
                pyramid(*zip(*grids, strict=True)),
                dtype,
                ("palette index", *roles[1:]) if has_palette else roles,
                masked="a mask" if self._has_mask else None,
                has_mask=self._has_mask,
                palette=np.array(list(dataset.colormap(1).values()), np.uint8) if has_palette else None,
                doubt_alpha=driver not in ("PNG", "WEBP") and dataset.count > 2,
            )
            _describe(self.header, dataset)

    def _tile(self, dataset: Any) -> tuple[int, int]:
        rows, columns = dataset.block_shapes[0]
        return (rows, columns) if columns >= dataset.width or max(rows, columns) >= TILE else (MAX_TILE, MAX_TILE)

    def read(self, level: int, window: Window) -> Pixels:
        with rasterio.Env(**SETTINGS):
            return self._handles[level].use(partial(self._read, window))

    def _read(self, window: Window, dataset: Any) -> Pixels:
        area = (window.y0, window.y1), (window.x0, window.x1)
        data = np.empty((*window.shape, dataset.count), self.header.dtype)
        if len(set(dataset.dtypes)) == 1:
            dataset.read(window=area, out=data.transpose(2, 0, 1))
        else:
            for band in dataset.indexes:
                data[..., band - 1] = dataset.read(band, window=area)
        return Pixels(data, validity(dataset.read_masks(1, window=area) > 0) if self._has_mask else None)
