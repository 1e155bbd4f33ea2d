"""gigactf.export_result and gigactf.measure"""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from gigactf import storage
from gigactf.errors import GigactfError
from gigactf.export.formats import Exported, Request, write
from gigactf.results.result import Result
from gigactf.storage import PathLike


def export_result(
    result: Result | PathLike,
    path: PathLike,
    *,
    classes: str | int | Sequence[str | int] = (),
    min_area: str | float | None = None,
    simplify: str | float | None = None,
    coordinates: str | None = None,
    confidence: bool = False,
    image_grid: bool = False,
    canvas: bool = False,
    uncertain: int | None = None,
    size: str | float | None = None,
    overwrite: bool = False,
) -> Exported:
    """Write a saved result in the format that the ending of `path` names.

    The arguments are the options of `gigactf export`. Areas and lengths are numbers of image pixels, or text such
    as "100um2" and "10m". The `notes` of what is returned say if specks were dropped.
    """
    chosen = (classes,) if isinstance(classes, str | int) else tuple(classes)
    request = Request(chosen, min_area, simplify, coordinates, confidence, image_grid, canvas, uncertain, size)
    return write(_saved(result), storage.locate(path), request, overwrite)


def measure(
    result: Result | PathLike,
    regions: PathLike | None = None,
    path: PathLike | None = None,
    *,
    name_field: str | None = None,
    min_area: str | float | None = None,
    each_object: bool = False,
    overwrite: bool = False,
) -> list[dict[str, Any]]:
    """A row for each class in each outline of the file `regions`, or in the whole image; with `path`, also as CSV.

    The arguments are the options of `gigactf measure`, and the keys of a row are the columns of its table.
    """
    from gigactf.export import measuring

    saved = _saved(result)
    target = None if path is None else storage.locate(path)
    source = None if regions is None else storage.locate(regions)
    return measuring.measure(saved, source, target, name_field, min_area, each_object, overwrite)


def _saved(result: Any) -> Result:
    if isinstance(result, str | os.PathLike):
        return Result(result)
    if not isinstance(result, Result):
        raise GigactfError(f"a {type(result).__name__} is not a saved result; pass what `save` returns, or its folder")
    return result
