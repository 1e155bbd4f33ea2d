"""The one way in."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from typing import Any

from gigactf import storage
from gigactf.errors import GigactfError, ImageError
from gigactf.sources.arrays import ArraySource
from gigactf.sources.base import Source
from gigactf.sources.files import FileSource
from gigactf.sources.options import Options, parse_cloud, parse_nodata, parse_series
from gigactf.sources.paths import is_plain_folder
from gigactf.sources.reader import opening
from gigactf.sources.stored import StoredSource


def open_image(
    image: Any,
    *,
    mosaic: bool = False,
    bands: Sequence[int] | None = None,
    pixel_size: float | None = None,
    palette: bool = True,
    series: int | str | None = None,
    nodata: float | str | None = None,
    stack: storage.PathLike | Sequence[storage.PathLike] | None = None,
    cloud: int | str | None = None,
    dtype: str | None = None,
) -> Source:
    """Open an image, reading its header only.

    `image` is a path or URL, a NumPy or Dask array (rows x columns, bands last), an xarray object, a `Source`, or a
    list of files, one for each band.
    With `mosaic`, a folder of GeoTIFFs is one image. `bands` are the numbers, from 1, of the
    bands that are the data. `pixel_size` is in metres and overrides the file's. With `palette=False`, values come
    as stored, as a mask needs them: no palette, scale or offset is applied. `series` is the number, from 0, or the
    name of one of several images in a file. `nodata` overrides the file's no-data value, and is "none" for no value.
    `stack` has further images, whose bands follow on this one's grid, and `cloud` names their quality band.
    `dtype` is the integer type that an image of floats is a copy of, and is to be read as.
    """
    if pixel_size is not None and not 0 < pixel_size < math.inf:
        raise GigactfError(f"the pixel size must be a positive number of metres, not {pixel_size}")
    options = Options(
        None if bands is None else tuple(map(int, bands)),
        pixel_size and float(pixel_size),
        palette,
        series=parse_series(series),
        nodata=parse_nodata(nodata),
        stack=tuple(map(storage.locate, [stack] if isinstance(stack, str | os.PathLike) else stack or ())) or None,
        cloud=parse_cloud(cloud),
        dtype=dtype,
    )
    source: StoredSource
    if isinstance(image, Source):
        if options == Options():
            return image
        if not isinstance(image, StoredSource):
            raise ImageError(f"{image.name}: options cannot be applied to a {type(image).__name__}")
        old = image.options
        source = image.with_options(
            old._replace(
                bands=options.bands or old.bands,
                pixel_size=options.pixel_size or old.pixel_size,
                palette=palette and old.palette,
                series=old.series if series is None else options.series,
                nodata=old.nodata if nodata is None else options.nodata,
                stack=options.stack or old.stack,
                cloud=options.cloud or old.cloud,
                dtype=dtype or old.dtype,
            )
        )
    elif isinstance(image, str | os.PathLike):
        source = FileSource(_locate(image, mosaic), options)
    elif isinstance(image, list | tuple) and image and all(isinstance(path, str | os.PathLike) for path in image):
        paths = tuple(_locate(path, mosaic) for path in image)
        source = FileSource(paths, options._replace(mosaic=mosaic)) if len(paths) > 1 else FileSource(paths[0], options)
    elif hasattr(image, "dims") and hasattr(image, "coords"):
        from gigactf.sources.data_arrays import unwrap

        with opening("array"):
            array, stated = unwrap(image)
        source = ArraySource(array, options, stated=stated)
    elif hasattr(image, "shape") and hasattr(image, "dtype"):
        source = ArraySource(image, options)
    else:
        raise ImageError(f"a {type(image).__name__} is not an image; give a path, an array, or a list of band files")
    source.open()
    return source


def _locate(image: storage.PathLike, mosaic: bool) -> str:
    path = storage.locate(image)
    with opening(path):
        if not mosaic and is_plain_folder(path):
            raise ImageError(f"{storage.public(path)}: it is a folder; to read its files as one image, add --mosaic")
    return path
