"""Labels of one image, read a window at a time."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from gigactf import storage
from gigactf.classes import LabelClass, classes_from_json, id_type, nodata_id
from gigactf.errors import StoreError
from gigactf.grid import Window
from gigactf.results.folder import PLANES, RUN, SUMMARY, partial_in_words, plane_path, read_summary
from gigactf.shards import ShardedArray
from gigactf.sources import Georeference, Source, open_image

if TYPE_CHECKING:
    import xarray


class Labelling(ABC):
    """Label (r, c) covers the image's pixels from `(r, c) * label_scale`."""

    classes: list[LabelClass]
    shape: tuple[int, int]  # of the labels
    label_scale: float
    fingerprint: str
    chunks: tuple[int, int]
    geo: Georeference | None  # of the image

    @abstractmethod
    def read(self, window: Window, plane: str = "labels") -> np.ndarray:
        """A window, inside `shape`, of "labels", "confidence" or "stop_depth"."""

    @abstractmethod
    def areas(self) -> list[dict[str, Any]]:
        """A row for each class: `id`, `class`, `pixels`, `share`, and `area_m2` where the pixel size is known."""

    @property
    def nodata(self) -> int:
        return nodata_id(self.classes)

    @property
    def labels(self) -> Any:
        """Class ids, as a Dask array."""
        return self._array("labels")

    @property
    def confidence(self) -> Any:
        """The chance in percent that each label is right, as a Dask array; 0 is unlike anything in training."""
        return self._array("confidence")

    @property
    def stop_depth(self) -> Any:
        """The level of the quad-tree that decided each label, from 1 at the root to T, as a Dask array."""
        return self._array("stop_depth")

    def to_xarray(self) -> xarray.Dataset:
        """The labels and their place on the map, computed or read only where they are used.

        Returns
        -------
        xarray.Dataset
            `labels`, `confidence` and, from a tree, `stop_depth`, as Dask arrays over `y` and `x`. Those are the
            labels' centres: on the map, with the CRS in `spatial_ref` as rioxarray reads it, or else in image pixels.
            The attributes of `labels` give `nodata`, and the classes as `flag_values` and `flag_meanings`.

        Raises
        ------
        GigactfError
            If xarray is not installed.

        Examples
        --------
        >>> result.to_xarray().labels.sel(x=465_500, y=5_080_000, method="nearest").compute()  # doctest: +SKIP
        """
        from gigactf.results.xarrays import to_dataset

        planes = {name: self._array(name) for name in PLANES if self._has(name)}
        return to_dataset(planes, self.classes, self.geo, self.label_scale)

    def _has(self, plane: str) -> bool:
        return True

    def _array(self, plane: str) -> Any:
        import dask.array

        dtype = id_type(self.classes) if plane == "labels" else "uint8"
        return dask.array.from_array(
            _Windows(partial(self.read, plane=plane), self.shape, dtype),
            self.chunks,
            name=f"{plane}-{self.fingerprint}-{self.chunks[0]}x{self.chunks[1]}",
            fancy=False,
            meta=np.empty((0, 0), dtype),
        )


class _Windows:
    """As much of an array as Dask needs."""

    ndim = 2

    def __init__(self, read: Any, shape: tuple[int, int], dtype: str) -> None:
        self.read, self.shape, self.dtype = read, shape, np.dtype(dtype)

    def __getitem__(self, key: tuple[Any, ...]) -> np.ndarray:
        picked = [np.arange(side)[part] for side, part in zip(self.shape, (*key, slice(None)), strict=False)]
        if not all(p.size for p in picked):
            return np.empty(picked[0].shape + picked[1].shape, self.dtype)
        rows, columns = picked
        window = Window(int(rows.min()), int(columns.min()), int(rows.max()) + 1, int(columns.max()) + 1)
        return self.read(window).take(columns - window.x0, 1).take(rows - window.y0, 0)


class Result(Labelling):
    """A finished result on disk. `summary` is its `summary.json`."""

    def __init__(self, path: storage.PathLike) -> None:
        self.path = storage.locate(path)
        summary = read_summary(self.path)
        if summary is None:
            raise StoreError(f"{storage.public(self.path)}: {_why_no_result(self.path)}")
        self.summary = summary
        self.classes = classes_from_json(summary["classes"], summary["colours"])
        self.label_scale, self.fingerprint = summary["label_scale"], summary["fingerprint"]
        self.labels_per_leaf: int = summary.get("labels_per_leaf", 1)  # along its side
        self.image_shape: tuple[int, int] = summary["height"], summary["width"]
        self.pixel_size: float | None = summary["pixel_size"]
        self.origin: tuple[int, int] = tuple(summary["origin"])
        # What QuPath shows of a slide. Where its size was not recorded, it reaches the far corner.
        self.scanned = Window(*summary.get("scanned") or (*self.origin, *self.image_shape))
        geo = summary["georeference"]
        self.geo = geo and Georeference(
            geo["crs"], geo["transform"] and tuple(geo["transform"]), tuple(map(tuple, geo["gcps"]))
        )
        self._planes: dict[str, ShardedArray] = {}
        labels = self.plane("labels")
        self.shape = labels.shape[0], labels.shape[1]
        self.chunks = labels.chunk[0] * labels.shard[0], labels.chunk[1] * labels.shard[1]

    def plane(self, name: str) -> ShardedArray:
        if name not in self._planes:
            self._planes[name] = ShardedArray.open(plane_path(self.path, name))
        if self._planes[name].stamp != self.fingerprint:
            raise StoreError(f"{storage.public(self.path)}: another run has replaced it; open it again")
        return self._planes[name]

    def read(self, window: Window, plane: str = "labels") -> np.ndarray:
        return self.plane(plane).read(window)

    def _has(self, plane: str) -> bool:
        return storage.exists(storage.join(plane_path(self.path, plane), "zarr.json"))

    def areas(self) -> list[dict[str, Any]]:
        return [dict(row) for row in self.summary["areas"]]

    def caveats(self) -> list[str]:
        """What to tell whoever takes figures or shapes from it."""
        partial = partial_in_words(self.summary)
        return [f"{storage.public(self.path)} is a partial result: {partial}."] if partial else []

    def open_image(self) -> Source:
        """The image that was labelled, from where it was then."""
        if self.summary["source"] is None:
            raise StoreError(f"{storage.public(self.path)}: it was made from an array, which is not stored with it")
        return open_image(**self.summary["source"])

    def __repr__(self) -> str:
        return f"<Result {storage.public(self.path)}: {self.shape[0]} x {self.shape[1]} labels>"

    def _repr_html_(self) -> str:
        from gigactf.results.report import card

        return card(self.path, self.summary)


def _why_no_result(path: str) -> str:
    entries = storage.list_folder(path)
    if RUN in entries:
        return "its labelling did not finish; run the same 'gigactf label' command again"
    for entry in entries[:50]:
        if storage.exists(storage.join(path, entry, SUMMARY)):
            return f"it holds the results of images; name one, such as {storage.public(storage.join(path, entry))}"
    return "no result is there; name a folder OUT/STEM that 'gigactf label' wrote"
