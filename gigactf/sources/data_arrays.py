"""xarray's DataArray and Dataset as images, by the conventions of rioxarray, odc-stac and CF.

xarray itself is never imported: whoever has such an object has done that.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from gigactf.sources.bands import counted
from gigactf.sources.base import Georeference
from gigactf.sources.reader import MAX_TILE, Header

AXIS_NAMES = {
    "Y": ("y", "lat", "latitude", "northing", "row", "rows"),
    "X": ("x", "lon", "longitude", "easting", "col", "column", "columns"),
}
TIME_NAMES = ("time", "t", "date", "solar_day")
UNEVEN = 0.05  # of a pixel, by which coordinates may stray from a regular grid


def unwrap(image: Any) -> tuple[Any, dict[str, Any]]:
    """A NumPy or Dask array of rows x columns x dates x bands, or fewer axes; and the fields of its `Header`."""
    is_dataset = hasattr(image, "data_vars")
    y, x = _spatial_dims(image)
    variables = [each for each in (image.data_vars.values() if is_dataset else [image]) if {y, x} <= set(each.dims)]
    if not variables:
        raise ValueError(f"none of its variables has the dimensions {y} and {x}; give one that does")
    notes = []
    if is_dataset and (others := [str(name) for name, each in image.data_vars.items() if not {y, x} <= set(each.dims)]):
        notes.append(f"its variables without rows and columns are left out: {', '.join(others)}")
    # What a backend has not loaded yet would be loaded whole by any step below.
    lazy = [
        each if each.chunks or getattr(each.variable, "_in_memory", False) else each.chunk({y: MAX_TILE, x: MAX_TILE})
        for each in variables
    ]
    array = image[[]].assign({each.name: each for each in lazy}).to_dataarray("variable") if is_dataset else lazy[0]
    others = [dim for dim in array.dims if dim not in (y, x)]
    others.sort(key=lambda dim: (not _is_time(array, dim), dim == "variable" and is_dataset))
    array = array.transpose(y, x, *others)

    def per_band(values: list[Any]) -> list[Any]:
        """From a value for each variable, which is the last axis."""
        return values * (math.prod(array.shape[2:]) // len(values))

    fields: dict[str, Any] = {"format": "xarray Dataset" if is_dataset else "xarray DataArray"}
    nodata = per_band([_nodata(each) for each in variables])
    fields |= {"nodata": nodata[0]} if len(set(nodata)) == 1 else {"band_nodata": tuple(nodata)}
    scales, offsets = (
        per_band([value for each in variables for value in _factors(each, *keys)])
        for keys in (("scale_factor", "scales", 1), ("add_offset", "offsets", 0))
    )
    if set(scales) != {1} or set(offsets) != {0}:
        fields["scaling"] = scales, offsets
    fields |= _band_labels(array, others, variables[0])
    fields["geo"] = _georeference(image, variables[0], y, x, notes)
    return array.data, fields | {"notes": tuple(notes)}


def describe(header: Header, fields: dict[str, Any]) -> Header:
    header = replace(header, **fields)
    if header.geo:
        from gigactf.sources.ground import ground_pixel_size

        header.pixel_size = ground_pixel_size(header.geo, header.levels[0].shape)
    return header


def _spatial_dims(image: Any) -> tuple[Hashable, Hashable]:
    dims = list(image.dims)
    y, x = (
        [
            dim
            for dim in dims
            if str(dim).lower() in names or (dim in image.coords and image[dim].attrs.get("axis") == axis)
        ]
        for axis, names in AXIS_NAMES.items()
    )
    if len(y) == len(x) == 1:
        return y[0], x[0]
    if len(dims) == 2 and not y and not x:
        return dims[0], dims[1]
    raise ValueError(f"its dimensions are {', '.join(map(str, dims))}; rename those of rows and columns to y and x")


def _is_time(array: Any, dim: Hashable) -> bool:
    return str(dim).lower() in TIME_NAMES or array[dim].dtype.kind == "M"


def _nodata(variable: Any) -> float | None:
    """Where xarray has put NaN in its place, the value has moved from the attributes to the encoding."""
    stated = (variable.attrs.get(key) for key in ("nodata", "_FillValue", "missing_value"))
    value = next((float(np.ravel(value)[0]) for value in stated if value is not None), None)
    is_nan = variable.encoding.get("_FillValue") is not None if value is None else math.isnan(value)
    return math.nan if is_nan else value


def _of_bands(variable: Any, key: str) -> list[Any] | None:
    """rioxarray lists some attributes for all of a file's bands, and the list stays whole when bands are selected."""
    listed = variable.attrs.get(key)
    if listed is None or "band" not in variable.coords or variable["band"].dtype.kind not in "iu":
        return None
    listed, numbers = np.atleast_1d(listed).tolist(), np.atleast_1d(variable["band"].values).tolist()
    return [listed[number - 1] for number in numbers] if all(1 <= n <= len(listed) for n in numbers) else None


