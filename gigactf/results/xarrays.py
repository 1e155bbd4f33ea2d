"""A result for xarray: as a lazy Dataset, and as a zarr group that xarray opens by itself."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gigactf import ownership, storage
from gigactf.classes import LabelClass, nodata_id
from gigactf.errors import GigactfError
from gigactf.results.folder import FORMAT, GROUP, ResultFolder
from gigactf.shards import read_json, write_json
from gigactf.sources import Georeference

if TYPE_CHECKING:
    import xarray

GRID_MAPPING = "spatial_ref"
COORDINATE_FILES = 5  # at most


class Variable(NamedTuple):
    """As xarray's constructors take one."""

    dims: tuple[str, ...]
    values: Any
    attributes: dict[str, Any]


def to_dataset(
    planes: dict[str, Any], classes: Sequence[LabelClass], geo: Georeference | None, scale: float
) -> xarray.Dataset:
    """`planes` are Dask arrays of one shape, whose values are `scale` image pixels wide."""
    try:
        import xarray
    except ImportError:
        raise GigactfError("to_xarray needs xarray; run 'pip install xarray'") from None

    coordinates = _coordinates(planes["labels"].shape, geo, scale)
    variables = {name: (("y", "x"), plane, _attributes(name, classes)) for name, plane in planes.items()}
    dataset = xarray.Dataset(variables, {name: tuple(each) for name, each in coordinates.items()})
    for name in planes if GRID_MAPPING in coordinates else ():
        dataset[name].encoding["grid_mapping"] = GRID_MAPPING
    return dataset


def write_group(folder: ResultFolder, classes: Sequence[LabelClass], geo: Georeference | None, scale: float) -> None:
    """Make the folder a zarr group of its planes and their coordinates. It lists them, so it opens over HTTP too."""
    group = storage.join(folder.path, GROUP)
    ownership.check(group, ownership.Kind(re.escape(FORMAT).encode()))
    coordinates, members = _coordinates(folder.shape, geo, scale), {}
    for name, variable in coordinates.items():
        members[name] = _write_variable(storage.join(folder.path, name), variable, folder.fingerprint)
    for name in folder.names:
        path = folder.planes[name].path
        meta = read_json(storage.join(path, "zarr.json")) or {}
        mapping = {"grid_mapping": GRID_MAPPING, "coordinates": GRID_MAPPING} if GRID_MAPPING in coordinates else {}
        meta["attributes"] |= _attributes(name, classes) | mapping
        write_json(storage.join(path, "zarr.json"), meta)
        members[storage.name_of(path)] = meta
    listing = {"kind": "inline", "must_understand": False, "metadata": members}
    write_json(
        group,
        {"zarr_format": 3, "node_type": "group", "attributes": {"format": FORMAT}, "consolidated_metadata": listing},
    )


def _write_variable(path: str, variable: Variable, stamp: str) -> dict[str, Any]:
    ownership.check(path, ownership.ARRAY)
    values = np.asarray(variable.values, "<f8")
    meta = {
        "zarr_format": 3,
        "node_type": "array",
        "shape": values.shape,
        "data_type": "float64",
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": values.shape}},
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
        "fill_value": 0.0,
        "codecs": [{"name": "bytes", "configuration": {"endian": "little"}}],
        "attributes": {"stamp": stamp, **variable.attributes},
        "dimension_names": variable.dims,
    }
    write_json(storage.join(path, "zarr.json"), meta)  # first, since it marks the folder as ours
    if values.ndim:
        storage.write_bytes(storage.join(path, "c.0"), values.tobytes())
    return meta


def _attributes(plane: str, classes: Sequence[LabelClass]) -> dict[str, Any]:
    if plane != "labels":
        return {"units": "percent"} if plane == "confidence" else {}
    return {
        "nodata": nodata_id(classes),
        "flag_values": [c.id for c in classes],
        "flag_meanings": " ".join(re.sub(r"\s+", "_", c.name) for c in classes),  # CF parts them by spaces
    }


def _coordinates(shape: tuple[int, int], geo: Georeference | None, scale: float) -> dict[str, Variable]:
    """The labels' centres: on the map where its axes are the image's, and else in image pixels."""
    rows, columns = ((np.arange(side) + 0.5) * scale for side in shape)
    if geo is None or geo.transform is None:
        return {"y": Variable(("y",), rows, {"units": "pixel"}), "x": Variable(("x",), columns, {"units": "pixel"})}
    a, b, c, d, e, f = geo.transform
    mapping = {"GeoTransform": " ".join(str(float(n)) for n in (c, a * scale, b * scale, f, d * scale, e * scale))}
    if geo.crs:
        mapping |= {"crs_wkt": geo.crs, "spatial_ref": geo.crs}
    coordinates = {GRID_MAPPING: Variable((), 0, mapping)}
    if not b and not d:  # a rotated grid has only its transform
        coordinates["y"] = Variable(("y",), f + e * rows, {"axis": "Y"})
        coordinates["x"] = Variable(("x",), c + a * columns, {"axis": "X"})
    return coordinates
