"""Write a raster as OME-Zarr 0.5."""

import os
from functools import partial
from pathlib import Path
from typing import Any

import imagecodecs
import zarr
from zarr.codecs import ZstdCodec

from gigactf.export.pyramid import Raster
from gigactf.export.targets import replacing_folder
from gigactf.ownership import SEAL

CHUNK = 1024
ZSTD_LEVEL = 1


def write_ome_zarr(path: str, raster: Raster) -> None:
    shapes = raster.levels(CHUNK)
    with replacing_folder(path) as scratch:
        group = zarr.create_group(scratch, zarr_format=3, attributes={"generator": SEAL, "ome": _ome(raster, shapes)})
        for level, shape in enumerate(shapes):
            group.create_array(
                str(level),
                shape=shape,
                dtype=raster.dtype,
                chunks=(CHUNK, CHUNK),
                compressors=ZstdCodec(level=ZSTD_LEVEL),
                fill_value=raster.nodata,
                dimension_names=("y", "x"),
            )
        # Chunks are stored as they come, since the library would compress each of the many equal ones anew.
        for level, row, column, data in raster.tiles(CHUNK, partial(imagecodecs.zstd_encode, level=ZSTD_LEVEL)):
            folder = Path(scratch, str(level), "c", str(row))
            os.makedirs(folder, exist_ok=True)
            (folder / str(column)).write_bytes(data)


def _ome(raster: Raster, shapes: list[tuple[int, int]]) -> dict[str, Any]:
    size, unit = 1.0, None
    if metres := raster.result.pixel_size:
        size, unit = (metres * 1e6, "micrometer") if metres < 1e-3 else (metres, "meter")
    datasets = []
    for level in range(len(shapes)):
        step = size * raster.scale * 2**level
        # Coordinates are those of pixel centres, and the image's first is at 0.
        moves = [
            {"type": "scale", "scale": [step] * 2},
            {"type": "translation", "translation": [(step - size) / 2] * 2},
        ]
        datasets.append({"path": str(level), "coordinateTransformations": moves})
    name, method = ("labels", "mode") if raster.classes else ("confidence", "mean")
    axes = [{"name": axis, "type": "space"} | ({"unit": unit} if unit else {}) for axis in "yx"]
    ome: dict[str, Any] = {
        "version": "0.5",
        "multiscales": [{"name": name, "type": method, "axes": axes, "datasets": datasets}],
    }
    if raster.classes:
        ome["image-label"] = {
            "colors": [{"label-value": c.id, "rgba": [*c.colour, 255]} for c in raster.classes],
            "properties": [{"label-value": c.id, "name": c.name} for c in raster.classes],
        }
    return ome
