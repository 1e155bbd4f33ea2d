"""OME-Zarr images, versions 0.4 and 0.5."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Sequence
from itertools import count, islice
from typing import Any, NamedTuple

import numpy as np
import zarr
from defusedxml import ElementTree

from gigactf import storage
from gigactf.grid import Window
from gigactf.sources.base import Pixels, Series
from gigactf.sources.reader import (
    RGB,
    Header,
    Reader,
    check_block,
    check_size,
    default_roles,
    first_plane_notes,
    pyramid,
    set_pixel_size,
)
from gigactf.sources.remote_zarr import RemoteStore
from gigactf.sources.series import choose_series, record_series
from gigactf.sources.units import to_metres

SAMPLED_FILES = 16  # of each level, for the fingerprint: there may be millions


class _Image(NamedTuple):
    group: zarr.Group
    path: str
    multiscale: dict[str, Any]
    name: str

    def axes(self) -> list[dict[str, Any]]:
        """With the channel axis named "c", whatever the file calls it."""
        axes = [axis if isinstance(axis, dict) else {"name": axis} for axis in self.multiscale.get("axes", "tczyx")]
        return [axis | {"name": "c" if axis.get("type") == "channel" else axis["name"].lower()} for axis in axes]

    def series(self) -> Series:
        base: Any = self.group[self.multiscale["datasets"][0]["path"]]
        sizes = dict(zip((axis["name"] for axis in self.axes()), base.shape, strict=True))
        return Series(self.name, (sizes["y"], sizes["x"]))


class ZarrReader(Reader):
    def __init__(self, path: str, wanted: int | str | None = None) -> None:
        images = list(_images(zarr.open_group(RemoteStore(path) if storage.is_remote(path) else path, mode="r"), path))
        if not images:
            raise ValueError("it is a Zarr store without an OME image in it")
        series = [each.series() for each in images]
        chosen = choose_series(series, wanted)
        group, path, image, _ = images[chosen]
        ome, axes = _ome(group), images[chosen].axes()
        self._axes = [axis["name"] for axis in axes]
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
        scales = [step["scale"] for step in steps if "scale" in step]
        channels = ome.get("omero", {}).get("channels", [])
        names = tuple(str(channel.get("label", "")) for channel in channels) if len(channels) == bands else ()
        self.header = Header(
            "OME-Zarr",
            pyramid(shapes, tiles),
            dtype,
            _roles(channels, names, bands),
            names=names,
            notes=first_plane_notes(math.prod(base.shape) // (math.prod(shapes[0]) * bands)),
        )
        if scales:
            sides = (to_metres(math.prod(scale[n] for scale in scales), axes[n].get("unit", "")) for n in (x, y))
            set_pixel_size(self.header, *sides)
        record_series(self.header, series, chosen, wanted)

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


def _images(root: zarr.Group, path: str) -> Iterator[_Image]:
    if "multiscales" in _ome(root):
        yield from (_Image(root, path, image, str(image.get("name") or "")) for image in _ome(root)["multiscales"])
        return
    names = _names_in_xml(storage.join(path, "OME", "METADATA.ome.xml"))
    for number in count():  # bioformats2raw numbers the images of a file
        group = root.get(str(number))
        if not isinstance(group, zarr.Group) or not _ome(group).get("multiscales"):
            return
        image = _ome(group)["multiscales"][0]
        yield _Image(group, storage.join(path, str(number)), image, names.get(number) or str(image.get("name") or ""))


def _names_in_xml(path: str) -> dict[int, str]:
    images = ElementTree.fromstring(storage.read_bytes(path)).findall("{*}Image") if storage.exists(path) else []
    return {number: image.get("Name", "") for number, image in enumerate(images)}


def _roles(channels: list[dict[str, Any]], names: tuple[str, ...], bands: int) -> tuple[str, ...]:
    if [str(channel.get("color")).upper() for channel in channels] == ["FF0000", "00FF00", "0000FF"] and bands == 3:
        return RGB
    return names if names and all(names) else default_roles(bands)


def _walk(folder: str) -> Iterator[str]:
    for parent, folders, names in os.walk(folder):
        folders.sort()
        yield from (os.path.join(parent, name) for name in sorted(names))
