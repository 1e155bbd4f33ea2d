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
SeriesChoice = int | str | None
NoData = float | str | None
Stack = PathLike | Sequence[PathLike] | None
Cloud = int | str | None


def metres(length: Length) -> float | None:
    return sources.parse_length(length) if isinstance(length, str) else length


def reading(
    mosaic: bool = False,
    bands: Bands = None,
    pixel_size: Length = None,
    series: SeriesChoice = None,
    nodata: NoData = None,
    stack: Stack = None,
    cloud: Cloud = None,
) -> dict[str, Any]:
    """The arguments of `sources.open_image`."""
    bands = sources.parse_bands(bands) if isinstance(bands, str) else bands
    rare = {"series": series, "nodata": nodata, "stack": stack or None, "cloud": cloud}
    given = {name: value for name, value in rare.items() if value is not None}
    return {"mosaic": mosaic, "bands": bands, "pixel_size": metres(pixel_size), **given}


def open_image(
    image: Any,
    *,
    mosaic: bool = False,
    bands: Bands = None,
    pixel_size: Length = None,
    series: SeriesChoice = None,
    nodata: NoData = None,
    stack: Stack = None,
    cloud: Cloud = None,
) -> sources.Source:
    """Open an image, reading little more than its header.

    Parameters
    ----------
    image
        A path or URL of a file, a Sentinel-2 or Landsat folder or a STAC item; a NumPy or Dask array (rows x columns,
        bands last); an xarray DataArray or Dataset; or a list of files, one for each band.
    mosaic
        Read a folder of GeoTIFFs as one image.
    bands
        The bands that are the data, numbered from 1.
    pixel_size
        In metres, or as text such as "0.5um". It overrides the file's.
    series
        The number, from 0, or the name of one of several images in a file. By default, the largest scan.
    nodata
        The value of pixels that hold no data, or "none". It overrides the file's.
    stack
        Paths or URLs of further images of the same place. Their bands follow this one's, resampled to its grid.
    cloud
        The quality band that makes gaps in its date's bands: "SCL", "QA_PIXEL", or another as "NAME" or "NAME=1,2".
        A satellite product's own is used unless this is "none".

    Returns
    -------
    Source
        Its `info.notes` say what was left out or assumed.

    Raises
    ------
    ImageError
        If the image is missing, damaged or ambiguous.
    """
    return sources.open_image(image, **reading(mosaic, bands, pixel_size, series, nodata, stack, cloud))


def open_result(path: PathLike) -> Result:
    """Open the folder OUT/STEM that labelling wrote."""
    from gigactf.results.result import Result

    return Result(path)