def _factors(variable: Any, key: str, listed_key: str, default: float) -> list[float]:
    listed = _of_bands(variable, listed_key) if listed_key in variable.attrs else None
    is_applied = key in variable.encoding or listed_key in variable.encoding
    return [float(value) for value in listed or [variable.attrs.get(key, default)]] if not is_applied else [default]


def _band_labels(array: Any, dims: Sequence[Hashable], first: Any) -> dict[str, Any]:
    """Names leave the dates out, so that a model also takes another year's."""
    labels, named = [], []
    for dim in dims:
        values = array[dim].values
        stated = (
            values.tolist() if values.dtype.kind in "UOT" else _of_bands(first, "long_name") if dim == "band" else None
        )
        is_named = bool(stated) and not _is_time(array, dim) and all(isinstance(name, str) for name in stated or ())
        if values.dtype.kind == "M":
            labels.append(np.datetime_as_string(values, "D").tolist())
        else:
            labels.append(stated if is_named else [f"{dim} {n + 1}" for n in range(len(values))])
        named.append(is_named)
    bands = list(product(*labels))
    roles = tuple(" ".join(band) for band in bands)
    if not any(named):
        return {"roles": roles} if any(_is_time(array, dim) for dim in dims) else {}
    names = [" ".join(label for label, is_name in zip(band, named, strict=True) if is_name) for band in bands]
    return {"roles": roles, "names": counted(names)}


def _georeference(image: Any, variable: Any, y: Hashable, x: Hashable, notes: list[str]) -> Georeference | None:
    name = variable.encoding.get("grid_mapping") or variable.attrs.get("grid_mapping") or "spatial_ref"
    mapping = image[name].attrs if name in image.coords or name in getattr(image, "data_vars", ()) else {}
    crs = _crs(mapping, variable.attrs.get("crs") or image.attrs.get("crs"))
    if crs is None and str(y).lower().startswith("lat") and y in image.coords:
        crs = _crs({}, "EPSG:4326")
        notes.append("it states no CRS, so its latitudes and longitudes are taken for WGS 84")
    stated = None
    if "GeoTransform" in mapping:
        c, a, b, f, d, e = map(float, mapping["GeoTransform"].split())
        stated = a, b, c, d, e, f
    if crs is None and stated in (None, (1, 0, 0, 0, 1, 0)):
        if y in image.coords and stated is None:
            notes.append("it states no CRS, so it is read as a plain picture; set one with rio.write_crs")
        return None
    # The stated transform is exact, but stays as it was when the array is cut or thinned.
    found = _from_coordinates(image, y, x, stated)
    if found is None and stated is None:
        notes.append("it has a CRS but no coordinates, so it is read as a plain picture")
    elif found and stated:
        corners = [[0, image.sizes[x], 0], [0, 0, image.sizes[y]], [1, 1, 1]]
        error = np.abs(np.subtract(found, stated).reshape(2, 3) @ corners).max()
        found = stated if error < 1e-3 * math.hypot(stated[0], stated[3]) else found
    return Georeference(crs, found or stated) if found or stated else None


def _crs(mapping: dict[str, Any], other: Any) -> str | None:
    from rasterio.crs import CRS

    stated = mapping.get("crs_wkt") or mapping.get("spatial_ref")
    if not stated and "grid_mapping_name" in mapping:
        import pyproj

        stated = pyproj.CRS.from_cf(mapping).to_wkt()
    return CRS.from_user_input(str(stated or other)).to_wkt() if stated or other else None


def _from_coordinates(
    image: Any, y: Hashable, x: Hashable, stated: tuple[float, ...] | None
) -> tuple[float, ...] | None:
    """The transform under which they are the pixels' centres."""
    if "xc" in image.coords and "yc" in image.coords and image["xc"].ndim == 2:  # a rotated grid
        centres = [image[name].transpose(y, x) for name in ("xc", "yc")]
        (a, b), (d, e) = ((_step(each[0].values, x, 0), _step(each[:, 0].values, y, 0)) for each in centres)
        east, north = (float(each[0, 0]) for each in centres)
    elif y in image.coords and x in image.coords and not (stated and (stated[1] or stated[3])):
        a, e = (_step(image[dim].values, dim, stated and stated[n]) for dim, n in ((x, 0), (y, 4)))
        b, d, east, north = 0, 0, float(image[x][0]), float(image[y][0])
    else:
        return None
    return a, b, east - (a + b) / 2, d, e, north - (d + e) / 2


def _step(values: np.ndarray, dim: Hashable, stated: Any) -> float:
    if len(values) < 2:
        if stated is None:
            raise ValueError(f"it has one value of {dim}, which gives no pixel size; give a larger part")
        return stated
    step = (float(values[-1]) - float(values[0])) / (len(values) - 1)
    slack = max(UNEVEN * abs(step), 2 * float(np.spacing(np.abs(values).max())))
    if not np.abs(values - np.linspace(float(values[0]), float(values[-1]), len(values))).max() <= slack:
        raise ValueError(f"its values of {dim} are not evenly spaced; resample it, with rio.reproject for example")
    return step
