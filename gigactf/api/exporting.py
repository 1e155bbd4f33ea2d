"""gigactf.export_result, gigactf.measure, gigactf.change and gigactf.assess"""

from __future__ import annotations

import os
import warnings
from collections.abc import Sequence
from numbers import Number
from typing import TYPE_CHECKING, Any

from gigactf import storage
from gigactf.errors import GigactfError
from gigactf.export.cohorts import Cohort, open_results
from gigactf.export.formats import Exported, write, write_each
from gigactf.export.request import Request
from gigactf.results.result import Result
from gigactf.storage import PathLike

if TYPE_CHECKING:
    from gigactf.export.change import Change

Classes = str | int | Sequence[str | int]


def export_result(
    result: Result | PathLike,
    path: PathLike,
    *,
    format: str | None = None,
    classes: Classes = (),
    min_area: str | float | None = None,
    simplify: str | float | None = None,
    coordinates: str | None = None,
    confidence: bool = False,
    probabilities: bool = False,
    image_grid: bool = False,
    canvas: bool = False,
    ome_version: str | None = None,
    uncertain: int | None = None,
    size: str | float | None = None,
    sample: int | None = None,
    seed: int | None = None,
    tile: int | None = None,
    scale: str | None = None,
    overlap: int | None = None,
    min_share: float | None = None,
    clam: bool = False,
    overwrite: bool = False,
) -> Exported:
    """Write a result, or each result of a cohort, as shapes, a raster, tiles, or places to check.

    Lengths and areas are numbers of image pixels, or text with a unit, such as "10m" and "100um2".

    Parameters
    ----------
    result : Result or path
        A saved result, its folder OUT/STEM, or a cohort's folder OUT.
    path : path
        The file, whose ending chooses the format: .geojson, .geojson.gz, .gpkg, .shp or .fgb for shapes; .tif,
        .ome.tif or .ome.zarr for a raster; .h5 or .csv for tiles. For a cohort, a folder.
    format : str, optional
        The ending of the files in the folder `path`. For a cohort it is "geojson" by default, or "h5" with `tile`.
    classes : str, int or sequence of them, optional
        Only these classes, by name or id. By default all, or for tiles all whose names do not end in "*".
    min_area : str or float, optional
        Smaller objects join their neighbours. By default none do, unless QuPath would get too many shapes.
    simplify : str or float, optional
        Straighten outlines by about this length. By default not at all, unless QuPath would get too many vertices.
    coordinates : {"pixels", "map"}, optional
        Of GeoJSON: QuPath's pixels, or the image's CRS, which is the default if it has one.
    confidence : bool, default False
        A raster of the confidence in percent, instead of the labels.
    probabilities : bool, default False
        A .tif with each class's probability in percent as a band, from a result that was labelled with them.
    image_grid : bool, default False
        A raster with a pixel for each pixel of the image, instead of each label.
    canvas : bool, default False
        A raster of a slide's whole canvas, instead of its scanned area.
    ome_version : {"0.5", "0.4"}, optional
        Of OME-Zarr; "0.5" by default. QuPath reads only "0.4".
    uncertain : int, optional
        Write this many unclassified squares, those most worth annotating next.
    size : str or float, optional
        The side of those squares; up to 16 leaves by default.
    sample : int, optional
        Write this many unclassified points, drawn at random within each class, for `assess`.
    seed : int, optional
        Chooses those points; 0 by default.
    tile : int, optional
        Write the corners of tiles with this side in pixels.
    scale : str, optional
        The magnification or pixel size of the tiles, such as "20x" or "0.5um"; the image's by default.
    overlap : int, optional
        The pixels, at that scale, that neighbouring tiles share; 0 by default.
    min_share : float, optional
        The least part of a tile that `classes` cover together; 0.5 by default. 0 keeps tiles with any.
    clam : bool, default False
        Name and describe .h5 files as CLAM expects, instead of TRIDENT.
    overwrite : bool, default False
        Also replace a file that is not an unedited export.

    Returns
    -------
    Exported
        A named tuple: the `path`; its `content` in words; the number of `shapes`, points or tiles, or None for
        rasters; and `notes`, which say what was dropped or simplified.

    Raises
    ------
    GigactfError
        If an option does not suit the format, or `path` holds something that is to be kept.
    CohortError
        After the other results of a cohort are written, if some fail.

    Examples
    --------
    >>> gigactf.export_result("out/slide", "slide.geojson")
    >>> gigactf.export_result("out", "patches", tile=256, scale="20x", classes="tumour")
    >>> gigactf.export_result("out/slide", "points.geojson", sample=300).shapes
    300
    """
    request = Request(
        classes=_several(classes),
        min_area=min_area,
        simplify=simplify,
        coordinates=coordinates,
        confidence=confidence,
        probabilities=probabilities,
        image_grid=image_grid,
        canvas=canvas,
        ome_version=None if ome_version is None else str(ome_version),
        uncertain=uncertain,
        size=size,
        sample=sample,
        seed=seed,
        tile=tile,
        scale=scale,
        overlap=overlap,
        min_share=min_share,
        clam=clam,
    )
    results = _saved_or_cohort(result)
    if isinstance(results, Cohort) or format is not None:
        return write_each(results, storage.locate(path), format, request, overwrite)
    return write(results, storage.locate(path), request, overwrite)


