"""Open images and results, with arguments as users write them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from gigactf import sources
from gigactf.storage import PathLike

if TYPE_CHECKING:
    from gigactf.results.result import Result

Bands = str | Sequence[int] | None
Length = str | float | None


def metres(length: Length) -> float | None:
    return sources.parse_length(length) if isinstance(length, str) else length


def reading(mosaic: bool = False, bands: Bands = None, pixel_size: Length = None) -> dict[str, Any]:
    """The arguments of `sources.open_image`."""
    bands = sources.parse_bands(bands) if isinstance(bands, str) else bands
    return {"mosaic": mosaic, "bands": bands, "pixel_size": metres(pixel_size)}


def open_image(image: Any, *, mosaic: bool = False, bands: Bands = None, pixel_size: Length = None) -> sources.Source:
    """Open an image, reading its header only.

    `image` is a path or URL, a NumPy or Dask array (rows x columns, bands last), or a list of files, one for each
    band. With `mosaic`, a folder of GeoTIFFs is one image. `bands` are numbered from 1. `pixel_size`, in metres or
    as text such as "0.5um", overrides the file's.
    """
    return sources.open_image(image, **reading(mosaic, bands, pixel_size))


def open_result(path: PathLike) -> Result:
    """Open the folder OUT/STEM that labelling wrote."""
    from gigactf.results.result import Result

    return Result(path)
