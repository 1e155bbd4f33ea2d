"""OME-Zarr images, versions 0.4 and 0.5."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
import zarr

from gigactf import storage
from gigactf.grid import Window
from gigactf.sources.base import Pixels
from gigactf.sources.reader import RGB, Header, Reader, check_block, check_size, default_roles, pyramid
from gigactf.sources.remote_zarr import RemoteStore
from gigactf.sources.units import to_metres

SAMPLED_FILES = 16  # of each level, for the fingerprint: there may be millions


class ZarrReader(Reader):
    def __init__(self, path: str) -> None:
        group = zarr.open_group(RemoteStore(path) if storage.is_remote(path) else path, mode="r")
        if "multiscales" not in _ome(group) and "0" in group and isinstance(first := group["0"], zarr.Group):
            group, path = first, storage.join(path, "0")  # bioformats2raw numbers the images of a file
        ome = _ome(group)
        if not ome.get("multiscales"):
            raise ValueError("it is a Zarr store without an OME image in it")
        image = ome["multiscales"][0]
        axes = [axis if isinstance(axis, dict) else {"name": axis} for axis in image.get("axes", "tczyx")]
        self._axes = [axis["name"].lower() for axis in axes]
        self._arrays: list[Any] = [group[dataset["path"]] for dataset in image["datasets"]]
        self._metadata = storage.join(path, "zarr.json" if group.metadata.zarr_format == 3 else ".zattrs")
        self._folders = [storage.join(path, dataset["path"]) for dataset in image["datasets"]]

        base, y, x = self._arrays[0], self._axes.index("y"), self._axes.index("x")
        shapes = [(array.shape[y], array.shape[x]) for array in self._arrays]
        tiles = [(array.chunks[y], array.chunks[x]) for array in self._arrays]
        bands = base.shape[self._axes.index("c")] if "c" in self._axes else 1
        dtype = base.dtype.newbyteorder("=")
        check_size(shapes[0], bands, dtype)
        check_block(tiles[0], dtype.itemsize * math.prod(base.chunks) // math.prod(tiles[0]))
        steps = [
            *image["datasets"][0].get("coordinateTransformations", ()),
            *image.get("coordinateTransformations", ()),
        ]
        scales = [step["scale"][x] for step in steps if "scale" in step]
        planes = math.prod(base.shape) // (math.prod(shapes[0]) * bands)
        self.header = Header(
            "OME-Zarr",
            pyramid(shapes, tiles),
            dtype,
            _roles(ome.get("omero", {}).get("channels", []), bands),
            pixel_size=to_metres(math.prod(scales), axes[x].get("unit", "")) if scales else None,
            details={"planes": f"{planes} in depth or time, of which the first is read"} if planes > 1 else {},
        )

    def other_files(self) -> Sequence[str]:
        return [self._metadata, *(file for folder in self._folders for file in islice(_walk(folder), SAMPLED_FILES))]

    def read(self, level: int, window: Window) -> Pixels:
        slices = {"y": window.slices[0], "x": window.slices[1], "c": slice(None)}
        data = self._arrays[level][tuple(slices.get(axis, 0) for axis in self._axes)]
        kept = [axis for axis in self._axes if axis in slices]
        data = data.transpose([kept.index(axis) for axis in "yxc" if axis in kept])
        return Pixels(np.ascontiguousarray(data, self.header.dtype).reshape(*window.shape, -1))


def _ome(group: zarr.Group) -> Any:
    return group.attrs.get("ome", group.attrs)


def _roles(channels: list[dict[str, Any]], bands: int) -> tuple[str, ...]:
    if [str(channel.get("color")).upper() for channel in channels] == ["FF0000", "00FF00", "0000FF"] and bands == 3:
        return RGB
    names = tuple(str(channel.get("label", "")) for channel in channels)
    return names if len(names) == bands and all(names) else default_roles(bands)


def _walk(folder: str) -> Iterator[str]:
    for parent, folders, names in os.walk(folder):
        folders.sort()
        yield from (os.path.join(parent, name) for name in sorted(names))
