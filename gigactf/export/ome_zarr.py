"""Write a raster as OME-Zarr: 0.5, which is zarr 3, or 0.4, which is zarr 2."""

import os
from functools import partial
from pathlib import Path
from typing import Any

import imagecodecs
import zarr

from gigactf.export.pyramid import Raster
from gigactf.export.targets import FOLDERS, replacing_folder
from gigactf.ownership import SEAL

CHUNK = 1024
LEVEL = 1  # of Zstandard


def write_ome_zarr(path: str, raster: Raster, version: str) -> None:
    shapes, old = raster.levels(CHUNK), version == "0.4"
    ome = _ome(raster, shapes)
    if old:
        for part in (ome["multiscales"][0], ome.get("image-label", {})):
            part["version"] = version
        # Blosc is the one compressor that every reader of zarr 2 has.
        encode = partial(imagecodecs.blosc_encode, level=LEVEL, compressor="zstd", shuffle=0, numthreads=1)
        layout: dict[str, Any] = {
            "compressors": {"id": "blosc", "cname": "zstd", "clevel": LEVEL, "shuffle": 0},
            "chunk_key_encoding": {"name": "v2", "separator": "/"},
        }
    else:
        ome = {"ome": {"version": version, **ome}}
        encode = partial(imagecodecs.zstd_encode, level=LEVEL)
        layout = {"compressors": {"name": "zstd", "configuration": {"level": LEVEL}}, "dimension_names": ("y", "x")}
    with replacing_folder(path, FOLDERS[version]) as scratch:
        group = zarr.create_group(scratch, zarr_format=2 if old else 3, attributes={"generator": SEAL, **ome})
        for level, shape in enumerate(shapes):
            group.create_array(
                str(level),
                shape=shape,
                dtype=raster.dtype,
                chunks=(CHUNK, CHUNK),
                fill_value=raster.nodata,
                **layout,
            )
        # Chunks are stored as they come, since the library would compress each of the many equal ones anew.
        for level, row, column, data in raster.tiles(CHUNK, encode):
            folder = Path(scratch, str(level), "" if old else "c", str(row))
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
    ome: dict[str, Any] = {"multiscales": [{"name": name, "type": method, "axes": axes, "datasets": datasets}]}
    if raster.classes:
        ome["image-label"] = {
            "colors": [{"label-value": c.id, "rgba": [*c.colour, 255]} for c in raster.classes],
            "properties": [{"label-value": c.id, "name": c.name} for c in raster.classes],
        }
    return ome