def measure(
    result: Result | PathLike,
    regions: Any = None,
    path: PathLike | None = None,
    *,
    name_field: str | None = None,
    min_area: str | float | None = None,
    each_object: bool = False,
    each_image: bool = False,
    margin: str | float | Sequence[str | float] = (),
    around: Classes = (),
    against: Classes = (),
    overwrite: bool = False,
) -> list[dict[str, Any]]:
    """Measure the area and the objects of each class, in whole images, in outlines, or in the margins of a border.

    Lengths and areas are numbers of image pixels, or text with a unit, such as "500um" and "0.5ha".

    Parameters
    ----------
    result : Result or path
        A saved result, its folder OUT/STEM, or a cohort's folder OUT.
    regions : path or GeoDataFrame, optional
        The outlines, or a folder with a file named after each result's stem. By default, the whole image.
    path : path, optional
        A .csv file to write the rows to.
    name_field : str, optional
        The attribute that names a region; its name or class by default.
    min_area : str or float, optional
        Smaller objects are not counted, though their area is. With `around`, they and smaller holes make no border.
    each_object : bool, default False
        A row for each object, instead of each class.
    each_image : bool, default False
        One row for each image, with columns for each class. An image's outlines are joined into one region.
    margin : str, float or sequence of them, optional
        Measure bands of this width inside and outside the border of each outline, and the core within them.
        Several widths give successive bands.
    around : str, int or sequence of them, optional
        Take the margins at the border of these classes, instead of the outlines'.
    against : str, int or sequence of them, optional
        Only the part of that border at which they meet these classes; all others by default.
    overwrite : bool, default False
        Also replace a file that is not an unedited table of this function.

    Returns
    -------
    list of dict
        The table's rows, by its columns: `region`, `class`, `pixels`, `share`, `area_mm2`, `objects` and others,
        with `image` for a cohort and `zone` for margins.

    Raises
    ------
    GigactfError
        If the outlines are unreadable or miss the image, or `path` holds something that is to be kept.
    CohortError
        After the table of the other results of a cohort is written, if some fail.

    Warns
    -----
    UserWarning
        For a partial result, and for shapes and images that are left out.

    Examples
    --------
    >>> rows = gigactf.measure("out", "outlines", "cohort.csv", each_image=True)
    >>> for row in gigactf.measure("out/slide", margin="500um", around="tumour"):
    ...     print(row["zone"], row["class"], row["area_mm2"])
    """
    from gigactf.export import measure_tables
    from gigactf.export.measuring import Options

    options = Options(name_field, min_area, each_object, each_image, *map(_several, (margin, around, against)))
    outlines = storage.locate(regions) if isinstance(regions, str | os.PathLike) else regions
    notes: list[str] = []
    try:
        return measure_tables.measure(_saved_or_cohort(result), outlines, _located(path), options, overwrite, notes)
    finally:
        for note in notes:
            warnings.warn(note, stacklevel=2)


def change(
    before: Result | PathLike, after: Result | PathLike, out: PathLike | None = None, *, overwrite: bool = False
) -> Change:
    """Find what each class became between two results of one place.

    Classes are matched by name. The two may differ in extent, resolution and CRS, and are compared on the grid with
    the smaller labels, wherever both have one.

    Parameters
    ----------
    before, after : Result or path
        Saved results, or their folders OUT/STEM.
    out : path, optional
        A folder for the from-to raster `change.tif` and its table `change.csv`.
    overwrite : bool, default False
        Also replace files of those names that are not unedited outputs of this function.

    Returns
    -------
    Change
        A named tuple of `rows` and `notes`. Each pair of classes that occurs has a row, with its `value` in the
        raster, `from`, `to`, `changed`, `pixels`, `share` and physical areas.

    Raises
    ------
    GigactfError
        If the two share no place or no class, or `out` holds something that is to be kept.

    Examples
    --------
    >>> for row in gigactf.change("out/2020", "out/2025", "change").rows:
    ...     print(row["from"], row["to"], row["area_ha"])
    """
    from gigactf.export import change as changes

    return changes.change(_saved(before), _saved(after), _located(out), overwrite)


def assess(result: Result | PathLike, points: PathLike, *, class_field: str | None = None) -> dict[str, Any]:
    """Estimate a result's accuracy and the true area of each class, from a classified sample of its points.

    Parameters
    ----------
    result : Result or path
        A saved result, or its folder OUT/STEM.
    points : path
        The file that ``export_result(result, points, sample=N)`` wrote, once each point has its true class.
    class_field : str, optional
        The attribute that holds that class; QuPath's classification or the field `class` by default.

    Returns
    -------
    dict
        The number of `points`, and the area-weighted `accuracy`. Under `classes`, for each: `users_accuracy`,
        `producers_accuracy`, and the corrected `pixels` and `area_m2` beside `mapped_pixels` and `mapped_area_m2`.
        Accuracies are in percent, and each estimate NAME has NAME_ci95, half the width of its 95% interval. The
        error matrix, with a row for each class of the result, is in `counts` of points and in `proportions` of the
        area. `notes` say what was left out, and what may bias the estimates.

    Raises
    ------
    GigactfError
        If the points are unreadable, or a class of the result has under two that are classified.

    References
    ----------
    Olofsson et al. (2014), Good practices for estimating area and assessing accuracy of land change.
    Remote Sensing of Environment 148, 42-57.

    Examples
    --------
    >>> found = gigactf.assess("out/mosaic", "points.gpkg")
    >>> for row in found["classes"]:
    ...     print(row["class"], row["area_m2"], "+/-", row["area_m2_ci95"])
    """
    from gigactf.export import assessing

    return assessing.assess(_saved(result), storage.locate(points), class_field)


def _several(values: Any) -> tuple[Any, ...]:
    return () if values is None else (values,) if isinstance(values, str | Number) else tuple(values)


def _located(path: PathLike | None) -> str | None:
    return None if path is None else storage.locate(path)


def _saved_or_cohort(result: Any) -> Result | Cohort:
    return open_results(storage.locate(result)) if isinstance(result, str | os.PathLike) else _saved(result)


def _saved(result: Any) -> Result:
    if isinstance(result, str | os.PathLike):
        return Result(result)
    if not isinstance(result, Result):
        raise GigactfError(f"a {type(result).__name__} is not a saved result; pass what `save` returns, or its folder")
    return result
